"""The native form of the pixel shuffle."""

from executor.native.llvm.registers import constant
from executor.native.ops.forms import form
from executor.native.runtime.faults import require
from executor.native.values.tensors import Buffer, Tensor, blank_for, elements, stored
from pir.dialects.tensor.images import CHANNELS, shuffle_steps
from pir.errors import ShapeError
from pir.ir import Operation


@form("tensor.pixel_shuffle")
def _pixel_shuffle(op: Operation, x: Tensor) -> Tensor:
    factor, data_format = op.attributes["factor"], op.attributes["data_format"]
    channels = x.shape[data_format.index("C")]
    message = CHANNELS.format(factor**2, factor, "{}")
    require(channels // factor**2 * factor**2 == channels, ShapeError, message, channels)
    split, order, shape = shuffle_steps(x.shape, factor, data_format)
    split = [constant(n) if isinstance(n, int) else n for n in split]
    whole, result = stored(x), blank_for(op.result.tensor, shape)
    source = Buffer(x.dtype, split, whole.data, None)
    target = Buffer(x.dtype, [split[axis] for axis in order], result.data, None)
    for index in elements(source):
        target.put([index[axis] for axis in order], source.at(index))
    whole.release()
    return result
