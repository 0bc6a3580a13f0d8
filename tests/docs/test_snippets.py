"""Runs the manual: each page's Python in one namespace, and its `pir` commands in a shell."""

import html
import json
import os
import re
import runpy
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import pir

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIAL = ROOT / "docs" / "tutorial.md"
OPTIONAL = ("torch", "cupy")


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)
    return [text for language, text in found if language in languages]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).replace(" ", "-").lower() for heading in headings]


def can_run(block):
    return all(find_spec(name) for name in OPTIONAL if re.search(rf"(import|from) {name}", block))


def commands(page):
    lines = (line for block in blocks(page, "sh", "console") for line in block.splitlines())
    return [line for line in (x.removeprefix("$ ") for x in lines) if line.startswith("pir ")]


def run_in_shell(*lines):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "PYTHONPATH": str(ROOT)}
    for line in lines:
        shell = ["bash", "-o", "pipefail", "-c", line]
        done = subprocess.run(shell, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, (line, done.stderr)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page != TUTORIAL and (blocks(page, "python") or commands(page))],
    ids=lambda p: p.name,
)
def test_snippets(page, tmp_path, monkeypatch):
    for folder in "examples", "tests":
        (tmp_path / folder).symlink_to(ROOT / folder)
    monkeypatch.chdir(tmp_path)
    # From a file, since plain Python is captured from its source.
    (tmp_path / "page.py").write_text("\n".join(filter(can_run, blocks(page, "python"))), "utf-8")
    runpy.run_path(str(tmp_path / "page.py"))
    run_in_shell(*commands(page))


@pytest.mark.skipif(not find_spec("nbclient"), reason="Jupyter is not installed")
def test_the_tutorial_in_a_jupyter_kernel(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for variable in "IPYTHONDIR", "JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR":
        monkeypatch.setenv(variable, str(tmp_path / "settings"))
    empty = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    cells = [empty | {"source": block} for block in blocks(TUTORIAL, "python")]
    file = tmp_path / "tutorial.ipynb"
    file.write_text(
        json.dumps({"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": cells})
    )
    run_in_shell(f"jupyter-execute --inplace --timeout=300 {file.name}", *commands(TUTORIAL))

    outputs = [x for cell in json.loads(file.read_bytes())["cells"] for x in cell["outputs"]]
    assert [x for x in outputs if x.get("name") == "stderr"] == []  # where warnings go
    printed = "".join(line for x in outputs for line in x.get("text", []))
    assert "tensor.sqrt made a NaN on the way forward (on trip 4)" in printed
    (frame,) = ["".join(x["data"]["text/html"]) for x in outputs if "data" in x]
    page = html.unescape(frame)
    assert "velocity[1] -= 1e-3 * 9.81" in page and '<section id="backward">' in page


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = re.sub(r"```.*?```|`.*?`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", text):
        target = page.parent / (file or page.name)
        assert target.exists() and (not anchor or anchor in anchors(target)), (file, anchor)


def test_the_readme_lists_every_page_and_the_reference_every_name():
    readme, reference = (ROOT / "README.md").read_text(), (ROOT / "docs/api.md").read_text()
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
    assert [name for name in pir.__all__ if not re.search(rf"`(pir\.)?{name}\b", reference)] == []
