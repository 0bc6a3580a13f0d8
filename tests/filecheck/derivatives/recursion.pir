// power(x, n) = x if n == 1 else power(x, n - 1) * x
// RUN: pir opt --grad x
// INPUTS: {"x": 1.5, "n": 6}
// OUTPUTS: {"grad_x": 45.5625}

// Each call pushes its records after those of the calls within it, on lists that it hands on.
// CHECK:      function "power.forward" {{.*}}cf.list
// CHECK:      "cf.call" {{.*}}{callee:"power.forward"}
// CHECK:      "cf.append"

// So the backward function pops its own first.
// CHECK:      function "power.backward" {{.*}}cf.list
// CHECK-NEXT: "cf.split_last"
// CHECK:      "cf.call" {{.*}}{callee:"power.backward"}
function "power" (%x: tensor<f64>, %n: tensor<i64>) -> tensor<f64> {
    (%one) = "tensor.constant" () {value:1}
    (%last) = "tensor.equal" (%n, %one)
    (%y) = "cf.if" (%last) {
        () = "cf.yield" (%x)
    } else {
        (%m) = "tensor.subtract" (%n, %one)
        (%lower) = "cf.call" (%x, %m) {callee:"power"}
        (%product) = "tensor.multiply" (%lower, %x)
        () = "cf.yield" (%product)
    }
    () = "cf.yield" (%y)
}
{
    (%x) = "builtin.input" () {name:"x"} : () -> tensor<f64>
    (%n) = "builtin.input" () {name:"n"} : () -> tensor<i64>
    (%y) = "cf.call" (%x, %n) {callee:"power"}
    () = "builtin.output" (%y) {name:"y"}
}
