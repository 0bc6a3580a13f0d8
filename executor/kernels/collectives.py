"""The kernels of the `dist` ops, which hand each op to the rank that runs on this thread."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, Protocol

from executor.kernels.tables import Kernel, KernelTable
from pir.devices import HOST, PORTABLE
from pir.dialects.dist.layouts import Mesh
from pir.dialects.dist.ops import AGREE, COORDINATE, RESHARD, ROLL, SPLICE
from pir.errors import RankError
from pir.ir import Operation

KERNELS = KernelTable()


class Communicator(Protocol):
    """One rank of a mesh. `executor.distributed` implements it."""

    @property
    def mesh(self) -> Mesh: ...

    def bind(self, op: Operation) -> Callable[..., Any]:
        """A function of a communicator and the operands, which serves any rank of this mesh."""


COMMUNICATOR: ContextVar[Communicator | None] = ContextVar("communicator", default=None)


def _bind(op: Operation) -> Kernel:
    bound: dict[Mesh, Callable[..., Any]] = {}

    def run(*operands: Any) -> Any:
        if (rank := COMMUNICATOR.get()) is None:
            raise RankError("a local program needs ranks; run its function on DistTensors")
        function = bound.get(rank.mesh) or bound.setdefault(rank.mesh, rank.bind(op))
        return function(rank, *operands)

    return run


for _definition in (COORDINATE, RESHARD, ROLL, SPLICE, AGREE):
    for _backend in (HOST.library, PORTABLE):
        KERNELS.binder(_definition.name, backend=_backend)(_bind)
