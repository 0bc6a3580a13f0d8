"""An op of your own, inside a compiled and differentiated loop: Lambert's W, from SciPy."""

import scipy.special

import pir


@pir.define_op("example.lambert_w")
def lambert_w(x):
    """The w for which w * exp(w) = x. This function is the type rule."""
    return x.shape, x.dtype


@lambert_w.kernel(dtypes=["float32", "float64"])
def _(x):
    return scipy.special.lambertw(x).real


@lambert_w.vjp
def _(cotangent, w, x):
    return cotangent / (x + pir.numpy.exp(w))


def shrink(x):
    return pir.while_loop(lambda y: y > 0.5, lambert_w, x)


if __name__ == "__main__":
    value, slope = pir.jit(pir.value_and_grad(shrink))(100.0)
    print(f"value {value:.6f}, derivative {slope:.6e}")
    print(f"by differences {(shrink(100.001) - shrink(99.999)) / 0.002:.6e}")
