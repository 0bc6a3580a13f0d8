// RUN: pir opt --passes skip-zeros
// INPUTS: {"v": [1, 2, 3, 4, 5, 6, 7, 8], "wins": false}
{
    (%v) = "builtin.input" () {name:"v"} : () -> tensor<8xf64>
    (%wins) = "builtin.input" () {name:"wins"} : () -> tensor<b>
    (%zero) = "tensor.constant" () {value:0}
    (%one) = "tensor.constant" () {value:1}
    (%n) = "tensor.constant" () {value:8}
    (%go) = "tensor.constant" () {value:true}
    (%all) = "tensor.constant" () {value:1.0}
    (%none) = "tensor.constant" () {value:0.0}
    (%g) = "tensor.where" (%wins, %all, %none)

    // CHECK:      "tensor.not_equal"
    // CHECK-NEXT: "cf.if"
    // CHECK-NEXT: "cf.while"
    (%added_trips, %added) = "cf.while" (cond=%go, inputs=%zero, %v) {
    ^%i, %a
        (%e) = "tensor.index" (%v, %i) {at:"?"}
        (%term) = "tensor.scale" (%g, %e)
        (%b) = "tensor.index_add" (%a, %term, %i) {at:"?"}
        (%j) = "tensor.add" (%i, %one)
        (%again) = "tensor.less" (%j, %n)
        () = "cf.yield" (%again, %j, %b)
    }
    () = "builtin.output" (%added) {name:"added"}

    // This loop changes the array even so.
    // CHECK:      name:"added"
    // CHECK-NEXT: "cf.while"
    (%cleared_trips, %cleared) = "cf.while" (cond=%go, inputs=%zero, %v) {
    ^%i, %a
        (%e) = "tensor.index" (%v, %i) {at:"?"}
        (%term) = "tensor.scale" (%g, %e)
        (%b) = "tensor.index_set" (%a, %term, %i) {at:"?"}
        (%j) = "tensor.add" (%i, %one)
        (%again) = "tensor.less" (%j, %n)
        () = "cf.yield" (%again, %j, %b)
    }
    () = "builtin.output" (%cleared) {name:"cleared"}
}
