"""Real ranks, as processes of this machine, under MPICH or Open MPI. ranks.py has the scripts."""

import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

HERE = Path(__file__).parent
MPIEXEC = shutil.which("mpiexec", path=Path(sys.executable).parent) or shutil.which("mpiexec")
SETTINGS = {
    "PYTHONPATH": str(HERE.parents[1]),
    "MPIEXEC_TIMEOUT": "100",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
}

pytestmark = pytest.mark.skipif(
    not (MPIEXEC and find_spec("mpi4py")), reason="the extra `mpi` is not installed"
)


def start(count, name, launcher=()):
    command = [*launcher, MPIEXEC, "-n", str(count), sys.executable, HERE / "ranks.py", name]
    done = subprocess.run(command, env=os.environ | SETTINGS, capture_output=True, text=True)
    assert not re.search("TIMED OUT|time limit", done.stdout + done.stderr)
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
        ("exits_before_sharding", "rank 1 ((is )?at the end of the script|with PID.*improperly)"),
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


def test_collectives_on_a_grid():
    status, output = start(4, "collectives")
    assert (status, output.count("passed")) == (0, 4), output


def test_ranks_that_disagree_enter_no_collective():
    status, output = start(3, "enters_another_collective")
    assert status != 0
    assert "the ranks disagree" in output, output


def test_a_library_that_is_not_the_launchers_is_refused():
    script = "import pir; pir.distributed.process_count()"
    given = SETTINGS | {"PMIX_RANK": "0", "OMPI_COMM_WORLD_SIZE": "2"}
    stand_alone = f"import os; from mpi4py import MPI; os.environ.update({given}); {script}"
    done = subprocess.run(
        [sys.executable, "-c", stand_alone],
        env=os.environ | SETTINGS,
        capture_output=True,
        text=True,
    )
    assert "`system-mpi`" in done.stderr


@pytest.fixture(scope="module")
def two_hosts():
    tools = all(map(shutil.which, ["ip", "nsenter", "unshare"]))
    if not tools or subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode:
        pytest.skip("this user cannot make network namespaces")
    return ["bash", HERE / "two_hosts.sh"]


def test_across_two_hosts(two_hosts):
    status, output = start(3, "collectives", two_hosts)
    assert (status, output.count("passed")) == (0, 3), output
    assert int(re.search(r"(\d+) bytes crossed", output)[1]) > 1 << 20


def test_a_rank_that_is_killed_on_the_other_host_ends_the_job(two_hosts):
    status, output = start(3, "is_killed_in_a_collective", two_hosts)
    assert status != 0
    assert re.search("signal 14|EXIT CODE: 14|Alarm clock|unexpectedly disconnected", output), (
        output
    )
