// RUN: pir opt --passes sliced-operands
// INPUTS: {"x": 1.5}
{
    (%x) = "builtin.input" () {name:"x"} : () -> tensor<f64>
    (%steps) = "tensor.arange" () {shape:[40000]}
    (%reals) = "tensor.astype" (%steps) {dtype:"float64"}

    // CHECK:      "tensor.sin" {{.*}} -> tensor<40000xf64>
    // CHECK:      "tensor.multiply" {{.*}} -> tensor<39999xf64>
    // CHECK:      "tensor.multiply" {{.*}} -> tensor<39999xf64>
    (%waves) = "tensor.sin" (%reals)
    (%flux) = "tensor.multiply" (%waves, %x)
    (%right) = "tensor.index" (%flux) {at:"1:"}
    (%left) = "tensor.index" (%flux) {at:":-1"}
    (%y) = "tensor.subtract" (%right, %left)
    () = "builtin.output" (%y) {name:"y"}
}
