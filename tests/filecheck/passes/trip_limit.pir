// APPLY: pir.passes.trip_limit:limit_trips 7
// INPUTS: {"x": 1.5}
{
    // CHECK:      "cf.while" {{.*}} -> tensor<f64>, tensor<i64> {
    // CHECK-NEXT: ^%{{.*}}, %[[N:.*]]
    // CHECK-NEXT: (%[[LIMIT:.*]]) = "tensor.constant" () {value:7}
    // CHECK-NEXT: (%[[OK:.*]]) = "tensor.less" (%[[N]], %[[LIMIT]])
    // CHECK-NEXT: "cf.assert" (%[[OK]]) {message:"the loop has reached the limit of 7 trips"}
    // CHECK:      "tensor.add" (%[[N]], %{{.*}})
    (%x) = "builtin.input" () {name:"x"} : () -> tensor<f64>
    (%ten) = "tensor.constant" () {value:10.0}
    (%go) = "tensor.less" (%x, %ten)
    (%y) = "cf.while" (cond=%go, inputs=%x) {
    ^%a
        (%b) = "tensor.multiply" (%a, %x)
        (%again) = "tensor.less" (%b, %ten)
        () = "cf.yield" (%again, %b)
    }
    () = "builtin.output" (%y) {name:"y"}
}
