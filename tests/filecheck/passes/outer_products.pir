// RUN: pir opt --passes outer-products
// INPUTS: {"n": 70}
{
    (%n) = "builtin.input" () {name:"n"} : () -> tensor<i64>
    (%zero) = "tensor.constant" () {value:0}
    (%one) = "tensor.constant" () {value:1}
    (%half) = "tensor.constant" () {value:0.5}
    (%ramp) = "tensor.arange" () {shape:[64]}
    (%line) = "tensor.astype" (%ramp) {dtype:float64}
    (%start) = "tensor.broadcast_to" (%half) {shape:[64,64]}

    // The factors of each trip go in two buffers, which are multiplied when full and at the end.
    // CHECK:      "cf.while"
    // CHECK-NOT:  tensor.scale
    // CHECK-COUNT-2: "tensor.index_set"
    // CHECK:      "cf.if"
    // CHECK:      "tensor.matmul"
    // CHECK:      else
    // CHECK:      "tensor.where"
    // CHECK:      "tensor.matmul"
    (%go) = "tensor.less" (%zero, %n)
    (%count, %last, %total) = "cf.while" (cond=%go, inputs=%zero, %line, %start) {
    ^%i, %v, %sum
        (%w) = "tensor.add" (%v, %half)
        (%column) = "tensor.expand_dims" (%v) {axis:[1]}
        (%row) = "tensor.expand_dims" (%w) {axis:[0]}
        (%outer) = "tensor.scale" (%column, %row)
        (%more) = "tensor.add" (%sum, %outer)
        (%j) = "tensor.add" (%i, %one)
        (%again) = "tensor.less" (%j, %n)
        () = "cf.yield" (%again, %j, %w, %more)
    }
    () = "builtin.output" (%total) {name:"total"}
}
