{
    (%x) = "builtin.input" () {name:"x"} : () -> tensor<f64>
    (%n) = "builtin.input" () {name:"n"} : () -> tensor<i64>
    (%c) = "builtin.input" () {name:"c"} : () -> tensor<b>
    (%v) = "builtin.input" () {name:"v"} : () -> tensor<3xf64>
    (%m) = "builtin.input" () {name:"m"} : () -> tensor<3x2xf64>
    (%image) = "builtin.input" () {name:"image"} : () -> tensor<1x3x2x2xf64>

    // error: expected a number or an array of numbers, found 'one'
    (%a) = "tensor.constant" () {value:"one"}

    // error: out of bounds for uint8
    (%a) = "tensor.constant" () {value:256} -> tensor<u8>

    // error: one number can fill at most 1048576 elements
    (%a) = "tensor.constant" () {value:0} -> tensor<2000000xu8>

    // error: expected whole numbers for tensor<i64>, found 0.5
    (%a) = "tensor.constant" () {value:0.5} -> tensor<i64>

    // error: expected 3 elements for tensor<3xf64>, found 2
    (%a) = "tensor.constant" () {value:[1,2]} -> tensor<3xf64>

    // error: expected float64 and float64, found float64 and int64; convert with tensor.astype
    (%a) = "tensor.add" (%x, %n)

    // error: it is not defined for float64 and float64
    (%a) = "tensor.bitwise_and" (%x, %x)

    // error: expected shapes that broadcast, found [3] and [3, 2]
    (%a) = "tensor.add" (%v, %m)

    // error: expected a condition of dtype bool, found tensor<f64>
    (%a) = "tensor.where" (%x, %x, %x)

    // error: expected choices of one dtype, found float64 and int64
    (%a) = "tensor.where" (%c, %x, %n)

    // error: it is not defined for bool; convert with tensor.astype
    (%a) = "tensor.sum" (%c)

    // error: expected one axis, found [0, 1]
    (%a) = "tensor.argmax" (%m)

    // error: expected one dtype, found float64 and int64
    (%a) = "tensor.matmul" (%v, %n)

    // error: expected shapes [..., m, k] and [..., k, n], found [3, 2] and [3]
    (%a) = "tensor.matmul" (%m, %v)

    // error: expected 1 size operand for shape [-1], found 0
    (%a) = "tensor.reshape" (%v) {shape:[-1]}

    // error: expected each size as tensor<i64>, found tensor<f64>
    (%a) = "tensor.reshape" (%v, %x) {shape:[-1]}

    // error: cannot reshape 3 elements to [2]
    (%a) = "tensor.reshape" (%v) {shape:[2]}

    // error: cannot broadcast shape [3] to [2]
    (%a) = "tensor.broadcast_to" (%v) {shape:[2]}

    // error: expected a shape of rank 1, found [2, 2]
    (%a) = "tensor.arange" () {shape:[2,2]}

    // error: expected a shape of rank 2, found [2]
    (%a) = "tensor.eye" () {shape:[2]}

    // error: expected axis 0 to have size 1, found 3
    (%a) = "tensor.squeeze" (%v) {axis:[0]}

    // error: expected a permutation of 2 axes, found [0]
    (%a) = "tensor.permute_dims" (%m) {axes:[0]}

    // error: expected the shift as tensor<i64>, found tensor<f64>
    (%a) = "tensor.roll" (%v, %x) {axis:0}

    // error: expected shapes that differ only in axis 0, found [3] and [3, 2]
    (%a) = "tensor.concat" (%v, %m)

    // error: expected a subscript such as '?, 1:, ::2', found 'i'
    (%a) = "tensor.index" (%v) {at:"i"}

    // error: expected 1 index operand for '?', found 0
    (%a) = "tensor.index" (%v) {at:"?"}

    // error: expected at most 1 indices for this tensor, found 2
    (%a) = "tensor.index" (%v) {at:"0, 0"}

    // error: expected at most one ... in a subscript
    (%a) = "tensor.index" (%v) {at:"..., ..."}

    // error: expected indices of dtype int64, found tensor<f64>
    (%a) = "tensor.index" (%v, %x) {at:"?"}

    // error: a slice's step cannot be zero
    (%a) = "tensor.index" (%v) {at:"::0"}

    // error: expected int64 scalars in a slice, found tensor<f64>
    (%a) = "tensor.index" (%v, %x) {at:"?:"}

    // error: expected new elements of dtype float64, found tensor<i64>
    (%a) = "tensor.index_set" (%v, %n) {at:"0"}

    // error: expected new elements of shape [], found [3]
    (%a) = "tensor.index_add" (%v, %v) {at:"0"}

    // error: expected 'left' or 'right', found 'up'
    (%a) = "tensor.searchsorted" (%v, %x) {side:"up"}

    // error: expected a vector to search, found tensor<f64>
    (%a) = "tensor.searchsorted" (%x, %x)

    // error: expected a vector of booleans, found tensor<3xf64>
    (%a) = "tensor.nonzero" (%v)

    // error: expected uint64 twice, found (tensor<i64>, tensor<i64>)
    (%a) = "tensor.threefry" (%n, %n)

    // error: expected float32, float64, complex64 or complex128, found int64
    (%a) = "tensor.det" (%n)

    // error: expected at least 2 dimensions, found tensor<3xf64>
    (%a) = "tensor.det" (%v)

    // error: expected square matrices, found shape [3, 2]
    (%a) = "tensor.det" (%m)

    (%square) = "tensor.eye" () {shape:[2,2]}
    // error: expected shapes [..., n, n] and [..., n, k], found [2, 2] and [3, 2]
    (%a) = "tensor.solve" (%square, %m)

    // error: expected numbers that are at least 1, found [0]
    (%a) = "tensor.windows" (%v) {window:[0],stride:[1],dilation:[1]}

    // error: expected a window, a stride and a dilation for each axis
    (%a) = "tensor.windows" (%v) {window:[1],stride:[1,1],dilation:[1]}

    // error: a window that spans [4] does not fit in [3]
    (%a) = "tensor.windows" (%v) {window:[4],stride:[1],dilation:[1]}

    // error: expected a shape that ends in [2, 2], found [3, 2]
    (%a) = "tensor.overlap_add" (%m) {shape:[3],window:[2],stride:[1],dilation:[1]}

    // error: expected a factor of at least 1, found 0
    (%a) = "tensor.pixel_shuffle" (%image) {factor:0}

    // error: expected the data format 'NCHW' or 'NHWC', found 'CHW'
    (%a) = "tensor.pixel_shuffle" (%image) {factor:1,data_format:"CHW"}

    // error: expected images of rank 4, as NCHW, found tensor<3xf64>
    (%a) = "tensor.pixel_shuffle" (%v) {factor:1}

    // error: found 3
    (%a) = "tensor.pixel_shuffle" (%image) {factor:2}

}
