"""Exports real models from Paddle, and compares pir's results and times with Paddle's.

    python tools/paddle/models.py [MODEL...]        # needs the paddlepaddle wheel

Weights are random and the batch size is dynamic. The gradient is that of a weighted sum of the
outputs, for the input. Times are the best of several calls; both sides run on one thread, and
Paddle's is that of its static executor on the saved model. The status is 1 if a result differs.
"""

import os

os.environ.update({f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "PIR")})

import argparse
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import paddle
from paddle import nn
from paddle.vision import models

import pir
import pir.numpy as xp

TOLERANCE = 1e-4
"""Of the error's norm, relative to that of Paddle's result."""


def encoder(activation):
    return nn.TransformerEncoder(nn.TransformerEncoderLayer(256, 8, 1024, activation=activation), 4)


IMAGE = (3, 224, 224)
MODELS = {
    "lenet": (models.LeNet, (64, 1, 28, 28)),
    "resnet18": (models.resnet18, (2, *IMAGE)),
    "mobilenet_v1": (models.mobilenet_v1, (2, *IMAGE)),
    "mobilenet_v2": (models.mobilenet_v2, (2, *IMAGE)),
    "encoder_relu": (lambda: encoder("relu"), (4, 64, 256)),
    "encoder_gelu": (lambda: encoder("gelu"), (4, 64, 256)),
}


def best_time(function):
    return min(timeit.repeat(function, number=1, repeat=5))


def error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def prepared(make, x):
    """A model whose batch norms have seen data, so that its activations have a usual size."""
    paddle.seed(0)
    paddle.set_default_dtype(x.dtype.name)
    model = make()
    for layer in model.sublayers():
        if isinstance(layer, nn.BatchNorm | nn.BatchNorm2D):
            layer._momentum = 0.0
    model(paddle.to_tensor(x))
    model.eval()
    return model


def time_paddle(prefix, x):
    with paddle.base.framework._dygraph_guard(None):
        executor = paddle.static.Executor(paddle.CPUPlace())
        program, (name,), outputs = paddle.static.load_inference_model(prefix, executor)
        return best_time(lambda: executor.run(program, {name: x}, outputs))


def export(model, x, prefix):
    paddle.jit.save(model, prefix, [paddle.static.InputSpec([None, *x.shape[1:]], x.dtype, "x")])
    return f"{prefix}.json"


def gradient_error(make, x, prefix, engine):
    """In float64: in float32, rounding turns a few of the millions of ReLUs on or off."""
    x = x.astype("float64")
    model = prepared(make, x)
    given = paddle.to_tensor(x, stop_gradient=False)
    outputs = model(given)
    weights = np.random.default_rng(1).normal(size=outputs.shape)
    (outputs * paddle.to_tensor(weights)).sum().backward()
    program = pir.load(export(model, x, prefix))
    found = pir.jit(pir.grad(lambda x: xp.sum(program(x) * weights)), engine=engine)(x)
    return error(found, given.grad.numpy())


def compare(name, engine, folder):
    make, shape = MODELS[name]
    x = np.random.default_rng(0).normal(size=shape).astype("float32")
    model, prefix = prepared(make, x), str(Path(folder, name))
    expected = model(paddle.to_tensor(x)).numpy()
    path = export(model, x, prefix)

    start = time.perf_counter()
    forward = pir.jit(pir.load(path), engine=engine)
    found = forward(x)
    first_call = time.perf_counter() - start
    ours, theirs = best_time(lambda: forward(x)), time_paddle(prefix, x)

    errors = error(found, expected), gradient_error(make, x, f"{prefix}_64", engine)
    print(
        f"| {name} | {shape[0]} | {errors[0]:.0e} | {errors[1]:.0e} | {first_call:.1f} "
        f"| {ours * 1e3:.1f} | {theirs * 1e3:.1f} | {ours / theirs:.2f} |",
        flush=True,
    )
    return all(e < TOLERANCE for e in errors)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", metavar="MODEL", help=f"of {', '.join(MODELS)}")
    parser.add_argument("--engine", default="native")
    arguments = parser.parse_args()
    print("| Model | Batch | Output error | Gradient error | Load and compile, s ", end="")
    print("| pir, ms | Paddle, ms | Ratio |", "|---" * 8 + "|", sep="\n")
    with tempfile.TemporaryDirectory() as folder:
        agreed = [compare(name, arguments.engine, folder) for name in arguments.models or MODELS]
    sys.exit(not all(agreed))


if __name__ == "__main__":
    main()
