// APPLY: pir.passes.effects:remove_effects
// INPUTS: {"x": 1.5}

// CHECK:      function "loud"
// CHECK-NEXT: "cf.yield"
function "loud" (%a: tensor<f64>) -> tensor<f64> {
    () = "tensor.print" (%a) {message:"{}"}
    () = "cf.yield" (%a)
}
{
    // CHECK-NOT:  cf.assert
    (%x) = "builtin.input" () {name:"x"} : () -> tensor<f64>
    (%ok) = "tensor.isfinite" (%x)
    () = "cf.assert" (%ok) {message:"gone"}
    (%z) = "cf.call" (%x) {callee:"loud"}

    // A backward rule has not run yet, so it keeps its print.
    // CHECK:      "cf.custom_vjp"
    // CHECK-NOT:  forward
    // CHECK:      message:"backward"
    (%y) = "cf.custom_vjp" (%z) {
    ^%a: tensor<f64>
        () = "cf.yield" (%a)
    } else {
    ^%a: tensor<f64>
        () = "tensor.print" () {message:"forward"}
        () = "cf.yield" (%a)
    } else {
    ^%g: tensor<f64>
        () = "tensor.print" () {message:"backward"}
        () = "cf.yield" (%g)
    }
    () = "builtin.output" (%y) {name:"y"}
}
