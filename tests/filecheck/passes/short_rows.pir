// RUN: pir opt --passes short-rows
// INPUTS: {"x": 0.5}
{
    (%x) = "builtin.input" () {name:"x"} : () -> tensor<f64>
    (%steps) = "tensor.arange" () {shape:[1200]}
    (%reals) = "tensor.astype" (%steps) {dtype:"float64"}
    (%v) = "tensor.reshape" (%reals) {shape:[600,2]}

    // CHECK:      "cf.while"
    // CHECK:      "tensor.add" {{.*}} -> tensor<f64>
    // CHECK-NOT:  "tensor.sum"
    (%moved) = "tensor.multiply" (%v, %x)
    (%total) = "tensor.sum" (%moved) {axis:[1],keepdims:true}
    (%y) = "tensor.divide" (%moved, %total)
    () = "builtin.output" (%y) {name:"y"}
}
