// RUN: pir opt --passes masks
// INPUTS: {"v": [1, 0, -2, 4]}
{
    (%v) = "builtin.input" () {name:"v"} : () -> tensor<4xf64>
    (%zero) = "tensor.constant" () {value:0.0}
    (%mask) = "tensor.greater" (%v, %zero)
    (%places) = "tensor.nonzero" (%mask)
    (%picked) = "tensor.index" (%v, %places) {at:"?"}

    // CHECK:      "tensor.log" {{.*}} -> tensor<4xf64>
    // CHECK-NEXT: "tensor.where"
    (%logs) = "tensor.log" (%picked)
    (%a) = "tensor.index_set" (%v, %logs, %places) {at:"?"}

    // These elements depend on each other.
    // CHECK:      "tensor.index_set"
    (%sums) = "tensor.cumulative_sum" (%picked) {axis:0}
    (%b) = "tensor.index_set" (%a, %sums, %places) {at:"?"}
    () = "builtin.output" (%b) {name:"b"}
}
