"""The shared cases, whose numbers are Paddle's and PyTorch's."""

import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import pir
from executor.cli import main

CASES = Path(__file__).resolve().parents[3] / "shared" / "paddle" / "cases"
FILES = sorted(
    f"{path.parent.name}/{path.name}"
    for name in ("forward.pir", "backward.pir", "model.json")
    for path in CASES.glob(f"*/{name}")
)
each_file = pytest.mark.parametrize("file", FILES or ["(no shared cases)"])


@each_file
@pytest.mark.sampled(5)
def test_outputs_and_gradients(shared, file, engine, tmp_path):
    path = CASES / file
    case = json.loads((path.parent / "case.json").read_text())
    inputs = dict(np.load(path.parent / "inputs.npz"))
    if path.suffix == ".json":  # the parameters must come from the .pdiparams file
        inputs = {name: x for name, x in inputs.items() if name not in pir.load(path).defaults}
    np.savez(tmp_path / "in.npz", **inputs)
    wrt = [] if path.name == "backward.pir" else case["wrt"]
    options = ["--inputs", tmp_path / "in.npz", "--output", tmp_path / "out.npz"]
    options += ["--engine", engine, *(f"--grad={name}" for name in wrt)]

    result = CliRunner().invoke(main, ["run", str(path), *map(str, options)])

    assert result.exit_code == 0, result.output
    renamed = case.get("model_outputs", {})
    found = {renamed.get(name, name): x for name, x in np.load(tmp_path / "out.npz").items()}
    expected = dict(np.load(path.parent / "expected.npz"))
    assert found.keys() == expected.keys()
    for name, x in expected.items():
        np.testing.assert_allclose(
            found[name], x, case["rtol"], case["atol"], err_msg=name, strict=True
        )


@each_file
def test_round_trip(shared, file):
    text = str(pir.load(CASES / file))
    assert str(pir.parse(text)) == text
