// y = x; while y < 10: (while y < 3: y = y * x); y = y + x if y < 5 else y * y
// RUN: pir opt --grad x
// INPUTS: {"x": 2.0}
// OUTPUTS: {"grad_x": 60.0}
{
    (%x) = "builtin.input" () {name:"x"} : () -> tensor<f64>
    (%three) = "tensor.constant" () {value:3.0}
    (%five) = "tensor.constant" () {value:5.0}
    (%ten) = "tensor.constant" () {value:10.0}

    // The inner loop counts its trips. That count and the condition go in the outer trip's record.
    // CHECK:      "cf.while"
    // CHECK:      (%{{[0-9]+}}, %[[TRIPS:[0-9]+]]) = "cf.while" {{.*}} -> tensor<f64>, tensor<i64> {
    // CHECK:      "cf.if" (%[[LOW:[0-9]+]])
    // CHECK:      "cf.push" (%inlet_{{[0-9]}}, {{.*}}%[[TRIPS]]
    (%go) = "tensor.less" (%x, %ten)
    (%y) = "cf.while" (cond=%go, inputs=%x) {
    ^%a
        (%enter) = "tensor.less" (%a, %three)
        (%b) = "cf.while" (cond=%enter, inputs=%a) {
        ^%p
            (%q) = "tensor.multiply" (%p, %x)
            (%more) = "tensor.less" (%q, %three)
            () = "cf.yield" (%more, %q)
        }
        (%low) = "tensor.less" (%b, %five)
        (%c) = "cf.if" (%low) {
            (%sum) = "tensor.add" (%b, %x)
            () = "cf.yield" (%sum)
        } else {
            (%square) = "tensor.multiply" (%b, %b)
            () = "cf.yield" (%square)
        }
        (%again) = "tensor.less" (%c, %ten)
        () = "cf.yield" (%again, %c)
    }
    () = "builtin.output" (%y) {name:"y"}

    // Only the outer backward loop asks its stack. The inner one counts down.
    // CHECK:      "cf.has_elements"
    // CHECK-NEXT: "cf.while"
    // CHECK:      "cf.if"
    // CHECK-NOT:  cf.has_elements
    // CHECK:      "cf.while"
    // CHECK-NOT:  cf.has_elements
    // CHECK:      "tensor.subtract"
}
