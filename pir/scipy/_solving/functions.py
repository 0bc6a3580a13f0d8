"""The function that a user hands to a solver: traced once, and copied wherever it is called."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

from pir.api.capturing import captured
from pir.autodiff import jvp, tangents_only
from pir.autodiff.programs import call, keep_outputs
from pir.capture.numerics import own_source
from pir.capture.variables import refuse
from pir.dialects.tensor.elementwise import where
from pir.dialects.tensor.promotion import astype
from pir.dialects.tensor.shapes import apply, arange, dims, full_like, product, reshape
from pir.errors import Error, ShapeError, TypeMismatchError, UnsupportedError
from pir.ir import Program, Value
from pir.ir.dtypes import FLOAT64, has_derivative
from pir.ir.types import TensorType
from pir.location import caller
from pir.numpy._tracer import stage
from pir.passes.dead_code import remove_dead_code
from pir.passes.effects import remove_effects
from pir.passes.rule_inlining import inline_rules
from pir.scipy._solving.flow import builder, finite_or_zero
from pir.scipy._solving.switches import Switches, read_switches
from pir.state.journal import journal
from pir.tracing.staging import Abstract, Staged
from pir.tracing.static_values import depends_only_on
from pir.tracing.tracer import Tracer, active_trace, lift, value_of, wrap

NUMBER = Abstract(TensorType((), FLOAT64), weak=True)


def array_of(*shape: int) -> Abstract:
    return Abstract(TensorType(shape, FLOAT64))


def solver(version: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a version that takes functions, through which it may reach traced values."""
    vars(version)["takes_functions"] = True
    return version


