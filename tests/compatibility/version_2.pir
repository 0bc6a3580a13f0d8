version 2
function "grow.forward" (%arg_0: tensor<-1xf64>, %arg_1: tensor<f64>, %arg_2: tensor<i64>, %arg_3: cf.list[tensor<i64>,tensor<-1xf64>], %arg_4: cf.list[tensor<i64>,tensor<b>], %arg_5: cf.list[tensor<b>,tensor<f64>,tensor<i64>], %arg_6: cf.list[tensor<i64>,tensor<-1xf64>], %arg_7: cf.list[tensor<i64>,tensor<b>], %arg_8: cf.list[tensor<b>,tensor<f64>,tensor<i64>]) -> tensor<f64>, cf.list[tensor<i64>,tensor<-1xf64>], cf.list[tensor<i64>,tensor<b>], cf.list[tensor<b>,tensor<f64>,tensor<i64>], cf.list[tensor<i64>,tensor<-1xf64>], cf.list[tensor<i64>,tensor<b>], cf.list[tensor<b>,tensor<f64>,tensor<i64>] {
    (%0) = "tensor.dim" (%arg_0) {axis:0} : (tensor<-1xf64>) -> tensor<i64>
    (%1) = "tensor.sum" (%arg_0) {axis:[0],keepdims:false} : (tensor<-1xf64>) -> tensor<f64>
    (%2) = "tensor.constant" () {value:10.0} : () -> tensor<f64>
    (%3) = "tensor.less" (%1, %2) : (tensor<f64>, tensor<f64>) -> tensor<b>
    (%4) = "tensor.constant" () {value:100} : () -> tensor<i64>
    (%5) = "tensor.constant" () {value:2} : () -> tensor<i64>
    (%6) = "tensor.constant" () {value:1} : () -> tensor<i64>
    (%7, %8, %9, %10, %11, %12) = "cf.if" (%3) -> tensor<f64>, cf.list[tensor<i64>,tensor<-1xf64>], cf.list[tensor<i64>,tensor<-1xf64>], cf.list[tensor<i64>,tensor<b>], cf.list[tensor<b>,tensor<f64>,tensor<i64>], cf.list[tensor<i64>,tensor<b>] {
        (%13) = "tensor.less" (%arg_2, %4) : (tensor<i64>, tensor<i64>) -> tensor<b>
        () = "cf.assert" (%13, %arg_2) {error:"ValueError",message:"step {} is one too many"} : (tensor<b>, tensor<i64>) ->
        (%14) = "tensor.remainder" (%arg_2, %5) : (tensor<i64>, tensor<i64>) -> tensor<i64>
        (%15) = "tensor.equal" (%14, %6) : (tensor<i64>, tensor<i64>) -> tensor<b>
        (%16, %17) = "cf.if" (%15) -> tensor<-1xf64>, cf.list[tensor<i64>,tensor<-1xf64>] {
            (%18) = "tensor.sin" (%arg_1) : (tensor<f64>) -> tensor<f64>
            (%19) = "tensor.index_add" (%arg_0, %18) {at:"0"} : (tensor<-1xf64>, tensor<f64>) -> tensor<-1xf64>
            () = "cf.yield" (%19, %arg_3) : (tensor<-1xf64>, cf.list[tensor<i64>,tensor<-1xf64>]) ->
        } else {
            (%20) = "tensor.index" (%arg_0) {at:"-1:"} : (tensor<-1xf64>) -> tensor<-1xf64>
            (%21) = "tensor.multiply" (%20, %arg_1) : (tensor<-1xf64>, tensor<f64>) -> tensor<-1xf64>
            (%22) = "tensor.dim" (%21) {axis:0} : (tensor<-1xf64>) -> tensor<i64>
            (%23) = "tensor.concat" (%arg_0, %21) {axis:0} : (tensor<-1xf64>, tensor<-1xf64>) -> tensor<-1xf64>
            (%24) = "cf.append" (%arg_3, %22, %20) : (cf.list[tensor<i64>,tensor<-1xf64>], tensor<i64>, tensor<-1xf64>) -> cf.list[tensor<i64>,tensor<-1xf64>]
            () = "cf.yield" (%23, %24) : (tensor<-1xf64>, cf.list[tensor<i64>,tensor<-1xf64>]) ->
        }
        (%25) = "tensor.dim" (%16) {axis:0} : (tensor<-1xf64>) -> tensor<i64>
        (%26) = "tensor.add" (%arg_2, %6) : (tensor<i64>, tensor<i64>) -> tensor<i64>
        (%27, %28, %29, %30) = "cf.call" (%16, %arg_1, %26, %arg_6, %arg_7, %arg_8) {callee:"grow.forward.2"} : (tensor<-1xf64>, tensor<f64>, tensor<i64>, cf.list[tensor<i64>,tensor<-1xf64>], cf.list[tensor<i64>,tensor<b>], cf.list[tensor<b>,tensor<f64>,tensor<i64>]) -> tensor<f64>, cf.list[tensor<i64>,tensor<-1xf64>], cf.list[tensor<i64>,tensor<b>], cf.list[tensor<b>,tensor<f64>,tensor<i64>]
        (%31) = "cf.append" (%arg_4, %25, %15) : (cf.list[tensor<i64>,tensor<b>], tensor<i64>, tensor<b>) -> cf.list[tensor<i64>,tensor<b>]
        () = "cf.yield" (%27, %17, %28, %29, %30, %31) : (tensor<f64>, cf.list[tensor<i64>,tensor<-1xf64>], cf.list[tensor<i64>,tensor<-1xf64>], cf.list[tensor<i64>,tensor<b>], cf.list[tensor<b>,tensor<f64>,tensor<i64>], cf.list[tensor<i64>,tensor<b>]) ->
    } else {
        () = "cf.yield" (%1, %arg_3, %arg_6, %arg_7, %arg_8, %arg_4) : (tensor<f64>, cf.list[tensor<i64>,tensor<-1xf64>], cf.list[tensor<i64>,tensor<-1xf64>], cf.list[tensor<i64>,tensor<b>], cf.list[tensor<b>,tensor<f64>,tensor<i64>], cf.list[tensor<i64>,tensor<b>]) ->
    }
    (%32) = "cf.append" (%arg_5, %3, %arg_1, %0) : (cf.list[tensor<b>,tensor<f64>,tensor<i64>], tensor<b>, tensor<f64>, tensor<i64>) -> cf.list[tensor<b>,tensor<f64>,tensor<i64>]
    () = "cf.yield" (%7, %8, %12, %32, %9, %10, %11) : (tensor<f64>, cf.list[tensor<i64>,tensor<-1xf64>], cf.list[tensor<i64>,tensor<b>], cf.list[tensor<b>,tensor<f64>,tensor<i64>], cf.list[tensor<i64>,tensor<-1xf64>], cf.list[tensor<i64>,tensor<b>], cf.list[tensor<b>,tensor<f64>,tensor<i64>]) ->
}
function "grow.backward" (%arg_9: tensor<f64>, %arg_10: tensor<f64>, %arg_11: cf.list[tensor<b>,tensor<f64>,tensor<i64>], %arg_12: cf.list[tensor<i64>,tensor<b>], %arg_13: cf.list[tensor<i64>,tensor<-1xf64>], %arg_14: cf.list[tensor<b>,tensor<f64>,tensor<i64>], %arg_15: cf.list[tensor<i64>,tensor<b>], %arg_16: cf.list[tensor<i64>,tensor<-1xf64>]) -> tensor<f64> {
    (%33, %34, %35, %36) = "cf.split_last" (%arg_11) : (cf.list[tensor<b>,tensor<f64>,tensor<i64>]) -> cf.list[tensor<b>,tensor<f64>,tensor<i64>], tensor<b>, tensor<f64>, tensor<i64>
    (%37) = "tensor.constant" () {value:0.0} : () -> tensor<f64>
    (%38) = "cf.if" (%34) -> tensor<f64> {
        (%39, %40, %41) = "cf.split_last" (%arg_12) : (cf.list[tensor<i64>,tensor<b>]) -> cf.list[tensor<i64>,tensor<b>], tensor<i64>, tensor<b>
        (%42) = "tensor.broadcast_to" (%37, %40) {shape:[-1]} : (tensor<f64>, tensor<i64>) -> tensor<-1xf64>
        (%43, %44, %45) = "cf.call" (%arg_9, %42, %arg_10, %arg_14, %arg_15, %arg_16) {callee:"grow.backward.2"} : (tensor<f64>, tensor<-1xf64>, tensor<f64>, cf.list[tensor<b>,tensor<f64>,tensor<i64>], cf.list[tensor<i64>,tensor<b>], cf.list[tensor<i64>,tensor<-1xf64>]) -> tensor<-1xf64>, tensor<f64>, cf.list[tensor<i64>,tensor<-1xf64>]
        (%46) = "cf.if" (%41) -> tensor<f64> {
            (%47) = "tensor.index" (%43) {at:"0"} : (tensor<-1xf64>) -> tensor<f64>
            (%48) = "tensor.cos" (%35) : (tensor<f64>) -> tensor<f64>
            (%49) = "tensor.scale" (%47, %48) : (tensor<f64>, tensor<f64>) -> tensor<f64>
            (%50) = "tensor.add" (%44, %49) : (tensor<f64>, tensor<f64>) -> tensor<f64>
            () = "cf.yield" (%50) : (tensor<f64>) ->
        } else {
            (%51, %52, %53) = "cf.split_last" (%arg_13) : (cf.list[tensor<i64>,tensor<-1xf64>]) -> cf.list[tensor<i64>,tensor<-1xf64>], tensor<i64>, tensor<-1xf64>
            (%54) = "tensor.add" (%36, %52) : (tensor<i64>, tensor<i64>) -> tensor<i64>
            (%55) = "tensor.index" (%43, %36, %54) {at:"?:?"} : (tensor<-1xf64>, tensor<i64>, tensor<i64>) -> tensor<-1xf64>
            (%56) = "tensor.scale" (%55, %53) : (tensor<-1xf64>, tensor<-1xf64>) -> tensor<-1xf64>
            (%57) = "tensor.sum" (%56) {axis:[0],keepdims:false} : (tensor<-1xf64>) -> tensor<f64>
            (%58) = "tensor.add" (%44, %57) : (tensor<f64>, tensor<f64>) -> tensor<f64>
            () = "cf.yield" (%58) : (tensor<f64>) ->
        }
        () = "cf.yield" (%46) : (tensor<f64>) ->
    } else {
        () = "cf.yield" (%arg_10) : (tensor<f64>) ->
    }
    () = "cf.yield" (%38) : (tensor<f64>) ->
}
function "grow.forward.2" (%arg_17: tensor<-1xf64>, %arg_18: tensor<f64>, %arg_19: tensor<i64>, %arg_20: cf.list[tensor<i64>,tensor<-1xf64>], %arg_21: cf.list[tensor<i64>,tensor<b>], %arg_22: cf.list[tensor<b>,tensor<f64>,tensor<i64>]) -> tensor<f64>, cf.list[tensor<i64>,tensor<-1xf64>], cf.list[tensor<i64>,tensor<b>], cf.list[tensor<b>,tensor<f64>,tensor<i64>] {
    (%59) = "tensor.dim" (%arg_17) {axis:0} : (tensor<-1xf64>) -> tensor<i64>
    (%60) = "tensor.sum" (%arg_17) {axis:[0],keepdims:false} : (tensor<-1xf64>) -> tensor<f64>
    (%61) = "tensor.constant" () {value:10.0} : () -> tensor<f64>
    (%62) = "tensor.less" (%60, %61) : (tensor<f64>, tensor<f64>) -> tensor<b>
    (%63) = "tensor.constant" () {value:100} : () -> tensor<i64>
    (%64) = "tensor.constant" () {value:2} : () -> tensor<i64>
    (%65) = "tensor.constant" () {value:1} : () -> tensor<i64>
    (%66, %67, %68, %69) = "cf.if" (%62) -> tensor<f64>, cf.list[tensor<i64>,tensor<-1xf64>], cf.list[tensor<i64>,tensor<b>], cf.list[tensor<b>,tensor<f64>,tensor<i64>] {
        (%70) = "tensor.less" (%arg_19, %63) : (tensor<i64>, tensor<i64>) -> tensor<b>
        () = "cf.assert" (%70, %arg_19) {error:"ValueError",message:"step {} is one too many"} : (tensor<b>, tensor<i64>) ->
        (%71) = "tensor.remainder" (%arg_19, %64) : (tensor<i64>, tensor<i64>) -> tensor<i64>
        (%72) = "tensor.equal" (%71, %65) : (tensor<i64>, tensor<i64>) -> tensor<b>
        (%73, %74) = "cf.if" (%72) -> tensor<-1xf64>, cf.list[tensor<i64>,tensor<-1xf64>] {
            (%75) = "tensor.sin" (%arg_18) : (tensor<f64>) -> tensor<f64>
            (%76) = "tensor.index_add" (%arg_17, %75) {at:"0"} : (tensor<-1xf64>, tensor<f64>) -> tensor<-1xf64>
            () = "cf.yield" (%76, %arg_20) : (tensor<-1xf64>, cf.list[tensor<i64>,tensor<-1xf64>]) ->
        } else {
            (%77) = "tensor.index" (%arg_17) {at:"-1:"} : (tensor<-1xf64>) -> tensor<-1xf64>
            (%78) = "tensor.multiply" (%77, %arg_18) : (tensor<-1xf64>, tensor<f64>) -> tensor<-1xf64>
            (%79) = "tensor.dim" (%78) {axis:0} : (tensor<-1xf64>) -> tensor<i64>
            (%80) = "tensor.concat" (%arg_17, %78) {axis:0} : (tensor<-1xf64>, tensor<-1xf64>) -> tensor<-1xf64>
            (%81) = "cf.append" (%arg_20, %79, %77) : (cf.list[tensor<i64>,tensor<-1xf64>], tensor<i64>, tensor<-1xf64>) -> cf.list[tensor<i64>,tensor<-1xf64>]
            () = "cf.yield" (%80, %81) : (tensor<-1xf64>, cf.list[tensor<i64>,tensor<-1xf64>]) ->
        }
        (%82) = "tensor.dim" (%73) {axis:0} : (tensor<-1xf64>) -> tensor<i64>
        (%83) = "tensor.add" (%arg_19, %65) : (tensor<i64>, tensor<i64>) -> tensor<i64>
        (%84, %85, %86, %87) = "cf.call" (%73, %arg_18, %83, %74, %arg_21, %arg_22) {callee:"grow.forward.2"} : (tensor<-1xf64>, tensor<f64>, tensor<i64>, cf.list[tensor<i64>,tensor<-1xf64>], cf.list[tensor<i64>,tensor<b>], cf.list[tensor<b>,tensor<f64>,tensor<i64>]) -> tensor<f64>, cf.list[tensor<i64>,tensor<-1xf64>], cf.list[tensor<i64>,tensor<b>], cf.list[tensor<b>,tensor<f64>,tensor<i64>]
        (%88) = "cf.append" (%86, %82, %72) : (cf.list[tensor<i64>,tensor<b>], tensor<i64>, tensor<b>) -> cf.list[tensor<i64>,tensor<b>]
        () = "cf.yield" (%84, %85, %88, %87) : (tensor<f64>, cf.list[tensor<i64>,tensor<-1xf64>], cf.list[tensor<i64>,tensor<b>], cf.list[tensor<b>,tensor<f64>,tensor<i64>]) ->
    } else {
        () = "cf.yield" (%60, %arg_20, %arg_21, %arg_22) : (tensor<f64>, cf.list[tensor<i64>,tensor<-1xf64>], cf.list[tensor<i64>,tensor<b>], cf.list[tensor<b>,tensor<f64>,tensor<i64>]) ->
    }
    (%89) = "cf.append" (%69, %62, %arg_18, %59) : (cf.list[tensor<b>,tensor<f64>,tensor<i64>], tensor<b>, tensor<f64>, tensor<i64>) -> cf.list[tensor<b>,tensor<f64>,tensor<i64>]
    () = "cf.yield" (%66, %67, %68, %89) : (tensor<f64>, cf.list[tensor<i64>,tensor<-1xf64>], cf.list[tensor<i64>,tensor<b>], cf.list[tensor<b>,tensor<f64>,tensor<i64>]) ->
}
function "grow.backward.2" (%arg_23: tensor<f64>, %arg_24: tensor<-1xf64>, %arg_25: tensor<f64>, %arg_26: cf.list[tensor<b>,tensor<f64>,tensor<i64>], %arg_27: cf.list[tensor<i64>,tensor<b>], %arg_28: cf.list[tensor<i64>,tensor<-1xf64>]) -> tensor<-1xf64>, tensor<f64>, cf.list[tensor<i64>,tensor<-1xf64>] {
    (%90, %91, %92, %93) = "cf.split_last" (%arg_26) : (cf.list[tensor<b>,tensor<f64>,tensor<i64>]) -> cf.list[tensor<b>,tensor<f64>,tensor<i64>], tensor<b>, tensor<f64>, tensor<i64>
    (%94) = "tensor.constant" () {value:0.0} : () -> tensor<f64>
    (%95, %96, %97, %98) = "cf.if" (%91) -> tensor<f64>, tensor<-1xf64>, tensor<f64>, cf.list[tensor<i64>,tensor<-1xf64>] {
        (%99, %100, %101) = "cf.split_last" (%arg_27) : (cf.list[tensor<i64>,tensor<b>]) -> cf.list[tensor<i64>,tensor<b>], tensor<i64>, tensor<b>
        (%102) = "tensor.broadcast_to" (%94, %100) {shape:[-1]} : (tensor<f64>, tensor<i64>) -> tensor<-1xf64>
        (%103, %104, %105) = "cf.call" (%arg_23, %102, %arg_25, %90, %99, %arg_28) {callee:"grow.backward.2"} : (tensor<f64>, tensor<-1xf64>, tensor<f64>, cf.list[tensor<b>,tensor<f64>,tensor<i64>], cf.list[tensor<i64>,tensor<b>], cf.list[tensor<i64>,tensor<-1xf64>]) -> tensor<-1xf64>, tensor<f64>, cf.list[tensor<i64>,tensor<-1xf64>]
        (%106, %107, %108) = "cf.if" (%101) -> tensor<f64>, tensor<-1xf64>, cf.list[tensor<i64>,tensor<-1xf64>] {
            (%109) = "tensor.index" (%103) {at:"0"} : (tensor<-1xf64>) -> tensor<f64>
            (%110) = "tensor.add" (%arg_24, %103) : (tensor<-1xf64>, tensor<-1xf64>) -> tensor<-1xf64>
            (%111) = "tensor.cos" (%92) : (tensor<f64>) -> tensor<f64>
            (%112) = "tensor.scale" (%109, %111) : (tensor<f64>, tensor<f64>) -> tensor<f64>
            (%113) = "tensor.add" (%104, %112) : (tensor<f64>, tensor<f64>) -> tensor<f64>
            () = "cf.yield" (%113, %110, %105) : (tensor<f64>, tensor<-1xf64>, cf.list[tensor<i64>,tensor<-1xf64>]) ->
        } else {
            (%114, %115, %116) = "cf.split_last" (%105) : (cf.list[tensor<i64>,tensor<-1xf64>]) -> cf.list[tensor<i64>,tensor<-1xf64>], tensor<i64>, tensor<-1xf64>
            (%117) = "tensor.index" (%103, %93) {at:"0:?"} : (tensor<-1xf64>, tensor<i64>) -> tensor<-1xf64>
            (%118) = "tensor.add" (%93, %115) : (tensor<i64>, tensor<i64>) -> tensor<i64>
            (%119) = "tensor.index" (%103, %93, %118) {at:"?:?"} : (tensor<-1xf64>, tensor<i64>, tensor<i64>) -> tensor<-1xf64>
            (%120) = "tensor.add" (%arg_24, %117) : (tensor<-1xf64>, tensor<-1xf64>) -> tensor<-1xf64>
            (%121) = "tensor.scale" (%119, %92) : (tensor<-1xf64>, tensor<f64>) -> tensor<-1xf64>
            (%122) = "tensor.scale" (%119, %116) : (tensor<-1xf64>, tensor<-1xf64>) -> tensor<-1xf64>
            (%123) = "tensor.sum" (%122) {axis:[0],keepdims:false} : (tensor<-1xf64>) -> tensor<f64>
            (%124) = "tensor.add" (%104, %123) : (tensor<f64>, tensor<f64>) -> tensor<f64>
            (%125) = "tensor.index_add" (%120, %121) {at:"-1:"} : (tensor<-1xf64>, tensor<-1xf64>) -> tensor<-1xf64>
            () = "cf.yield" (%124, %125, %114) : (tensor<f64>, tensor<-1xf64>, cf.list[tensor<i64>,tensor<-1xf64>]) ->
        }
        () = "cf.yield" (%106, %107, %94, %108) : (tensor<f64>, tensor<-1xf64>, tensor<f64>, cf.list[tensor<i64>,tensor<-1xf64>]) ->
    } else {
        () = "cf.yield" (%arg_25, %arg_24, %arg_23, %arg_28) : (tensor<f64>, tensor<-1xf64>, tensor<f64>, cf.list[tensor<i64>,tensor<-1xf64>]) ->
    }
    (%126) = "tensor.broadcast_to" (%97, %93) {shape:[-1]} : (tensor<f64>, tensor<i64>) -> tensor<-1xf64>
    (%127) = "tensor.add" (%96, %126) : (tensor<-1xf64>, tensor<-1xf64>) -> tensor<-1xf64>
    () = "cf.yield" (%127, %95, %98) : (tensor<-1xf64>, tensor<f64>, cf.list[tensor<i64>,tensor<-1xf64>]) ->
}
{
    (%128) = "cf.list" () : () -> cf.list[tensor<b>,tensor<f64>,tensor<i64>]
    (%129) = "cf.list" () : () -> cf.list[tensor<i64>,tensor<b>]
    (%130) = "cf.list" () : () -> cf.list[tensor<i64>,tensor<-1xf64>]
    (%131) = "builtin.input" () {name:"x"} : () -> tensor<2xf64>
    (%132) = "builtin.input" () {name:"w"} : () -> tensor<f64>
    (%133) = "tensor.constant" () {value:0} : () -> tensor<i64>
    (%134, %135, %136, %137, %138, %139, %140) = "cf.call" (%131, %132, %133, %130, %129, %128, %130, %129, %128) {callee:"grow.forward"} : (tensor<2xf64>, tensor<f64>, tensor<i64>, cf.list[tensor<i64>,tensor<-1xf64>], cf.list[tensor<i64>,tensor<b>], cf.list[tensor<b>,tensor<f64>,tensor<i64>], cf.list[tensor<i64>,tensor<-1xf64>], cf.list[tensor<i64>,tensor<b>], cf.list[tensor<b>,tensor<f64>,tensor<i64>]) -> tensor<f64>, cf.list[tensor<i64>,tensor<-1xf64>], cf.list[tensor<i64>,tensor<b>], cf.list[tensor<b>,tensor<f64>,tensor<i64>], cf.list[tensor<i64>,tensor<-1xf64>], cf.list[tensor<i64>,tensor<b>], cf.list[tensor<b>,tensor<f64>,tensor<i64>]
    (%141) = "tensor.constant" () {value:0.10000000149011612} : () -> tensor<f64>
    (%142) = "tensor.multiply" (%134, %141) : (tensor<f64>, tensor<f64>) -> tensor<f64>
    () = "builtin.output" (%142) {name:"y"} : (tensor<f64>) ->
    (%143) = "tensor.constant" () {value:0.0} : () -> tensor<f64>
    (%144) = "cf.call" (%141, %143, %137, %136, %135, %140, %139, %138) {callee:"grow.backward"} : (tensor<f64>, tensor<f64>, cf.list[tensor<b>,tensor<f64>,tensor<i64>], cf.list[tensor<i64>,tensor<b>], cf.list[tensor<i64>,tensor<-1xf64>], cf.list[tensor<b>,tensor<f64>,tensor<i64>], cf.list[tensor<i64>,tensor<b>], cf.list[tensor<i64>,tensor<-1xf64>]) -> tensor<f64>
    () = "builtin.output" (%144) {name:"grad_w"} : (tensor<f64>) ->
}
