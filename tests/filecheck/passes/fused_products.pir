// RUN: pir opt --passes fused-products
// INPUTS: {"x": 0.5}
{
    (%x) = "builtin.input" () {name:"x"} : () -> tensor<f64>
    (%steps) = "tensor.arange" () {shape:[64]}
    (%reals) = "tensor.astype" (%steps) {dtype:"float64"}
    (%v) = "tensor.multiply" (%reals, %x)
    (%column) = "tensor.expand_dims" (%v) {axis:[1]}

    // CHECK:      "tensor.subtract"
    // CHECK-NEXT: "tensor.multiply"
    // CHECK-NEXT: "tensor.sum" {{.*}} {axis:[1]
    (%gaps) = "tensor.subtract" (%column, %v)
    (%y) = "tensor.matmul" (%gaps, %v)

    // This matrix has to be stored anyway.
    // CHECK:      "tensor.matmul"
    (%sums) = "tensor.add" (%column, %v)
    (%z) = "tensor.matmul" (%sums, %y)
    () = "builtin.output" (%z) {name:"z"}
    () = "builtin.output" (%sums) {name:"sums"}
}
