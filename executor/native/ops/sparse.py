"""Native forms of the sparse product and of the solve with factors. SuperLU is called back."""

from collections.abc import Iterator, Sequence

from executor.kernels.sparse import DAMAGED
from executor.native.llvm.flow import counting, when
from executor.native.llvm.memory import Variable, variable
from executor.native.llvm.registers import Reg, constant, select
from executor.native.ops.tables import FormTable
from executor.native.runtime.faults import consume_fuel, require_shape
from executor.native.values.positions import ORIGIN, Index, Position, Sweep, every, same_shape
from executor.native.values.tensors import Buffer, Tensor, allocate_for, blank, elements
from pir.dialects.tensor.sparse import Factors
from pir.ir import Operation, Value
from pir.ir.dtypes import INT64, UINT64

FORMS = FormTable()


def _get(x: Tensor, i: Reg, stack: Index = ()) -> Reg:
    return x.at([*stack, Position(i)])


def _put(x: Buffer, i: Reg, element: Reg, stack: Index = ()) -> None:
    x.put([*stack, Position(i)], element)


def _is_below(index: Reg, size: Reg) -> Reg:
    return index.to(UINT64) < size.to(UINT64)


def _cleared(x: Buffer) -> Buffer:
    for index in elements(x):
        x.put(index, constant(0, x.dtype))
    return x


def _vectors(x: Tensor) -> Iterator[Index]:
    """Loop over the leading axes."""
    rank = len(x.shape) - 1
    return (index[:rank] for index in Sweep(x.shape, rank, 1, x.stretched).over(range(rank)))


def _common_stack(a: Sequence[Reg], b: Sequence[Reg]) -> list[Reg]:
    rank, one = max(len(a), len(b)), constant(1)
    pairs = list(zip(*([*[one] * (rank - len(x)), *x] for x in (a, b)), strict=True))
    fits = every((m == n) | (m == 1) | (n == 1) for m, n in pairs)
    require_shape(fits, "the leading axes {} and {} do not broadcast", a, b)
    return [select(m == 1, n, m) for m, n in pairs]


def _in_stack(x: Tensor, stack: Index) -> Index:
    pairs = zip(stack[len(stack) - len(x.shape) + 1 :], x.shape, strict=False)
    return [Position(select(n == 1, ORIGIN.start, place.start)) for place, n in pairs]


def _flush(y: Buffer, stack: Index, row: Reg, total: Variable) -> None:
    """Add the sum of a run of entries in one row, which has been kept in a register."""
    with when(_is_below(row, y.shape[-1])):
        _put(y, row, _get(y, row, stack) + total.get(), stack)
    total.set(constant(0, y.dtype))


def _read_once(op: Operation) -> Sequence[Value]:
    values, _, *pattern = op.operands
    return [values, *pattern] if op.result.ndim == 1 else [values] * (values.ndim == op.result.ndim)


@FORMS.eager("tensor.sparse_product", fuses=_read_once)
def _product(
    op: Operation, values: Tensor, x: Tensor, rows: Tensor, columns: Tensor, *size: Tensor
) -> Tensor:
    fits = same_shape(rows.shape, columns.shape) & same_shape(rows.shape, values.shape[-1:])
    message = "expected a row and a column for each value, found shapes {}, {}, {}"
    require_shape(fits, message, values.shape, rows.shape, columns.shape)
    height = size[0].item if size else constant(op.attributes["size"])
    require_shape(height >= 0, "expected a size that is not negative, found {}", height)
    shape = [*_common_stack(values.shape[:-1], x.shape[:-1]), height]
    y = _cleared(allocate_for(op.result.tensor, shape))
    for stack in _vectors(y):
        consume_fuel(rows.size)
        of_values, of_x = _in_stack(values, stack), _in_stack(x, stack)
        row, total = variable(constant(-1)), variable(constant(0, y.dtype))
        for k in counting(0, rows.size):
            i, j = _get(rows, k).to(INT64), _get(columns, k).to(INT64)
            with when(i != row.get()):
                _flush(y, stack, row.get(), total)
                row.set(i)
            with when(_is_below(j, x.shape[-1])):
                total.set(total.get() + _get(values, k, of_values) * _get(x, j, of_x))
        _flush(y, stack, row.get(), total)
    return y


def _position(positions: Tensor, k: Reg, size: Reg) -> Reg:
    found = _get(positions, k).to(INT64)
    require_shape(_is_below(found, size), DAMAGED)
    return found


def _substitute(
    work: Buffer, triangle: Sequence[Tensor], diagonal: Tensor | None, is_transposed: bool
) -> None:
    """Solve in place with `U`, or without a diagonal `L`. Its own diagonal entries drop out."""
    (values, rows, starts), n = triangle, work.size
    require_shape((values.size == rows.size) & (starts.size == n + 1), DAMAGED)
    consume_fuel(values.size)
    for step in counting(0, n):
        j = step if (diagonal is None) != is_transposed else n - 1 - step
        first, stop = (_position(starts, k, values.size + 1) for k in (j, j + 1))
        x = variable(_get(work, j))
        if is_transposed:
            _put(work, j, constant(0, work.dtype))
            for k in counting(first, stop):
                x.set(x.get() - _get(values, k) * _get(work, _position(rows, k, n)))
        solved = x.get() if diagonal is None else x.get() / _get(diagonal, j)
        if not is_transposed:
            for k in counting(first, stop):
                i = _position(rows, k, n)
                _put(work, i, _get(work, i) - _get(values, k) * solved)
        _put(work, j, solved)


@FORMS.eager("tensor.sparse_solve", fuses=lambda op: op.operands[:1])
def _solve(op: Operation, b: Tensor, *operands: Tensor) -> Tensor:
    factors, n, is_transposed = Factors(*operands[3:]), b.shape[-1], op.attributes["transposed"]
    require_shape(every(x.size == n for x in factors[6:]), DAMAGED)
    direction = -1 if is_transposed else 1
    before, after = (factors.row_order, factors.column_order)[::direction]
    x, work = allocate_for(op.result.tensor, b.shape), _cleared(blank(b.dtype, [n], small=False))
    for stack in _vectors(x):
        for i in counting(0, n):
            _put(work, _position(before, i, n), _get(b, i, stack))
        for part in [(factors[:3], None), (factors[3:6], factors.diagonal)][::direction]:
            _substitute(work, *part, is_transposed)
        for i in counting(0, n):
            _put(x, i, _get(work, _position(after, i, n)), stack)
    work.release()
    return x
