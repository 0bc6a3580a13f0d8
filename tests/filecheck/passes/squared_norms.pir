// RUN: pir opt --passes norms,dce
// INPUTS: {"v": [3, 4]}
{
    // CHECK:      (%[[SUM:.*]]) = "tensor.sum"
    // CHECK-NEXT: "builtin.output" (%[[SUM]]) {name:"y"}
    (%v) = "builtin.input" () {name:"v"} : () -> tensor<2xf64>
    (%squares) = "tensor.multiply" (%v, %v)
    (%sum) = "tensor.sum" (%squares)
    (%norm) = "tensor.sqrt" (%sum)
    (%y) = "tensor.multiply" (%norm, %norm)
    () = "builtin.output" (%y) {name:"y"}

    // Any other root may be of a negative number, and stays.
    // CHECK:      (%[[ROOT:.*]]) = "tensor.sqrt"
    // CHECK-NEXT: "tensor.multiply" (%[[ROOT]], %[[ROOT]])
    (%plain) = "tensor.sum" (%v)
    (%root) = "tensor.sqrt" (%plain)
    (%z) = "tensor.multiply" (%root, %root)
    () = "builtin.output" (%z) {name:"z"}
}
