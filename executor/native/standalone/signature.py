"""The C parameters of a program: each tensor is a pointer, followed by its sizes that may vary."""

import re
from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

from pir.errors import InputError, UnsupportedError
from pir.ir import Program, Value
from pir.ir.types import DYNAMIC, Array, TensorType

_RESERVED = frozenset(
    """alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl
    complex concept const consteval constexpr constinit const_cast continue decltype default delete
    do double dynamic_cast else enum errno explicit export extern false float for friend goto I if
    inline int linux long main mutable namespace new noexcept not not_eq NULL nullptr operator or
    or_eq private protected public register reinterpret_cast requires restrict return short signed
    sizeof static static_assert static_cast std stderr stdin stdout struct switch template this
    thread_local throw true try typedef typeid typename typeof union unix unsigned using virtual
    void volatile while xor xor_eq""".split()  # noqa: SIM905
)
"""The keywords of C and C++, and the usual macros that look like a variable."""


class Status(IntEnum):
    OK, FAULT, OUT_OF_MEMORY, STACK_TOO_SMALL = range(4)


class Parameter(NamedTuple):
    name: str
    type: TensorType
    sizes: dict[int, str]
    """By axis, the names of the parameters that hold its sizes."""
    default: Array | None = None


class Signature(NamedTuple):
    name: str
    inputs: Sequence[Parameter]
    outputs: Sequence[Parameter]

    @staticmethod
    def of(name: str, program: Program, defaults: Mapping[str, Array]) -> "Signature":
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) or _is_reserved(name):
            raise InputError(f"expected a name that C allows for a function, found {name!r}")
        if not program.outputs:
            raise InputError("expected a program with an output; C sees only what it returns")
        taken = {name}

        def fresh(wanted: str) -> str:
            found = re.sub(r"\W+", "_", wanted, flags=re.ASCII).strip("_")
            found = found if found[:1].isalpha() else f"x{found}"
            while found in taken or _is_reserved(found):
                found += "_"
            taken.add(found)
            return found

        def parameter(label: str, x: Value, default: Array | None = None) -> Parameter:
            if not isinstance(x.type, TensorType):
                location = x.op.location if x.op else None
                raise UnsupportedError(
                    f"C takes only tensors, and {label!r} is a {x.type}", location
                )
            own, axes = fresh(label), [axis for axis, n in enumerate(x.shape) if n == DYNAMIC]
            return Parameter(own, x.type, {i: fresh(f"{own}_size{i}") for i in axes}, default)

        inputs = [parameter(label, x, defaults.get(label)) for label, x in program.inputs.items()]
        return Signature(name, inputs, [parameter(*pair) for pair in program.outputs.items()])

    @property
    def message_function(self) -> str:
        return f"{self.name}_message"


def _is_reserved(name: str) -> bool:
    return name in _RESERVED or name.endswith("_t")
