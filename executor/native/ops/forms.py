"""The table of ops that have native code. Any other op calls its kernel back.

A form takes an op and what stands for its operands, and writes its code. It borrows the operands,
but for the first of an update, and returns a result (or a list of them) with its own reference.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from pir.ir import Operation, Value

F = TypeVar("F", bound=Callable[..., Any])


class Form(NamedTuple):
    write: Callable[..., Any]
    is_lazy: bool
    """Whether it only checks shapes, and returns a tensor that it has not stored."""
    fuses: Callable[[Operation], Sequence[Value]]
    """The operands that need not be stored, since it reads each element about once."""


FORMS: dict[str, Form] = {}


def form(
    *names: str, fuses: Callable[[Operation], Sequence[Value]] = lambda op: ()
) -> Callable[[F], F]:
    return _registrar(names, False, fuses)


def lazy_form(*names: str) -> Callable[[F], F]:
    return _registrar(names, True, lambda op: op.operands)


def _registrar(names: Sequence[str], *facts: Any) -> Callable[[F], F]:
    def register(write: F) -> F:
        FORMS.update(dict.fromkeys(names, Form(write, *facts)))
        return write

    return register
