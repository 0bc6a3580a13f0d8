"""The IR before and after each pass and derivative, as FileCheck files.

Comments in a file say what to do with it:

    // RUN: pir opt --passes fold                     the command, which is given the file
    // APPLY: pir.passes.trip_limit:limit_trips 3     or a pass that has no name, with arguments
    // CHECK: ...                                     what the result must be
    // INPUTS: {"x": 1.5}                             where it must compute what the file does
    // OUTPUTS: {"grad_x": 3.0}                       and what else it must give there
"""

import json
import re
import shlex
from pathlib import Path
from pkgutil import iter_modules, resolve_name

import numpy as np
import pytest
from click.testing import CliRunner
from filecheck.matcher import Matcher
from filecheck.options import parse_argv_options

import pir
from executor import Executor
from executor.cli import main

HERE = Path(__file__).parent
FILES = sorted([*HERE.glob("passes/*.pir"), *HERE.glob("derivatives/*.pir")])


def directive(path, name):
    found = re.search(rf"// {name}: (.*)", path.read_text("utf-8"))
    return found and found[1]


def rewritten(path):
    if command := directive(path, "RUN"):
        result = CliRunner().invoke(main, [*shlex.split(command)[1:], str(path)])
        assert result.exit_code == 0, result.output
        return result.output
    name, *arguments = directive(path, "APPLY").split()
    return str(resolve_name(name)(pir.load(path), *map(json.loads, arguments)))


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_rewrite(path, tmp_path):
    (after := tmp_path / "after.pir").write_text(rewritten(path), "utf-8")
    options = parse_argv_options(["filecheck", "--input-file", str(after), str(path)])
    matcher = Matcher.from_opts(options)
    with matcher.operations.input:
        assert matcher.run() == 0
    inputs = json.loads(directive(path, "INPUTS"))
    before, found = (
        Executor(pir.load(file), "interpreter", optimize=False).run(inputs)
        for file in (path, after)
    )
    wanted = before | json.loads(directive(path, "OUTPUTS") or "{}")
    assert found.keys() == wanted.keys()
    for name, value in wanted.items():
        np.testing.assert_allclose(found[name], value, rtol=1e-12)


def test_every_pass_has_a_file():
    modules = {module.name for module in iter_modules(pir.passes.__path__)}
    helpers = {"complex_rules", "rebinding", "replacing"}
    assert modules - {path.stem for path in HERE.glob("passes/*.pir")} == helpers
