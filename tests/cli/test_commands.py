import json
import os
import re
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from executor.cli import main, progress

ROOT = Path(__file__).parents[2]
NEWTON = str(ROOT / "examples" / "newton_sqrt.pir")

PRODUCT = """{
    (%x) = "builtin.input" () {name:"x"} -> tensor<-1xf64>
    (%w) = "builtin.input" () {name:"w"} -> tensor<f64>
    (%p) = "tensor.multiply" (%x, %w)
    (%y) = "tensor.sum" (%p)
    (%z) = "tensor.multiply" (%w, %w)
    () = "builtin.output" (%y) {name:"y"}
    () = "builtin.output" (%z) {name:"z"}
}"""
GIVEN = ["--input", "x=[1,2]", "--input", "w=3"]


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pir(*arguments, input=None):
    return CliRunner().invoke(main, arguments, input=input, catch_exceptions=False)


def run(*options, program=PRODUCT):
    return pir("run", "-", "--engine", "interpreter", *options, input=program)


def test_the_example_gives_roots_and_their_derivatives(engine):
    options = ["--input", "a=[4,9,16]", "--grad", "a", "--engine", engine, "--output", "out.npz"]
    assert pir("run", NEWTON, *options).exit_code == 0
    found = dict(np.load("out.npz"))
    np.testing.assert_allclose(found["out1"], [2, 3, 4], 1e-4)
    np.testing.assert_allclose(found["grad_a"], [1 / 4, 1 / 6, 1 / 8], 1e-3)


def test_the_shared_example(shared, engine):
    result = pir("run", str(shared / "power.pir"), "--input", "x=1.5", "--engine", engine)
    assert result.output == "y = 11.390625\ngrad_x = 45.5625\n"


@pytest.mark.parametrize(
    "grad", [["--grad", "x,w"], ["--grad", "x", "--grad", "w"], ["--grad", "x, w"]]
)
def test_outputs_are_printed_by_name(grad):
    assert run(*GIVEN, *grad).output == "y = 9.0\nz = 9.0\ngrad_x = [3.0, 3.0]\ngrad_w = 3.0\n"


def test_of_chooses_the_output():
    assert run(*GIVEN, "--grad", "w", "--of", "z").output.endswith("grad_w = 6.0\n")


def test_a_name_may_hold_commas_and_equals_signs():
    program = PRODUCT.replace('"w"', '"x,a=b"')
    result = run("--input", "x=[1,2]", "--input", "x,a=b=3", "--grad", "x,a=b", program=program)
    assert result.output.endswith("\ngrad_x,a=b = 3.0\n")


def test_inputs_come_from_files_and_the_single_ones_win():
    np.savez_compressed("in.npz", x=[1.0, 2.0], w=100.0)
    np.save("my w.npy", np.array(2, ">i4"))
    assert run("--inputs", "in.npz", "--input", "w=my w.npy").output.startswith("y = 6.0\n")


@pytest.mark.parametrize(
    ("text", "y"),
    [
        (" [1,\xa02]\r\n", "3.0"),
        ("[\u22121e0]", "-1.0"),
        ("[-inf]", "-inf"),
        ("[NaN]", "nan"),
        ("[]", "0.0"),
    ],
)
def test_values_as_people_type_them(text, y):
    assert run("--input", f"x={text}", "--input", "w = 1").output.startswith(f"y = {y}\n")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--input", "x=[1]"], "missing input 'w'"),
        ([*GIVEN, "--input", "v=1"], "unexpected input 'v'"),
        ([*GIVEN, "--input", "w=1"], "'w' once"),
        (["--input", "x=1", "--input", "w=1"], "input 'x': expected shape [-1], found []"),
        (["--input", "x=[[1],2]", "--input", "w=1"], "input 'x': expected a number or an array"),
        (["--input", "x=[null]", "--input", "w=1"], "input 'x': expected a number or an array"),
        (["--input", "w=1,5"], "input 'w': expected a JSON number"),
        (["--input", "w=" + "[" * 100_000], "input 'w': expected a JSON number"),
        (["--input", "w"], "NAME=VALUE"),
        (["--input", "w=absent.npy"], "absent.npy: error: cannot read the file"),
        (["--inputs", NEWTON], "expected an .npz file"),
        ([*GIVEN, "--grad", "v"], "cannot differentiate by 'v'"),
        ([*GIVEN, "--of", "z"], "--grad"),
        ([*GIVEN, "--output", "absent/out.npz"], "its folder does not exist"),
        ([*GIVEN, "--output", "."], "not a regular file"),
    ],
)
def test_bad_options(options, message):
    result = run(*options)
    assert result.exit_code != 0 and result.stdout == ""
    assert message in result.stderr


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


