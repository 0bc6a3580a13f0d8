"""Lowers the `pd_op` dialect to `tensor` and `cf`.

    a = create_array()                            a = list()
    while ... { array_write_(a, x, i) }  becomes  a = while ... { a = set(a, i, x) }
    y = array_read(a, n)                          y = get(a, n)

Each op is built by its rule. This pass adds what no rule can see: that a value which is written
in place is a variable, that a variable may be unset at first, and what a stack's records hold.
Types are inferred afresh, since Paddle's are only hints.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from pir.dialects import cf
from pir.dialects.builtin import NULL, check_data
from pir.dialects.tensor.layout import expand_dims, squeeze
from pir.dialects.tensor.promotion import astype
from pir.dialects.tensor.shapes import reshape
from pir.errors import ProgramError, UnsupportedError, count
from pir.ir import Block, Builder, Operation, Program, Value, types_of, verify
from pir.ir.stacks import Stack
from pir.ir.types import TensorType, Type, join
from pir.paddle.ops import RULES
from pir.paddle.ops.arrays import UNWRITTEN, blank
from pir.paddle.ops.inert import refuse_unread
from pir.paddle.ops.operands import Lowered, OperandKind, constant_elements, poison
from pir.paddle.ops.rules import Site, leaves, map_leaves
from pir.paddle.variables import Aliases, is_placeholder
from pir.passes.dead_code import remove_dead_code
from pir.passes.rebinding import Rebinder
from pir.scopes import collector_paused


@collector_paused()
def lower_paddle(program: Program) -> Program:
    """The same program without any of Paddle's ops."""
    lowered = _Lowering(Aliases(program)).run(program)
    verify(lowered)
    return remove_dead_code(lowered)


_MAX_PEELED = 4
"""The most trips that are peeled off a loop whose state changes its rank or dtype."""
_MAX_REBUILDS = 500
"""The most times that one loop is rebuilt. Peeling a loop doubles the loops within it."""


class _Retyped(Exception):
    """A loop's body has given some of its state types that their first values cannot have."""

    def __init__(self, types: dict[int, Type]) -> None:
        self.types = types


