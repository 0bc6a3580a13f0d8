// RUN: pir opt --passes inline-rules
// INPUTS: {"x": 1.5}
{
    // CHECK:      (%[[X:.*]]) = "builtin.input"
    // CHECK-NEXT: (%[[E:.*]]) = "tensor.exp" (%[[X]])
    // CHECK-NEXT: (%[[S:.*]]) = "tensor.sin" (%[[E]])
    // CHECK-NEXT: "builtin.output" (%[[S]])
    (%x) = "builtin.input" () {name:"x"} : () -> tensor<f64>
    (%e) = "cf.custom_jvp" (%x) {
    ^%a: tensor<f64>
        (%b) = "tensor.exp" (%a)
        () = "cf.yield" (%b)
    } else {
    ^%a: tensor<f64>, %t: tensor<f64>
        (%b) = "tensor.exp" (%a)
        () = "cf.yield" (%b, %t)
    }
    (%y) = "cf.checkpoint" () {
        (%s) = "tensor.sin" (%e)
        () = "cf.yield" (%s)
    }
    () = "builtin.output" (%y) {name:"y"}
}
