// RUN: pir opt --passes lower
// INPUTS: {"x": [1.5, 2.5]}
{
    (%x) = "builtin.input" () {name:"x"} : () -> tensor<2xf64>

    // CHECK-NOT:  pd_op
    // CHECK:      "tensor.tanh"
    (%t) = "pd_op.tanh" (%x) -> tensor<2xf64>

    // A check of version 1 becomes an assertion; one whose result is not needed goes.
    // CHECK-NOT:  tensor.check
    // CHECK:      "cf.assert" (%{{.*}}) {message:"old"}
    // CHECK-NOT:  dead
    (%ok) = "tensor.constant" () {value:true}
    () = "tensor.check" (%ok) {message:"old"}
    (%never) = "builtin.fail" () {message:"dead"} -> tensor<f64>

    // The rows of a list are stacked by a loop.
    // CHECK:      "cf.while"
    // CHECK:      "tensor.index_set"
    // CHECK-NOT:  cf.to_tensor
    (%none) = "cf.list" () -> cf.list[tensor<2xf64>]
    (%rows) = "cf.append" (%none, %t)
    (%y) = "cf.to_tensor" (%rows)
    () = "builtin.output" (%y) {name:"y"}
}
