// RUN: pir opt --passes thread-stacks
// INPUTS: {"x": 1.5}
{
    // CHECK:      (%[[EMPTY:.*]]) = "cf.list" () : () -> cf.list[tensor<f64>]
    (%x) = "builtin.input" () {name:"x"} : () -> tensor<f64>
    (%ten) = "tensor.constant" () {value:10.0}
    (%stack, %inlet, %outlet) = "cf.create_stack" ()

    // CHECK:      (%{{[0-9]+}}, %[[FULL:[0-9]+]]) = "cf.while" (cond={{.*}}, %[[EMPTY]])
    // CHECK-NEXT: ^%[[A:.*]], %[[LIST:.*]]
    // CHECK-NEXT: (%[[LONGER:.*]]) = "cf.append" (%[[LIST]], %[[A]])
    // CHECK:      "cf.yield" ({{.*}}, %[[LONGER]])
    (%go) = "tensor.less" (%x, %ten)
    (%y) = "cf.while" (cond=%go, inputs=%x) {
    ^%a
        () = "cf.push" (%inlet, %a)
        (%b) = "tensor.multiply" (%a, %x)
        (%again) = "tensor.less" (%b, %ten)
        () = "cf.yield" (%again, %b)
    }

    // CHECK:      (%[[REST:[0-9]+]], %{{.*}}) = "cf.split_last" (%[[FULL]])
    // CHECK-NEXT: "cf.length" (%[[REST]])
    (%last) = "cf.pop" (%outlet)
    (%more) = "cf.has_elements" (%stack)
    () = "builtin.output" (%last) {name:"last"}
    () = "builtin.output" (%more) {name:"more"}
}
