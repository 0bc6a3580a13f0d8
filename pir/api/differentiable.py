"""The first step of every derivative: tracing a function of the differentiated arguments."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

from pir import numpy as xp
from pir.api.capturing import captured
from pir.api.records import Field, opened
from pir.dialects.tensor.factorizations import EIG
from pir.errors import Error, InputError, TypeMismatchError, count, located
from pir.ir.dtypes import has_derivative, is_complex
from pir.ir.types import TensorType
from pir.numpy._layouts import may_be_reordered
from pir.numpy._meanings import as_data, in_place_of
from pir.numpy._tracer import stage
from pir.scopes import setting
from pir.tracing import arrays, trees
from pir.tracing.staging import Abstract, Staged
from pir.tracing.tracer import Tracer, active_trace, current_trace, is_weak, lift
from pir.tracing.trees import Tree

ORDER: ContextVar[int] = ContextVar("order", default=0)
"""The number of derivative transforms around the function that is being traced."""


@located
def array_of(given: Any) -> Any:
    """Convert to a traced array inside a trace, and to an array on its own device outside."""
    given = as_data(given)
    return arrays.as_input(given) if current_trace() is None else lift(given)


def type_of(array: Any) -> TensorType:
    return array.value.tensor if isinstance(array, Tracer) else arrays.type_of(array)


def not_floats(name: str, type: TensorType) -> Error:
    return TypeMismatchError(
        f"expected `{name}` to hold floats, to differentiate by it; found {type.dtype}"
    )


def with_zeros(floats: Sequence[Any], likes: Sequence[Any]) -> list[Any]:
    """A derivative for each array: the next of `floats`, or zeros if it holds no floats."""
    rest = iter(floats)
    return [next(rest) if has_derivative(type_of(x).dtype) else xp.zeros_like(x) for x in likes]


def _kind(leaf: Any) -> str:
    """NumPy's letter for the dtype of a number or an array, with "f" for complex ones too."""
    kind = "i" if type(leaf) is int else getattr(getattr(leaf, "dtype", None), "kind", "f")
    return kind.replace("c", "f")


def _read_integers(
    leaves: list[Any], structure: trees.Structure, allow_int: bool
) -> tuple[list[Any], set[int]]:
    """Turn the Python ints that were meant as floats into floats, and find the settings.

    An int is meant as a float in a field that is declared so, and in a list or a tuple beside a
    float. A setting is what holds no floats in a field that is declared as anything else.
    """
    others = [i for i, leaf in enumerate(leaves) if _kind(leaf) != "f"]
    paths = structure.accessors() if others else []
    has_float = {path.path[:-1] for path, x in zip(paths, leaves, strict=False) if _kind(x) == "f"}
    leaves, settings = list(leaves), set()
    for i in others:
        path, leaf = paths[i], leaves[i]
        declared = [None, *(x.annotation for x in path.path if isinstance(x, Field))][-1]
        is_listed = len(path) > 1 and path[-1].type in (list, tuple) and not allow_int
        is_float = "float" in (declared or "") or (is_listed and path.path[:-1] in has_float)
        if is_float and is_weak(leaf) and _kind(leaf) == "i":
            leaves[i] = leaf * 1.0
        elif declared is not None and not is_float:
            settings.add(i)
    return leaves, settings


