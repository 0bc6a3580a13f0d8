"""Files as people save them, files past the limits, and damaged ones."""

import io
from itertools import islice
from pathlib import Path

import pytest

import pir
from executor import Executor
from pir.api import files
from pir.text.syntax import MAX_DEPTH
from tools.fuzz.readers import DAMAGE, fuzz

TEXT = (Path(__file__).parents[2] / "examples" / "newton_sqrt.pir").read_text()
LOG = "I1225 14:06:06.4 8500 pir_interpreter.cc:1529] New Executor {is} Running ...\n  warn(x)\n"

SAVED = {
    "CRLF": TEXT.replace("\n", "\r\n").encode(),
    "CR": f"// a comment\n{TEXT}".replace("\n", "\r").encode(),
    "a byte-order mark": TEXT.encode("utf-8-sig"),
    "UTF-16": TEXT.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16, big-endian": f"\ufeff{TEXT}".encode("utf-16-be"),
    "tabs": TEXT.replace("    ", "\t").encode(),
    "no-break spaces": TEXT.replace(" ", "\xa0").encode(),
    "no last newline": TEXT.rstrip().encode(),
    "other scripts": TEXT.replace("%arg_0", "%根").replace("\n", " // корень {\n").encode(),
    "a log above": (LOG + TEXT).encode(),
    "a log above, in UTF-16": (LOG + TEXT).replace("\n", "\r\n").encode("utf-16"),
}


@pytest.mark.parametrize("how", SAVED)
def test_the_same_program_however_it_is_saved(tmp_path, how):
    (tmp_path / "a b.pir").write_bytes(SAVED[how])
    assert str(pir.load(tmp_path / "a b.pir")) == str(pir.parse(TEXT))


def test_lines_of_a_log_are_counted():
    with pytest.raises(pir.Error, match="<text>:4:5: unknown op"):
        pir.parse(LOG + TEXT.replace("pd_op.data", "pd_op.what"))


def test_another_encoding_is_located(tmp_path):
    (tmp_path / "p").write_bytes("{\n // é\n}".encode("latin-1"))
    with pytest.raises(pir.Error, match="p:2:5: expected UTF-8 text, found the byte 0xe9"):
        pir.load(tmp_path / "p")


def test_an_endless_stream_is_refused(monkeypatch):
    class Endless(io.RawIOBase):
        def read(self, n):
            return b" " * 1000

    monkeypatch.setattr(files, "MAX_BYTES", 1 << 20)
    with pytest.raises(pir.Error, match="at most 1 MiB"):
        files.read_text(Endless(), "stream")


def nested(depth, loop):
    opening = "".join(
        f'(%y{i}) = "{loop}" (cond=%c, inputs=%a{i}) {{ ^%a{i + 1}\n' for i in range(depth)
    )
    closing = "".join(f'() = "cf.yield" (%c, %y{i}) }}\n' for i in range(depth, 0, -1))
    return f"""{{
        (%c) = "builtin.input" () {{name:"c"}} -> tensor<b>
        (%a0) = "builtin.input" () {{name:"x"}} -> tensor<f64>
        {opening} (%y{depth}) = "tensor.sin" (%a{depth}) {closing}
        () = "builtin.output" (%y0) {{name:"y"}}
    }}"""


@pytest.mark.parametrize("loop", ["cf.while", "pd_op.while"])
def test_nesting_works_up_to_its_limit(loop):
    assert (
        str(pir.differentiate(pir.parse(nested(MAX_DEPTH - 2, loop)), "x")).count("cf.while") > 90
    )
    with pytest.raises(pir.Error, match="levels of nesting"):
        pir.parse(nested(MAX_DEPTH, loop))


@pytest.mark.parametrize(
    ("attributes", "type", "message"),
    [
        ("{value:1.0}", f"tensor<{'1x' * 33}f64>", "at most 32 dimensions"),
        ("{value:1.0}", "tensor<99999999999x99999999999xf64>", "too large"),
        ("{value:1.0}", "tensor<99999999999xf64>", "tensor.broadcast_to"),
        (f"{{value:{'9' * 100_000}}}", "tensor<i64>", "at most 400 characters"),
    ],
    ids=["rank", "size", "fill", "digits"],
)
def test_limits(attributes, type, message):
    with pytest.raises(pir.Error, match=message):
        pir.parse(f'{{ (%c) = "tensor.constant" () {attributes} -> {type} }}')


@pytest.mark.parametrize("reader", DAMAGE)
def test_damaged_files_raise_only_pirs_errors(reader, tmp_path):
    assert set(islice(fuzz(reader, 0, tmp_path, stride=9), 60)) == {"accepted", "refused"}


def test_a_nest_of_paddles_loops_that_each_change_a_rank_is_refused():
    def level(depth):
        inner = level(depth - 1) if depth else ""
        return f"""(%y{depth}) = "pd_op.while" (cond=%c, inputs=%x) {{ ^%a{depth}
            {inner} () = "cf.yield" (%c, %row) }}"""

    program = pir.parse(f"""{{
        (%c) = "builtin.input" () {{name:"c"}} -> tensor<b>
        (%x) = "builtin.input" () {{name:"x"}} -> tensor<f64>
        (%row) = "builtin.input" () {{name:"row"}} -> tensor<3xf64>
        {level(30)}
        () = "builtin.output" (%y30) {{name:"y"}}
    }}""")
    with pytest.raises(pir.Error, match="too many loops"):
        Executor(program)