def test_nothing_is_unpickled():
    np.savez("in.npz", x=np.array([Trap()]))
    np.save("x.npy", np.array([Trap()]))
    assert run("--inputs", "in.npz").exit_code == run("--input", "x=x.npy").exit_code == 1
    assert not Path("sprung").exists()


def test_output_never_replaces_an_input():
    np.savez("in.npz", x=[1.0], w=1.0)
    os.link("in.npz", "other.npz")
    assert "overwrite an input" in run("--inputs", "in.npz", "--output", "other.npz").stderr
    assert list(np.load("other.npz")) == ["x", "w"]


def test_a_failed_write_leaves_the_old_file_and_nothing_else(monkeypatch):
    def full_disk(stream, *args, **kwargs):
        stream.write(b"half")
        raise OSError(28, "No space left on device")

    Path("out.npz").write_text("old")
    monkeypatch.setattr(np.lib.format, "write_array", full_disk)
    assert "No space left" in run(*GIVEN, "--output", "out.npz").stderr
    assert os.listdir() == ["out.npz"] and Path("out.npz").read_text() == "old"


def test_names_stay_text():
    program = PRODUCT.replace('"y"', r'"\u{1b}[2J/é"').replace('"z"', '"file"')
    result = run(*GIVEN, "--output", "out.npz", program=program)
    assert result.output.startswith("\\x1b[2J/é = 9.0")
    assert dict(np.load("out.npz")) == {"\x1b[2J/é": 9, "file": 9}


def test_a_fault_at_run_time_shows_its_line(engine):
    program = PRODUCT.replace('"tensor.sum" (%p)', '"tensor.index" (%p) {at:"5"}')
    result = run(*GIVEN, "--engine", engine, program=program)
    assert result.exit_code == 1 and result.stderr.startswith("<stdin>:5:5: error: ")
    assert '"tensor.index"' in result.stderr.splitlines()[1]


def test_opt_converts_and_its_output_can_be_differentiated_again():
    first = pir("opt", NEWTON, "--grad", "a").output
    assert "pd_op" not in first and "cf.pop" in first
    twice = pir("opt", "-", "--grad", "w", "--of", "z", input=PRODUCT).output
    result = run(*GIVEN, "--grad", "w", "--of", "grad_w", program=twice)
    assert result.output.endswith("grad_w_2 = 2.0\n")


def test_opt_runs_the_passes_that_are_named():
    assert "pd_op.while" in pir("opt", NEWTON, "--passes", "").output
    lowered, merged = (pir("opt", NEWTON, "--passes", p).output for p in ("lower", "lower,cse"))
    assert "pd_op" not in lowered and len(merged) < len(lowered)
    assert "did you mean 'fold'" in pir("opt", NEWTON, "--passes", "fould").stderr
    assert "did you mean 'cse'" in pir("opt", NEWTON, "--passes", "cze").stderr
    assert "did you mean" not in pir("opt", NEWTON, "--passes", "unroll").stderr


def test_opt_lists_passes_and_prints_after_each():
    assert re.search(r"\ndce +Drop every op", pir("opt", "--list-passes").output)
    printed = pir("opt", NEWTON, "--passes", "fold,dce", "--print-after-each").output
    assert [x.split()[0] for x in printed.split("// after ")[1:]] == ["lower", "fold", "dce"]


