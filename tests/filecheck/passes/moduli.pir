// RUN: pir opt --passes moduli,dce
// INPUTS: {"a": [2, 0, 1.2, 2.0000000000000004, 1e200, 1e-200, Infinity], "b": [0, 1.9999999999999998, 1, 0, 0, 0, NaN]}
{
    (%a) = "builtin.input" () {name:"a"} : () -> tensor<7xf64>
    (%b) = "builtin.input" () {name:"b"} : () -> tensor<7xf64>
    (%r) = "tensor.hypot" (%a, %b)
    (%two) = "tensor.constant" () {value:2.0}

    // CHECK:      (%[[R:.*]]) = "tensor.hypot"
    // CHECK:      {value:4.0}
    // CHECK-NEXT: "tensor.less"
    (%inside) = "tensor.less" (%r, %two)
    () = "builtin.output" (%inside) {name:"inside"}

    // CHECK:      {value:4.000000000000001}
    // CHECK-NEXT: "tensor.greater"
    (%outside) = "tensor.greater" (%r, %two)
    () = "builtin.output" (%outside) {name:"outside"}

    // The square of this bound would vanish.
    // CHECK: "tensor.less" (%[[R]],
    (%tiny) = "tensor.constant" () {value:1e-190}
    (%small) = "tensor.less" (%r, %tiny)
    () = "builtin.output" (%small) {name:"small"}
}
