"""Ops of the user's own."""

import contextvars
import inspect
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from pir.api.capturing import captured
from pir.api.derivatives import check_shape
from pir.api.export import standalone
from pir.dialects.tensor.promotion import astype
from pir.dialects.tensor.shapes import full_like
from pir.errors import InputError, TypeMismatchError, UnsupportedError, count
from pir.ir import Operation, Rewriter, Value
from pir.ir.backend import backend as executor
from pir.ir.core import REQUIRED, Cotangent, Field, OpDef
from pir.ir.definition import register
from pir.ir.traits import MANY
from pir.ir.types import TensorType, as_type
from pir.location import caller
from pir.numpy._eager import traceable
from pir.numpy._tracer import stage
from pir.tracing import trees
from pir.tracing.staging import Abstract
from pir.tracing.tracer import active_trace, value_of, wrap

F = TypeVar("F", bound=Callable[..., Any])

_NAME = re.compile(r"(?!(?:builtin|cf|dist|pd_op|tensor)\.)[A-Za-z_]\w*\.[A-Za-z_]\w*", re.ASCII)


def _plain(given: Any, op: Operation) -> Any:
    if isinstance(given, tuple | list):
        return tuple(_plain(item, op) for item in given)
    if not isinstance(given, bool | int | float | str):
        raise TypeMismatchError(f"expected a number, a string or a tuple of them, found {given!r}")
    return given


class Op:
    """An op that `define_op` made. Call it as a function of arrays, with attributes by keyword."""

    def __init__(self, name: str, type_rule: Callable[..., Any]) -> None:
        self.name, self.__doc__ = name, type_rule.__doc__
        self._type_rule = type_rule
        self._rule: Callable[..., Any] | None = None
        parameters = inspect.signature(type_rule).parameters.values()
        fields = {
            p.name: Field(_plain, REQUIRED if p.default is p.empty else p.default)
            for p in parameters
            if p.kind is p.KEYWORD_ONLY
        }
        n = sum(p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD) for p in parameters)
        most = MANY if any(p.kind is p.VAR_POSITIONAL for p in parameters) else n
        definition = OpDef(name, self.__doc__ or "", self._infer, (n, most), fields, vjp=self._vjp)
        register(definition, replace=True)
        executor().forget_kernels(name)

    @traceable
    def __call__(self, *operands: Any, **attributes: Any) -> Any:
        made = active_trace().builder.op(self.name, *map(value_of, operands), **attributes)
        return trees.map_leaves(wrap, made)

    def kernel(
        self, function: Any = None, *, backend: str = "numpy", dtypes: Sequence[Any] | None = None
    ) -> Any:
        """Register a function of the operands, and of the attributes by keyword, to compute it.

        `backend` is a library, such as "numpy" or "torch", or "array_api" for any but NumPy.
        `dtypes` are those of the first operand that it takes; by default, all.
        """
        register = executor().kernel(self.name, backend, dtypes)
        return register if function is None else register(function)

    def vjp(self, rule: F) -> F:
        """Register `rule(cotangent, result, *operands, **attributes)` as the derivative.

        It returns a cotangent or None for each operand, and must be linear in `cotangent`. It is
        traced, so it gives forward mode and higher derivatives as well.
        """
        self._rule = captured(rule)
        return rule

    def _infer(self, op: Operation) -> Sequence[TensorType]:
        given = self._type_rule(*(x.tensor for x in op.operands), **op.attributes)
        return [as_type(type) for type in (given if isinstance(given, list) else [given])]

    def _vjp(self, op: Operation, *cotangents: Value | None) -> Sequence[Cotangent]:
        rule, n = self._rule, len(op.results)
        if rule is None:
            raise UnsupportedError(
                f"{self.name} has no derivative; give it one with .vjp", op.location
            )

        def flat(*arrays: Any) -> list[Any]:
            g, y = (arrays[0], arrays[1]) if n == 1 else (arrays[:n], arrays[n : 2 * n])
            terms = rule(g, y, *arrays[2 * n :], **op.attributes)
            return list(terms) if isinstance(terms, tuple | list) else [terms]

        pairs = zip(cotangents, op.results, strict=True)
        seeds = [full_like(y, 0) if g is None else g for g, y in pairs]
        given = [*seeds, *op.results, *op.operands]
        # The rule belongs to no trace that may be under way, so it is traced outside them all.
        staged = contextvars.Context().run(stage, flat, [Abstract(x.tensor) for x in given])
        made = Rewriter(given[0].builder).inline(standalone(staged), given)
        return self._checked(op, staged.structure.unflatten(made))

    def _checked(self, op: Operation, terms: Any) -> Sequence[Cotangent]:
        if len(terms) != len(op.operands) or not all(isinstance(g, Value | None) for g in terms):
            wanted = count(len(op.operands), "cotangent")
            raise TypeMismatchError(
                f"expected the derivative of {self.name} to give {wanted}, found {terms}",
                op.location,
            )
        role = f"the derivative of {self.name} to give a cotangent"
        pairs = list(zip(terms, op.operands, strict=True))
        for g, x in pairs:
            if g is not None:
                check_shape(g.shape, x.shape, role, op.location)
        return [g if g is None else astype(g, x.dtype) for g, x in pairs]


def define_op(name: str) -> Callable[[Callable[..., Any]], Op]:
    """Define an op named "library.op", by decorating its type rule.

    The rule takes a type for each operand, which has a `shape` (-1 where a size varies) and a
    `dtype`. Its keyword-only parameters are the op's attributes. It returns the result's type or
    `(shape, dtype)`, or a list of those for several results. The op must have no side effects.
    """
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise InputError(
            f"expected a name such as 'mine.op', outside pir's own dialects, found {name!r}",
            caller(),
        )
    return lambda type_rule: Op(name, type_rule)
