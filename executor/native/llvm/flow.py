"""Branches, loops and functions, as Python's own `with`, `for` and `def`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps

from executor.native.llvm.code import assign, listed, module, scope, write
from executor.native.llvm.registers import TRUE, Operand, Reg, alike, call
from pir.ir.dtypes import BOOL

_RARELY = ', !prof !{!"branch_weights", i32 1, i32 2000}'
_MAX_INLINED = 64
_MAX_OPTIMIZED_GLUE = 4000
# Scheduling for one chip can take half of the time to compile, and the chip reorders anyway.
_TUNING = '"tune-cpu"="generic"'


def _enter(label: str) -> None:
    write(f"{label}:")


def _leave(target: str) -> str:
    """Jump to `target` from a new block, and return its label for a phi to use."""
    label = module().name("b")
    write(f"br label %{label}\n{label}:\nbr label %{target}")
    return label


def _fork(condition: Reg, then: str, otherwise: str) -> None:
    weights = _RARELY if isinstance(condition, _Rare) else ""
    write(f"br {condition}, label %{then}, label %{otherwise}{weights}")


class _Rare(Reg):
    __slots__ = ()


def rarely(condition: Reg) -> Reg:
    """The condition, marked so that a branch on it tells LLVM that it is usually false."""
    return _Rare(condition.text, BOOL, bounds=condition.bounds)


@contextmanager
def when(condition: Reg) -> Iterator[None]:
    then, after = module().name("b"), module().name("b")
    _fork(condition, then, after)
    _enter(then)
    with scope():
        yield
    write(f"br label %{after}")
    _enter(after)


def branch(
    condition: Reg, then: Callable[[], Sequence[Reg]], otherwise: Callable[[], Sequence[Reg]]
) -> Sequence[Reg]:
    if condition.known is not None:
        return then() if condition.known else otherwise()
    *labels, after = (module().name("b") for _ in range(3))
    _fork(condition, *labels)
    sides = []
    for label, side in zip(labels, (then, otherwise), strict=True):
        _enter(label)
        with scope():
            sides.append((side(), _leave(after)))
    _enter(after)
    (left, from_left), (right, from_right) = sides
    return [
        Reg(assign(_phi(a, from_left, b, from_right)), a.dtype, a.lanes)
        for a, b in zip(left, right, strict=True)
    ]


def _phi(a: Reg, from_a: str, b: Reg, from_b: str) -> str:
    return f"phi {a.type} [{a.text}, %{from_a}], [{b.text}, %{from_b}]"


class _PhiLoop:
    """A loop whose body is the code written between its creation and the call of `repeat`.

    It tests its condition before it starts and at the end of each trip, so a trip has one branch.
    """

    def __init__(self, condition: Reg, state: Sequence[Reg]) -> None:
        name = module().name
        self._first, self._body, self._after = state, name("b"), name("b")
        self._entry = self._test(condition)
        _enter(self._body)
        self._lines = module().function.lines
        self._phis = len(self._lines)
        write("")
        self.state = [Reg(name("%v"), x.dtype, x.lanes) for x in state]
        """The state of this trip."""

    def _test(self, condition: Reg) -> str:
        label = module().name("b")
        write(f"br label %{label}\n{label}:")
        _fork(condition, self._body, self._after)
        return label

    def repeat(self, condition: Reg, state: Sequence[Reg]) -> list[Reg]:
        """End the body, and return the last state."""
        latch = self._test(condition)
        phis = [_phi(a, self._entry, b, latch) for a, b in zip(self._first, state, strict=True)]
        pairs = list(zip(self.state, phis, strict=True))
        self._lines[self._phis] = "\n".join(f"{now.text} = {phi}" for now, phi in pairs)
        _enter(self._after)
        return [Reg(assign(phi), now.dtype, now.lanes) for now, phi in pairs]


def repeat(
    condition: Reg, state: Sequence[Reg], trip: Callable[..., Sequence[Reg]]
) -> Sequence[Reg]:
    """`while condition: condition, *state = trip(*state)`."""
    loop = _PhiLoop(condition, state)
    with scope():
        again, *after = trip(*loop.state)
    return loop.repeat(again, after)


def counting(start: Operand, stop: Operand, step: int = 1) -> Iterator[Reg]:
    """The body of the `for` is written once, and runs for each number in the range."""
    start, stop = alike(start, stop)
    runs = start < stop
    if runs.known == 0:
        return
    if (start + step >= stop).known and runs.known:
        yield start
        return
    loop = _PhiLoop(runs, [start])
    (i,) = loop.state
    if start.known is not None and stop.known is not None:
        i.bounds = (start.known, range(start.known, stop.known, step)[-1])
    with scope():
        yield i
        after = Reg(assign(f"add nsw {i}, {step}"), i.dtype)
        loop.repeat(after < stop, [after])


def jump(label: str, condition: Reg | None = None) -> None:
    after = module().name("b")
    _fork(TRUE if condition is None else condition, label, after)
    _enter(after)


@contextmanager
def escapable() -> Iterator[str]:
    """Code that a `jump` to the label leaves early. It hands on results only through variables."""
    label = module().name("b")
    with scope():
        yield label
    write(f"br label %{label}")
    _enter(label)


@contextmanager
def out_of_line(label: str) -> Iterator[None]:
    """Code that only a `jump` reaches. It may use only what was computed before every jump."""
    after, function = module().name("b"), module().function
    write(f"br label %{after}")
    _enter(label)
    outer, function.known = function.known, {}
    yield
    function.known = outer
    write("unreachable")
    _enter(after)


def leave(result: Reg | None = None) -> None:
    """Return from the function."""
    write(f"ret {'void' if result is None else result}")
    _enter(module().name("b"))


def define(
    name: str,
    parameters: Sequence[Reg],
    body: Callable[..., Reg | None],
    linkage: str = "",
    attributes: str = "",
) -> Reg | None:
    """Add a function with parameters of these types. Returns a register of its result type."""
    result: Reg | None = None
    inner = [Reg(f"%p{i}", x.dtype, x.lanes) for i, x in enumerate(parameters)]

    def header() -> str:
        type = "void" if result is None else result.type
        function = module().function
        # Allocating registers for hundreds of values takes quadratic time, and gains nothing here.
        only_moves_values = function.only_moves_values and len(function.lines) > _MAX_OPTIMIZED_GLUE
        effort = "noinline optnone" if only_moves_values or function.runs_once else attributes
        return f"{linkage} {type} @{name}({listed(inner)}) nounwind {effort} {_TUNING}"

    with module().defining(header, len(parameters)):
        result = body(*inner)
        write(f"ret {'void' if result is None else result}")
    return result


def subroutine(body: Callable[..., Reg]) -> Callable[..., Reg]:
    """Write a long computation once for each type of its operands. The first uses are inlined."""

    @wraps(body)
    def caller(*operands: Operand) -> Reg:
        arguments, symbols = alike(*operands), module().symbols
        module().subroutine_calls += 1
        inlining = "alwaysinline" if module().subroutine_calls <= _MAX_INLINED else "noinline"
        key = (body, inlining, *((x.dtype, x.lanes) for x in arguments))
        if key not in symbols:
            name = module().name(f"{body.__name__}.")
            symbols[key] = name, define(name, arguments, body, "internal", inlining)
        name, result = symbols[key]
        return call(f"@{name}", result.dtype, *arguments, lanes=result.lanes)

    return caller