def test_opt_shows_machine_code():
    assert "fdiv" in pir("opt", NEWTON, "--emit", "llvm").output
    assert "div" in pir("opt", NEWTON, "--emit", "asm").output


def test_profile_counts_trips_in_a_table_and_on_the_page():
    result = pir("profile", NEWTON, "--input", "a=[9,9,9]", "--grad", "a", "--output", "p.html")
    trips = [re.search(rf"{way} +1 +(\d+)", result.output)[1] for way in ("forward", "backward")]
    assert trips == ["3", "3"]  # 4.5, 3.25, 3.0096, 3.00002
    assert Path("p.html").read_text("utf-8").count("<mark>3 trips") == 2


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_is_shown_on_a_terminal_only(is_terminal, monkeypatch, capsys):
    asked = threading.Event()
    monkeypatch.setattr(progress, "_FIRST", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    monkeypatch.setattr(
        "executor.native.runtime.contexts.progress", lambda: asked.set() or (1234, 3 << 20)
    )
    with progress.shown():
        asked.wait(60 if is_terminal else 0.3)
    assert ("trip 1,234, 3.0 MiB" in capsys.readouterr().err) == is_terminal


def test_json_is_strict():
    result = run("--input", "x=[inf,1]", "--input", "w=0.1", "--grad", "x", "--json")
    assert json.loads(result.output) == {"y": "Infinity", "z": 0.1 * 0.1, "grad_x": [0.1, 0.1]}


ENDLESS = """{
    (%x) = "builtin.input" () {name:"x"} -> tensor<f64>
    (%go) = "tensor.equal" (%x, %x)
    (%y) = "cf.while" (cond=%go, inputs=%x) { ^%a
        (%b) = "tensor.cos" (%a)
        () = "cf.yield" (%go, %b)
    }
    () = "builtin.output" (%y) {name:"y"}
}"""


@pytest.mark.parametrize(
    ("limit", "message"), [("--max-trips=50", "50 trips"), ("--timeout=0.3", "--timeout of 0.3 s")]
)
def test_an_endless_loop_is_stopped(engine, limit, message):
    result = run("--input", "x=1", "--engine", engine, limit, program=ENDLESS)
    assert result.exit_code == 1 and message in result.stderr


def test_check_nans_shows_the_op_that_made_one(engine):
    result = run("--input", "x=[inf]", "--input", "w=0", "--engine", engine, "--check-nans")
    assert result.stderr.startswith("<stdin>:4:5: error: ") and "NaN" in result.stderr


def test_check_grad_tells_right_from_wrong():
    options = ["check-grad", "-", *GIVEN, "--engine", "interpreter"]
    assert "'x', 'w' agree" in pir(*options, "--order", "2", input=PRODUCT).output
    wrong = PRODUCT.replace('"tensor.multiply" (%w, %w)', '"tensor.stop_gradient" (%w)')
    result = pir(*options, "--of", "z", input=wrong)
    assert result.exit_code == 1
    assert result.stderr.startswith("<stdin>: error: ") and "gives 0 by" in result.stderr


def test_view_writes_a_page_with_the_source():
    assert pir("view", "-", "--grad", "w", "--output", "page.html", input=PRODUCT).exit_code == 0
    page = Path("page.html").read_text("utf-8")
    assert "(%p) = &quot;tensor.multiply&quot;" in page and 'id="backward"' in page


def test_kernels_are_listed():
    assert "tensor.matmul" in pir("kernels").output


def test_a_process_prints_no_traceback_and_any_name_on_any_terminal():
    command = [sys.executable, "-c", "from executor.cli import main; main()", "verify", "温度.pir"]
    environment = os.environ | {"PYTHONPATH": str(ROOT), "PYTHONIOENCODING": "cp1252"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr.endswith(".pir: error: cannot read the file: No such file or directory\n")
