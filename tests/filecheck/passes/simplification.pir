// RUN: pir opt --passes simplify
// INPUTS: {"x": 1.5}
{
    // What folding makes equal is merged, and what it leaves unused goes, in the same pass.
    // CHECK:      (%[[X:.*]]) = "builtin.input"
    // CHECK-NEXT: (%[[S:.*]]) = "tensor.sin" (%[[X]])
    // CHECK-NEXT: "tensor.add" (%[[S]], %[[S]])
    // CHECK-NEXT: "builtin.output"
    (%x) = "builtin.input" () {name:"x"} : () -> tensor<f64>
    (%one) = "tensor.constant" () {value:1.0} : () -> tensor<f64>
    (%a) = "tensor.multiply" (%x, %one)
    (%b) = "tensor.sin" (%a)
    (%c) = "tensor.sin" (%x)
    (%y) = "tensor.add" (%b, %c)
    () = "builtin.output" (%y) {name:"y"}
}
