"""Native forms of the ops that make and split complex tensors.

A complex tensor is always a buffer in a block, in which the parts alternate as they do in NumPy,
C and LAPACK. It is never in a register.
"""

from executor.native.llvm.memory import offset, store
from executor.native.llvm.registers import constant, joined, shuffle, splat
from executor.native.ops.tables import FormTable, all_operands
from executor.native.runtime.faults import require_shape
from executor.native.values.positions import lanes_of, same_shape
from executor.native.values.tensors import Buffer, Lazy, Tensor, allocate_for, elements
from pir.dialects.tensor.complex import IMAG
from pir.ir import Operation

FORMS = FormTable()


@FORMS.lazy("tensor.real", "tensor.imag")
def _part(op: Operation, z: Buffer) -> Tensor:
    dtype = op.result.dtype
    first = offset(z.data, constant(int(op.definition is IMAG)), dtype)
    return Lazy(dtype, z.shape, Buffer(dtype, z.shape, first, None, [2 * n for n in z.strides]).at)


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
