// RUN: pir opt --passes cse
// INPUTS: {"x": 1.5}
{
    (%x) = "builtin.input" () {name:"x"} : () -> tensor<f64>

    // Equal ops merge, and so do equal assertions; prints do not.
    // CHECK:      (%[[S:.*]]) = "tensor.sin"
    // CHECK-NEXT: (%[[OK:.*]]) = "tensor.less" (%[[S]], %{{.*}})
    // CHECK-NEXT: "cf.assert" (%[[OK]])
    // CHECK-NEXT: "tensor.print" (%[[S]])
    // CHECK-NEXT: "tensor.print" (%[[S]])
    (%a) = "tensor.sin" (%x)
    (%b) = "tensor.sin" (%x)
    (%ok) = "tensor.less" (%b, %x)
    () = "cf.assert" (%ok) {message:"no"}
    () = "cf.assert" (%ok) {message:"no"}
    () = "tensor.print" (%a) {message:"{}"}
    () = "tensor.print" (%b) {message:"{}"}

    // What a region computes is not there after it.
    // CHECK:      "cf.if"
    // CHECK-NEXT: "tensor.cos"
    // CHECK:      else
    // CHECK-NEXT: "cf.yield" (%[[S]])
    // CHECK:      "tensor.cos"
    (%y) = "cf.if" (%ok) {
        (%c) = "tensor.cos" (%x)
        () = "cf.yield" (%c)
    } else {
        (%d) = "tensor.sin" (%x)
        () = "cf.yield" (%d)
    }
    (%z) = "tensor.cos" (%x)
    () = "builtin.output" (%y) {name:"y"}
    () = "builtin.output" (%z) {name:"z"}
}
