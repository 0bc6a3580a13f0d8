"""Lowers the `pd_op` dialect to `tensor` and `cf`.

    a = create_array()                            a = list()
    while ... { array_write_(a, x, i) }  becomes  a = while ... { a = set(a, i, x) }
    y = array_read(a, n)                          y = get(a, n)

Each op is built by its rule. This pass adds what no rule can see: that a value which is written
in place is a variable, that a variable may be unset at first, and what a stack's records hold.
Types are inferred afresh, since Paddle's are only hints.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from pir.dialects import cf
from pir.dialects.builtin import NULL, check_data
from pir.dialects.pd_op import control
from pir.dialects.pd_op.arrays import UNWRITTEN, blank
from pir.dialects.pd_op.operands import Form, Lowered, known
from pir.dialects.pd_op.table import RULES, Site, leaves, map_leaves
from pir.dialects.tensor.layout import expand_dims
from pir.dialects.tensor.shapes import reshape
from pir.errors import ProgramError, UnsupportedError, count
from pir.ir import Block, Builder, Operation, Program, Value, types_of
from pir.ir.stacks import Stack
from pir.ir.types import TensorType, Type, join
from pir.passes.dead_code import remove_dead_code
from pir.passes.rebinding import Rebinder


def lower_paddle(program: Program) -> Program:
    """The same program without any of Paddle's ops."""
    lowering = _Lowering(_Aliases(program.block))
    lowering.block(program.block)
    return remove_dead_code(lowering.builder.finish())


class _Aliases:
    """Which values are one variable: the operand and the result of an op that works in place,
    and an array before and after a region that hands it on."""

    def __init__(self, block: Block) -> None:
        self._earlier: dict[Value, Value] = {}
        self._search(block)

    def __getitem__(self, value: Value) -> Value:
        while value in self._earlier:
            value = self._earlier[value]
        return value

    def _search(self, block: Block) -> None:
        for op in block.ops:
            for region in op.regions:
                self._search(region)
            if op.name in RULES:
                for result, operand in RULES[op.name].writes.items():
                    self._earlier[op.results[result]] = self[op.operands[operand]]
            for i, value in enumerate(op.results if op.regions else ()):
                if Form.of_type(value.type) is Form.ARRAY:
                    self._follow_array(op, i)

    def _follow_array(self, op: Operation, i: int) -> None:
        if op.definition is control.WHILE:
            (body,) = op.regions
            initial, state = self[op.operands[1 + i]], body.arguments[i]
            if self[body.yielded[1 + i]] in {initial, state}:
                self._earlier[state] = self._earlier[op.results[i]] = initial
        elif op.definition is control.IF:
            then, otherwise = (self[region.yielded[i]] for region in op.regions)
            if then is otherwise:
                self._earlier[op.results[i]] = then


def _is_placeholder(value: Value) -> bool:
    """Whether this may be the scalar with which `to_static` fills a variable before it is set."""
    while (holder := value.op or value.block.parent) and holder.definition is control.WHILE:
        value = holder.operands[1 + value.index]
    op = value.op
    if op is None or op.name != "pd_op.full" or op.attributes["shape"]:
        return False
    return all(user.regions or user.name == "cf.yield" for user in value.users)


class _Retyped(Exception):
    """A loop's body has shown the types of variables that were unset before it."""

    def __init__(self, types: dict[int, Type]) -> None:
        self.types = types


class _Lowering(Rebinder):
    narrows = True

    def __init__(self, aliases: _Aliases) -> None:
        super().__init__(Builder())
        self.aliases = aliases
        self.records: dict[Stack, list[Any]] = {}
        """What each stack's push was given, with arrays for the constants that it left out."""

    def map(self, values: Iterable[Value]) -> list[Any]:
        return super().map(self.aliases[value] for value in values)

    def writes(self, op: Operation) -> Iterable[Value]:
        written = RULES[op.name].writes.values() if op.name in RULES else ()
        return [self.aliases[op.operands[i]] for i in written]

    def rewrite(self, op: Operation) -> Sequence[Any]:
        definition = op.definition
        if op.name in RULES:
            return self._apply_rule(op)
        if definition is NULL:
            return [None]
        if definition is control.WHILE:
            return self.loop(op)
        if definition is control.IF:
            return self.branch(op)
        if definition is control.STACK_CREATE:
            return self.builder.create(cf.stacks.CREATE_STACK, [], {}).results
        if definition is control.TUPLE_PUSH:
            return self._push(op)
        if definition is control.TUPLE_POP:
            return self._pop(op)
        if definition is control.HAS_ELEMENTS_FLAG:
            return [expand_dims(self.builder.op("cf.has_elements", *self.map(op.operands)), 0)]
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
        """What stands for values that must each be a single one."""
        new = self.map(old)
        for x in new:
            if not isinstance(x, Value):
                raise UnsupportedError(
                    f"expected a tensor or an array, but it is {Form.of(x).value}"
                )
        return new

    def _is_unset(self, old: Value, new: Value) -> bool:
        return new.type == UNWRITTEN or _is_placeholder(old)

    def _fit(self, old: Value, new: Value, type: Type) -> Value:
        """A value that is to meet one of this type, at the end of a region."""
        if join(new.type, type) is not None:
            return new
        if self._is_unset(old, new):
            check_data([type], "yielded")
            return blank(new, type)
        if isinstance(type, TensorType) and isinstance(new.type, TensorType):
            return reshape(new, type.shape) if type.size == new.type.size == 1 else new
        return new

    def loop(self, op: Operation) -> Sequence[Any]:
        variables, n, (body,) = self.variables(op), len(op.results), op.regions
        before, after = [*op.operands[1:], *variables], [*body.yielded[1:], *variables]
        condition, *initial = self._plain([op.operands[0], *before])
        kept = {} if op.definition.foreign else op.attributes
        unset = {i for i, x in enumerate(initial) if self._is_unset(before[i], x)}

        def trip(*state: Value) -> Sequence[Value]:
            self._bind(variables, state[n:])
            self.region(body, state[:n])
            again, *yielded = self._plain([body.yielded[0], *after])
            found = {i: yielded[i].type for i in unset if not join(state[i].type, yielded[i].type)}
            if found:
                raise _Retyped(found)
            return again, *map(self._fit, after, yielded, types_of(state))

        while True:
            try:
                results = self.builder.loop(condition, initial, trip, **kept)
            except _Retyped as retyped:
                check_data(list(retyped.types.values()), "loop state")
                unset -= retyped.types.keys()
                for i, type in retyped.types.items():
                    initial[i] = blank(condition, type)
            else:
                self._bind(variables, results[n:])
                return results[:n]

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
        """Constants stay out of the record, for the backward ops must know their axes."""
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
            return (
                None
                if x is None
                else next(popped)
                if isinstance(x, Value)
                else self.builder.value(x)
            )

        return [restore(x) for x in record]


def _constant(x: Value) -> Any:
    return known(x) if isinstance(x.type, TensorType) else None


def _check_results(op: Operation, results: Sequence[Any]) -> None:
    if len(results) != len(op.results):
        raise ProgramError(f"expected {count(len(results), 'result')}, found {len(op.results)}")
