// RUN: pir opt --passes comparisons
// INPUTS: {}
{
    (%zero) = "tensor.constant" () {value:0}
    (%one) = "tensor.constant" () {value:1}
    (%n) = "tensor.constant" () {value:8}
    (%go) = "tensor.constant" () {value:true}
    (%seven) = "tensor.constant" () {value:7}

    // The counter is always below 8, but not always below 7. The loop's own test stays.
    // CHECK:      "cf.while"
    // CHECK:      (%[[TRUE:.*]]) = "tensor.constant" () {value:true}
    // CHECK-NEXT: "cf.assert" (%[[TRUE]])
    // CHECK-NEXT: "tensor.less"
    // CHECK:      "tensor.less"
    (%trips, %last) = "cf.while" (cond=%go, inputs=%zero, %go) {
    ^%i, %before
        (%always) = "tensor.less" (%i, %n)
        () = "cf.assert" (%always) {message:"too far"}
        (%mostly) = "tensor.less" (%i, %seven)
        (%j) = "tensor.add" (%i, %one)
        (%again) = "tensor.less" (%j, %n)
        () = "cf.yield" (%again, %j, %mostly)
    }
    () = "builtin.output" (%last) {name:"last"}
}
