// RUN: pir opt --passes products,dce
// INPUTS: {"v": [1, 2, 3, 4, 5, 6, 7, 8]}
{
    (%v) = "builtin.input" () {name:"v"} : () -> tensor<8xf64>
    (%column) = "tensor.expand_dims" (%v) {axis:[1]}
    (%m) = "tensor.pow" (%column, %v)
    (%zero) = "tensor.constant" () {value:0}
    (%one) = "tensor.constant" () {value:1}
    (%n) = "tensor.constant" () {value:8}
    (%go) = "tensor.constant" () {value:true}

    // CHECK:      (%[[T:.*]]) = "tensor.permute_dims"
    // CHECK-NEXT: (%[[P:.*]]) = "tensor.matmul" (%[[T]],
    // CHECK-NEXT: "cf.while"
    (%trips, %w) = "cf.while" (cond=%go, inputs=%zero, %v) {
    ^%i, %a
        // CHECK:      "tensor.index" (%[[P]], %{{.*}}) {at:"?, :"}
        (%line) = "tensor.index" (%m, %i) {at:":, ?"}
        (%fixed) = "tensor.matmul" (%line, %m)

        // The state changes, so its product stays.
        // CHECK-NEXT: "tensor.matmul"
        (%moving) = "tensor.matmul" (%line, %a)
        (%b) = "tensor.add" (%fixed, %moving)
        (%j) = "tensor.add" (%i, %one)
        (%again) = "tensor.less" (%j, %n)
        () = "cf.yield" (%again, %j, %b)
    }
    () = "builtin.output" (%w) {name:"w"}
}
