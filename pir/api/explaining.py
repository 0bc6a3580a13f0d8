"""`explain`: what the compiler makes of a function, without running it."""

from collections.abc import Callable, Iterator
from typing import Any

from pir.api.arguments import JitCall, read_call
from pir.api.capturing import captured
from pir.api.compilation import Compilation, Options
from pir.api.keys import Static
from pir.errors import NeedsPythonError
from pir.ir.backend import Finding, backend
from pir.location import Location
from pir.tracing import trees


def explain(function: Callable[..., Any], *args: Any) -> str:
    """A report on how `jit` would compile a function for these arguments.

    It says what became of each loop and why, what a gradient records, which ops call back into
    Python, and what would make the function compile again. To see a gradient's part, explain the
    gradient: `explain(grad(f), x)`.
    """
    call = read_call(function, args, {})
    try:
        plan = _Plan(captured(function), call, Options("native", False, True), ())
    except NeedsPythonError as error:
        return f"It runs as plain Python, since {error.message} ({_place(error.location)})."
    sections = plan.findings()
    lines = {title: list(map(_line, found)) for title, found in sections.items()}
    lines["It compiles again for"] = list(plan.conditions(function, call))
    return "\n\n".join(
        "\n  ".join([f"{title}:", *found]) if found else f"{title}: none"
        for title, found in lines.items()
    )


def _line(finding: Finding) -> str:
    location, depth, text = finding
    return f"{'  ' * depth}{_place(location)}: {text}"


def _place(location: Location | None) -> str:
    return "unknown line" if location is None else location.short


class _Plan(Compilation):
    """A compilation that stops before the engine."""

    def _compile(self) -> None:
        return None

    def findings(self) -> dict[str, list[Finding]]:
        sections = backend().explain(self._program.block)
        sections["Loops"][:0] = [
            Finding(location, 0, f"unrolled, since {why}")
            for location, why in self.unrolled.items()
        ]
        return sections

    def conditions(self, function: Callable[..., Any], call: JitCall) -> Iterator[str]:
        if self.obstacle is not None:
            yield f"every call, since {self.obstacle[0]} ({_place(self.obstacle[1])})"
        names = trees.argument_names(function, call.structure)
        decisive = {self._data[i] for i, _ in self._integers}
        for i, (name, entry) in enumerate(zip(names, call.signature, strict=True)):
            if isinstance(entry, Static) or i in decisive:
                yield f"another value of {name} than {call.leaves[i]!r:.60}"
            else:
                yield f"another type or layout of {name} than {entry[1]}{list(entry[0])}"
        if subjects := self._guards.names():
            yield f"a change to what it reads from outside: {', '.join(subjects)}"
