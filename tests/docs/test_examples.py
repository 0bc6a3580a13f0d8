"""Runs each example. Those that compute something end by asserting it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
EXAMPLES = sorted(path.name for path in (ROOT / "examples").glob("*.py"))
PLOTTING = ["fit_ode.py", "topology.py", "unbreak_wave.py"]


def run(name, *arguments, launcher=()):
    command = [*launcher, sys.executable, ROOT / "examples" / name, *arguments]
    environment = os.environ | {"PYTHONPATH": str(ROOT), "MPLBACKEND": "agg"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout


@pytest.mark.parametrize("name", [name for name in EXAMPLES if name not in PLOTTING])
def test_example(name):
    if "import torch" in (ROOT / "examples" / name).read_text():
        pytest.importorskip("torch")
    if "import fluids" in (ROOT / "examples" / name).read_text():
        pytest.importorskip("fluids")
    if name == "fit_in_c.py" and not shutil.which("cc"):
        pytest.skip("there is no C compiler")
    run(name)


@pytest.mark.parametrize("name", PLOTTING)
def test_an_example_and_its_plot(name, tmp_path):
    run(name, tmp_path / "fit.png")
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")


def test_the_stencil_under_mpi():
    mpiexec = shutil.which("mpiexec", path=Path(sys.executable).parent)
    if mpiexec is None:
        pytest.skip("the extra `mpi` is not installed")
    run("sharded_stencil.py", launcher=[mpiexec, "-n", "2"])
