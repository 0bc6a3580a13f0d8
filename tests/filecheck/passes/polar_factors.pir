// RUN: pir opt --passes polar
// INPUTS: {"a": [[2, 1, 0], [0, 1, 3], [1, 0, 1]]}
{
    // CHECK:      (%[[A:.*]]) = "builtin.input"
    (%a) = "builtin.input" () {name:"a"} : () -> tensor<3x3xf64>
    (%u, %s, %vh) = "tensor.svd" (%a)
    // CHECK:      (%[[Q:.*]]) = "tensor.polar" (%[[A]])
    (%q) = "tensor.matmul" (%u, %vh)
    // The other order is no polar factor.
    // CHECK-NEXT: "tensor.matmul"
    (%r) = "tensor.matmul" (%vh, %u)
    // CHECK-NEXT: "builtin.output" (%[[Q]])
    () = "builtin.output" (%q) {name:"q"}
    () = "builtin.output" (%r) {name:"r"}
}
