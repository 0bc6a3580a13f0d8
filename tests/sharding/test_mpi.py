"""Real ranks, as processes of this machine. Their scripts are in ranks.py."""

import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

HERE = Path(__file__).parent
MPIEXEC = shutil.which("mpiexec", path=Path(sys.executable).parent)

pytestmark = pytest.mark.skipif(
    not (MPIEXEC and find_spec("mpi4py")), reason="the extra `mpi` is not installed"
)


def start(count, name):
    command = [MPIEXEC, "-n", str(count), sys.executable, HERE / "ranks.py", name]
    given = {"PYTHONPATH": str(HERE.parents[1]), "MPIEXEC_TIMEOUT": "100"}
    done = subprocess.run(command, env=os.environ | given, capture_output=True, text=True)
    assert "TIMED OUT" not in done.stdout + done.stderr
    return done.returncode, done.stdout + done.stderr


@pytest.mark.parametrize("count", [2, 3, 4])
def test_a_loop_its_gradient_and_boxing(count):
    status, output = start(count, "works")
    assert (status, output.count("passed")) == (0, count), output


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("raises", "rank 1 of 2 failed.*the first cause"),
        ("raises_before_sharding", "the first cause"),
        ("is_killed", "signal 9"),
        ("exits", "rank 1 (is )?at the end of the script"),
        ("exits_before_sharding", "rank 1 (is )?at the end of the script"),
        ("hides_a_fault", "rank 1 at a failure, IndexingError.*index 99"),
        ("has_the_wrong_mesh", r"ranks.py:\d+: Mesh\(\(1,\)\) needs 1 rank, but mpiexec started 2"),
        ("runs_other_programs", "the ranks disagree"),
        ("takes_other_trips", "the ranks disagree"),
    ],
)
def test_a_fault_ends_every_rank_and_shows_its_cause(name, cause):
    status, output = start(2, name)
    assert status != 0
    assert re.search(cause, output, re.DOTALL), output
