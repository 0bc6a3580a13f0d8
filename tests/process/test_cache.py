"""The disk cache. A new `jit` of a function starts afresh, as in a new process."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import pir
from executor import Executor, kernels
from executor.cli import main
from executor.kernels import registry
from executor.native import program as native_program
from executor.native.runtime import heap
from pir.autodiff.transforms import Autodiff
from pir.cache import keys, memo
from pir.cache.store import Store

ROOT = Path(pir.__file__).parents[1]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    heap.trim.address()  # so that the runtime is not among the entries
    monkeypatch.setenv("PIR_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(memo, "_MIN_SECONDS", 0)
    return tmp_path / "cache"


def counting(monkeypatch, owner, name):
    calls, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args: calls.append(name) or function(*args))
    return calls


@pytest.fixture
def compiles(folder, monkeypatch):
    return counting(monkeypatch, native_program, "compile_module")


def power(x):
    y = x
    while y < 10:
        y = y * x
    return y


def defined(source, file="model.py", **names):
    exec(compile(source, file, "exec"), names := {"np": np, "pir": pir, **names})
    return pir.jit(names["f"], capture=False)


def test_libraries_kernels_and_constants_are_found_again(compiles):
    def f(a, b):
        return np.linalg.solve(a, b * np.arange(40.0)).sum() + np.linalg.pinv(a)[0, 0]

    a, b = np.eye(40) + 0.1, np.ones(40)
    for _ in range(2):
        np.testing.assert_allclose(pir.jit(f)(a, b), f(a, b))
    assert len(compiles) == 1


def test_derivatives_are_kept_with_their_warnings(compiles, monkeypatch):
    monkeypatch.setattr(memo, "_MIN_OPS", 0)
    derivatives = counting(monkeypatch, Autodiff, "_vjp")

    @pir.custom_vjp
    def outside(x):
        return pir.callback(np.sin, x, x)

    outside.defvjp(lambda x: (outside(x), x), lambda x, g: (g * np.cos(x),))
    for _ in range(2):
        with pytest.warns(pir.PerformanceWarning, match="ignores the checkpoint"):
            found = pir.jit(pir.grad(pir.checkpoint(lambda x: outside(x) ** 2)))(0.3)
        np.testing.assert_allclose(found, np.sin(0.6))
    assert len(derivatives) == len(compiles) == 1


@pytest.mark.parametrize(
    "bodies",
    [
        ("x * 2.0", "x * 3.0"),
        ("1 / (x * 0.0)", "1 / (x * -0.0)"),
        ("x - x[0]", "x[0] - x"),
        ("x * np.arange(99.0)", "x * np.minimum(np.arange(99.0), 97)"),
        ("x.reshape(9, 11).sum(0)[:9]", "x.reshape(9, 11).sum(1)[:9]"),
    ],
)
def test_another_program_is_another_entry(bodies, compiles):
    x = np.linspace(1, 2, 99)
    for body in (*bodies, *bodies):
        with np.errstate(divide="ignore"):
            wanted = eval(body, {"np": np, "x": x})
        traced = pir.trace(defined(f"def f(x): return {body}"), x)
        np.testing.assert_allclose(Executor(traced).run({"x": x})["out0"], wanted)
    assert len(compiles) == 2


def test_a_fault_names_the_line_as_it_is_now(compiles):
    for blank, file in [(0, "old.py"), (5, "new.py")]:
        f = defined("\n" * blank + "def f(x, i):\n    return x[i]", file)
        with pytest.raises(IndexError, match=f"{file}:{blank + 2}: .*7"):
            f(np.ones(3), np.array(7))
    assert len(compiles) == 1


def test_an_entry_that_quotes_a_line_serves_only_while_that_stays(folder):
    def where(text):
        (op, *_) = (program := pir.parse(text)).block.ops
        return memo.recall(program, [], lambda: f"at {op.location}"), f"at {op.location}"

    text = str(pir.trace(lambda x: x, 1.0))
    (first, wanted), (moved, now) = where(text), where("\n\n" + text)
    assert first == wanted != now == moved


def test_the_users_exception_and_callback_are_this_runs(compiles):
    for factor in (2, 3):
        Refusal = type("Refusal", (Exception,), {})

        def f(x, scaled=lambda x, factor=factor: factor * x, Refusal=Refusal):
            if x < 0:
                raise Refusal("negative")
            return pir.callback(scaled, x, x)

        with pytest.raises(Refusal):
            pir.jit(f)(-1.0)
        assert pir.jit(f)(1.0) == factor
    assert len(compiles) == 2


def test_the_users_ops_run_as_they_are_defined_now(compiles, monkeypatch):
    monkeypatch.setattr(memo, "_MIN_OPS", 0)
    for factor in (2.0, 3.0):
        op = pir.define_op("cached.scale")(lambda x: x)
        op.kernel(lambda x, factor=factor: factor * x)
        op.vjp(lambda g, y, x, factor=factor: factor * g)
        assert pir.jit(lambda x, op=op: x + op(1.0))(1.0) == 1 + factor  # it is folded
        assert pir.jit(pir.grad(op))(1.0) == factor
        assert pir.jit(op)(1.0) == factor
    assert len(compiles) == 5


def test_a_replaced_kernel_is_folded_anew(folder, monkeypatch):
    monkeypatch.setattr(registry, "_BINDERS", type(registry._BINDERS)(registry._BINDERS))
    monkeypatch.setattr(keys, "_REPLACED_KERNELS", set())
    b = pir.Builder()
    b.output("y", b.op("tensor.exp", b.constant(0.0)))
    program = b.finish()
    assert Executor(program).run()["y"] == 1
    kernels.kernel("tensor.exp", dtypes=["float64"])(lambda x: x + 5)
    assert Executor(program).run()["y"] == 5


def test_settings_are_in_the_key(compiles, monkeypatch):
    assert np.isnan(pir.jit(np.sqrt)(-1.0))
    with pytest.raises(pir.Error, match="NaN"):
        pir.jit(np.sqrt, check_nans=True)(-1.0)
    monkeypatch.setenv("PIR_MEMORY_LIMIT", "9M")
    pir.jit(np.sqrt)(1.0)
    assert len(compiles) == 3


@pytest.mark.parametrize(
    "harm",
    [
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(path.read_bytes()[:-9]),
        lambda path: path.write_bytes(
            (x := path.read_bytes())[:999] + bytes([x[999] ^ 1]) + x[1000:]
        ),
        lambda path: path.chmod(0o666),
    ],
)
def test_a_harmed_entry_is_compiled_again_and_replaced(harm, folder, compiles):
    def call():
        assert pir.jit(power)(1.5) == power(1.5)

    call()
    (entry,) = folder.iterdir()
    assert (folder.stat().st_mode & 0o777, entry.stat().st_mode & 0o777) == (0o700, 0o600)
    harm(entry)
    call()
    call()
    assert len(compiles) == 2


def test_an_entry_under_another_name_is_not_used(folder):
    store = Store(str(folder), 999)
    store.write(b"a" * 32, b"code")
    next(folder.iterdir()).rename(folder / f"{'62' * 32}.entry")
    assert store.read(b"b" * 32) is None


def test_a_folder_that_others_can_write_to_is_not_used(folder, compiles):
    pir.jit(power)(1.5)
    folder.chmod(0o777)
    with pytest.warns(pir.PerformanceWarning, match="others can write"):
        pir.jit(power)(1.5)
    pir.jit(np.sin)(1.5)
    assert (len(compiles), len([*folder.iterdir()])) == (3, 1)


def test_a_disk_that_fails_costs_only_time(folder, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", full)
        assert pir.jit(power)(1.5) == power(1.5)
    folder.rmdir()  # no draft is left
    folder.write_text("not a folder")
    assert pir.jit(power)(1.5) == power(1.5)


def test_the_bound_drops_what_was_used_least_lately(folder):
    store, (a, b, c) = Store(str(folder), 300), (bytes([n]) * 32 for n in range(3))
    for age, digest in enumerate([a, b]):
        store.write(digest, b"x" * 100)
        os.utime(folder / f"{digest.hex()}.entry", (age, age))
    store.read(a)
    store.write(c, b"x" * 100)
    store.write(b, b"x" * 400)
    assert [store.read(digest) is not None for digest in (a, b, c)] == [True, False, True]


def test_a_reader_never_sees_half_an_entry(folder):
    store, versions = Store(str(folder), 1 << 30), [bytes([n]) * 200_000 for n in range(4)]

    def work(data):
        return [store.write(b"k" * 32, data) or store.read(b"k" * 32) for _ in range(10)]

    with ThreadPoolExecutor(4) as pool:
        assert all(x in versions for seen in pool.map(work, versions) for x in seen)


def test_the_command(folder, monkeypatch):
    pir.jit(power)(1.5)
    (folder / "notes.txt").write_text("mine")
    shown = CliRunner().invoke(main, ["cache"]).output
    assert str(folder) in shown and "entries: 1" in shown
    assert "entries: 0" in CliRunner().invoke(main, ["cache", "clear"]).output
    assert [x.name for x in folder.iterdir()] == ["notes.txt"]
    monkeypatch.setenv("PIR_CACHE_DIR", "")
    assert "is off" in CliRunner().invoke(main, ["cache"]).output


def test_source_that_changed_after_the_import_writes_nothing(folder, monkeypatch):
    monkeypatch.setattr(keys, "_IMPORTED_AT", 0)
    monkeypatch.setattr(keys, "_is_unchanged", keys._is_unchanged.__wrapped__)
    pir.jit(power)(1.5)
    assert not folder.exists()


SCRIPT = """
import numpy as np, pir
from executor.native.llvm import loader
from pir.cache import memo

def f(x):
    while x.sum() < 500:
        x = x + np.exp(np.arange(50.0) / 50) * x
    return x.sum()

memo._MIN_SECONDS, compiles, emit = 0, [], loader.emit_object
loader.emit_object = lambda module: compiles.append(module) or emit(module)
print(pir.jit(pir.grad(f))(np.ones(50)).sum(), len(compiles))
"""


def test_another_process_compiles_nothing_until_pir_changes(folder, tmp_path):
    for package in ("pir", "executor"):
        shutil.copytree(ROOT / package, tmp_path / package)
    (tmp_path / "script.py").write_text(SCRIPT)

    def run():
        return subprocess.check_output([sys.executable, tmp_path / "script.py"], text=True).split()

    (first, cold), (second, warm) = run(), run()
    assert (second, cold, warm) == (first, "2", "0")
    with open(tmp_path / "executor/native/ops/arithmetic.py", "a") as source:
        source.write("# changed\n")
    assert run() == [first, "2"]
