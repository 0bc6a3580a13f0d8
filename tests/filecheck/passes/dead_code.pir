// RUN: pir opt --passes dce
// INPUTS: {"x": 1.5}

// A function loses the parameter and the result that no call needs.
// CHECK:      function "f" (%[[P:.*]]: tensor<f64>) -> tensor<f64> {
// CHECK-NEXT: "tensor.exp" (%[[P]])
// CHECK-NEXT: "cf.yield"
function "f" (%p: tensor<f64>, %q: tensor<f64>) -> tensor<f64>, tensor<f64> {
    (%r) = "tensor.log" (%p)
    (%s) = "tensor.exp" (%q)
    () = "cf.yield" (%r, %s)
}
{
    (%x) = "builtin.input" () {name:"x"} : () -> tensor<f64>
    (%ten) = "tensor.constant" () {value:10.0}
    (%stack, %inlet, %outlet) = "cf.create_stack" ()

    // The state `s` and its field go. The assertion stays, though nothing reads it.
    // CHECK:      "cf.while" (cond=%{{.*}}, inputs=%{{[0-9]+}}) -> tensor<f64> {
    // CHECK-NEXT: ^%[[Y:arg_[0-9]+]]
    // CHECK-NEXT: "cf.push" (%inlet_0, %[[Y]])
    // CHECK-NOT:  tensor.sin
    // CHECK:      "cf.assert"
    (%go) = "tensor.less" (%x, %ten)
    (%y, %unused) = "cf.while" (cond=%go, inputs=%x, %x) {
    ^%a, %s
        () = "cf.push" (%inlet, %s, %a)
        (%b) = "tensor.multiply" (%a, %x)
        (%t) = "tensor.sin" (%s)
        (%again) = "tensor.less" (%b, %ten)
        () = "cf.assert" (%go) {message:"kept"}
        () = "cf.yield" (%again, %b, %t)
    }

    // A pop whose results are unused stays, or the next would get another record.
    // CHECK:      (%{{[0-9]+}}) = "cf.pop"
    // CHECK-NEXT: (%[[LAST:[0-9]+]]) = "cf.pop"
    // CHECK-NEXT: "cf.call" (%[[LAST]])
    (%s1, %a1) = "cf.pop" (%outlet)
    (%s2, %a2) = "cf.pop" (%outlet)
    (%ignored, %z) = "cf.call" (%s2, %a2) {callee:"f"}
    () = "builtin.output" (%z) {name:"z"}
}
