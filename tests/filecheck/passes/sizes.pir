// RUN: pir opt --passes sizes,dce
// INPUTS: {"v": [1, 2, 3, 4, 5, 6, 7, 8]}
{
    (%v) = "builtin.input" () {name:"v"} : () -> tensor<8xf64>
    (%zero) = "tensor.constant" () {value:0}
    (%one) = "tensor.constant" () {value:1}
    (%n) = "tensor.constant" () {value:8}
    (%go) = "tensor.constant" () {value:true}

    (%trips, %w) = "cf.while" (cond=%go, inputs=%zero, %v) {
    ^%i, %a
        // CHECK:      (%[[SINES:.*]]) = "tensor.sin"
        // CHECK-NEXT: "tensor.index_set" (%{{.*}}, %[[SINES]],
        (%rest) = "tensor.index" (%v, %i) {at:"?:"}
        (%sines) = "tensor.sin" (%rest)
        (%old) = "tensor.index" (%a, %i) {at:"?:"}
        (%size) = "tensor.dim" (%old) {axis:0}
        (%new) = "tensor.broadcast_to" (%sines, %size) {shape:[-1]}
        (%b) = "tensor.index_set" (%a, %new, %i) {at:"?:"}

        // On the last trip this slice is cut short, so its size is not that of its bounds.
        // CHECK:      "tensor.dim"
        (%j) = "tensor.add" (%i, %one)
        (%k) = "tensor.add" (%j, %one)
        (%pair) = "tensor.index" (%b, %i, %k) {at:"?:?"}
        (%count) = "tensor.dim" (%pair) {axis:0}
        (%real) = "tensor.astype" (%count) {dtype:"float64"}
        (%c) = "tensor.add" (%b, %real)
        (%again) = "tensor.less" (%j, %n)
        () = "cf.yield" (%again, %j, %c)
    }
    () = "builtin.output" (%w) {name:"w"}
}
