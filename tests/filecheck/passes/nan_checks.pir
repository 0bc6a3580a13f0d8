// RUN: pir opt --passes check-nans
// INPUTS: {"v": [1, 4]}
{
    // CHECK:      (%[[ROOT:.*]]) = "tensor.sqrt"
    // CHECK-NEXT: "tensor.isnan" (%[[ROOT]])
    // CHECK:      "cf.assert" {{.*}}"tensor.sqrt made a NaN on the way forward"
    (%v) = "builtin.input" () {name:"v"} : () -> tensor<2xf64>
    (%root) = "tensor.sqrt" (%v)

    // An op that only moves elements makes no NaN.
    // CHECK-NEXT: "tensor.index"
    // CHECK-NEXT: "builtin.output"
    (%y) = "tensor.index" (%root) {at:"::-1"}
    () = "builtin.output" (%y) {name:"y"}
}
