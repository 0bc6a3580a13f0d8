"""A Paddle op is defined by its rule: a function that builds it from pir's own ops.

    def flip(x: Tensor, *, axis: Ints) -> Value: ...

This is the rule for `pd_op.flip`, and for `pd_op.flip_`, which writes the result to its first
operand. Positional parameters are the operands, annotated as `operands.py` describes, and keyword
parameters are the attributes; `inert.py` lists those that need none. A rule returns a value, a list
for a vec, or a tuple of results.

Each public function of a topic's module that takes operands or a `Site` is the rule for the op of
its name. Rules that go by other names are in the module's `OTHER_RULES`.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from inspect import getfullargspec, isfunction
from keyword import iskeyword
from types import ModuleType
from typing import Any, NamedTuple, TypeAlias

from attrs import evolve, frozen

from pir.dialects.cf.control import IF
from pir.errors import Error, ProgramError, TypeMismatchError, UnsupportedError
from pir.ir import Block, OpBuilder, Operation, Value, attributes
from pir.ir.core import REQUIRED, Field
from pir.ir.dtypes import DType
from pir.ir.traits import Port
from pir.ir.types import Type
from pir.paddle.ops.operands import Lowered, OperandKind, OperandSpec, poison

Ints: TypeAlias = tuple[int, ...]
Numbers: TypeAlias = tuple[float, ...]

_MAX_DYNAMIC_AXES = 3
"""The most axes of one op that may be unknown until run time: each multiplies its branches."""


class Site(NamedTuple):
    """Passed to a rule that has a keyword `site`: the builder, and the results' printed types."""

    builder: OpBuilder
    hints: Sequence[Type]


def _number(given: Any, op: Operation) -> float:
    if not isinstance(given, int | float):
        raise ProgramError(f"expected a number, found {given!r:.60}")
    return given


def _numbers(given: Any, op: Operation) -> Numbers:
    return tuple(_number(n, op) for n in (given if isinstance(given, tuple | list) else [given]))


def _dtype_if_defined(given: Any, op: Operation) -> DType | None:
    is_undefined = given is None or (isinstance(given, str) and given.lower() == "undefined")
    return None if is_undefined else attributes.dtype(given, op)


_CONVERTERS: dict[Any, Callable[[Any, Operation], Any]] = {
    bool: attributes.boolean,
    int: attributes.integer,
    float: _number,
    str: attributes.string,
    Ints: attributes.integers,
    Numbers: _numbers,
    DType: attributes.dtype,
    DType | None: _dtype_if_defined,
}


@frozen
class Rule:
    build: Callable[..., Any]
    operands: Mapping[str, OperandSpec]
    attributes: Mapping[str, Field]
    takes_site: bool = False
    is_variadic: bool = False
    """Whether its single parameter stands for any number of operands."""
    has_results: bool = True
    writes: Mapping[int, int] = {}
    """For each result that is written in place, the operand that it is written to."""
    port: Port | None = None

    @staticmethod
    def of(function: Callable[..., Any], **facts: Any) -> "Rule":
        spec = getfullargspec(function)
        types, defaults = spec.annotations, spec.kwonlydefaults or {}
        operands = [spec.varargs] if spec.varargs else spec.args
        return Rule(
            function,
            {name: types[name].__metadata__[0] for name in operands},
            {
                name.removesuffix("_"): Field(
                    _CONVERTERS[types[name]], defaults.get(name, REQUIRED)
                )
                for name in spec.kwonlyargs
                if name != "site"
            },
            takes_site="site" in spec.kwonlyargs,
            is_variadic=spec.varargs is not None,
            has_results=types["return"] != tuple[()],
            **facts,
        )

    def check(self, kinds: Sequence[OperandKind]) -> list[OperandSpec]:
        """Check that the operands are of the kinds that the rule takes, and return their specs."""
        wanted = list(self.operands.items()) * (len(kinds) if self.is_variadic else 1)
        for (name, spec), kind in zip(wanted, kinds, strict=True):
            if kind not in spec.kinds:
                raise TypeMismatchError(
                    f"expected the operand {name!r} to be "
                    f"{' or '.join(kind.value for kind in spec.kinds)}, but it is {kind.value}"
                )
        return [spec for _, spec in wanted]

    def apply(
        self, operands: Sequence[Lowered], given: Mapping[str, Any], site: Site
    ) -> tuple[Lowered, ...]:
        """Build the op from its lowered operands, and return what stands for its results."""
        specs = self.check([OperandKind.of(x) for x in operands])
        keywords = {
            name + "_" * iskeyword(name): given[name] for name in self.attributes if name in given
        }
        if self.takes_site:
            keywords["site"] = site

        def build(arguments: Sequence[Any]) -> tuple[Lowered, ...]:
            try:
                results = self.build(*arguments, **keywords)
            except Error:
                raise
            except (ValueError, IndexError, ArithmeticError) as error:
                raise ProgramError(f"its operands and attributes do not agree ({error})") from error
            return results if isinstance(results, tuple) else (results,)

        arguments = [spec.read(x) for spec, x in zip(specs, operands, strict=True)]
        return _for_each_axis(build, arguments, [i for i, s in enumerate(specs) if s.is_axis])


