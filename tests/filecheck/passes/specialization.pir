// RUN: pir opt --passes specialize,dce
// INPUTS: {"v": [1, 2, 3], "go": false}
{
    (%v) = "builtin.input" () {name:"v"} : () -> tensor<3xf64>
    (%go) = "builtin.input" () {name:"go"} : () -> tensor<b>

    // A state that never changes its size gets that size, and `stop_gradient` goes.
    // CHECK:      "cf.while" {{.*}} -> tensor<3xf64> {
    // CHECK-NOT:  stop_gradient
    (%w) = "cf.while" (cond=%go, inputs=%v) -> tensor<-1xf64> {
    ^%a
        (%b) = "tensor.stop_gradient" (%a)
        (%c) = "tensor.sin" (%b)
        () = "cf.yield" (%go, %c)
    }

    // Shapes that now cannot fit are an error only where the program gets to them.
    // CHECK:      "cf.if"
    // CHECK:      "cf.assert" {{.*}}error:"ShapeError",message:"tensor.add: expected shapes that broadcast, found [3] and [2]"
    // CHECK-NOT:  tensor.add
    // CHECK:      else
    (%y) = "cf.if" (%go) {
        (%pair) = "tensor.constant" () {value:[1.0,2.0]}
        (%sum) = "tensor.add" (%w, %pair)
        () = "cf.yield" (%sum)
    } else {
        () = "cf.yield" (%w)
    }
    () = "builtin.output" (%y) {name:"y"}
}
