{
    (%x) = "builtin.input" () {name:"x"} : () -> tensor<f64>
    (%n) = "builtin.input" () {name:"n"} : () -> tensor<i64>
    (%c) = "builtin.input" () {name:"c"} : () -> tensor<b>
    (%v) = "builtin.input" () {name:"v"} : () -> tensor<3xf64>

    // error: expected a mesh's sizes to be 1 or more, found [0]
    (%a) = "dist.agree" (%c) {mesh:[0]}

    // error: expected 2 different ranks from 0 up
    (%a) = "dist.pin" (%v) {dims_mapping:[0],mesh:[2],ranks:[1,1]}

    // error: expected a dims_mapping with an entry for each dim of shape [3], found [0, -1]
    (%a) = "dist.pin" (%v) {dims_mapping:[0,-1],mesh:[2]}

    // error: has no mesh dim 1
    (%a) = "dist.pin" (%v) {dims_mapping:[1],mesh:[2]}

    // error: found mesh dim 0 twice
    (%a) = "dist.reshard" (%v) {mesh:[2],shape:[6],source:[0],source_partial:[0],target:[-1]} -> tensor<6xf64>

    // error: to reduce by, found 'mean'
    (%a) = "dist.reshard" (%v) {mesh:[2],shape:[6],source:[0],target:[-1],reduction:"mean"} -> tensor<6xf64>

    // error: cannot cut dim 0: its size is known only when the program runs
    (%a) = "dist.reshard" (%v) {mesh:[2],shape:[-1],source:[0],target:[-1]} -> tensor<-1xf64>

    // error: expected a shard of [8] as [0], found tensor<3xf64>
    (%a) = "dist.reshard" (%v) {mesh:[2],shape:[8],source:[0],target:[-1]} -> tensor<8xf64>

    // error: expected a signature with one result, the type of the new shard
    (%a) = "dist.reshard" (%v) {mesh:[2],shape:[6],source:[0],target:[-1]}

    // error: expected operands of the result's dtype, float32
    (%a) = "dist.reshard" (%v) {mesh:[2],shape:[6],source:[0],target:[-1]} -> tensor<6xf32>

    // error: expected axis 0 to be cut, found [-1]
    (%a) = "dist.roll" (%v, %n) {mesh:[2],shape:[3],dims_mapping:[-1],axis:0}

    // error: expected the shift as tensor<i64>, found tensor<f64>
    (%a) = "dist.roll" (%v, %x) {mesh:[2],shape:[6],dims_mapping:[0],axis:0}

    // error: expected 1 range as [start, stop, step]
    (%a) = "dist.splice" (%v) {mesh:[2],shape:[6],dims_mapping:[0],axis:0,sizes:[6],reads:[],writes:[]}

    // error: expected a size for each operand, found []
    (%a) = "dist.splice" (%v) {mesh:[2],shape:[6],dims_mapping:[0],axis:0,sizes:[],reads:[[0,1,1]],writes:[[0,1,1]]}

    // error: cannot copy range(0, 7) of 6 to range(0, 7) of 6
    (%a) = "dist.splice" (%v) {mesh:[2],shape:[6],dims_mapping:[0],axis:0,sizes:[6],reads:[[0,7,1]],writes:[[0,7,1]]}

}
