"""Paddle's ops are defined by their rules: functions that build them from pir's own.

    @rule
    def flip(x: Tensor, *, axis: Ints) -> Value: ...

defines `pd_op.flip`, and `pd_op.flip_`, which writes the result to its first operand. Positional
parameters are the operands, in the forms of `operands.py`, and keywords are the attributes that
matter. A rule returns a value, a list for a vec, or a tuple for several results.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias, TypeVar

from attrs import evolve, frozen

from pir.dialects.builtin import INPUT
from pir.errors import Error, ProgramError, TypeMismatchError, UnsupportedError
from pir.ir import Block, OpBuilder, Operation, Value, attributes, types_of
from pir.ir.core import REQUIRED, Field, OpDef
from pir.ir.definition import lookup, register
from pir.ir.traits import MANY, Effect
from pir.ir.types import DType, Type
from pir.paddle.ops.operands import Form, Lowered, Operand

Function = TypeVar("Function", bound=Callable[..., Any])

Ints: TypeAlias = tuple[int, ...]
Numbers: TypeAlias = tuple[float, ...]

_MOST_OPEN_AXES = 3


class Site(NamedTuple):
    """What a rule gets for a keyword `site`: where to build, and the results' printed types."""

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
    operands: Mapping[str, Operand]
    attributes: Mapping[str, Field]
    takes_site: bool = False
    is_variadic: bool = False
    """Whether its one kind of operand comes any number of times."""
    has_results: bool = True
    writes: Mapping[int, int] = {}
    """For each result that is written in place, the operand that it is written to."""

    @staticmethod
    def of(function: Callable[..., Any]) -> "Rule":
        code, annotations = function.__code__, function.__annotations__
        keywords = code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount]
        positional = [name for name in annotations if name not in (*keywords, "return")]
        defaults = function.__kwdefaults__ or {}
        return Rule(
            function,
            {name: annotations[name].__metadata__[0] for name in positional},
            {
                name: Field(_CONVERTERS[annotations[name]], defaults.get(name, REQUIRED))
                for name in keywords
                if name != "site"
            },
            takes_site="site" in keywords,
            is_variadic=len(positional) > code.co_argcount,
            has_results=annotations["return"] != tuple[()],
        )

    def check(self, forms: Sequence[Form]) -> list[Operand]:
        """How to read each operand, given that they have these forms."""
        wanted = list(self.operands.items()) * (len(forms) if self.is_variadic else 1)
        for (name, operand), form in zip(wanted, forms, strict=True):
            if form not in operand.forms:
                raise TypeMismatchError(
                    f"expected the operand {name!r} to be "
                    f"{' or '.join(form.value for form in operand.forms)}, but it is {form.value}"
                )
        return [operand for _, operand in wanted]

    def apply(
        self, operands: Sequence[Lowered], given: Mapping[str, Any], site: Site
    ) -> tuple[Lowered, ...]:
        """Build the op from its lowered operands, and return what stands for its results."""
        kinds = self.check([Form.of(x) for x in operands])
        keywords = {name: given[name] for name in self.attributes if name in given}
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

        arguments = [kind.read(x) for kind, x in zip(kinds, operands, strict=True)]
        return _for_each_axis(build, arguments, [i for i, k in enumerate(kinds) if k.is_axis])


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
    """Call `build` with numbers for axes. One found at run time picks among a branch for each."""
    unknown = leaves([arguments[i] for i in positions])
    if not unknown:
        return build(arguments)
    if len(unknown) > _MOST_OPEN_AXES:
        raise UnsupportedError(f"at most {_MOST_OPEN_AXES} axes can be found at run time")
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
            return builder.fail("the axis is out of range", types_of(leaves(example)))
        draft, results = cases[left[0]]
        with builder.inside(draft):
            builder.op("cf.yield", *leaves(results))
        regions = [draft, builder.region(partial(choose, left[1:]))]
        return builder.create(lookup("cf.if"), [axis == left[0]], {}, regions).results

    chosen = iter(choose(list(cases)))
    return tuple(map_leaves(lambda _: next(chosen), example))


RULES: dict[str, Rule] = {}
"""By the name of the op."""


def hinted(op: Operation) -> Sequence[Type]:
    """The type rule of Paddle's ops: the results have whatever types were written."""
    return types_of(op.results)


def _infer(rule: Rule, op: Operation) -> Sequence[Type]:
    rule.check([Form.of_type(x.type) for x in op.operands])
    if op.definition.port and op.definition.port.is_input:
        return INPUT.infer(op)
    if len(op.results) <= max(rule.writes, default=0 if rule.has_results else -1):
        raise ProgramError("expected a signature that gives the type of each result")
    return hinted(op)


def enter(name: str, rule: Rule, **facts: Any) -> OpDef:
    """Define the op `name`, whose meaning is `rule`."""
    RULES[name] = rule
    return register(
        OpDef(
            name,
            rule.build.__doc__ or "",
            partial(_infer, rule),
            operands=(0, MANY) if rule.is_variadic else len(rule.operands),
            attributes=rule.attributes,
            effect=Effect.OBSERVABLE,
            declared=True,
            foreign=True,
            **facts,
        )
    )


def rule_for(*names: str, writes: Mapping[int, int] = {0: 0}) -> Callable[[Function], Function]:
    """Make a function the rule of these ops, and of their in-place twins, which do `writes`.

    A name that ends in an underscore has only the in-place form.
    """

    def decorate(function: Function) -> Function:
        meaning = Rule.of(function)
        for name in names:
            if not name.endswith("_"):
                enter(f"pd_op.{name}", meaning)
            if meaning.operands and not name.endswith("_grad"):
                enter(f"pd_op.{name.rstrip('_')}_", evolve(meaning, writes=writes))
        return function

    return decorate


def rule(function: Function) -> Function:
    """Make a function the rule of the op that it is named after."""
    return rule_for(function.__name__)(function)
