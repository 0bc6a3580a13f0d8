"""Splits off the effects that must happen once, from a program that runs for many tangents.

A Jacobian runs a derivative for each unit vector, and transposing runs a rule several times. Pure
ops can be repeated, but a callback may give another result each time. So a *prelude* has the
effects that do not depend on the tangents, and logs their results for the *rest* to read.

    while ... {                      prelude:  while ... { c = callback(x); push(c); x = x * c }
        c = callback(x)
        x, t = x * c, t * c          rest:     while ... { c = pop(); x, t = x * c, t * c }
    }
"""

from collections.abc import Iterable, Sequence
from typing import Any

from pir.analysis.dataflow import Analysis, outer_ops
from pir.autodiff.programs import add_inputs, add_outputs
from pir.dialects.cf import lists
from pir.dialects.cf.rules import CHECKPOINT
from pir.dialects.cf.stacks import CREATE_STACK, FREEZE, OPEN, POP, PUSH
from pir.ir import Block, Builder, Operation, Program, Rewriter, Value, types_of
from pir.ir.core import pick
from pir.ir.derived import DerivedFunctions
from pir.ir.program import parameters
from pir.ir.regions import bodies, conditions, edges_into, edges_out_of
from pir.ir.traits import Effect
from pir.ir.types import ListType
from pir.passes.call_inlining import inline_calls
from pir.passes.dead_code import remove_dead_code
from pir.passes.effects import placeholders
from pir.passes.pipeline import optimize, prepare_for_transform
from pir.passes.replacing import replace_ops
from pir.passes.rule_inlining import without_rule


def split_prelude(program: Program, tangents: Sequence[int]) -> tuple[Program, Program]:
    """The prelude and the rest. `tangents` has the positions of the inputs that differ by run.

    The prelude takes the program's inputs, with zeros for the tangents, and gives the logs. The
    rest takes the inputs and then the logs, and gives the program's outputs.
    """
    program = _flattened(program)
    plan = _Plan(program, pick(parameters(program), tangents))
    return _Prelude(plan).write(program), _Rest(plan).write(program)


def _flattened(program: Program) -> Program:
    """Without the checkpoints that no stack can enter, and the calls that would blur the plan."""
    program = inline_calls(program, lambda op: not op.attributes["callee"].is_recursive)
    ops = {op for op in program.walk() if op.definition is CHECKPOINT and _is_observable(op)}
    return prepare_for_transform(replace_ops(program, ops, without_rule))


def _is_observable(op: Operation) -> bool:
    return Effect.OBSERVABLE in op.effects and op.definition.port is None


class _Plan(Analysis[bool]):
    """Whether a value depends on the tangents; and so where each op with an effect belongs."""

    follows_calls = False

    def __init__(self, program: Program, tangents: Iterable[Value]) -> None:
        super().__init__(False)
        self.facts.update(dict.fromkeys(tangents, True))
        self.solve(outer_ops(program))
        self.once: set[Operation] = set()
        self.repeated: set[Operation] = set()
        self.mixed: set[Operation] = set()
        """The loops, branches and calls that may hold ops of both kinds."""
        self.logged: list[Value] = []
        self._entered: set[Block] = set()
        self._assign(program.block.ops)

    def _varies(self, values: Iterable[Value]) -> bool:
        return any(map(self.__getitem__, values))

    def transfer(self, op: Operation) -> None:
        if self._varies(conditions(op) if bodies(op) else op.reads()):
            for result in op.results:
                self.update(result, True)
        if op.callee and self._varies(op.operands):  # any other call is taken as a whole
            for edge in (*edges_into(op), *edges_out_of(op)):
                self.transfer_edge(edge)

    def _assign(self, ops: Iterable[Operation]) -> None:
        for op in ops:
            if op.definition.port or not op.effects & Effect.REQUIRED:
                continue
            if not self._varies(op.reads()):
                if _is_observable(op):
                    self.once.add(op)
                    self.logged += op.results
            elif not bodies(op) or self._varies(conditions(op)):
                self.repeated.add(op)
            else:
                self.mixed.add(op)
                for body in (x for x in bodies(op) if x not in self._entered):
                    self._entered.add(body)
                    self._assign(body.body)


class _Part(Rewriter):
    """Each logged value has a stack of its own, so that a further derivative tells them apart."""

    def __init__(self, plan: _Plan) -> None:
        super().__init__(Builder())
        self.plan, self.functions = plan, DerivedFunctions(self.builder)

    def as_it_is(self, op: Operation) -> Sequence[Value]:
        """Copy an op with the functions that it has, which log nothing."""
        copy = Rewriter(self.builder)
        copy.values = self.values
        return copy.rewrite(op)

    def rewrite(self, op: Operation) -> Sequence[Any]:
        return super().rewrite(op) if op in self.plan.mixed else self.as_it_is(op)

    def copy_program(self, program: Program, inputs: Sequence[Value]) -> list[Value]:
        outputs = self.inline(program, inputs)
        assert self.functions is not None
        self.functions.define_all()
        return outputs


class _Prelude(_Part):
    def write(self, program: Program) -> Program:
        builder = self.builder
        inputs = add_inputs(builder, types_of(parameters(program)))
        self.stacks = {x: builder.create(CREATE_STACK, [], {}).results for x in self.plan.logged}
        self.copy_program(program, inputs)
        logs = [
            builder.create(FREEZE, handles[:1], {}, types=[ListType((x.type,))]).result
            for x, handles in self.stacks.items()
        ]
        # The tangents are dead, and go before any pass can find fault with their placeholders.
        return optimize(remove_dead_code(add_outputs(builder, list(map(_reversed, logs)))))

    def rewrite(self, op: Operation) -> Sequence[Any]:
        if op in self.plan.repeated:
            return placeholders(self, op)
        if op not in self.plan.once:
            return super().rewrite(op)
        made = self.as_it_is(op)
        for old, new in zip(op.results, made, strict=True):
            self.builder.create(PUSH, [self.stacks[old][1], new], {})
        return made


def _reversed(log: Value) -> Value:
    """So that the first record is the first to be popped."""
    return lists.tabulate(log, log.type, lambda i: lists.get(log, -1 - i))


class _Rest(_Part):
    def write(self, program: Program) -> Program:
        builder, logged = self.builder, self.plan.logged
        inputs = add_inputs(builder, types_of(parameters(program)))
        logs = add_inputs(builder, [ListType((x.type,)) for x in logged])
        outlets = (builder.create(OPEN, [log], {}).results[2] for log in logs)
        self.outlets = dict(zip(logged, outlets, strict=True))
        return prepare_for_transform(add_outputs(builder, self.copy_program(program, inputs)))

    def rewrite(self, op: Operation) -> Sequence[Any]:
        if op not in self.plan.once:
            return super().rewrite(op)
        pop = self.builder.create
        return [pop(POP, [self.outlets[x]], {}, types=[x.type]).result for x in op.results]
