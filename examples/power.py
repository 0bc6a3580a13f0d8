"""The gradient of a loop whose trip count depends on its input, and the loop that computes it."""

import pir


def power(x):
    y = x
    while y < 10:
        y = y * x
    return y


value_and_slope = pir.jit(pir.value_and_grad(power))
for x in (1.5, 4.0, 1.00001):
    value, slope = value_and_slope(x)
    print(f"power({x}) = {value:.10g}, with derivative {slope:.10g}")

print("\nThe forward loop pushes a record each trip, and the backward loop pops it:")
print(pir.differentiate(pir.trace(power, 1.5), wrt=["x"]))
