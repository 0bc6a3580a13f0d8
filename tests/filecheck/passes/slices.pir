// RUN: pir opt --passes slices
// INPUTS: {"v": [1, 2, 3, 4, 5, 6, 7, 8, 9]}
{
    (%v) = "builtin.input" () {name:"v"} : () -> tensor<9xf64>
    (%zero) = "tensor.constant" () {value:0}
    (%one) = "tensor.constant" () {value:1}
    (%n) = "tensor.constant" () {value:8}
    (%go) = "tensor.constant" () {value:true}
    (%start) = "tensor.constant" () {value:0.0}

    (%trips, %s) = "cf.while" (cond=%go, inputs=%zero, %start) {
    ^%i, %total
        (%j) = "tensor.add" (%i, %one)
        (%again) = "tensor.less" (%j, %n)
        // CHECK:      "tensor.broadcast_to" {{.*}} -> tensor<2xf64>
        (%k) = "tensor.add" (%j, %one)
        (%pair) = "tensor.index" (%v, %i, %k) {at:"?:?"}
        // On the last trip, this slice is cut short.
        // CHECK-NOT:  tensor.broadcast_to
        (%l) = "tensor.add" (%k, %one)
        (%three) = "tensor.index" (%v, %i, %l) {at:"?:?"}
        (%both) = "tensor.concat" (%pair, %three) {axis:0}
        (%sum) = "tensor.sum" (%both) {axis:[0]}
        (%more) = "tensor.add" (%total, %sum)
        () = "cf.yield" (%again, %j, %more)
    }
    () = "builtin.output" (%s) {name:"s"}
}
