{
    (%x) = "builtin.input" () {name:"x"} : () -> tensor<f64>
    (%n) = "builtin.input" () {name:"n"} : () -> tensor<i64>
    (%c) = "builtin.input" () {name:"c"} : () -> tensor<b>
    (%v) = "builtin.input" () {name:"v"} : () -> tensor<3xf64>
    (%stack, %inlet, %outlet) = "cf.create_stack" ()
    (%pairs) = "cf.list" () -> cf.list[tensor<f64>,tensor<i64>]

    // error: expected a cf.inlet first, found cf.outlet
    () = "cf.push" (%outlet, %x)

    // error: expected a tensor or a list to be pushed, found cf.stack
    () = "cf.push" (%inlet, %stack)

    // error: expected a tensor or a list to be an output, found cf.stack
    () = "builtin.output" (%stack) {name:"stack"}

    () = "cf.push" (%inlet, %x)
    // error: expected a record of (tensor<f64>), like that of the cf.push at
    () = "cf.push" (%inlet, %n)

    () = "cf.push" (%inlet, %x)
    // error: expected a record of (tensor<f64>), as the cf.push at
    (%a) = "cf.pop" (%outlet) -> tensor<i64>

    (%a) = "cf.pop" (%outlet) -> tensor<f64>
    // error: expected a record of (tensor<f64>), as the cf.pop at
    (%b) = "cf.pop" (%outlet) -> tensor<i64>

    (%a) = "cf.while" (cond=%c, inputs=%inlet) {
    ^%p
        // error: expected a handle of a stack, found cf.inlet
        () = "cf.push" (%p, %x)
        () = "cf.yield" (%c, %p)
    }

    // error: expected one result, found 2
    (%a, %b) = "cf.freeze" (%stack) -> cf.list[], cf.list[]

    // error: expected a list, found tensor<f64>
    (%a, %b, %d) = "cf.open" (%x)

    // error: expected a signature such as `: () -> cf.list[tensor<f64>]`
    (%a) = "cf.list" ()

    // error: expected the position as tensor<i64>, found tensor<f64>
    (%a, %b) = "cf.get" (%pairs, %x)

    // error: expected a record of (tensor<f64>, tensor<i64>), found (tensor<f64>)
    (%a) = "cf.append" (%pairs, %x)

    // error: expected records of one tensor, found (tensor<f64>, tensor<i64>)
    (%a) = "cf.to_tensor" (%pairs)

    // error: expected a tensor, found cf.list
    (%a) = "tensor.sin" (%pairs)

    // error: expected a tensor, found cf.stack
    (%a) = "tensor.size" (%stack)

}
