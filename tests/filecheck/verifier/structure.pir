{
    (%x) = "builtin.input" () {name:"x"} : () -> tensor<f64>
    (%n) = "builtin.input" () {name:"n"} : () -> tensor<i64>
    (%c) = "builtin.input" () {name:"c"} : () -> tensor<b>
    (%v) = "builtin.input" () {name:"v"} : () -> tensor<3xf64>

    // error: %w is not defined
    (%a) = "tensor.sin" (%w)

    // error: %b is used before its definition
    (%a) = "tensor.sin" (%b)
    (%b) = "tensor.sin" (%x)

    (%a) = "cf.checkpoint" () {
        (%b) = "tensor.sin" (%x)
        () = "cf.yield" (%b)
    }
    // error: %b is not visible here
    (%d) = "tensor.sin" (%b)

    // error: %x is already defined, on line 2
    (%x) = "tensor.sin" (%v)

    // error: unknown op 'tensor.sine'
    (%a) = "tensor.sine" (%x)

    // error: 2 unknown ops
    (%a) = "tensor.sine" (%x)
    (%b) = "tensor.cosine" (%x)

    // error: expected 2 operands, found 1
    (%a) = "tensor.add" (%x)

    // error: expected 2 regions, found 0
    (%a) = "cf.if" (%c)

    // error: expected 1 result, found 2 names
    (%a, %b) = "tensor.sin" (%x)

    // error: expected results (tensor<f64>), found (tensor<f32>)
    (%a) = "tensor.sin" (%x) -> tensor<f32>

    // error: expected the signature to give the operands' types, (tensor<f64>)
    (%a) = "tensor.sin" (%x) : (tensor<i64>) -> tensor<f64>

    // error: expected it only as the last op of a region
    () = "cf.yield" (%x)

    () = "cf.checkpoint" () {
        () = "cf.yield" ()
        // error: expected the region to end after its cf.yield, found tensor.sin
        (%a) = "tensor.sin" (%x)
    }

    // error: expected each region to end in cf.yield
    () = "cf.checkpoint" () {
        (%a) = "tensor.sin" (%x)
    }

    () = "cf.checkpoint" () {
        // error: expected it at the top level, found it inside a region
        () = "builtin.output" (%x) {name:"x"}
        () = "cf.yield" ()
    }

    // error: there is already an input named 'x'
    (%a) = "builtin.input" () {name:"x"} -> tensor<f64>

    () = "builtin.output" (%x) {name:"x"}
    // error: there is already an output named 'x'
    () = "builtin.output" (%x) {name:"x"}

    // error: expected a signature with one result
    (%a) = "builtin.input" () {name:"a"}

    // error: expected a tensor or a list to be an input, found cf.stack
    (%a) = "builtin.input" () {name:"a"} -> cf.stack

    // error: expected a signature that gives the input's whole shape
    (%a) = "builtin.input" () {name:"a",default:"AAAA"} -> tensor<-1xu8>

    // error: expected a string in Base64
    (%a) = "builtin.input" () {name:"a",default:"?"} -> tensor<u8>

    // error: expected 8 bytes for tensor<f64>, found 3
    (%a) = "builtin.input" () {name:"a",default:"AAAA"} -> tensor<f64>

    // error: unknown attribute 'axes'
    (%a) = "tensor.sum" (%v) {axes:0}

    // error: expected an attribute 'axis'
    (%a) = "tensor.dim" (%v)

    // error: attribute 'keepdims': expected true or false, found 1
    (%a) = "tensor.sum" (%v) {keepdims:1}

    // error: expected an integer, found 0.5
    (%a) = "tensor.dim" (%v) {axis:0.5}

    // error: expected an integer of 64 bits
    (%a) = "tensor.dim" (%v) {axis:9223372036854775808}

    // error: expected a string, found 1
    () = "builtin.output" (%x) {name:1}

    // error: expected a dtype, found 'real'
    (%a) = "tensor.astype" (%x) {dtype:real}

    // error: dtype object is not supported
    (%a) = "tensor.astype" (%x) {dtype:object}

    // error: expected sizes that are not negative, found [-2]
    (%a) = "tensor.reshape" (%v) {shape:[-2]}

    // error: axis 1 is out of range for a tensor of rank 1
    (%a) = "tensor.dim" (%v) {axis:1}

    // error: expected each axis once, found [0, -1]
    (%a) = "tensor.sum" (%v) {axis:[0,-1]}

    // error: is too large for any memory
    (%a) = "tensor.broadcast_to" (%x) {shape:[4294967296,4294967296]}

    // error: expected at most 32 dimensions, found 33
    (%a) = "tensor.reshape" (%x) {shape:[1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1]}

}
