"""What code needs from outside its module. It names each by a symbol, and holds no address.

So the same object code can be loaded into this process or a later one, where each `External` finds
its address again, or be linked into a C program. The C library's functions need no `External`.
"""

from typing import Any

from attrs import frozen

from executor.native.llvm.code import External, module
from executor.native.llvm.registers import POINTER, Reg


@frozen(eq=False)
class Elements:
    """The memory of a contiguous array."""

    array: Any

    def address(self) -> int:
        return int(self.array.ctypes.data)


@frozen(eq=False)
class PythonObject:
    value: object

    def address(self) -> int:
        return id(self.value)


def function_symbol(name: str, function: External) -> str:
    """Import a function, and return its name for `call`."""
    module().imports.setdefault(name, (function, module().op))
    return f"@{name}" if module().target.is_standalone else name  # which will define it


def _data_symbol(prefix: str, owner: object, data: External) -> Reg:
    current, key = module(), (prefix, id(owner))
    if key not in current.symbols:
        current.symbols[key] = name = current.name(prefix)
        current.imports[name] = data, current.op
        if not current.target.is_standalone:
            current.declare(f"@{name} = external global i8")
    return Reg(f"@{current.symbols[key]}", POINTER)


def external_object(name: str, data: External) -> Reg:
    """A pointer to something that another process can find for itself."""
    return _data_symbol(f"{name}.", None, data)


def elements_of(array: Any) -> Reg:
    """A pointer to the elements of a contiguous array, which lives as long as the code."""
    return _data_symbol("elements.", array, Elements(array))


def address_of(x: object) -> Reg:
    """A pointer to a Python object. The disk cache keeps more of a program if it can be pickled."""
    return _data_symbol("object.", x, PythonObject(x))
