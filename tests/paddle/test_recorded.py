"""Paddle's programs for the cases of tools/paddle/cases.py give eager Paddle's numbers."""

import json
import lzma
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import pir
from executor import Executor
from pir.api.files import parse_any
from pir.paddle.ops import RULES
from pir.paddle.ops.inert import DEFAULT_ONLY, INERT

RECORDING = json.loads(lzma.decompress(Path(__file__).with_name("recorded.json.xz").read_bytes()))


def arrays(listed):
    return {k: np.array(x["elements"], x["dtype"]).reshape(x["shape"]) for k, x in listed.items()}


@pytest.mark.parametrize("source", RECORDING["cases"])
@pytest.mark.sampled(2)
def test_case(source, tmp_path):
    """Where the program has Paddle's backward pass, pir's own gradient comes as `grad_x_2`."""
    case, inputs = RECORDING["cases"][source], arrays(RECORDING["inputs"])
    expected = arrays(case["expected"])
    wrt = [name.removeprefix("grad_") for name in expected if name.startswith("grad_")]
    for text in case["programs"]:
        (tmp_path / "program").write_text(text)
        program = pir.differentiate(pir.load(tmp_path / "program"), wrt)
        found = Executor(program, "interpreter").run({x: inputs[x] for x in program.inputs})
        assert expected.keys() <= found.keys()
        for name, x in found.items():
            wanted = expected[name.removesuffix("_2")]
            np.testing.assert_allclose(x, wanted, 2e-4, 2e-5, err_msg=name, strict=True)


@cache
def values_seen():
    seen = defaultdict(set)
    for case in RECORDING["cases"].values():
        for op in parse_any(case["programs"][0], "recorded").walk():
            for attribute, value in op.attributes.items():
                seen[op.name.rstrip("_"), attribute].add(repr(value))
    return seen


def test_each_attribute_is_read_or_known_to_change_nothing():
    unread = {
        (op, attribute)
        for op, rule in RULES.items()
        for attribute in RECORDING["attributes"].get(op, ())
        if attribute not in {*rule.attributes, *INERT.get(op, ()), *DEFAULT_ONLY.get(op, ())}
    }
    assert not unread


def test_each_attribute_that_is_read_was_compared_at_two_values():
    """A gradient op and an op that works in place share the attributes of their plain op."""
    compared_once = {
        (op.removeprefix("pd_op."), attribute)
        for op, rule in RULES.items()
        for attribute in RECORDING["attributes"].get(op, ())
        if attribute in rule.attributes and not op.endswith(("_", "_grad"))
        if len(values_seen()[op, attribute]) < 2
    }
    methods = ["nearest", "linear", "bilinear", "trilinear"]
    named_by_the_op = {(f"{method}_interp", "interp_method") for method in methods}
    absent_axes = {
        ("linear_interp", "out_d"),
        ("linear_interp", "out_h"),
        ("bilinear_interp", "out_d"),
    }
    # Only Paddle's backward pass through a tensor array makes these. `test_lowering.py` has them.
    of_arrays = {
        ("create_array_like", "val"),
        ("tensor_to_array", "axis"),
        ("tensor_to_array", "use_stack"),
    }
    assert compared_once == named_by_the_op | absent_axes | of_arrays


@pytest.mark.parametrize(("op", "attribute"), [("add", "fused"), ("add_grad", "axis")])
def test_any_other_attribute_is_refused_by_name(op, attribute):
    operands, results = ("%x, %x", "%y") if op == "add" else ("%x, %x, %x", "%y, %z")
    program = pir.parse(f"""{{
        (%x) = "pd_op.data" () {{name:"x"}} -> tensor<2xf32>
        ({results}) = "pd_op.{op}" ({operands}) {{{attribute}:1}}
            -> {", ".join(["tensor<2xf32>"] * results.count("%"))}
    }}""")
    with pytest.raises(NotImplementedError, match=f"3:.*pd_op.{op}: .*'{attribute}'"):
        Executor(program)
