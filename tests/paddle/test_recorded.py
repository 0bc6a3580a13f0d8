"""Paddle's programs for the cases of tools/paddle/cases.py give eager Paddle's numbers."""

import json
import lzma
from pathlib import Path

import numpy as np
import pytest

import pir
from executor import Executor

RECORDING = json.loads(lzma.decompress(Path(__file__).with_name("recorded.json.xz").read_bytes()))


def arrays(listed):
    return {k: np.array(x["elements"], x["dtype"]).reshape(x["shape"]) for k, x in listed.items()}


@pytest.mark.parametrize("source", RECORDING["cases"])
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
