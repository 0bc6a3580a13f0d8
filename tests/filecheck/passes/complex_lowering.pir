// RUN: pir opt --passes complex
// INPUTS: {"z": 1.5, "go": false}
{
    // CHECK: ([[Z:%\w+]]) = "builtin.input"
    // CHECK-NEXT: "tensor.real" ([[Z]])
    // CHECK-NEXT: "tensor.imag" ([[Z]]) : (tensor<c128>) -> tensor<f64>
    (%z) = "builtin.input" () {name:"z"} : () -> tensor<c128>
    (%go) = "builtin.input" () {name:"go"} : () -> tensor<b>

    // CHECK-NOT: c128
    // CHECK: "cf.while" {{.*}} -> tensor<f64>, tensor<f64>
    // CHECK-NOT: c128
    // CHECK: "tensor.holomorphic" {{.*}} {function:"sqrt"}
    // CHECK-NOT: c128
    (%last) = "cf.while" (cond=%go, inputs=%z) {
    ^%w
        (%c) = "tensor.constant" () {value:0.5-2j} : () -> tensor<c128>
        (%product) = "tensor.multiply" (%w, %c)
        (%root) = "tensor.sqrt" (%product)
        (%again) = "tensor.not_equal" (%root, %w)
        () = "cf.yield" (%again, %root)
    }

    // CHECK: ([[LAST:%\w+]]) = "tensor.complex"
    // CHECK-NEXT: "builtin.output" ([[LAST]])
    () = "builtin.output" (%last) {name:"last"}
}
