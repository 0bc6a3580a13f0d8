// s = 0; for i in range(3): s += v[i] * v[i]
// RUN: pir opt --grad v
// INPUTS: {"v": [1, 2, 3]}
// OUTPUTS: {"grad_v": [2, 4, 6]}
{
    (%v) = "builtin.input" () {name:"v"} : () -> tensor<3xf64>
    (%zero) = "tensor.constant" () {value:0}
    (%one) = "tensor.constant" () {value:1}
    (%three) = "tensor.constant" () {value:3}
    (%start) = "tensor.constant" () {value:0.0}
    (%go) = "tensor.constant" () {value:true}

    // Nothing is recorded: neither the number of trips, nor the counter, nor the element.
    // CHECK-NOT:  cf.create_stack
    // CHECK:      "cf.while"
    (%n, %s) = "cf.while" (cond=%go, inputs=%zero, %start) {
    ^%i, %total
        (%e) = "tensor.index" (%v, %i) {at:"?"}
        (%square) = "tensor.multiply" (%e, %e)
        (%more) = "tensor.add" (%total, %square)
        (%j) = "tensor.add" (%i, %one)
        (%again) = "tensor.less" (%j, %three)
        () = "cf.yield" (%again, %j, %more)
    }
    () = "builtin.output" (%s) {name:"s"}

    // The counter counts back, the element is read again, and its adjoint is an add at that index.
    // CHECK:      "cf.while"
    // CHECK:      (%[[I:.*]]) = "tensor.subtract"
    // CHECK:      "tensor.index" ({{.*}}, %[[I]])
    // CHECK:      "tensor.index_add" ({{.*}}, %[[I]]) {at:"?"}
}
