// RUN: pir opt --passes inline
// INPUTS: {"x": 1.5}

// CHECK-NOT:  function "square"
function "square" (%a: tensor<f64>) -> tensor<f64> {
    (%b) = "tensor.multiply" (%a, %a)
    () = "cf.yield" (%b)
}

// A recursive function stays, with the small one inlined in it.
// CHECK:      function "grow" (%[[A:.*]]: tensor<f64>)
// CHECK:      (%[[B:.*]]) = "tensor.multiply" (%[[A]], %[[A]])
// CHECK-NEXT: "cf.call" (%[[B]]) {callee:"grow"}
// CHECK-NOT:  square
function "grow" (%a: tensor<f64>) -> tensor<f64> {
    (%ten) = "tensor.constant" () {value:10.0}
    (%small) = "tensor.less" (%a, %ten)
    (%r) = "cf.if" (%small) {
        (%b) = "cf.call" (%a) {callee:"square"}
        (%c) = "cf.call" (%b) {callee:"grow"}
        () = "cf.yield" (%c)
    } else {
        () = "cf.yield" (%a)
    }
    () = "cf.yield" (%r)
}
{
    (%x) = "builtin.input" () {name:"x"} : () -> tensor<f64>
    (%y) = "cf.call" (%x) {callee:"grow"}
    () = "builtin.output" (%y) {name:"y"}
}
