// RUN: pir opt --engine native --print-pipeline
// INPUTS: {"x": 1.5}

// CHECK:      pipeline: lower,inline-rules,norms,inline,dce,specialize,moduli,norms,dce,licm,comparisons,sizes,simplify,stores,accumulations,products,dce,slices,complex,outer-products,skip-zeros,masks,fused-products,sliced-operands,element-loops,short-rows,carry,thread-stacks
{
    // CHECK:      (%[[X:.*]]) = "builtin.input"
    // CHECK-NEXT: (%[[EMPTY:.*]]) = "cf.list"
    // CHECK-NEXT: "cf.append" (%[[EMPTY]], %[[X]])
    // CHECK-NEXT: "cf.split_last"
    (%x) = "builtin.input" () {name:"x"} : () -> tensor<f64>
    (%stack, %inlet, %outlet) = "cf.create_stack" ()
    (%same) = "tensor.stop_gradient" (%x)
    () = "cf.push" (%inlet, %same)
    (%y) = "cf.pop" (%outlet)
    () = "builtin.output" (%y) {name:"y"}
}
