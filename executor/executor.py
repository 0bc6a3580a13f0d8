"""The entry points: `Executor` for users, and `compile_program` for pir's transforms."""

from collections.abc import Mapping
from functools import cache, lru_cache, partial
from typing import Any

from executor.engines import check_engine, compile_for_device
from executor.inputs import read_inputs
from pir.devices import HOST, RANKS, Device, Sharded
from pir.dialects.dist.ops import PIN
from pir.errors import InputError
from pir.ir import Program, verify
from pir.ir.backend import Compiled
from pir.ir.types import TensorType, Type, fits
from pir.passes import lower
from pir.passes.pipeline import Options
from pir.thread_stack import with_room
from pir.tracing.arrays import type_of

_SHAPES_KEPT = 32


@with_room
def compile_program(
    program: Program, engine: str, device: Device | None, options: Options
) -> Compiled:
    """Compile a verified program. One that pins a layout runs on that mesh, whatever its inputs."""
    if device is RANKS or any(op.definition is PIN for op in program.walk()):
        from executor import distributed  # it is slow to import

        return distributed.compile_program(program, engine, options)
    return compile_for_device(program, engine, device or HOST, options)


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
        settings: Any = {"optimize": optimize, "max_trips": max_trips, "check_nans": check_nans}
        self._recreate = partial(type(self), program, engine, **settings)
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

    def __reduce__(self) -> tuple[Any, ...]:
        return self._recreate, ()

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
