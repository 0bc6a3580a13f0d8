// RUN: pir opt --passes accumulations,dce
// INPUTS: {"v": [1, 2, 3, 4, 5, 6, 7, 8], "k": 2}
{
    (%v) = "builtin.input" () {name:"v"} : () -> tensor<8xf64>
    (%k) = "builtin.input" () {name:"k"} : () -> tensor<i64>
    (%zero) = "tensor.constant" () {value:0}
    (%one) = "tensor.constant" () {value:1}
    (%n) = "tensor.constant" () {value:8}
    (%go) = "tensor.constant" () {value:true}
    (%x) = "tensor.constant" () {value:0.5}

    (%trips, %w) = "cf.while" (cond=%go, inputs=%zero, %v) {
    ^%i, %a
        // CHECK:      (%[[TERM:.*]]) = "tensor.negative"
        // CHECK-NEXT: "tensor.index_add" (%{{.*}}, %[[TERM]],
        (%old) = "tensor.index" (%a, %i) {at:"?"}
        (%new) = "tensor.subtract" (%old, %x)
        (%b) = "tensor.index_set" (%a, %new, %i) {at:"?"}

        // This read may fail, and would have to do so before the assertion.
        // CHECK-NEXT: "tensor.index"
        // CHECK:      "tensor.index_set"
        (%other) = "tensor.index" (%b, %k) {at:"?"}
        () = "cf.assert" (%go) {message:"no"}
        (%more) = "tensor.add" (%other, %x)
        (%c) = "tensor.index_set" (%b, %more, %k) {at:"?"}
        (%j) = "tensor.add" (%i, %one)
        (%again) = "tensor.less" (%j, %n)
        () = "cf.yield" (%again, %j, %c)
    }
    () = "builtin.output" (%w) {name:"w"}
}
