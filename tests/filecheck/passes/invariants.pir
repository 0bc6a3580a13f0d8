// RUN: pir opt --passes licm
// INPUTS: {"x": 1.5, "v": [1, 2, 3], "i": 1}
{
    (%x) = "builtin.input" () {name:"x"} : () -> tensor<f64>
    (%v) = "builtin.input" () {name:"v"} : () -> tensor<3xf64>
    (%i) = "builtin.input" () {name:"i"} : () -> tensor<i64>

    // The exponential leaves the loop. The read may fail, and the sine is in a branch: they stay.
    // CHECK:      "tensor.exp"
    // CHECK-NOT:  tensor.index
    // CHECK:      "cf.while"
    // CHECK-NOT:  tensor.exp
    // CHECK:      "tensor.index"
    // CHECK:      "cf.if"
    // CHECK-NEXT: "tensor.sin"
    (%go) = "tensor.constant" () {value:true}
    (%y) = "cf.while" (cond=%go, inputs=%x) {
    ^%a
        (%e) = "tensor.exp" (%x)
        (%r) = "tensor.index" (%v, %i) {at:"?"}
        (%again) = "tensor.less" (%a, %e)
        (%b) = "cf.if" (%again) {
            (%s) = "tensor.sin" (%x)
            (%c) = "tensor.add" (%a, %s)
            () = "cf.yield" (%c)
        } else {
            () = "cf.yield" (%r)
        }
        () = "cf.yield" (%again, %b)
    }
    () = "builtin.output" (%y) {name:"y"}
}
