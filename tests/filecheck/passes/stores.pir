// RUN: pir opt --passes stores,dce
// INPUTS: {"v": [1, 2, 3, 4], "x": 1.5, "k": 2}
{
    (%v) = "builtin.input" () {name:"v"} : () -> tensor<4xf64>
    (%x) = "builtin.input" () {name:"x"} : () -> tensor<f64>
    (%k) = "builtin.input" () {name:"k"} : () -> tensor<i64>

    // CHECK:      (%[[SINE:.*]]) = "tensor.sin"
    // CHECK-NEXT: "tensor.index_set" (%0, %[[SINE]])
    (%a) = "tensor.index_set" (%v, %x) {at:"1"}
    (%old) = "tensor.index" (%a) {at:"1"}
    (%new) = "tensor.sin" (%old)
    (%b) = "tensor.index_set" (%a, %new) {at:"1"}

    // This place may not exist.
    // CHECK-NEXT: "tensor.index_set"
    // CHECK-NEXT: "tensor.index"
    (%c) = "tensor.index_set" (%b, %x, %k) {at:"?"}
    (%y) = "tensor.index" (%c, %k) {at:"?"}
    () = "builtin.output" (%y) {name:"y"}
}
