"""A two-layer network that Paddle saved: calling it, and each way its files can fail."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

import pir
from executor import Executor

X, Y = (np.random.default_rng(n).normal(size=(4, n)).astype("float32") for n in (3, 2))


@pytest.fixture
def model(tmp_path):
    return shutil.copytree(Path(__file__).with_name("mlp"), tmp_path / "my model") / "model.json"


def by_hand(parameters, x):
    """The loss, the prediction, and the loss's gradients for `x` and for the last weights."""
    b0, w0, b1, w1 = (parameters[name] for name in sorted(parameters))
    hidden = np.maximum(x @ w0 + b0, 0)
    prediction = hidden @ w1 + b1
    g = 2 * (prediction - Y[: len(x)]) / prediction.size
    loss = np.mean((prediction - Y[: len(x)]) ** 2)
    return loss, prediction, (g @ w1.T * (hidden > 0)) @ w0.T, hidden.T @ g


def close(found, expected):
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_allclose(a, b, 1e-4, 1e-6)


def test_it_is_called_like_a_function(model, engine):
    program = pir.load(model)
    for n in (4, 1):
        expected = by_hand(program.defaults, X[:n])[:2]
        close(program(X[:n], y=Y[:n]), expected)
        close(pir.jit(program, engine=engine)(X[:n], Y[:n]), expected)


def test_inputs_and_parameters_can_be_differentiated(model, engine):
    program = pir.load(model)
    gradient = pir.grad(lambda x, parameters: program(x, Y, **parameters)[0], argnums=(0, 1))
    by_x, by_parameters = pir.jit(gradient, engine=engine)(X, program.defaults)
    close([by_x, by_parameters["linear_1.w_0"]], by_hand(program.defaults, X)[2:])


def test_it_can_be_mapped(model):
    program = pir.load(model)
    losses = pir.vmap(lambda x: program(x, Y)[0])(np.stack([X, -X]))
    close(losses, [by_hand(program.defaults, x)[0] for x in (X, -X)])


def test_parameters_are_overridden_by_inputs_and_survive_conversion(model):
    program = pir.load(model)
    changed = {"linear_0.b_0": np.ones(5, "float32")}
    converted = pir.parse(str(pir.differentiate(program, ["x"])))
    found = Executor(converted, "interpreter").run({"x": X, "y": Y, **changed})
    close(found.values(), by_hand(program.defaults | changed, X)[:3])


@pytest.mark.parametrize("wrap", [lambda f: f, pir.jit], ids=["plain", "traced"])
@pytest.mark.parametrize(
    ("args", "kwargs", "message"),
    [
        ((X,), {}, "missing input 'y'"),
        ((X, Y, Y), {}, "at most 2 positional arguments"),
        ((X, Y), {"x": X}, "both by position and by name"),
        ((X, Y), {"z": X}, "unexpected input 'z'"),
        ((Y, Y), {}, "input 'x': expected"),
    ],
)
def test_bad_calls(model, wrap, args, kwargs, message):
    with pytest.raises(pir.Error, match=message):
        wrap(pir.load(model))(*args, **kwargs)


@pytest.mark.parametrize("renamed", [["model.json"], ["model.json", "model.pdiparams"]])
def test_any_file_name_will_do(model, renamed):
    for name in renamed:
        model.with_name(name).rename(model.with_name(name.replace("model", "net.v2")))
    assert len(pir.load(model.with_name("net.v2.json")).defaults) == 4


def test_the_parameters_of_another_model_are_not_borrowed(model):
    shutil.copy(model, model.with_name("other.json"))
    with pytest.raises(pir.Error, match=r"other\.pdiparams is missing"):
        pir.load(model.with_name("other.json"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_model_that_an_editor_saved(model, encoding):
    text = str(pir.load(model))
    model.write_text(
        json.dumps(json.loads(model.read_text()), indent="\t"), encoding, newline="\r\n"
    )
    assert str(pir.load(model)) == text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data[:-1], "cut off.*'linear_1.w_0'"),
        (lambda data: data[:10], "cut off.*'linear_0.b_0'"),
        (lambda data: data + data, "follow the last of the model's 4 parameters"),
        (
            lambda data: data.replace(b"\x10\x03\x10\x05", b"\x10\x05\x10\x03"),
            "found tensor<5x3xf32>",
        ),
        (lambda data: data.replace(b"\x08\x05", b"\x08\x02"), "found tensor<5xi32>"),
        (lambda data: pickle.dumps({"linear_0.b_0": [0.0] * 9}), "is this a .pdiparams file"),
    ],
)
def test_bad_parameters(model, change, message):
    path = model.with_suffix(".pdiparams")
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(pir.Error, match=rf"model\.pdiparams: .*{message}"):
        pir.load(model)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace('"version":4', '"version":9'), "unknown format version 9"),
        (lambda text: text.replace('"pir"', '"onnx"'), "expected a model that Paddle saved"),
        (lambda text: text[:500], "it is cut off"),
        (lambda text: text.replace('"I":[]', '"I":3'), "expected 'I' to be a list"),
        (lambda text: text.replace("0.t_f32", "0.t_c64"), "elements of type 0.t_c64"),
        (lambda text: text.replace('{"%":16}', '{"%":99}'), "%99 is not defined"),
        (lambda text: '{"a":' + "[" * 100_000, "levels of nesting"),
    ],
)
def test_bad_models(model, change, message):
    model.write_text(change(model.read_text()))
    with pytest.raises(pir.Error, match=rf"model\.json:1:\d+: .*{message}"):
        pir.load(model)


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("old.pdmodel", b"\x0a\x03abc", "older protobuf"),
        ("__model__", b"\x0a\x93\x12\x08\x00\x10\xff\xff", "older protobuf"),
        ("net.pdparams", pickle.dumps({}), "a pickle"),
        ("net.pdiparams", bytes(40), "name the .json file"),
    ],
)
def test_paddles_other_files(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(pir.Error, match=message):
        pir.load(tmp_path / name)


def test_every_missing_op_is_listed_with_its_first_line(model):
    text = json.dumps(json.loads(model.read_text()), indent=1)
    model.write_text(text.replace("1.matmul", "1.fft").replace("1.relu", "1.nms"))
    fft, nms = (text.count("\n", 0, text.index(name)) for name in ("1.matmul", "1.relu"))
    with pytest.raises(pir.Error) as caught:
        pir.load(model)
    _, *listed = caught.value.message.splitlines()
    assert [line.split(",")[:2] for line in listed] == [
        ["  'pd_op.fft'", f" first on line {fft}"],
        ["  'pd_op.nms'", f" first on line {nms}"],
    ]
