"""The one door to both engines."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache
from pkgutil import resolve_name
from typing import Any, TypeAlias, cast

from executor.inputs import read_inputs
from pir.devices import HOST, RANKS, Device
from pir.dialects.dist.ops import PIN
from pir.errors import InputError, listing, suggestion
from pir.ir import Program, verify
from pir.ir.types import TensorType, Type, fits
from pir.passes import lower
from pir.passes.pipeline import Options, prepare_for_engine
from pir.providers import provider
from pir.tracing.arrays import Sharded, type_of

Compiled: TypeAlias = Callable[[Sequence[Any]], Sequence[Any]]
"""Takes one value for each input, of exactly its type, and gives the outputs in order."""

ENGINES = {
    "native": "executor.native:compile_program",
    "interpreter": "executor.interpreter:compile_program",
}

_SHAPES_KEPT = 32
_DEFAULTS = Options()


def check_engine(engine: str) -> None:
    if engine not in ENGINES:
        raise InputError(
            f"expected one of the engines {listing(ENGINES)}, found {engine!r}"
            + suggestion(str(engine), ENGINES)
        )


def compile_program(
    program: Program, engine: str, device: Device | None = None, options: Options = _DEFAULTS
) -> Compiled:
    """Hand a verified program to the engine for its inputs' device, which is loaded on first use.

    One that pins a layout runs on the ranks of that mesh, whatever its inputs.
    """
    if device is RANKS or any(op.definition is PIN for op in program.walk()):
        return cast(Compiled, provider("distributed").compile_program(program, engine, options))
    if device is None or device is HOST:
        ready = prepare_for_engine(program, engine, options)
        return cast(Compiled, resolve_name(ENGINES[engine])(ready))
    ready = prepare_for_engine(program, None, options)
    return cast(Compiled, resolve_name(ENGINES["interpreter"])(ready, device))


class Executor:
    """A program, ready to run any number of times.

    It is compiled once for each set of input shapes. With `optimize=False` the engine gets the
    program as it stands, with none of the passes run on it. With `max_trips`, a loop that would
    take more trips than that is an error. With `check_nans`, so is the first op that makes a NaN.
    """

    def __init__(
        self,
        program: Program,
        engine: str = "native",
        *,
        optimize: bool = True,
        max_trips: int | None = None,
        check_nans: bool = False,
    ) -> None:
        check_engine(engine)
        verify(program)
        program = lower(program)
        if max_trips is not None and not (isinstance(max_trips, int) and 0 <= max_trips < 2**63):
            raise InputError(f"expected max_trips to be a count, found {max_trips!r}")
        self._inputs, self._outputs = program.inputs, list(program.outputs)
        options = Options(optimize, (), max_trips, check_nans)

        @lru_cache(_SHAPES_KEPT)
        def compiled(types: tuple[tuple[str, Type], ...]) -> Compiled:
            return compile_program(program, engine, None, options._replace(input_types=types))

        self._compiled = compiled
        self._sharded = cache(lambda: compile_program(program, engine, RANKS, options))
        self._open = [
            name
            for name, value in self._inputs.items()
            if optimize and isinstance(value.type, TensorType) and not value.type.is_static
        ]

    def run(self, inputs: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """The outputs by name, as arrays that the caller owns. The inputs are left alone."""
        if isinstance(inputs, Mapping) and any(isinstance(x, Sharded) for x in inputs.values()):
            return self._run_sharded(inputs)
        values = read_inputs(self._inputs, {} if inputs is None else inputs)
        types = tuple((n, TensorType(values[n].shape, values[n].dtype)) for n in self._open)
        results = self._compiled(types)(list(values.values()))
        return dict(zip(self._outputs, results, strict=True))

    def _run_sharded(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        sharded = {n: x for n, x in inputs.items() if isinstance(x, Sharded) and n in self._inputs}
        for name, x in sharded.items():
            if not fits(found := type_of(x), wanted := self._inputs[name].type):
                raise InputError(f"input {name!r}: expected {wanted}, found a sharded {found}")
        plain = {name: x for name, x in self._inputs.items() if name not in sharded}
        values = sharded | read_inputs(plain, {n: x for n, x in inputs.items() if n not in sharded})
        results = self._sharded()([values[name] for name in self._inputs])
        return dict(zip(self._outputs, results, strict=True))
