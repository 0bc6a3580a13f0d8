// y = x; while y < 10: y = y * x
// RUN: pir opt --grad x
// INPUTS: {"x": 1.5}
// OUTPUTS: {"grad_x": 45.5625}
{
    // CHECK:      "cf.create_stack"
    // CHECK-NEXT: (%[[X:.*]]) = "builtin.input"
    (%x) = "builtin.input" () {name:"x"} : () -> tensor<f64>
    (%ten) = "tensor.constant" () {value:10.0}

    // The forward loop records y, and not the invariant x.
    // CHECK:      "cf.while"
    // CHECK-NEXT: ^%[[Y:.*]]
    // CHECK:      "cf.push" (%inlet_0, %[[Y]]) :
    (%go) = "tensor.less" (%x, %ten)
    (%y) = "cf.while" (cond=%go, inputs=%x) {
    ^%a
        (%b) = "tensor.multiply" (%a, %x)
        (%again) = "tensor.less" (%b, %ten)
        () = "cf.yield" (%again, %b)
    }
    () = "builtin.output" (%y) {name:"y"}

    // The backward loop pops a record a trip, and carries x's cotangent as an accumulator.
    // CHECK:      (%[[ANY:.*]]) = "cf.has_elements" (%stack_0)
    // CHECK-NEXT: (%[[BY_X:[0-9]+]], %[[BY_Y:[0-9]+]]) = "cf.while" (cond=%[[ANY]],
    // CHECK-NEXT: ^%[[TOTAL:.*]], %[[G:.*]]
    // CHECK-NEXT: (%[[SAVED:.*]]) = "cf.pop" (%outlet_0)
    // CHECK-NEXT: (%[[BEFORE:.*]]) = "tensor.scale" (%[[G]], %[[X]])
    // CHECK-NEXT: (%[[TERM:.*]]) = "tensor.scale" (%[[G]], %[[SAVED]])
    // CHECK-NEXT: (%[[SUM:.*]]) = "tensor.add" (%[[TOTAL]], %[[TERM]])
    // CHECK-NEXT: (%[[MORE:.*]]) = "cf.has_elements" (%stack_0)
    // CHECK-NEXT: "cf.yield" (%[[MORE]], %[[SUM]], %[[BEFORE]])
    // CHECK:      "tensor.add" (%[[BY_X]], %[[BY_Y]])
}
