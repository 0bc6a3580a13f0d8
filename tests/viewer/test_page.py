import html
import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import pir

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


def power(x):
    return pir.while_loop(
        lambda y: y < 10,
        lambda y: y * x,
        x,
    )


def panes(page):
    return dict(re.findall(r'<section id="(\w+)">(.*?)</section>', page.html, re.DOTALL))


@pytest.mark.parametrize(
    "page", [lambda: pir.view(power, 1.5, wrt="x"), lambda: pir.view(pir.grad(power), 1.5)]
)
def test_the_two_loops_stand_side_by_side(page):
    found = panes(page())
    assert "lambda y: y * x" in found["source"] and "def panes" not in found["source"]
    assert found["forward"].count("cf.while") == found["backward"].count("cf.while") == 1
    assert "cf.push" in found["forward"] and "cf.pop" in found["backward"]


def test_a_function_and_its_backward_function_stand_side_by_side():
    program = pir.load(Path(__file__).parents[1] / "filecheck" / "derivatives" / "recursion.pir")
    found = panes(pir.view(program, wrt="x"))
    assert "function power.forward" in found["forward"] and "cf.append" in found["forward"]
    assert "function power.backward" in found["backward"] and "cf.append" not in found["backward"]


def test_a_program_without_a_gradient_has_no_backward_pane():
    assert list(panes(pir.view(pir.trace(power, 1.5)))) == ["source", "forward"]


def test_a_sharded_program_shows_its_layouts():
    mesh, ones = pir.Mesh((2,)), np.ones((4, 4))
    a, b = pir.shard(ones, mesh, [-1, 0]), pir.shard(ones, mesh, [0, -1])
    rows = panes(pir.view(lambda a, b: a @ b, a, b))["forward"].splitlines()
    assert "<mark>[-1, 0]</mark>" in rows[0] and "partial" in rows[2]


def test_a_notebook_gets_the_same_page():
    page = pir.view(power, 1.5)
    assert html.unescape(re.search('srcdoc="(.*?)"', page._repr_html_(), re.DOTALL)[1]) == page.html


@pytest.fixture
def browse(tmp_path):
    """Opens a page in Chromium, runs the body of a function in it, and gives what that returns."""
    if CHROMIUM is None:
        pytest.skip("Chromium is not installed")

    def run(page, body, width=1400):
        probe = f"<script>document.title = JSON.stringify((() => {{{body}}})())</script>"
        (tmp_path / "page.html").write_text(page.html + probe, "utf-8")
        flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
        flags += [
            "--no-first-run",
            f"--window-size={width},800",
            f"--user-data-dir={tmp_path}/user",
        ]
        command = [CHROMIUM, *flags, "--dump-dom", (tmp_path / "page.html").as_uri()]
        dom = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
        return json.loads(html.unescape(re.search("<title>(.*?)</title>", dom)[1]))

    return run


def test_clicks_follow_values_lines_and_stacks(browse):
    found = browse(
        pir.view(power, 1.5, wrt="x"),
        """
        const lit = () => all(".lit").map((x) => x.closest("section").id);
        byId("fold").click();
        const folded = all("details[open]").length;
        document.querySelector("#forward [data-to]").click();
        const pop = [current.querySelector("b").textContent, current.closest("details").open];
        all(".op").find((x) => x.textContent.includes(".input")).querySelector("var").click();
        const uses = lit();
        all(".line").find((x) => x.textContent.includes("y * x")).click();
        return {folded, pop, uses, line: lit()};
        """,
    )
    assert found["folded"] == 0 and found["pop"] == ["cf.pop", True]
    assert set(found["uses"]) == {"forward", "backward"}
    assert set(found["line"]) == {"source", "forward", "backward"}


def test_a_long_source_line_can_be_read_to_its_end(browse, tmp_path):
    line = '(%x) = "builtin.input" () {name:"x"} : () -> tensor<f64> // ' + "word " * 100 + "end"
    data = '() = "builtin.output" (%x) {name:"y"} // '.ljust(5000, "0")
    (tmp_path / "f.pir").write_text(f"{{\n{line}\n{data}\n}}")
    found = browse(
        pir.view(pir.load(tmp_path / "f.pir")),
        """
        const rows = all(".line[data-line]");
        rows.forEach((row) => (row.style.contentVisibility = "visible"));
        return rows.map((row) => [row.textContent, row.scrollWidth <= row.clientWidth]);
        """,
        width=600,
    )
    assert found == [[f"2{line}", True], [f"3{data[:2000]}… and 3,000 more", True]]


def test_a_long_program_with_hostile_names(browse):
    name = '</script><img src=x onerror="1">'
    b = pir.Builder()
    y = x = b.input(name)
    for _ in range(10_000):
        y = y * x
    b.output(name, y)
    found = browse(
        pir.view(b.finish()),
        """
        all("var").at(-2).click();
        return [all(".op").length, all("img").length, byId("status").textContent];
        """,
    )
    assert found == [10_002, 0, "%0: 10001 uses"]