def or_source_of(function: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Where a version refuses a call, capture SciPy's own Python, which can carry any state."""

    def decorate(version: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(version)
        def either(*args: Any, **kwargs: Any) -> Any:
            try:
                return version(*args, **kwargs)
            except _NeedsSourceError as refusal:
                try:
                    return own_source(function)(*args, **kwargs)
                except Error:
                    raise refusal from None

        return either

    return decorate


class _NeedsSourceError(UnsupportedError):
    """A refusal that came before the solver had added anything to the program."""


def as_arguments(args: Any) -> tuple[Any, ...]:
    return args if isinstance(args, tuple) else (args,)


def static_shape(x: Tracer, subject: str) -> tuple[int, ...]:
    if not x.type.is_static:
        raise ShapeError(f"expected {subject} to have a size that does not depend on the data")
    return x.shape


def shaped(result: Any, shape: tuple[int, ...], subject: str) -> Tracer:
    """What a user's function has returned, as an array of this shape."""
    if result is None:
        raise TypeMismatchError(f"expected {subject} to return numbers, found None", caller())
    x, wanted = lift(result), TensorType(shape, FLOAT64)
    if x.type.is_static and x.size != wanted.size:
        found = f"found shape {list(x.shape)}"
        raise ShapeError(f"expected {subject} to return shape {list(shape)}, {found}", caller())
    return wrap(reshape(x.value, shape))


def real_shaped(result: Any, shape: tuple[int, ...], subject: str) -> Tracer:
    x = shaped(result, shape, subject)
    if x.dtype.kind == "c":
        raise TypeMismatchError(f"expected {subject} to be real, found {x.dtype}", caller())
    return wrap(astype(x.value, FLOAT64))


def bound(function: Any, args: Sequence[Any]) -> Callable[..., Any]:
    """The user's function of traced arrays, with its further arguments given."""
    entry = captured(function)
    return lambda *xs: entry(*xs, *args)


def _stage(function: Callable[..., Tracer], parameters: Sequence[Abstract]) -> Staged:
    """Trace a function that a solver will call any number of times."""
    log = journal()

    def checked(*xs: Tracer) -> Tracer:
        active_trace().is_repeated = True
        with log.logging(scope := log.scope()):
            result = function(*xs)
        if active_trace().changed():
            refuse(
                "a solver's function writes to an array from outside it; make a new array in the "
                "function, and return that"
            )
        if not all(log.is_visible(saved.holder.target) for saved in scope.changed()):
            refuse(
                "a solver's function changes a variable or a container of the function around it; "
                "compute that from the solver's result"
            )
        return result

    with log.attempt(()) as undo:
        try:
            staged: Staged = stage(checked, parameters)
        except UnsupportedError as error:
            if type(error) is not UnsupportedError:
                raise
            undo()
            raise _NeedsSourceError(error.message, error.location) from error
    return staged


def _for_values(program: Program) -> Program:
    """Without what only derivatives need, which is most of a solver within the function."""
    return remove_dead_code(inline_rules(program))


class Traced:
    """A function of traced arrays with one result, as a function of IR values."""

    def __init__(self, function: Callable[..., Tracer], *parameters: Abstract) -> None:
        staged = _stage(function, parameters)
        self.type, self._hidden, self._arity = (
            staged.results[0].type,
            staged.hidden,
            len(parameters),
        )
        self._plain = _for_values(staged.program)
        self._silent = remove_dead_code(remove_effects(staged.program))
        self._varied = {i: x for i, x in enumerate(self._hidden, self._arity) if may_vary(x)}

    def _call(self, program: Program, *xs: Value) -> list[Value]:
        hidden, n = map(value_of, self._hidden), self._arity
        return call(builder(), program, [*xs[:n], *hidden, *xs[n:]])

    def __call__(self, *xs: Value) -> Value:
        """The value with the function's effects, for a search: it is not to be differentiated."""
        return self._call(self._plain, *xs)[0]

    def quietly(self, *xs: Value) -> Value:
        """The value with its derivatives, and without the prints and checks that a search has."""
        return self._call(self._silent, *xs)[0]

    def slope(self, position: int) -> Callable[..., Value]:
        """A function of the arguments and of a change in one of them, which gives the result's."""
        program = _for_values(remove_effects(tangents_only(self._silent, [position], [0])))
        return lambda *xs: self._call(program, *xs)[0]

    def probe(self, *positions: int) -> Callable[..., Sequence[Value]]:
        """Like `slope`, but with the value first, and with changes in all that it closes over.

        A solver does not know which derivatives will be taken. It resolves this one, whose
        direction has a part of each.
        """
        try:
            both = jvp(self._silent, [*positions, *self._varied], [0])
        except UnsupportedError:  # then so will any derivative be refused
            return lambda *xs: (y := self.quietly(*xs[: self._arity]), full_like(y, 0))
        program = _for_values(remove_effects(both))
        changes = [direction(value_of(x), i) for i, x in self._varied.items()]

        def value_and_change(*xs: Value) -> Sequence[Value]:
            y, change = self._call(program, *xs, *changes)
            return y, finite_or_zero(change)

        return value_and_change

    def switches(self, *moving: int) -> Switches | None:
        """Those that move with the arguments at these positions, or with what it closes over."""
        every = range(self._arity)
        if (readings := read_switches(self._silent, every, [*moving, *self._varied])) is None:
            return None
        try:
            rates = _for_values(remove_effects(tangents_only(readings, every, [1])))
        except UnsupportedError:
            return None
        sides, levels = _for_values(keep_outputs(readings, [0])), keep_outputs(readings, [1])
        programs = sides, levels, rates
        return Switches(*(lambda *xs, p=p: self._call(p, *xs)[0] for p in programs))


def may_vary(x: Any) -> bool:
    """Whether a derivative could be taken by this."""
    is_array = isinstance(x, Tracer) and isinstance(x.type, TensorType)
    return is_array and has_derivative(x.dtype) and not depends_only_on(x, ())


def direction(x: Value, seed: int) -> Value:
    """A change of about the size of each element, too irregular for its effects to cancel."""
    size, places = finite_or_zero(abs(x)), reshape(arange(builder(), product(dims(x))), dims(x))
    weights = 1 + apply("sin", astype(places, FLOAT64) * 2.4 + seed) / 2
    return astype(where(size > 0, size, 1) * weights, x.dtype)
