"""Native forms of the Fourier, cosine and sine transforms: calls of SciPy's compiled pocketfft.

It exports no C functions, so a call takes the GIL and lends it the buffers as arrays. No Python
code runs, and nothing is copied.
"""

from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import Any

from attrs import frozen

from executor.native.llvm.registers import Reg, constant
from executor.native.llvm.symbols import external_object
from executor.native.ops.tables import FormTable
from executor.native.python.callbacks import call_compiled, call_kernel
from executor.native.runtime.faults import consume_fuel, require_shape
from executor.native.values.held import Held
from executor.native.values.positions import every
from executor.native.values.tensors import Tensor, allocate_for, stored
from pir.dialects.tensor.fourier import DCT, FFT, RFFT, TOO_SHORT, WRONG_HALF, least_length
from pir.ir import Operation

FORMS = FormTable()

_UNSCALED = 0


@cache
def _library() -> Any:
    """The module is private, so a SciPy that has moved it is left to the kernels."""
    try:
        return import_module("scipy.fft._pocketfft.pypocketfft")
    except ImportError:
        return None


@frozen
class _Routine:
    name: str

    def address(self) -> int:
        return id(getattr(_library(), self.name))


def _call_for(op: Operation, shape: Sequence[Reg], *n: Tensor) -> tuple[str, list[Any], Reg]:
    """The routine, its arguments after the data, and the result's length along the last axis."""
    given = op.attributes
    axes = given["axis"]
    size = shape[axes[-1]]
    if op.definition is FFT:
        return "c2c", [axes, not given["inverse"]], size
    if op.definition is RFFT:
        return "r2c", [axes, True], size // 2 + 1
    if op.definition is DCT:
        return "dst" if given["sine"] else "dct", [given["type"], axes], size
    length = n[0].item if n else constant(given["shape"][0])
    require_shape((length > 0) & (size == length // 2 + 1), WRONG_HALF, length, shape)
    return "c2r", [axes, length, False], length


@FORMS.eager("tensor.fft", "tensor.rfft", "tensor.irfft", "tensor.dct")
def _transform(op: Operation, x: Tensor, *n: Tensor) -> list[Held]:
    if _library() is None:
        return call_kernel(op, [x, *n])
    axes, least = op.attributes["axis"], constant(least_length(op))
    require_shape(every(x.shape[axis] >= least for axis in axes), TOO_SHORT, least, x.shape)
    shape = list(x.shape)
    name, options, shape[axes[-1]] = _call_for(op, x.shape, *n)
    data, result = stored(x), allocate_for(op.result.tensor, shape)
    routine = external_object(f"pocketfft.{name}", _Routine(name))
    call_compiled(routine, [data, *options, _UNSCALED, result])
    consume_fuel(10 * x.size + 1000)
    data.release()
    return [result]
