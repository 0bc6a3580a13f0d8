"""The sparse ops as a program's text may use them, against dense NumPy."""

import numpy as np
import pytest

import pir
from pir.tracing.tracer import active_trace, apply, value_of, wrap

ROWS = np.array([2, 0, 0, 7, 1, -1, 2, 0, 1], np.int32)
COLUMNS = np.array([2, 0, 1, 0, 1, 1, 3, 0, 0], np.int32)
INSIDE = (ROWS >= 0) & (ROWS < 3) & (COLUMNS < 3)


def dense(values):
    made = np.zeros((*values.shape[:-1], 3, 3), values.dtype)
    np.add.at(made, (..., ROWS[INSIDE], COLUMNS[INSIDE]), values[..., INSIDE])
    return made


def factors(values):
    given = map(value_of, (values, ROWS, COLUMNS))
    return list(map(wrap, active_trace().builder.op("tensor.sparse_lu", *given, size=3)))


@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_stacks_broadcast_and_stray_entries_count_for_nothing(dtype, engine):
    values, x = np.arange(18, dtype=dtype).reshape(2, 1, 9) % 5, np.arange(12, dtype=dtype)

    def product(values, x):
        return apply("sparse_product", values, x[x >= 3].reshape(-1, 3), ROWS, COLUMNS, size=3)

    wanted = (dense(values) @ x[3:].reshape(3, 3, 1))[..., 0]
    np.testing.assert_array_equal(pir.jit(product, engine=engine)(values, x), wanted, strict=True)


@pytest.mark.parametrize("transposed", [False, True])
def test_a_stack_of_solves(transposed, engine):
    values, b = np.arange(1.0, 10), np.arange(12.0).reshape(2, 2, 3)

    def solve(values, b):
        matrix = values, ROWS, COLUMNS
        return apply("sparse_solve", b, *matrix, *factors(values), transposed=transposed)

    wanted = np.linalg.solve(dense(values).T if transposed else dense(values), b[..., None])
    np.testing.assert_allclose(pir.jit(solve, engine=engine)(values, b), wanted[..., 0])


@pytest.mark.parametrize("damaged", [1, 5, 7])
def test_damaged_factors_are_an_error(damaged, engine):
    def solve(values):
        parts = factors(values)
        parts[damaged] = parts[damaged] + 99
        return apply("sparse_solve", values[:3], values, ROWS, COLUMNS, *parts)

    with pytest.raises(pir.Error):
        pir.jit(pir.no_capture(solve), engine=engine)(np.arange(1.0, 10))
