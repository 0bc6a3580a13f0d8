"""`callback`: a call of Python from compiled code, with pytrees in and out."""

from collections.abc import Callable, Hashable, Sequence
from enum import Enum, auto
from types import MethodType
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from pir.api.capturing import check_callable
from pir.devices import is_foreign
from pir.dialects.cf.callbacks import call_back
from pir.errors import TypeMismatchError
from pir.ir.types import Array, TensorType
from pir.location import caller
from pir.numpy._eager import traceable
from pir.tracing import trees
from pir.tracing.arrays import as_input, type_of
from pir.tracing.tracer import Tracer, active_trace, is_weak, value_of, wrap
from pir.tracing.trees import Tree


class _Operand(Enum):
    """Among a call's leaves, these stand for the operands."""

    ARRAY = auto()
    NUMBER = auto()


@traceable
def callback(f: Callable[..., Any], like: Tree, *args: Any) -> Tree:
    """Call `f(*args)` in Python, each time that the program gets here.

    `like` is a pytree of arrays or numbers, with the shapes and dtypes of the result; with None
    the result is ignored. `f` gets a NumPy copy of each array in `args`, a Python number for what
    stands for one, and all other leaves as they are. What it raises reaches the caller.

    It has no derivative. To give it one, call it within a `custom_jvp` or a `custom_vjp`.
    """
    check_callable(f)
    (leaves, arguments), (likes, result) = trees.flatten(args), trees.flatten(like)
    marked = [
        (_Operand.NUMBER if is_weak(x) else _Operand.ARRAY) if _is_operand(x) else x for x in leaves
    ]
    flat = _FlatFunction(f, marked, arguments, result)
    operands = [value_of(x) for x in leaves if _is_operand(x)]
    made = call_back(
        active_trace().builder, _KNOWN.setdefault(flat.key(), flat), operands, [*map(_type, likes)]
    )
    return result.unflatten(map(wrap, made, map(is_weak, likes)))


def _is_operand(x: Any) -> bool:
    is_plain = isinstance(x, np.ndarray) and x.dtype.kind in "biufc" and not np.ma.isMaskedArray(x)
    return is_plain or isinstance(x, Tracer) or is_foreign(x)


def _type(like: Any) -> TensorType:
    type: TensorType = like.type if isinstance(like, Tracer) else type_of(as_input(like))
    return type


class _FlatFunction:
    """The user's function, from arrays to a list of arrays."""

    def __init__(
        self,
        f: Callable[..., Any],
        leaves: Sequence[Any],
        arguments: trees.Structure,
        result: trees.Structure,
    ) -> None:
        self.f, self.leaves, self.arguments, self.result = f, leaves, arguments, result
        self.__name__, self.location = getattr(f, "__name__", type(f).__name__), caller()

    def key(self) -> Hashable:
        """Equal for two that do the same. The `repr` has the order of each dict's keys."""
        f, order = self.f, repr(self.arguments.unflatten(range(len(self.leaves))))
        parts = (f.__func__, f.__self__) if isinstance(f, MethodType) else (f, None)
        return *map(id, (*parts, *self.leaves)), self.arguments, order, self.result, self.location

    def __call__(self, *arrays: Array) -> list[Any]:
        rest = iter(arrays)
        leaves = [
            next(rest).item() if x is _Operand.NUMBER else next(rest) if x is _Operand.ARRAY else x
            for x in self.leaves
        ]
        returned = self.f(*self.arguments.unflatten(leaves))
        try:
            return self.result.flatten_up_to(returned) if self.result.num_leaves else []
        except ValueError:
            wanted = trees.describe(self.result, "*" * self.result.num_leaves)
            raise TypeMismatchError(
                f"the callback {self.__name__!r}: expected a result with the structure {wanted}, "
                f"found {returned!r:.80}",
                self.location,
            ) from None


_KNOWN: WeakValueDictionary[Hashable, _FlatFunction] = WeakValueDictionary()
"""A call that is traced again gives the same program, and so needs no new compilation."""
