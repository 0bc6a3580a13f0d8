"""Writes docs/ops.md from the ops' definitions, and docs/functions.md with it.

Run `python -m tools.docs.op_reference`.
"""

import inspect
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

import pir
from executor import kernels
from executor.native.ops.forms import FORMS
from executor.native.ops.reductions import REDUCERS
from pir.dialects import legacy
from pir.ir.core import OPTIONAL, REQUIRED, OpDef
from pir.ir.definition import DEFINITIONS, no_gradient
from pir.ir.traits import MANY, Family
from tools.docs import function_reference

PAGE = Path(__file__).parents[2] / "docs" / "ops.md"

_INTRODUCTION = """\
# Ops

This page is generated from the ops' definitions by `python -m tools.docs.op_reference`.

The functions that Python code calls are [listed at the end](#functions), and
[numpy.md](numpy.md) says how they behave. They are composed of the ops below, which are what a
program's text holds. An op never converts a dtype. `pir kernels` prints the dtypes that each takes.

A compiled loop returns to Python only for [your own ops](extending.md), to raise an error, and for
the ops marked **(Python)**. Everything else is machine code, `sort` and `unique_*` included, though
a Fourier transform takes the GIL to call its library.

Under "Derivative", "yes" means a rule for every mode and order, and "zero" that the op is constant
wherever it has a derivative, or gives no floats. An attribute in brackets may be left out.
"""
_HEADER = "| Op | Operands | Attributes | Derivative | Meaning |\n|---|---|---|---|---|"
_FAMILIES = {
    Family.ELEMENTWISE: "Elementwise ops, which broadcast",
    Family.INDEX_MAP: "Index maps",
    Family.REDUCTION: "Reductions",
    Family.CONTRACTION: "Products",
    Family.UPDATE: "Updates",
    Family.OTHER: "Other tensor ops",
}
_DIALECTS = {"cf": "Control flow, stacks and lists", "builtin": "A program's edges"}


def calls_python() -> set[str]:
    """The ops that have a kernel, and no native form to take its place."""
    names = {line.split()[0] for line in kernels.table().splitlines()}
    return {op.name for op in _ops()} & names - FORMS.keys() - REDUCERS.keys()


def _ops() -> list[OpDef]:
    dialects = ("tensor.", "cf.", "builtin.")
    ops = (op for name, op in sorted(DEFINITIONS.items()) if name.startswith(dialects))
    return [op for op in ops if not op.foreign and op not in legacy.OPS]


def _operands(op: OpDef) -> str:
    least, most = op.operands
    return (
        f"{least} or more" if most == MANY else f"{least} to {most}" if most > least else str(least)
    )


def _attribute(name: str, default: object) -> str:
    if default is REQUIRED:
        return f"`{name}`"
    return f"[`{name}`]" if default is OPTIONAL or default is None else f"[`{name}={default}`]"


def _derivative(op: OpDef) -> str:
    """The transforms themselves know the ops of control flow, which have no rule."""
    if op.vjp not in (None, no_gradient):
        return "yes"
    return "zero" if op.name.startswith("tensor.") else ""


def _row(op: OpDef, is_python: bool) -> str:
    cells = (
        f"`{op.name}`" + " **(Python)**" * is_python,
        _operands(op),
        ", ".join(_attribute(name, field.default) for name, field in op.attributes.items()),
        _derivative(op),
        " ".join(op.doc.split()).replace("|", r"\|"),
    )
    return f"| {' | '.join(cells)} |"


def _functions(module: ModuleType) -> str:
    names = [name for name in sorted(module.__all__) if inspect.isfunction(getattr(module, name))]
    return f"| `{module.__name__}` | {', '.join(f'`{name}`' for name in names)} |"


def _lines() -> Iterator[str]:
    yield _INTRODUCTION
    titles = {op: _DIALECTS.get(op.name.partition(".")[0], _FAMILIES[op.family]) for op in _ops()}
    slow = calls_python()
    for title in (*_FAMILIES.values(), *_DIALECTS.values()):
        yield f"## {title}\n\n{_HEADER}"
        yield from (_row(op, op.name in slow) for op in titles if titles[op] == title)
        yield ""
    yield "## Functions\n\n| Module | Functions |\n|---|---|"
    yield from map(_functions, (pir.numpy, pir.numpy.linalg, pir.numpy.fft))
    yield from map(_functions, (pir.special, pir.nn, pir.random, pir.debug))


def page() -> str:
    return "\n".join(_lines()) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
    function_reference.PAGE.write_text(function_reference.page(), encoding="utf-8")
