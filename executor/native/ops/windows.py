"""Native forms of sliding windows, their adjoint, and the pixel shuffle."""

from collections.abc import Sequence

from executor.native.llvm.registers import Reg, constant
from executor.native.ops.arithmetic import narrowed
from executor.native.ops.shapes import given_shape
from executor.native.ops.tables import FormTable
from executor.native.runtime.faults import require_shape
from executor.native.values import half
from executor.native.values.positions import Index, every, same_shape
from executor.native.values.tensors import Buffer, Lazy, Tensor, allocate_for, elements, stored
from pir.dialects.tensor.images import CHANNELS, shuffle_steps
from pir.ir import Operation

FORMS = FormTable()


def _windowed(op: Operation, shape: Sequence[Reg]) -> list[Reg]:
    """The shape of the windows over a tensor of this shape."""
    window, stride, dilation = (op.attributes[key] for key in ("window", "stride", "dilation"))
    sizes = shape[-len(window) :]
    spans = [(k - 1) * d + 1 for k, d in zip(window, dilation, strict=True)]
    fits = every(size >= span for size, span in zip(sizes, spans, strict=True))
    require_shape(fits, f"a window that spans {spans} does not fit in {{}}", sizes)
    counts = [(n - span) // step + 1 for n, span, step in zip(sizes, spans, stride, strict=True)]
    return [*shape[: -len(window)], *map(constant, window), *counts]


def _source(op: Operation, index: Index) -> Index:
    stride, dilation = op.attributes["stride"], op.attributes["dilation"]
    n = len(stride)
    places = zip(index[-2 * n : -n], dilation, index[-n:], stride, strict=True)
    return [*index[: -2 * n], *(p * constant(d) + i * constant(s) for p, d, i, s in places)]


@FORMS.lazy("tensor.windows")
def _windows(op: Operation, x: Tensor) -> Tensor:
    return Lazy(x.dtype, _windowed(op, x.shape), lambda i: x.at(_source(op, i)), [x.stretched])


@FORMS.eager("tensor.overlap_add", fuses=lambda op: op.operands[:1])
def _overlap_add(op: Operation, x: Tensor, *sizes: Tensor) -> Tensor:
    last = given_shape(op, sizes)
    shape = [*x.shape[: -2 * len(last)], *last]
    wanted = _windowed(op, shape)
    require_shape(same_shape(wanted, x.shape), "expected shape {}, found {}", wanted, x.shape)
    total = allocate_for(op.result.tensor, shape)
    for index in elements(total):
        total.put(index, constant(0, half.in_registers(x.dtype)))
    for index in elements(x):
        source = _source(op, index)
        total.put(source, narrowed(total.at(source) + x.at(index), x.dtype))
    return total


@FORMS.eager("tensor.pixel_shuffle")
def _pixel_shuffle(op: Operation, x: Tensor) -> Tensor:
    factor, data_format = op.attributes["factor"], op.attributes["data_format"]
    channels = x.shape[data_format.index("C")]
    message = CHANNELS.format(factor**2, factor, "{}")
    require_shape(channels // factor**2 * factor**2 == channels, message, channels)
    split, order, shape = shuffle_steps(x.shape, factor, data_format)
    split = [constant(n) if isinstance(n, int) else n for n in split]
    whole, result = stored(x), allocate_for(op.result.tensor, shape)
    source = Buffer(x.dtype, split, whole.data, None)
    target = Buffer(x.dtype, [split[axis] for axis in order], result.data, None)
    for index in elements(source):
        target.put([index[axis] for axis in order], source.at(index))
    whole.release()
    return result