def leaves(nested: Sequence[Any]) -> list[Value]:
    """The values among lowered operands, those in vecs included."""
    flat = (x for item in nested for x in (item if isinstance(item, list) else [item]))
    return [x for x in flat if isinstance(x, Value)]


def map_leaves(function: Callable[[Value], Any], nested: Sequence[Any]) -> list[Any]:
    def one(x: Any) -> Any:
        if isinstance(x, list):
            return map_leaves(function, x)
        return function(x) if isinstance(x, Value) else x

    return [one(x) for x in nested]


def _for_each_axis(
    build: Callable[[Sequence[Any]], tuple[Lowered, ...]],
    arguments: Sequence[Any],
    positions: Sequence[int],
) -> tuple[Lowered, ...]:
    """Call `build` with constant axes. An axis known only at run time gets a branch per value."""
    unknown = leaves([arguments[i] for i in positions])
    if not unknown:
        return build(arguments)
    if len(unknown) > _MAX_DYNAMIC_AXES:
        raise UnsupportedError(f"at most {_MAX_DYNAMIC_AXES} axes can be found at run time")
    axis, builder = unknown[0], unknown[0].builder
    rank = max(x.ndim for x in leaves(arguments)) + len(unknown)

    def given(n: int) -> tuple[Lowered, ...]:
        fixed = list(arguments)
        for i in positions:
            (fixed[i],) = map_leaves(lambda x: n if x is axis else x, [fixed[i]])
        return _for_each_axis(build, fixed, positions)

    cases, failure = {}, None
    for n in range(-rank, rank):
        draft = Block(builder)
        try:
            with builder.inside(draft):
                cases[n] = draft, given(n)
        except Error as error:
            draft.discard()
            failure = error
    if not cases:
        assert failure is not None
        raise failure
    example = next(iter(cases.values()))[1]

    def choose(left: list[int]) -> Sequence[Value]:
        if not left:
            return [poison(axis, "the axis is out of range", x.type) for x in leaves(example)]
        draft, results = cases[left[0]]
        with builder.inside(draft):
            builder.op("cf.yield", *leaves(results))
        regions = [draft, builder.region(partial(choose, left[1:]))]
        return builder.create(IF, [axis == left[0]], {}, regions).results

    chosen = iter(choose(list(cases)))
    return tuple(map_leaves(lambda _: next(chosen), example))


def _is_rule(name: str, x: Any, module: ModuleType) -> bool:
    if name.startswith("_") or not isfunction(x) or x.__module__ != module.__name__:
        return False
    return any(hint is Site or hasattr(hint, "__metadata__") for hint in x.__annotations__.values())


def rules_of(module: ModuleType) -> dict[str, Rule]:
    """The rules that a module states, by the full name of each op.

    A function also serves its op's in-place form, or only that if its name ends in an underscore.
    An entry of `OTHER_RULES` that is a `Rule` is taken as it is, under its full name.
    """
    stated = {name: x for name, x in vars(module).items() if _is_rule(name, x, module)}
    rules = {}
    for name, given in (stated | getattr(module, "OTHER_RULES", {})).items():
        if isinstance(given, Rule):
            rules[name] = given
            continue
        rule = Rule.of(given)
        if not name.endswith("_"):
            rules[f"pd_op.{name}"] = rule
        if rule.operands and not name.endswith("_grad"):
            rules[f"pd_op.{name.rstrip('_')}_"] = evolve(rule, writes={0: 0})
    return rules