class Differentiable(NamedTuple):
    """A traced function. Its program takes the primals first, and returns `(result, aux)`."""

    staged: Staged
    primals: Sequence[Any]
    structure: trees.Structure
    names: Sequence[str]

    @staticmethod
    def of(
        function: Callable[..., Tree],
        argnums: int | Sequence[int],
        has_aux: bool,
        args: Sequence[Any],
        kwargs: dict[str, Any],
        allow_int: bool,
    ) -> "Differentiable":
        """Trace one call, as a function of the arguments at `argnums`."""
        entry, chosen = captured(function), positions(argnums, len(args), "argnums")
        leaves, structure = trees.flatten(opened(tuple(args[i] for i in chosen)))
        leaves, settings = _read_integers(leaves, structure, allow_int)
        given = [array_of(leaf) for leaf in leaves]
        types = [type_of(array) for array in given]
        names = trees.parameter_names(function, len(args))
        pairs = zip(structure.children(), chosen, strict=True)
        labels = [label for child, i in pairs for label in trees.leaf_names(child, names[i])]

        def flat(*tracers: Tracer) -> tuple[Tree, Tree]:
            active_trace().arguments = {x.value: y for x, y in zip(tracers, given, strict=True)}
            active_trace().has_reordered_arguments = any(map(may_be_reordered, leaves))
            kept = [i for i in settings if is_weak(leaves[i])]
            stand_ins = list(map(in_place_of, leaves, tracers))
            copies = structure.unflatten(trees.replaced(stand_ins, kept, (leaves[i] for i in kept)))
            result = trees.map_leaves(
                as_data, entry(*trees.replaced(args, chosen, copies), **kwargs)
            )
            if has_aux and not (isinstance(result, tuple | list) and len(result) == 2):
                raise TypeMismatchError(
                    f"expected a pair (result, aux), since has_aux is set; found {result!r}"
                )
            return opened(tuple(result) if has_aux else (result, None))  # type: ignore[no-any-return]

        for i, (label, type) in enumerate(zip(labels, types, strict=True)):
            if not has_derivative(type.dtype) and not allow_int and i not in settings:
                raise not_floats(label, type)
        with setting(ORDER, ORDER.get() + 1):
            staged = stage(flat, list(map(Abstract, types, map(is_weak, leaves))))
        return Differentiable(staged, given, structure, labels)

    @property
    def inputs(self) -> list[Any]:
        return [*self.primals, *self.staged.hidden]

    @property
    def wrt(self) -> list[int]:
        return [i for i, x in enumerate(self.primals) if has_derivative(type_of(x).dtype)]

    @property
    def result(self) -> trees.Structure:
        return self.staged.structure.child(0)

    @property
    def types(self) -> list[TensorType]:
        """The types of the result's leaves."""
        return [x.type for x in self.staged.results[: self.result.num_leaves]]

    @property
    def floats(self) -> list[int]:
        return [i for i, type in enumerate(self.types) if has_derivative(type.dtype)]

    @property
    def may_be_real(self) -> bool:
        """Whether its complex result may be one that NumPy, which looks at the data, makes real."""
        ops = self.staged.program.walk()
        has_eig = any(op.definition is EIG and not is_complex(op.operands[0].dtype) for op in ops)
        return has_eig and is_complex(self.types[0].dtype)

    def check_complex(self, holomorphic: bool, is_forward: bool = False) -> None:
        """Refuse a derivative that would show only half of what a complex function does.

        It is seeded with ones: in the arguments in forward mode, and else in the results.
        """
        arguments = [(f"`{self.names[i]}`", type_of(self.primals[i]).dtype) for i in self.wrt]
        results = [("the result", self.types[i].dtype) for i in self.floats]
        for name, dtype in arguments + results if holomorphic else ():
            if not is_complex(dtype):
                raise TypeMismatchError(
                    f"expected {name} to be complex, since holomorphic is set; found {dtype}"
                )
        remedy = "use pir.jacrev" if is_forward else "take its .real or its abs(), use pir.jacfwd"
        for name, dtype in () if holomorphic else arguments if is_forward else results:
            if is_complex(dtype):
                raise TypeMismatchError(
                    f"expected {name} to be real, found {dtype}; {remedy}, "
                    "or set holomorphic=True if the function has a complex derivative"
                )

    def split(self, outputs: Sequence[Any]) -> tuple[Tree, Tree, list[Any]]:
        """Split the outputs of a derivative's program into the result, the aux and the rest."""
        n = len(self.staged.results)
        result, aux = self.staged.structure.unflatten(outputs[:n])
        return result, aux, list(outputs[n:])

    def like_arguments(self, leaves: Sequence[Any], argnums: int | Sequence[int]) -> Tree:
        arguments = self.structure.unflatten(leaves)
        return arguments[0] if np.ndim(argnums) == 0 else arguments


def positions(numbers: int | Sequence[int], given: int, role: str) -> list[int]:
    listed = np.ravel(numbers).tolist()
    if any(type(number) is not int or not -given <= number < given for number in listed):
        raise InputError(
            f"expected {role} among the {count(given, 'positional argument')} given, "
            f"found {numbers!r}"
        )
    normal = [number % given for number in listed]
    if len(set(normal)) < len(normal):
        raise InputError(f"expected each of {role} once, found {numbers!r}")
    return normal
