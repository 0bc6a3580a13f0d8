version 1
{
    (%0) = "builtin.input" () {name:"x"} : () -> tensor<f64>
    (%1) = "builtin.input" () {name:"n"} : () -> tensor<i64>
    (%2) = "tensor.constant" () {value:0.0} : () -> tensor<f64>
    (%3) = "tensor.greater_equal" (%0, %2) : (tensor<f64>, tensor<f64>) -> tensor<b>
    () = "tensor.check" (%3, %0) {error:"ValueError",message:"{:.1f} is negative"} : (tensor<b>, tensor<f64>) ->
    (%4) = "tensor.constant" () {value:3} : () -> tensor<i64>
    (%5) = "tensor.less" (%1, %4) : (tensor<i64>, tensor<i64>) -> tensor<b>
    (%6) = "cf.if" (%5) -> tensor<f64> {
        () = "cf.yield" (%0) : (tensor<f64>) ->
    } else {
        (%7) = "builtin.fail" (%1) {message:"{braces} and {} rows"} : (tensor<i64>) -> tensor<f64>
        () = "cf.yield" (%7) : (tensor<f64>) ->
    }
    (%8) = "tensor.constant" () {value:9.0} : () -> tensor<f64>
    (%9) = "tensor.less" (%6, %8) : (tensor<f64>, tensor<f64>) -> tensor<b>
    (%10) = "cf.if" (%9) -> tensor<f64> {
        () = "cf.yield" (%6) : (tensor<f64>) ->
    } else {
        (%11) = "tensor.constant" () {value:9.0} : () -> tensor<f64>
        (%12) = "tensor.subtract" (%6, %11) : (tensor<f64>, tensor<f64>) -> tensor<f64>
        (%13) = "cf.give_up" (%6, %12) {message:"no {root}"} : (tensor<f64>, tensor<f64>) -> tensor<f64>
        () = "cf.yield" (%13) : (tensor<f64>) ->
    }
    (%14) = "builtin.fail" () {message:"nothing needs this"} : () -> tensor<-1x2xf64>
    (%15) = "tensor.multiply" (%10, %10) : (tensor<f64>, tensor<f64>) -> tensor<f64>
    () = "builtin.output" (%15) {name:"z"} : (tensor<f64>) ->
}
