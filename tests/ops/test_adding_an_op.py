"""Applies the changes in docs/contributing.md to a copy of the source, and tests the ops."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def apply_changes(page, root):
    """After `+++ FILE`, a line with `+` is put after the one before it, which must be unique."""
    changed = set()
    for line in "".join(re.findall(r"^```diff\n(.*?)^```", page, re.M | re.S)).splitlines():
        if line.startswith("+++ "):
            changed.add(path := root / line[4:])
            lines = path.read_text("utf-8").splitlines()
        elif line.startswith(" "):
            assert lines.count(line[1:]) == 1, f"{path.name} no longer has {line!r}"
            position = lines.index(line[1:])
        else:
            lines.insert(position := position + 1, line[1:])
            path.write_text("\n".join(lines) + "\n", "utf-8")
    return {path.relative_to(root).parent.as_posix() for path in changed}


def test_the_examples_work_everywhere(tmp_path):
    for package in "pir", "executor":
        shutil.copytree(ROOT / package, tmp_path / package)
    folders = apply_changes((ROOT / "docs/contributing.md").read_text("utf-8"), tmp_path)
    assert folders == {"pir/dialects/tensor", "executor/kernels", "executor/native/ops"}
    command = [sys.executable, str(Path(__file__).with_name("added_ops.py"))]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.stdout.split() == ["cumulative_max", "log_sum_exp"], done.stderr
