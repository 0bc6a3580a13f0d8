"""Ops as rows of HTML. All text that comes from the program is escaped."""

from collections.abc import Iterable, Iterator, Mapping
from html import escape
from itertools import islice
from typing import Any

from pir.dialects.cf.stacks import POP, PUSH
from pir.ir import Operation, Program, Value
from pir.ir.attributes import Default, Dense
from pir.ir.literals import spell_attribute, spell_key
from pir.ir.printer import function_names, value_names
from pir.ir.stacks import Stack
from pir.location import Location

_LONGEST_ATTRIBUTE = 60
_MOST_LINKS = 4


def _attribute(value: Any) -> str:
    if isinstance(value, Default) or (isinstance(value, Dense) and value.array.size > 16):
        return f"({value.array.size} elements)"
    text = spell_attribute(value)
    return text if len(text) <= _LONGEST_ATTRIBUTE else f"{text[:_LONGEST_ATTRIBUTE]}…"


class Listing:
    def __init__(self, program: Program, notes: Mapping[Any, str]) -> None:
        self.names = value_names(program.block)
        self.functions = function_names(program.block)
        self.notes = notes
        self.numbers = {op: i for i, op in enumerate(program.walk())}
        self.lines: dict[Location, int] = {}
        """A number for each source line that a row comes from."""

    def rows(self, ops: Iterable[Operation]) -> Iterator[str]:
        for op in ops:
            line = self.lines.setdefault(
                Location(op.location.file, op.location.line), len(self.lines)
            )
            facts = f'class="op" id="op{self.numbers[op]}" data-line="{line}"'
            if not op.regions:
                yield f"<div {facts}>{self._op(op)}</div>"
                continue
            yield f"<details open><summary {facts}>{self._op(op)}</summary>"
            for position, region in enumerate(op.regions):
                heading = "<em>else</em> " * bool(position) + self._definitions(region.arguments)
                yield f'<div class="region"><div class="arguments">{heading}</div>'
                yield from self.rows(region.ops)
                yield "</div>"
            yield "</details>"

    def function_rows(self, is_backward: bool) -> Iterator[str]:
        for function, name in self.functions.items():
            if function.location.is_backward == is_backward:
                heading = (
                    f"<b>function {escape(name)}</b> {self._definitions(function.body.arguments)}"
                )
                yield f'<details open><summary>{heading}</summary><div class="region">'
                yield from self.rows(function.body.ops)
                yield "</div></details>"

    def _op(self, op: Operation) -> str:
        results = ", ".join(self._value(x, "def") for x in op.results)
        given = {"callee": self.functions[op.callee]} if op.callee else op.attributes
        pairs = (f"{spell_key(key)}:{_attribute(x)}" for key, x in sorted(given.items()))
        parts = [
            results and f"{results} =",
            f"<b>{escape(op.name)}</b>",
            ", ".join(self._value(x, "use") for x in op.operands),
            f"<i>{escape(', '.join(pairs))}</i>" if op.attributes else "",
            *self._links(op),
            self._types(op.results),
            self._note(op),
        ]
        return " ".join(filter(None, parts))

    def _value(self, value: Value, role: str) -> str:
        return f'<var class="{role}">{escape(self.names[value])}</var>'

    def _note(self, subject: Value | Operation) -> str:
        return f"<mark>{escape(self.notes[subject])}</mark>" if subject in self.notes else ""

    def _types(self, values: Iterable[Value]) -> str:
        spelled = ", ".join(escape(str(x.type)) + self._note(x) for x in values)
        return spelled and f"<small>{spelled}</small>"

    def _definitions(self, values: Iterable[Value]) -> str:
        return ", ".join(f"{self._value(x, 'def')} {self._types([x])}" for x in values)

    def _links(self, op: Operation) -> list[str]:
        """From a push to the pops of its stack, and back."""
        if op.definition not in (PUSH, POP):
            return []
        _, inlet, outlet = Stack.of(op.operands[0]).origin.results
        others, label = (
            (outlet.users, "pop →") if op.definition is PUSH else (inlet.users, "← push")
        )
        return [
            f'<button data-to="op{self.numbers[other]}">{label}</button>'
            for other in islice(others, _MOST_LINKS)
            if other in self.numbers
        ]
