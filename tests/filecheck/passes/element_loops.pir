// RUN: pir opt --passes element-loops
// INPUTS: {"v": [1, 2, 3, 4, 5, 6, 7, 8]}
{
    (%v) = "builtin.input" () {name:"v"} : () -> tensor<8xf64>
    (%zero) = "tensor.constant" () {value:0}
    (%one) = "tensor.constant" () {value:1}
    (%n) = "tensor.constant" () {value:8}
    (%go) = "tensor.constant" () {value:true}

    // CHECK: "cf.while"
    (%trips, %w) = "cf.while" (cond=%go, inputs=%zero, %v) {
    ^%i, %a
        // CHECK:      "cf.while"
        // CHECK:      "tensor.sin" {{.*}} -> tensor<f64>
        // CHECK:      "tensor.index_set" {{.*}} {at:"?"}
        (%head) = "tensor.index" (%a, %i) {at:":?"}
        (%sines) = "tensor.sin" (%head)
        (%b) = "tensor.index_set" (%a, %sines, %i) {at:":?"}

        // A loop would read what it has just written.
        // CHECK-NOT:  "cf.while"
        // CHECK:      "tensor.index_set" {{.*}} {at:"1:?"}
        (%j) = "tensor.add" (%i, %one)
        (%front) = "tensor.index" (%b, %i) {at:":?"}
        (%c) = "tensor.index_set" (%b, %front, %j) {at:"1:?"}
        (%again) = "tensor.less" (%j, %n)
        () = "cf.yield" (%again, %j, %c)
    }
    () = "builtin.output" (%w) {name:"w"}
}
