// RUN: pir opt --passes carry
// INPUTS: {"v": [1, 2, 3, 4, 5, 6]}
{
    (%v) = "builtin.input" () {name:"v"} : () -> tensor<6xf64>
    (%one) = "tensor.constant" () {value:1}
    (%two) = "tensor.constant" () {value:2}
    (%n) = "tensor.constant" () {value:6}
    (%go) = "tensor.constant" () {value:true}

    // v[i - 1] was written a trip ago, and becomes a state. v[i - 2] is still read.
    // CHECK:      "cf.while" {{.*}} -> tensor<i64>, tensor<6xf64>, tensor<f64>, tensor<b> {
    // CHECK:      "tensor.index"
    // CHECK-NEXT: "cf.if"
    // CHECK-NEXT: "tensor.index"
    // CHECK:      "tensor.multiply"
    (%trips, %w) = "cf.while" (cond=%go, inputs=%two, %v) {
    ^%i, %a
        (%h) = "tensor.subtract" (%i, %one)
        (%g) = "tensor.subtract" (%i, %two)
        (%far) = "tensor.index" (%a, %g) {at:"?"}
        (%near) = "tensor.index" (%a, %h) {at:"?"}
        (%new) = "tensor.multiply" (%near, %far)
        (%b) = "tensor.index_set" (%a, %new, %i) {at:"?"}
        (%j) = "tensor.add" (%i, %one)
        (%again) = "tensor.less" (%j, %n)
        () = "cf.yield" (%again, %j, %b)
    }
    () = "builtin.output" (%w) {name:"w"}
}
