"""Records what Paddle prints and computes for each of `cases.py`, for the tests to replay.

    python tools/paddle/record.py        # needs the paddlepaddle wheel

The numbers are eager Paddle's. An expression is printed with Paddle's backward pass, and a
function is saved as a model. Each is recorded twice: with its batch size fixed, and unknown.
The recording also lists the attributes that Paddle declares for each op.
"""

import contextlib
import inspect
import json
import lzma
import multiprocessing
import re
import tempfile
from pathlib import Path

import numpy as np
import paddle
import schema
from cases import BATCHES, EXPRESSIONS, FUNCTIONS, INPUTS, put, recur

RECORDING = Path(__file__).parents[2] / "tests" / "paddle" / "recorded.json.xz"
SCOPE = {
    "P": paddle,
    "F": paddle.nn.functional,
    "C": paddle._C_ops,
    "np": np,
    "put": put,
    "recur": recur,
}
SCOPE["transposed"] = paddle._C_ops.depthwise_conv2d_transpose


def with_loss(results):
    """A loss that weighs every element of every float result differently, and then the results."""
    results = results if isinstance(results, list) else [results]
    floats = [x.astype("float32") for x in results if x.dtype in (paddle.float32, paddle.float64)]
    terms = [paddle.sin(x + i).sum() for i, x in enumerate(floats)]
    return [sum(terms, paddle.zeros([])), *results]


def eagerly(function, names):
    tensors = {name: paddle.to_tensor(INPUTS[name]) for name in names}
    floats = {name: x for name, x in tensors.items() if INPUTS[name].dtype.kind == "f"}
    for x in floats.values():
        x.stop_gradient = False
    outputs = with_loss(function(**tensors))
    expected = {f"out{i}": x.numpy() for i, x in enumerate(outputs)}
    if not outputs[0].stop_gradient:
        outputs[0].backward()
    grads = {f"grad_{name}": x.grad.numpy() for name, x in floats.items() if x.grad is not None}
    return expected | grads


def declaration(name, is_dynamic):
    shape = list(INPUTS[name].shape)
    if is_dynamic and name in BATCHES:
        shape[0] = -1
    return shape, INPUTS[name].dtype.name


def printed(function, names, wrt, is_dynamic):
    """The printed program, without the attributes that change no value."""
    program = paddle.static.Program()
    with paddle.base.framework._dygraph_guard(None), paddle.static.program_guard(program):
        values = {}
        for name in names:
            values[name] = paddle.static.data(name, *declaration(name, is_dynamic))
            values[name].stop_gradient = INPUTS[name].dtype.kind != "f"
        with paddle.base.dygraph.base.to_static_mode_guard(True):
            outputs = with_loss(function(**values))
        named = {f"out{i}": x for i, x in enumerate(outputs)}
        if wrt:
            grads = paddle.autograd.ir_backward.grad(outputs[0], [values[name] for name in wrt])
            named |= {f"grad_{name}": x for name, x in zip(wrt, grads, strict=True)}
        for column, (name, x) in enumerate(named.items()):
            paddle._C_ops.fetch(x, name, column)
        return re.sub(r",?(stop_gradient:\[.*?\]|place:Place\(.*?\))", "", str(program)).replace(
            "{,", "{"
        )


def as_json(array):
    return {"dtype": array.dtype.name, "shape": array.shape, "elements": array.ravel().tolist()}


def saved(function, names, is_dynamic):
    """The model that `paddle.jit.save` writes, with the outputs named as elsewhere."""
    specs = [paddle.static.InputSpec(*declaration(name, is_dynamic), name) for name in names]

    def whole(xs):
        return with_loss(function(*xs))

    with tempfile.TemporaryDirectory() as folder:
        paddle.jit.save(paddle.jit.to_static(whole, [specs], full_graph=True), f"{folder}/model")
        return Path(folder, "model.json").read_text().replace("fetch_name_", "out")


def record_expression(source):
    code = compile(source.removeprefix("! "), "<case>", "eval")
    names = [name for name in dict.fromkeys(re.findall(r"\w+", source)) if name in INPUTS]

    def function(**tensors):
        return eval(code, SCOPE | tensors)

    expected = eagerly(function, names)
    wrt = [name for name in names if source[0] != "!" and f"grad_{name}" in expected]
    programs = [printed(function, names, wrt, is_dynamic=False)]
    with contextlib.suppress(IndexError):  # Paddle cannot mask a tensor of unknown size
        programs.append(printed(function, names, wrt, is_dynamic=True))
    return {"programs": programs, "expected": expected}


def record_function(function):
    names = list(inspect.signature(function).parameters)
    # A process for each, since Paddle's converter may crash on what an earlier program left behind.
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        programs = [pool.apply(saved, (function, names, flag)) for flag in (False, True)]
    return {"programs": programs, "expected": eagerly(function, names)}


def main():
    cases = {function.__name__: record_function(function) for function in FUNCTIONS}
    cases |= {source: record_expression(source) for source in EXPRESSIONS.strip().splitlines()}
    recording = {"paddle": paddle.__version__, "inputs": INPUTS, "cases": cases}
    recording["attributes"] = {op: found for op, found in schema.attributes().items() if found}
    RECORDING.write_bytes(lzma.compress(json.dumps(recording, default=as_json).encode()))
    print(f"{len(cases)} cases in {RECORDING}")


if __name__ == "__main__":
    main()
