"""Checks that a program is well formed.

1. A value is defined before its uses, in the same block or in one around them.
2. Each op has the operands, regions and result types that its definition asks for. The rules of
   `cf.pop` and `cf.freeze` compare their types with every push of their stack.
3. A region ends in `cf.yield`, which stands nowhere else.
4. Inputs and outputs stand at the top level, and each has a name of its own.
5. Each function that is called has a body, which uses no value from outside it and yields the
   declared results.
"""

from pir.errors import Error, ProgramError, TypeMismatchError, count
from pir.ir.core import Block, Function, Operation, Value, types_of
from pir.ir.program import Program
from pir.ir.traits import MANY
from pir.ir.types import fits, spell
from pir.thread_stack import with_room


@with_room
def verify(program: Program) -> None:
    """Raise a `pir.Error` that locates the first fault in the program, if it has one."""
    if not isinstance(program, Program):
        raise TypeMismatchError(f"expected a pir.Program, found {type(program).__name__}")
    _verify_block(program.block, set(), is_top=True)
    for function in program.functions:
        verify_function(function, function.body)
    seen: dict[tuple[bool, str], Operation] = {}
    for op in program.block.ops:
        if port := op.definition.port:
            name = op.attributes[port.key]
            if (first := seen.setdefault((port.is_input, name), op)) is not op:
                kind = "input" if port.is_input else "output"
                raise ProgramError(
                    f"there is already an {kind} named {name!r}, at {first.location}", op.location
                )


def verify_function(function: Function, body: Block) -> None:
    subject = f"function {function.name!r}"
    found = types_of(body.yielded)
    if len(found) != len(function.results) or not all(map(fits, found, function.results)):
        raise TypeMismatchError(
            f"{subject}: expected it to yield {spell(function.results)}, found {spell(found)}",
            body.ops[-1].location,
        )
    if outside := set(body.captures()):
        user = next(op for op in body.walk() if not outside.isdisjoint(op.operands))
        raise ProgramError(
            f"{subject}: {user.name} uses a value from outside it; pass that as an argument",
            user.location,
        )
    _verify_block(body, set())


def check_arity(op: Operation) -> None:
    least, most = op.definition.operands
    if not least <= len(op.operands) <= most:
        prefix = "" if least == most else "at least " if most == MANY else f"{least} to "
        wanted = count(least if most == MANY else most, "operand")
        raise ProgramError(f"expected {prefix}{wanted}, found {len(op.operands)}")
    if len(op.regions) - op.definition.regions not in (0, op.definition.more_regions):
        raise ProgramError(
            f"expected {count(op.definition.regions, 'region')}, found {len(op.regions)}"
        )


def _verify_block(block: Block, visible: set[Value], is_top: bool = False) -> None:
    visible.update(block.arguments)
    for op in block.ops:
        try:
            if op.name == "cf.yield" and (is_top or op is not block.ops[-1]):
                raise ProgramError("expected it only as the last op of a region")
            if op.definition.port and not is_top:
                raise ProgramError("expected it at the top level, found it inside a region")
            _verify_op(op, visible)
        except Error as error:
            raise error.at(op.location, op.name) from None
        visible.update(op.results)
    visible.difference_update(block.arguments, *(op.results for op in block.ops))


def _verify_op(op: Operation, visible: set[Value]) -> None:
    for position, value in enumerate(op.operands):
        if value not in visible:
            raise ProgramError(f"operand {position} {_why_invisible(value, op)}")
    check_arity(op)
    for region in op.regions:
        _verify_block(region, visible)
    inferred, found = tuple(op.definition.infer(op)), types_of(op.results)
    if inferred != found:
        raise TypeMismatchError(f"expected results {spell(inferred)}, found {spell(found)}")


def _why_invisible(value: Value, user: Operation) -> str:
    maker = value.op or value.block.parent
    where = f" (by {maker.name} at {maker.location})" if maker else ""
    if value.builder is not user.block.builder:
        return f"belongs to another program{where}"
    around: Operation | None = user
    while around is not None:
        if around.block is value.block:
            return f"is used before it is defined{where}"
        around = around.block.parent
    return f"is used outside the region that defines it{where}"
