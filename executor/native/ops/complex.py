"""Native forms of the ops that make and split complex tensors.

A complex tensor is always a buffer in a block, in which the parts alternate as they do in NumPy,
C and LAPACK. It is never in a register.
"""

from executor.native.llvm.memory import offset, store
from executor.native.llvm.registers import joined, shuffle, splat
from executor.native.ops.tables import FormTable, all_operands
from executor.native.runtime.faults import require_shape
from executor.native.values.positions import lanes_of, same_shape
from executor.native.values.tensors import Buffer, Lazy, Tensor, allocate_for, elements
from pir.dialects.tensor.complex import IMAG
from pir.ir import Operation
from pir.ir.dtypes import is_complex, real_dtype

FORMS = FormTable()


def parts_of(x: Buffer) -> list[Buffer]:
    """Views of the real and the imaginary part. A real buffer is its own only part."""
    if not is_complex(x.dtype):
        return [x]
    dtype, strides = real_dtype(x.dtype), [2 * n for n in x.strides]
    return [Buffer(dtype, x.shape, offset(x.data, i, dtype), None, strides) for i in (0, 1)]


@FORMS.lazy("tensor.real", "tensor.imag")
def _part(op: Operation, z: Buffer) -> Tensor:
    return Lazy(op.result.dtype, z.shape, parts_of(z)[op.definition is IMAG].at)


@FORMS.eager("tensor.complex", fuses=all_operands)
def _complex(op: Operation, re: Tensor, im: Tensor) -> Tensor:
    message = "expected one shape, found {} and {}"
    require_shape(same_shape(re.shape, im.shape), message, re.shape, im.shape)
    z = allocate_for(op.result.tensor, re.shape)
    both = Lazy(re.dtype, z.shape, re.at, [re.stretched, im.stretched])
    for index in elements(both):
        n = lanes_of(index)
        parts = joined(splat(re.at(index), n), splat(im.at(index), n))
        store(z.address(index), shuffle(parts, [i + k for i in range(n) for k in (0, n)]))
    return z
