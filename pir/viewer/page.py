"""Puts the page together: the source, the forward ops and the backward ops, side by side."""

import linecache
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from html import escape
from importlib.resources import files
from itertools import groupby
from pathlib import Path
from string import Template
from typing import Any

from attrs import field, frozen

from pir.api.export import trace
from pir.autodiff import differentiate
from pir.devices import Sharded
from pir.dialects.cf.lists import LIST
from pir.dialects.cf.stacks import CREATE_STACK, HAS_ELEMENTS, POP, PUSH
from pir.distributed import plan
from pir.errors import InputError, count
from pir.ir import Operation, Program
from pir.location import Location, caller
from pir.passes import lower
from pir.thread_stack import with_room
from pir.tracing import trees
from pir.viewer.listing import Listing

_CONTEXT = 2
"""How many lines to show around each that an op comes from."""
_LONGEST_LINE = 2000
"""Only data makes a longer line, as a constant does in a program's text."""


@frozen
class Page:
    """A web page. A notebook shows it in place."""

    html: str = field(repr=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_text(self.html, "utf-8", "backslashreplace")

    def _repr_html_(self) -> str:
        style = "width:100%;height:560px;border:1px solid #8884;resize:vertical"
        document = escape(self.html)
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{document}"></iframe>'


@with_room
def view(subject: Program | Callable[..., Any], *args: Any, wrt: Sequence[str] | str = ()) -> Page:
    if isinstance(subject, Program):
        if args:
            raise InputError("expected example arguments only for a function", caller())
        return render(differentiate(subject, wrt) if wrt else subject, "pir")
    title = getattr(subject, "__name__", "pir")
    if not any(isinstance(leaf, Sharded) for leaf in trees.flatten(args)[0]):
        program = trace(subject, *args)
        return render(differentiate(program, wrt) if wrt else program, title)
    if wrt:
        raise InputError("for sharded arguments, view pir.grad(f) instead of giving wrt", caller())
    program, layouts = plan(subject, *args).annotated()
    return render(program, title, notes=layouts)


def render(
    program: Program,
    title: str,
    sources: Mapping[str, str] = {},
    notes: Mapping[Any, str] = {},
    tables: Iterable[str] = (),
) -> Page:
    """The page of a program.

    `sources` has the text of files that cannot be read again, `notes` go beside values and ops,
    and `tables` are preformatted text for the top of the page.
    """
    program = program if notes else lower(program)
    listing, backward = Listing(program, notes), _backward_ops(program)

    def pane(is_backward: bool) -> str:
        ops = (op for op in program.block.ops if (op in backward) == is_backward)
        return "\n".join([*listing.rows(ops), *listing.function_rows(is_backward)])

    panes = {"Forward": pane(False), "Backward": pane(True)}
    panes = {"Source": "\n".join(_source(listing.lines, sources)), **panes}
    folder = files(__package__)
    page = Template(folder.joinpath("page.html").read_text("utf-8")).substitute(
        title=escape(title),
        summary=count(len(listing.numbers), "op"),
        style=folder.joinpath("page.css").read_text("utf-8"),
        script=folder.joinpath("page.js").read_text("utf-8"),
        tables="".join(f"<pre>{escape(table)}</pre>" for table in tables),
        panes="\n".join(
            f'<section id="{name.lower()}"><h2>{name}</h2><div class="pane">{rows}</div></section>'
            for name, rows in panes.items()
            if rows
        ),
    )
    return Page(page)


def _backward_ops(program: Program) -> set[Operation]:
    """The top-level ops that pop or output a gradient, depend on those, or serve only those."""
    ops = program.block.ops
    gradients = {
        op
        for op in ops
        if (port := op.definition.port) and not port.is_input
        if op.attributes[port.key].startswith("grad_")
    }
    makers = {op: {x.op for x in op.reads()} for op in ops}
    backward: set[Operation] = set()
    for op in ops:
        reads = any(inner.definition in (POP, HAS_ELEMENTS) for inner in op.walk())
        is_marked = op.location.is_backward and op.definition not in (CREATE_STACK, LIST)
        if reads or is_marked or op in gradients or not makers[op].isdisjoint(backward):
            backward.add(op)
    serves_forward: set[Operation | None] = set()
    serves_backward: set[Operation | None] = set()
    for op in reversed(ops):
        stays = op.definition.port or any(inner.definition is PUSH for inner in op.walk())
        if op in serves_backward and op not in serves_forward and not stays:
            backward.add(op)
        (serves_backward if op in backward else serves_forward).update(makers[op])
    return backward


def _source(used: Mapping[Location, int], sources: Mapping[str, str]) -> Iterator[str]:
    for file, locations in groupby(sorted(used), lambda location: location.file):
        lines = sources[file].split("\n") if file in sources else linecache.getlines(file)
        near = {at.line + step for at in locations for step in range(-_CONTEXT, _CONTEXT + 1)}
        shown = sorted(n for n in near if 0 < n <= len(lines))
        if not any(lines[n - 1].startswith('{"') for n in shown) and shown:  # not a saved model
            yield f"<h3>{escape(os.path.basename(file))}</h3>"
            for n in shown:
                number = used.get(Location(file, n))
                classes = "line gap" if n - 1 not in near else "line"
                link = "" if number is None else f' data-line="{number}"'
                line = lines[n - 1].rstrip().expandtabs(4)
                style = f'style="--indent:{len(line) - len(line.lstrip())}"'
                yield f'<div class="{classes}" {style}{link}><span>{n}</span>{_text(line)}</div>'


def _text(line: str) -> str:
    rest = len(line) - _LONGEST_LINE
    return escape(line[:_LONGEST_LINE]) + (f"<i>… and {rest:,} more</i>" if rest > 0 else "")
