// RUN: pir opt --passes fold,dce
// INPUTS: {"x": 1.5}
{
    (%x) = "builtin.input" () {name:"x"} : () -> tensor<f64>
    (%one) = "tensor.constant" () {value:1.0}
    (%two) = "tensor.constant" () {value:2.0}
    (%zero) = "tensor.constant" () {value:0.0}

    // Constants are computed, an assertion that holds goes, and so does the side not taken.
    // CHECK:      (%[[X:.*]]) = "builtin.input"
    // CHECK-NOT:  cf.assert
    // CHECK:      (%[[FOUR:.*]]) = "tensor.constant" () {value:4.0}
    // CHECK-NEXT: (%[[Y:.*]]) = "tensor.add" (%[[FOUR]], %[[X]])
    (%yes) = "tensor.less" (%one, %two)
    () = "cf.assert" (%yes) {message:"proved"}
    (%y) = "cf.if" (%yes) {
        (%four) = "tensor.multiply" (%two, %two)
        (%same) = "tensor.multiply" (%x, %one)
        (%sum) = "tensor.add" (%four, %same)
        () = "cf.yield" (%sum)
    } else {
        () = "cf.yield" (%x)
    }

    // x * 0 stays, since x may be infinite.
    // CHECK-NEXT: "tensor.multiply" (%[[Y]], %{{.*}})
    // CHECK-NOT:  cf.while
    (%z) = "tensor.multiply" (%y, %zero)
    (%no) = "tensor.less" (%two, %one)
    (%kept) = "cf.while" (cond=%no, inputs=%z) {
    ^%a
        (%b) = "tensor.sin" (%a)
        () = "cf.yield" (%no, %b)
    }
    () = "builtin.output" (%kept) {name:"kept"}
}
