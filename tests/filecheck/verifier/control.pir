{
    (%x) = "builtin.input" () {name:"x"} : () -> tensor<f64>
    (%n) = "builtin.input" () {name:"n"} : () -> tensor<i64>
    (%c) = "builtin.input" () {name:"c"} : () -> tensor<b>
    (%v) = "builtin.input" () {name:"v"} : () -> tensor<3xf64>

    // error: expected a condition of one boolean, such as tensor<b>, found tensor<f64>
    () = "cf.if" (%x) { () = "cf.yield" () } else { () = "cf.yield" () }

    // error: expected regions without arguments
    () = "cf.if" (%c) { ^%a: tensor<f64> () = "cf.yield" () } else { () = "cf.yield" () }

    (%a) = "cf.if" (%c) {
        () = "cf.yield" (%x)
    } else {
        // error: expected the second branch to yield (tensor<f64>) like the first, found (tensor<i64>)
        () = "cf.yield" (%n)
    }

    // error: expected 1 block argument, found 2
    (%a) = "cf.while" (cond=%c, inputs=%x) {
    ^%p, %q
        () = "cf.yield" (%c, %p)
    }

    (%a) = "cf.while" (cond=%c, inputs=%x) {
    ^%p
        // error: expected the loop to yield a condition and 1 state value, found 1 value in all
        () = "cf.yield" (%c)
    }

    (%a) = "cf.while" (cond=%c, inputs=%x) {
    ^%p
        // error: expected a condition of one boolean, such as tensor<b>, found tensor<i64>
        () = "cf.yield" (%n, %p)
    }

    // error: expected state 0 to start as tensor<i64>, not tensor<f64>
    (%a) = "cf.while" (cond=%c, inputs=%x) -> tensor<i64> {
    ^%p
        () = "cf.yield" (%c, %p)
    }

    (%a) = "cf.while" (cond=%c, inputs=%x) {
    ^%p
        // error: expected the loop to yield state 0 as tensor<f64>, found tensor<3xf64>
        () = "cf.yield" (%c, %v)
    }

    // error: expected an integer that is at least 1, found 0
    (%a) = "cf.while" (cond=%c, inputs=%x) {checkpoints:0} {
    ^%p
        () = "cf.yield" (%c, %p)
    }

    // error: unknown attribute 'unroll'
    (%a) = "cf.while" (cond=%c, inputs=%x) {unroll:2} {
    ^%p
        () = "cf.yield" (%c, %p)
    }

    // error: expected the condition as tensor<b>, found tensor<f64>
    () = "cf.assert" (%x) {message:"no"}

    // error: expected 1 plain field, one for each operand
    () = "cf.assert" (%c, %x) {message:"no"}

    // error: cannot format '{:d}'
    () = "tensor.print" (%x) {message:"{:d}"}

    (%a) = "cf.opaque" (%x) {
    // error: expected a type for %p
    ^%p
        () = "cf.yield" (%p)
    }

    // error: expected the function's arguments to be (tensor<f64>), found (tensor<i64>)
    (%a) = "cf.opaque" (%x) { ^%p: tensor<i64> () = "cf.yield" (%p) }

    // error: expected the rule's arguments to be (tensor<f64>, tensor<f64>), found (tensor<f64>)
    (%a) = "cf.custom_jvp" (%x) {
    ^%p: tensor<f64> () = "cf.yield" (%p)
    } else {
    ^%p: tensor<f64> () = "cf.yield" (%p, %p)
    }

    // error: expected what the backward rule yields to be (tensor<f64>), found ()
    (%a) = "cf.custom_vjp" (%x) {
    ^%p: tensor<f64> () = "cf.yield" (%p)
    } else {
    ^%p: tensor<f64> () = "cf.yield" (%p)
    } else {
    ^%g: tensor<f64> () = "cf.yield" ()
    }

    // error: expected a vector of floats, found tensor<f64>
    (%a) = "cf.root" (%x) { ^%p: tensor<f64> () = "cf.yield" (%p) }

    // error: expected sizes as tensor<i64>, found (tensor<f64>)
    (%a) = "builtin.fail" (%x) {message:"no"} -> tensor<f64>

    // error: expected the error as one number, found tensor<3xf64>
    (%a) = "cf.give_up" (%x, %v) {message:"no"}

}