class _Lowering(Rebinder):
    narrows = True

    def __init__(self, aliases: Aliases) -> None:
        super().__init__(Builder())
        self.aliases = aliases
        self.retyped: Counter[Operation] = Counter()
        self.records: dict[Stack, list[Any]] = {}
        """What each stack's push was given, with arrays for the constants that it left out."""

    def map(self, values: Iterable[Value]) -> list[Any]:
        return super().map(self.aliases[value] for value in values)

    def writes(self, op: Operation) -> Iterable[Value]:
        written = RULES[op.name].writes.values() if op.name in RULES else ()
        return [self.aliases[op.operands[i]] for i in written]

    def rewrite(self, op: Operation) -> Sequence[Any]:
        if op.definition.foreign:
            refuse_unread(op)
        if op.name in RULES:
            return self._apply_rule(op)
        if op.regions and op.definition.foreign:
            return self.loop(op) if op.is_loop else self.branch(op)
        match op.name:
            case NULL.name:
                return [None]
            case "cf.stack_create":
                return self.builder.create(cf.stacks.CREATE_STACK, [], {}).results
            case "cf.tuple_push":
                return self._push(op)
            case "cf.tuple_pop":
                return self._pop(op)
            case "cf.has_elements" if op.definition.foreign:
                return [expand_dims(self.builder.op(op.name, *self.map(op.operands)), 0)]
        self._plain(op.operands)
        return super().rewrite(op)

    def _apply_rule(self, op: Operation) -> Sequence[Lowered]:
        rule, site = RULES[op.name], Site(self.builder, types_of(op.results))
        results = rule.apply(self.map(op.operands), op.attributes, site)
        _check_results(op, results)
        for result, operand in rule.writes.items():
            self.values[self.aliases[op.operands[operand]]] = results[result]
        return results

    def _plain(self, old: Sequence[Value]) -> list[Value]:
        """Map values, none of which may be a vec or absent."""
        new = self.map(old)
        for x in new:
            if not isinstance(x, Value):
                raise UnsupportedError(
                    f"expected a tensor or an array, but it is {OperandKind.of(x).value}"
                )
        return new

    def _is_unset(self, old: Value, new: Value) -> bool:
        return new.type == UNWRITTEN or is_placeholder(old)

    def _fit(self, old: Value, new: Value, type: Type) -> Value:
        """Adapt a yielded value to the type that it must join, where Paddle is lax about that."""
        if join(new.type, type) is not None:
            return new
        if self._is_unset(old, new):
            check_data([type], "yielded")
            return blank(new, type)
        if isinstance(type, TensorType) and isinstance(new.type, TensorType):
            return reshape(new, type.shape) if type.size == new.type.size == 1 else new
        return new

    def loop(self, op: Operation) -> Sequence[Any]:
        variables, n = self.variables(op), len(op.results)
        condition, *initial = self._plain([*op.operands, *variables])
        old = [*op.regions[0].arguments, *variables]
        unset = {i for i, x in enumerate(initial) if self._is_unset(old[i], x)}
        has_stack = any(inner.name == "cf.tuple_push" for inner in op.walk())
        results = self._loop(op, condition, initial, unset, 0 if has_stack else _MAX_PEELED)
        self._bind(variables, results[n:])
        return results[:n]

    def _loop(
        self, op: Operation, condition: Value, initial: Sequence[Value], unset: set[int], peels: int
    ) -> Sequence[Value]:
        """Build the loop. State that is `unset` takes the type that the body gives it.

        If other state changes its rank or dtype, up to `peels` trips are peeled off the front.
        """
        variables, n, (body,) = self.variables(op), len(op.results), op.regions
        after = [*body.yielded[1:], *variables]

        def step(state: Sequence[Value]) -> list[Value]:
            self._bind(variables, state[n:])
            self.region(body, state[:n])
            return self._plain([body.yielded[0], *after])

        def trip(*state: Value) -> Sequence[Value]:
            again, *yielded = step(state)
            changed = {
                i: y.type
                for i, (x, y) in enumerate(zip(state, yielded, strict=True))
                if not join(x.type, y.type)
                and (i in unset or (peels and not self._is_unset(after[i], y)))
            }
            if changed:
                raise _Retyped(changed)
            return again, *map(self._fit, after, yielded, types_of(state))

        try:
            kept = {} if op.definition.foreign else op.attributes
            return self.builder.loop(condition, initial, trip, **kept)
        except _Retyped as retyped:
            changed = retyped.types
        self.retyped[op] += 1
        if self.retyped[op] > _MAX_REBUILDS:
            raise UnsupportedError("too many loops around this one change their state's types")
        check_data(list(changed.values()), "loop state")
        if now_set := unset & changed.keys():
            state = [blank(x, changed[i]) if i in now_set else x for i, x in enumerate(initial)]
            return self._loop(op, condition, state, unset - now_set, peels)

        def entered() -> Sequence[Value]:
            again, *state = step(initial)
            return self._loop(
                op, again, state, {i for i in unset if state[i].type == UNWRITTEN}, peels - 1
            )

        then = self.builder.region(entered)
        skipped = self.builder.region(lambda: list(map(_coerce, initial, types_of(then.yielded))))
        return self.builder.create(cf.control.IF, [condition], {}, [then, skipped]).results

    def branch(self, op: Operation) -> Sequence[Any]:
        variables, n = self.variables(op), len(op.results)
        condition, *before = self._plain([*op.operands, *variables])

        def side(region: Block) -> Block:
            def body() -> Sequence[Value]:
                self._bind(variables, before)
                self.block(region)
                return self._plain([*region.yielded, *variables])

            return self.builder.region(body)

        sides = [side(region) for region in op.regions]
        for region, new, other in zip(op.regions, sides, reversed(sides), strict=True):
            old = [*region.yielded, *variables]
            with self.builder.inside(new):
                fitted = list(map(self._fit, old, new.yielded, types_of(other.yielded)))
            new.ops[-1].set_operands(fitted)
        results = self.builder.create(cf.control.IF, [condition], {}, sides).results
        self._bind(variables, results[n:])
        return results[:n]

    def _push(self, op: Operation) -> Sequence[Any]:
        """Constants stay out of the record, because the backward ops need their axes as numbers."""
        stack = Stack.of(op.operands[0])
        inlet, *record = self.map(op.operands)
        if len(op.operands[0].users) == 1:
            record = map_leaves(lambda x: x if (array := _constant(x)) is None else array, record)
        self.records[stack] = record
        return self.builder.create(cf.stacks.PUSH, [inlet, *leaves(record)], {}).results

    def _pop(self, op: Operation) -> Sequence[Any]:
        record = self.records.get(Stack.of(op.operands[0]))
        outlet = self.map(op.operands)
        if record is None:
            return self.builder.create(cf.stacks.POP, outlet, {}, (), types_of(op.results)).results
        _check_results(op, record)
        popped = iter(self.builder.create(cf.stacks.POP, outlet, {}).results)

        def restore(x: Any) -> Lowered:
            if isinstance(x, list):
                return leaves([restore(piece) for piece in x])
            if isinstance(x, Value):
                return next(popped)
            return None if x is None else self.builder.value(x)

        return [restore(x) for x in record]


def _coerce(x: Value, type: Type) -> Value:
    """Give a loop's initial value the rank and dtype that a trip would have given it."""
    if not isinstance(x.type, TensorType) or not isinstance(type, TensorType):
        return blank(x, type) if x.type == UNWRITTEN else x
    extra = len(type.shape) - x.ndim
    x = astype(expand_dims(x, *range(extra)), type.dtype)
    if extra >= 0 or x.shape[:-extra] == (1,) * -extra:
        return squeeze(x, *range(-extra))
    message = f"the loop took no trip, and so left a {x.type} where a trip leaves a {type}"
    return poison(x, message, type)


def _constant(x: Value) -> Any:
    return constant_elements(x) if isinstance(x.type, TensorType) else None


def _check_results(op: Operation, results: Sequence[Any]) -> None:
    if len(results) != len(op.results):
        raise ProgramError(f"expected {count(len(results), 'result')}, found {len(op.results)}")
