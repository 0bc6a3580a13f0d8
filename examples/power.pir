version 1
{
    // y = x; while y < 10: y = y * x
    (%x) = "builtin.input" () {name:"x"} : () -> tensor<f64>
    (%ten) = "tensor.constant" () {value:10.0}
    (%enter) = "tensor.less" (%x, %ten)
    (%y) = "cf.while" (cond=%enter, inputs=%x) {
    ^%before
        (%after) = "tensor.multiply" (%before, %x)
        (%again) = "tensor.less" (%after, %ten)
        () = "cf.yield" (%again, %after)
    }
    () = "builtin.output" (%y) {name:"y"}
}
