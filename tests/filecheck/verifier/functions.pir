function "same" (%a: tensor<f64>) -> tensor<f64> {
    () = "cf.yield" (%a)
}

// error: there is already a function named 'same', at <text>:1:10
function "same" () {
    () = "cf.yield" ()
}

// error: expected a name that is a string, and not empty
function "" () {
    () = "cf.yield" ()
}

// error: expected a type for %a, as in `%a: tensor<f64>`
function "f" (%a) {
    () = "cf.yield" ()
}

// error: function 'f': expected a type as (shape, dtype), found
function "f" (%a: cf.inlet) {
    () = "cf.yield" ()
}

// error: function 'f': expected each region to end in cf.yield
function "f" (%a: tensor<f64>) {
    (%b) = "tensor.sin" (%a)
}

function "f" (%a: tensor<f64>) -> tensor<i64> {
    // error: function 'f': expected it to yield (tensor<i64>), found (tensor<f64>)
    () = "cf.yield" (%a)
}

function "f" () -> tensor<f64> {
    // error: %x is not defined in the function 'f'
    () = "cf.yield" (%x)
}

function "f" (%a: tensor<f64>) {
    // error: builtin.output: expected it at the top level
    () = "builtin.output" (%a) {name:"a"}
    () = "cf.yield" ()
}

{
    (%x) = "builtin.input" () {name:"x"} : () -> tensor<f64>
    (%n) = "builtin.input" () {name:"n"} : () -> tensor<i64>

    // error: expected `callee` to name a function, found 'sane'; did you mean 'same'?
    (%a) = "cf.call" (%x) {callee:"sane"}

    // error: expected the arguments of 'same' to be (tensor<f64>), found (tensor<i64>)
    (%a) = "cf.call" (%n) {callee:"same"}

}
