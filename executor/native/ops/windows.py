"""Native forms of sliding windows and their adjoint."""

from collections.abc import Sequence

from executor.native.llvm.registers import Reg, constant
from executor.native.ops.arithmetic import narrowed
from executor.native.ops.forms import form, lazy_form
from executor.native.ops.layout import view
from executor.native.ops.shapes import given_shape
from executor.native.runtime.faults import require, shape_fields
from executor.native.values import half
from executor.native.values.positions import Index, every, same_shape
from executor.native.values.tensors import Tensor, blank_for, elements
from pir.errors import ShapeError
from pir.ir import Operation


def _windowed(op: Operation, shape: Sequence[Reg]) -> list[Reg]:
    """The shape of the windows over a tensor of this shape."""
    window, stride, dilation = (op.attributes[key] for key in ("window", "stride", "dilation"))
    sizes = shape[-len(window) :]
    spans = [(k - 1) * d + 1 for k, d in zip(window, dilation, strict=True)]
    fits = every(size >= span for size, span in zip(sizes, spans, strict=True))
    message = f"a window that spans {spans} does not fit in {shape_fields(sizes)}"
    require(fits, ShapeError, message, *sizes)
    counts = [(n - span) // step + 1 for n, span, step in zip(sizes, spans, stride, strict=True)]
    return [*shape[: -len(window)], *map(constant, window), *counts]


def _source(op: Operation, index: Index) -> Index:
    stride, dilation = op.attributes["stride"], op.attributes["dilation"]
    n = len(stride)
    places = zip(index[-2 * n : -n], dilation, index[-n:], stride, strict=True)
    return [*index[: -2 * n], *(p * constant(d) + i * constant(s) for p, d, i, s in places)]


@lazy_form("tensor.windows")
def _windows(op: Operation, x: Tensor) -> Tensor:
    return view(x, _windowed(op, x.shape), lambda index: _source(op, index))


@form("tensor.overlap_add", fuses=lambda op: op.operands[:1])
def _overlap_add(op: Operation, x: Tensor, *sizes: Tensor) -> Tensor:
    last = given_shape(op, sizes)
    shape = [*x.shape[: -2 * len(last)], *last]
    wanted = _windowed(op, shape)
    message = f"expected shape {shape_fields(wanted)}, found {shape_fields(wanted)}"
    require(same_shape(wanted, x.shape), ShapeError, message, *wanted, *x.shape)
    total = blank_for(op.result.tensor, shape)
    for index in elements(total):
        total.put(index, constant(0, half.in_registers(x.dtype)))
    for index in elements(x):
        source = _source(op, index)
        total.put(source, narrowed(total.at(source) + x.at(index), x.dtype))
    return total
