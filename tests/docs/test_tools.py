"""The tools answer to the names that released docs gave them."""

import subprocess
import sys
from pathlib import Path

import pytest


def python(*arguments):
    root = Path(__file__).parents[2]
    return subprocess.check_output([sys.executable, *arguments], cwd=root, text=True)


def test_an_old_name_imports_the_moved_module():
    script = """
import importlib, tools
print(all(importlib.import_module(old).__name__ == new for old, new in tools.MOVED.items()))
"""
    assert python("-c", script) == "True\n"


@pytest.mark.parametrize(
    ("command", "printed"),
    [
        ("-m tools.plain.fuzz 0 1 interpreter", "0 failed"),
        ("tools/bench_sharding.py --help", "--peer"),
    ],
)
def test_an_old_command_runs(command, printed):
    assert printed in python(*command.split())
