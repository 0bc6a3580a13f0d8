"""What pir does on a system that lacks something, and on a terminal."""

import io
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import llvmlite.binding as llvm
import pytest

import pir
from executor import engines
from executor.native.llvm import machine
from pir import progress, system

ROOT = Path(pir.__file__).parents[1]

WITHOUT_UNIX = """
import ctypes, mmap, os, signal, sys, time, warnings
import click, logging, numpy as np, optree, random, threading

for module, names in {
    os: "fork register_at_fork sysconf sched_getaffinity sched_yield geteuid getuid uname",
    mmap: "MAP_PRIVATE MAP_ANONYMOUS PROT_READ PROT_WRITE MADV_HUGEPAGE",
    signal: "setitimer SIGALRM SIGKILL",
    time: "CLOCK_MONOTONIC clock_gettime",
}.items():
    for name in names.split():
        delattr(module, name)
sys.modules.update(dict.fromkeys(["resource", "fcntl", "pwd", "termios", "llvmlite"]))
ctypes.CDLL.__init__ = lambda self, name: open(name + '.dll')
sys.platform, real = "win32", sys.platform
import pir
sys.platform = real

def power(x):
    y = x
    while y < 10:
        y = y * x
    return y

with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    print(pir.jit(power)(1.5), pir.jit(pir.grad(power))(1.5))
print(type(pir.system.HOST).__name__, *(f"{w.category.__name__} {w.lineno}" for w in caught))
from executor.cli import main
main(["run", "examples/power.pir", "--input", "x=1", "--timeout", "0.2"])
"""


def test_the_interpreter_needs_neither_unix_nor_llvm(tmp_path):
    (script := tmp_path / "script.py").write_text(WITHOUT_UNIX)
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run(
        [sys.executable, script], cwd=ROOT, env=environment, capture_output=True, text=True
    )
    wanted = ["11.390625", "45.5625", "Windows", "PerformanceWarning", "27"]
    assert done.stdout.split() == wanted, done.stderr
    assert "stopped after the --timeout" in done.stderr


def test_a_process_that_may_run_no_new_code_interprets(monkeypatch):
    def refuse():
        raise OSError(13, "cannot allocate executable memory")

    monkeypatch.setattr(llvm, "check_jit_execution", refuse)
    for owner, name in [(engines, "_has_native_engine"), (machine, "check_host")]:
        monkeypatch.setattr(owner, name, getattr(owner, name).__wrapped__)
    with pytest.warns(pir.PerformanceWarning, match="lets no process run code.*interpreter"):
        assert pir.jit(lambda x: x + 1)(1.0) == 2


def test_an_alarm_without_a_timer_leaves_no_handler(monkeypatch):
    monkeypatch.delattr(signal, "setitimer")
    before, rings = signal.getsignal(signal.SIGTERM), []
    with system.HOST.alarm(0.01, 0.01, lambda: rings.append(None)):
        while len(rings) < 2:
            time.sleep(0.001)
    assert signal.getsignal(signal.SIGTERM) == before


def test_nothing_else_asks_which_system_this_is():
    particular = re.compile(
        r"sys\.platform|os\.(name|sysconf|sched_|register_at|gete?uid)|[CP]y?DLL"
    )
    files = [x for package in ("pir", "executor") for x in (ROOT / package).rglob("*.py")]
    outside = [x for x in files if x.parent != ROOT / "pir/system"]
    assert not [x for x in outside if particular.search(x.read_text())]


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize("stream", [Terminal, io.StringIO])
def test_a_long_compilation_says_what_it_is_doing_on_a_terminal(stream, monkeypatch):
    def slow_prepare(*arguments, prepare=machine._prepare):
        deadline = time.monotonic() + (30 if stream is Terminal else 0.05)
        while "LLVM" not in sys.stderr.getvalue() and time.monotonic() < deadline:
            time.sleep(0.005)
        return prepare(*arguments)

    monkeypatch.setattr(sys, "stderr", stream())
    monkeypatch.setattr(progress, "_PATIENCE", 0.01)
    monkeypatch.setattr(progress, "_INTERVAL", 0.01)
    monkeypatch.setattr(machine, "_prepare", slow_prepare)
    pir.jit(lambda x: x + 1)(1.0)
    said = re.findall(r"pir: compiling with LLVM \(\d+ s so far\)\n", sys.stderr.getvalue())
    assert len(said) == (stream is Terminal)


def test_a_short_compilation_says_nothing(monkeypatch):
    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr(progress, "_PATIENCE", 60)
    pir.jit(lambda x: x + 1)(1.0)
    assert not sys.stderr.getvalue()
