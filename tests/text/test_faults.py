"""Each fault in a file is reported with its line and column, and without a traceback."""

import pytest
from click.testing import CliRunner

from executor.cli import main

PROGRAM = """{
(%x) = "builtin.input" () {name:"x"} : () -> tensor<f64>
(%v) = "builtin.input" () {name:"v"} : () -> tensor<2xb>
(%s, %in, %out) = "cf.create_stack" ()
(%go) = "tensor.less" (%x, %x)
(%y) = "cf.while" (cond=%go, inputs=%x) {
^%a
  (%b) = "tensor.add" (%a, %x)
  () = "cf.push" (%in, %b)
  () = "cf.yield" (%go, %b)
}
(%z) = "cf.pop" (%out) -> tensor<f64>
() = "builtin.output" (%y) {name:"y"}
}
"""

FAULTS = [
    ("(%x, %x)", "(%x, %z)", "5:28", "%z is used before its definition, on line 12"),
    ('output" (%y)', 'output" (%b)', "13:24", "%b is not visible here"),
    ("(%a, %x)", "(%a, %w)", "8:28", "%w is not defined"),
    ("(%z)", "(%y)", "12:2", "%y is already defined, on line 6"),
    ("(%go, %b)", "(%go, %b, %b)", "10:3", "found 3 values"),
    ("(%go, %b)", "(%go, %go)", "10:3", "as tensor<f64>, found tensor<b>"),
    ("cond=%go", "cond=%v", "6:1", "expected a condition of one boolean"),
    (
        "(%out) -> tensor<f64>",
        "(%out) -> tensor<i64>",
        "12:1",
        "expected a record of (tensor<f64>)",
    ),
    ('"y"}\n}\n', '"y"', "13:37", "found the end of the file"),
    ("tensor.add", "tensor.ad", "8:3", "did you mean 'tensor.add'?"),
    ("2xb", "2xbf16", "3:46", "found tensor<2xbf16>"),
    ('{name:"y"}', '{name:"y",name:"z"}', "13:46", "'name' once"),
    ('{name:"y"}', '{name:"y",size:1}', "13:1", "unknown attribute 'size'"),
    ('{name:"y"}', "{name:" + "[" * 1000, "13:80", "levels of nesting"),
    ('{name:"x"}', '{name:"x",default:"AAAA"}', "2:1", "expected 8 bytes"),
    ("(%b) =", "(%b, %c) =", "8:3", "expected 1 result, found 2 names"),
    ("^%a", "^%a, %c", "6:1", "expected 1 block argument"),
    ("(%go) =", "(%go) ≈", "5:7", "expected '=', found '≈'"),
    ("{\n(%x)", "version 3 {\n(%x)", "1:9", "a newer pir may read it"),
]


def test_the_sound_program_verifies():
    result = CliRunner().invoke(main, ["verify", "-"], input=PROGRAM)
    assert (result.exit_code, result.output) == (0, "")


@pytest.mark.parametrize(("old", "new", "position", "message"), FAULTS, ids=[f[3] for f in FAULTS])
def test_fault(old, new, position, message):
    text = PROGRAM.replace(old, new)
    result = CliRunner().invoke(main, ["verify", "-"], input=text)
    assert isinstance(result.exception, SystemExit) and result.exit_code == 1
    first, shown, mark = result.stderr.splitlines()
    assert first.startswith(f"<stdin>:{position}: error: ") and message in first
    line, column = map(int, position.split(":"))
    source = text.splitlines()[line - 1]
    assert shown[mark.index("^") :][:5] == source[column - 1 :][:5]
    assert len(shown) < 120
