version 1
{
    (%stack_0, %inlet_0, %outlet_0) = "cf.create_stack" () : () -> cf.stack, cf.inlet, cf.outlet
    (%stack_1, %inlet_1, %outlet_1) = "cf.create_stack" () : () -> cf.stack, cf.inlet, cf.outlet
    (%0) = "builtin.input" () {name:"x"} : () -> tensor<2xf64>
    (%1) = "builtin.input" () {name:"w"} : () -> tensor<f64>
    (%2) = "tensor.constant" () {value:0} : () -> tensor<i64>
    (%3) = "tensor.sum" (%0) {axis:[0],keepdims:false} : (tensor<2xf64>) -> tensor<f64>
    (%4) = "tensor.constant" () {value:10.0} : () -> tensor<f64>
    (%5) = "tensor.less" (%3, %4) : (tensor<f64>, tensor<f64>) -> tensor<b>
    (%6) = "tensor.constant" () {value:1} : () -> tensor<i64>
    (%7) = "tensor.constant" () {value:2} : () -> tensor<i64>
    (%8, %9) = "cf.while" (cond=%5, inputs=%2, %0) -> tensor<i64>, tensor<-1xf64> {
    ^%arg_0, %arg_1
        (%10) = "tensor.dim" (%arg_1) {axis:0} : (tensor<-1xf64>) -> tensor<i64>
        (%11) = "tensor.add" (%arg_0, %6) : (tensor<i64>, tensor<i64>) -> tensor<i64>
        (%12) = "tensor.remainder" (%arg_0, %7) : (tensor<i64>, tensor<i64>) -> tensor<i64>
        (%13) = "tensor.equal" (%12, %2) : (tensor<i64>, tensor<i64>) -> tensor<b>
        (%14) = "cf.if" (%13) -> tensor<-1xf64> {
            (%15) = "tensor.index" (%arg_1) {at:"-1:"} : (tensor<-1xf64>) -> tensor<-1xf64>
            (%16) = "tensor.multiply" (%15, %1) : (tensor<-1xf64>, tensor<f64>) -> tensor<-1xf64>
            (%17) = "tensor.concat" (%arg_1, %16) {axis:0} : (tensor<-1xf64>, tensor<-1xf64>) -> tensor<-1xf64>
            () = "cf.push" (%inlet_0, %15) : (cf.inlet, tensor<-1xf64>) ->
            () = "cf.yield" (%17) : (tensor<-1xf64>) ->
        } else {
            (%18) = "tensor.sin" (%1) : (tensor<f64>) -> tensor<f64>
            (%19) = "tensor.index_add" (%arg_1, %18) {at:"0"} : (tensor<-1xf64>, tensor<f64>) -> tensor<-1xf64>
            () = "cf.yield" (%19) : (tensor<-1xf64>) ->
        }
        (%20) = "tensor.sum" (%14) {axis:[0],keepdims:false} : (tensor<-1xf64>) -> tensor<f64>
        (%21) = "tensor.less" (%20, %4) : (tensor<f64>, tensor<f64>) -> tensor<b>
        () = "cf.push" (%inlet_1, %13, %10) : (cf.inlet, tensor<b>, tensor<i64>) ->
        () = "cf.yield" (%21, %11, %14) : (tensor<b>, tensor<i64>, tensor<-1xf64>) ->
    }
    (%22) = "tensor.constant" () {value:0.10000000149011612} : () -> tensor<f64>
    (%23) = "tensor.multiply" (%9, %22) : (tensor<-1xf64>, tensor<f64>) -> tensor<-1xf64>
    (%24) = "tensor.sum" (%23) {axis:[0],keepdims:false} : (tensor<-1xf64>) -> tensor<f64>
    () = "builtin.output" (%24) {name:"out0"} : (tensor<f64>) ->
    (%25) = "tensor.constant" () {value:1.0} : () -> tensor<f64>
    (%26) = "tensor.dim" (%23) {axis:0} : (tensor<-1xf64>) -> tensor<i64>
    (%27) = "tensor.broadcast_to" (%25, %26) {shape:[-1]} : (tensor<f64>, tensor<i64>) -> tensor<-1xf64>
    (%28) = "tensor.multiply" (%27, %22) : (tensor<-1xf64>, tensor<f64>) -> tensor<-1xf64>
    (%29) = "tensor.constant" () {value:0.0} : () -> tensor<f64>
    (%30) = "cf.has_elements" (%stack_1) : (cf.stack) -> tensor<b>
    (%31, %32) = "cf.while" (cond=%30, inputs=%29, %28) -> tensor<f64>, tensor<-1xf64> {
    ^%arg_2, %arg_3
        (%33, %34) = "cf.pop" (%outlet_1) : (cf.outlet) -> tensor<b>, tensor<i64>
        (%35, %36) = "cf.if" (%33) -> tensor<-1xf64>, tensor<f64> {
            (%37) = "cf.pop" (%outlet_0) : (cf.outlet) -> tensor<-1xf64>
            (%38) = "tensor.multiply" (%37, %1) : (tensor<-1xf64>, tensor<f64>) -> tensor<-1xf64>
            (%39) = "tensor.dim" (%38) {axis:0} : (tensor<-1xf64>) -> tensor<i64>
            (%40) = "tensor.index" (%arg_3, %34) {at:"0:?"} : (tensor<-1xf64>, tensor<i64>) -> tensor<-1xf64>
            (%41) = "tensor.add" (%34, %39) : (tensor<i64>, tensor<i64>) -> tensor<i64>
            (%42) = "tensor.index" (%arg_3, %34, %41) {at:"?:?"} : (tensor<-1xf64>, tensor<i64>, tensor<i64>) -> tensor<-1xf64>
            (%43) = "tensor.scale" (%42, %1) : (tensor<-1xf64>, tensor<f64>) -> tensor<-1xf64>
            (%44) = "tensor.scale" (%42, %37) : (tensor<-1xf64>, tensor<-1xf64>) -> tensor<-1xf64>
            (%45) = "tensor.sum" (%44) {axis:[0],keepdims:false} : (tensor<-1xf64>) -> tensor<f64>
            (%46) = "tensor.add" (%arg_2, %45) : (tensor<f64>, tensor<f64>) -> tensor<f64>
            (%47) = "tensor.index_add" (%40, %43) {at:"-1:"} : (tensor<-1xf64>, tensor<-1xf64>) -> tensor<-1xf64>
            () = "cf.yield" (%47, %46) : (tensor<-1xf64>, tensor<f64>) ->
        } else {
            (%48) = "tensor.index" (%arg_3) {at:"0"} : (tensor<-1xf64>) -> tensor<f64>
            (%49) = "tensor.cos" (%1) : (tensor<f64>) -> tensor<f64>
            (%50) = "tensor.scale" (%48, %49) : (tensor<f64>, tensor<f64>) -> tensor<f64>
            (%51) = "tensor.add" (%arg_2, %50) : (tensor<f64>, tensor<f64>) -> tensor<f64>
            () = "cf.yield" (%arg_3, %51) : (tensor<-1xf64>, tensor<f64>) ->
        }
        (%52) = "cf.has_elements" (%stack_1) : (cf.stack) -> tensor<b>
        () = "cf.yield" (%52, %36, %35) : (tensor<b>, tensor<f64>, tensor<-1xf64>) ->
    }
    () = "builtin.output" (%31) {name:"grad_w"} : (tensor<f64>) ->
}
