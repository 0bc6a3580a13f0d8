"""All that pir asks of the executor, which `executor/backend.py` implements.

The executor imports pir, so pir finds it by name, on first use. `Program` itself calls the backend,
and so a program crosses this interface as its main block.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cache
from pkgutil import resolve_name
from typing import Any, NamedTuple, Protocol, TypeAlias, cast

from pir.devices import Device
from pir.ir.core import Block, Operation
from pir.ir.types import Array
from pir.location import Location

Compiled: TypeAlias = Callable[[Sequence[Any]], Sequence[Any]]
"""Takes one value for each input, of exactly its type, and returns the outputs in order."""

CompiledByName: TypeAlias = Callable[[Mapping[str, Any]], Sequence[Any]]
"""Takes a user's inputs by name, which it checks and converts, and returns the outputs in order."""


class Finding(NamedTuple):
    """A line of the report that `pir.explain` gives."""

    location: Location
    depth: int
    text: str


class World(Protocol):
    """The processes that run a script together."""

    index: int
    """Which of them this one is."""
    processes: int

    def leave(self) -> None:
        """Wait for the other processes to end too."""


class Distributed(Protocol):
    """The run-time half of `pir.distributed`, which documents these names."""

    @property
    def DistTensor(self) -> type: ...
    def shard(self, array: Any, mesh: Any, dims_mapping: Sequence[int]) -> Any: ...
    def from_shards(self, shards: Any, shape: Sequence[int], *layout: Any) -> Any: ...
    def traffic(self) -> AbstractContextManager[Any]: ...
    def world(self) -> World: ...


class Backend(Protocol):
    def evaluate(self, op: Operation, arrays: Sequence[Array]) -> Any:
        """Run one op on NumPy arrays, and return its result, or a tuple if it has several."""

    def check_engine(self, engine: str) -> None:
        """Raise an error unless there is an engine of this name."""

    def compile(
        self,
        main: Block,
        engine: str,
        device: Device | None = None,
        *,
        optimize: bool = True,
        check_nans: bool = False,
        keeps_memory: bool = True,
    ) -> Compiled:
        """Compile a program that is verified and lowered."""

    def load(self, main: Block) -> CompiledByName:
        """Verify and lower any program. It is compiled for each set of shapes that it meets."""

    def export(
        self, main: Block, name: str, triple: str | None, cpu: str | None
    ) -> tuple[bytes, str]:
        """Any program as an object file and a C header, which declares a function of this name."""

    def profile(self, main: Block, inputs: Mapping[str, Any], earlier: Mapping[str, float]) -> Any:
        """Run a program once with counters. `earlier` has the seconds of the stages before this."""

    def explain(self, main: Block) -> dict[str, list[Finding]]:
        """What the native engine would make of a program, under headings."""

    def kernel(self, op: str, library: str, dtypes: Iterable[Any] | None) -> Callable[[Any], Any]:
        """A decorator that registers a function as a kernel of the op with this name."""

    def forget_kernels(self, op: str) -> None:
        """Drop the kernels of an op that is being defined again."""

    def distributed(self) -> Distributed: ...


@cache
def backend() -> Backend:
    return cast(Backend, resolve_name("executor.backend:BACKEND"))
