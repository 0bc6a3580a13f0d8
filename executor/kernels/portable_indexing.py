"""Reads and updates by subscript for other array libraries, made of rising slices and `take`.

The array API standard cannot write at an array of indices, so only torch does that on its device.
"""

import math
from functools import partial
from typing import Any

from executor.kernels.tables import KernelTable
from pir.devices import Device
from pir.dialects.tensor.subscripts import key_of, select
from pir.errors import IndexingError, ShapeError

KERNELS = KernelTable()


class _Indexer:
    """Applies one subscript to one array.

    `x[self.basic]` keeps the axes that slices and index arrays select from. The selection is held
    in a plain layout: the axes of the index arrays first, then those of the slices, all rising.
    """

    def __init__(self, xp: Any, x: Any, at: str, operands: tuple[Any, ...]) -> None:
        self.xp = xp
        selection = select(key_of(at, [i if i.ndim else int(i) for i in operands]), x.ndim)
        basic: list[Any] = [slice(None)] * x.ndim
        ranges = [w and range(*w[1].indices(x.shape[w[0]])) for w in selection.windows]
        for window, steps in zip(selection.windows, ranges, strict=True):
            if window is not None and steps is not None:
                rising = steps if steps.step > 0 else steps[::-1]
                basic[window[0]] = (
                    slice(rising[0], rising[-1] + 1, rising.step) if steps else slice(0, 0)
                )
        arrays = {axis: i for axis, i in selection.points if not isinstance(i, int)}
        for axis, i in selection.points:
            if axis not in arrays:
                basic[axis] = _wrapped(i, i, i, axis, x.shape[axis])
        self.basic = (*basic, ...)
        alike = zip(arrays, xp.broadcast_arrays(*arrays.values()), strict=True) if arrays else ()
        self.indices = [self._checked(i, axis, x.shape[axis]) for axis, i in alike]

        left = [axis for axis in range(x.ndim) if not isinstance(basic[axis], int)]
        self.order = tuple(sorted(range(len(left)), key=lambda i: left[i] not in arrays))
        """The permutation that puts first the axes which index arrays select from."""
        points = tuple(self.indices[0].shape) if arrays else ()
        slices = [steps for steps in ranges if steps is not None]
        self.plain_shape = (*points, *map(len, slices))
        self.falling = tuple(i for i, steps in enumerate(slices, len(points)) if steps.step < 0)
        self.padded_shape = (*points, *(1 if steps is None else len(steps) for steps in ranges))
        """The plain shape, with the axes that None adds."""
        self.final = list(range(len(points), len(self.padded_shape)))
        self.final[selection.position : selection.position] = range(len(points))
        """The order of the padded axes in NumPy's result."""

    def _checked(self, indices: Any, axis: int, size: int) -> Any:
        if not math.prod(indices.shape):
            return indices
        return _wrapped(indices, int(self.xp.min(indices)), int(self.xp.max(indices)), axis, size)

    def _flipped(self, plain: Any) -> Any:
        return self.xp.flip(plain, axis=self.falling) if self.falling else plain

    def read(self, x: Any) -> Any:
        xp, plain, n = self.xp, x[self.basic], len(self.indices)
        if self.indices:
            plain, flat = xp.permute_dims(plain, self.order), 0
            for indices, size in zip(self.indices, plain.shape, strict=False):
                flat = flat * size + indices
            rows = xp.reshape(plain, (math.prod(plain.shape[:n]), *plain.shape[n:]))
            plain = xp.reshape(xp.take(rows, xp.reshape(flat, (-1,)), axis=0), self.plain_shape)
        else:  # a view would keep the whole array from being updated in place
            plain = xp.asarray(plain, copy=True)
        padded = xp.reshape(self._flipped(plain), self.padded_shape)
        return xp.permute_dims(padded, tuple(self.final))

    def to_plain(self, new: Any) -> Any:
        shape = [self.padded_shape[axis] for axis in self.final]
        if list(new.shape) != shape:
            raise ShapeError(f"expected new elements of shape {shape}, found {list(new.shape)}")
        padded = self.xp.permute_dims(new, tuple(map(self.final.index, range(new.ndim))))
        return self._flipped(self.xp.reshape(padded, self.plain_shape))


def _wrapped(index: Any, lowest: int, highest: int, axis: int, size: int) -> Any:
    for i in (lowest, highest):
        if not -size <= i < size:
            raise IndexingError(f"index {i} is out of bounds for axis {axis} with size {size}")
    return index % size if lowest < 0 else index


@KERNELS.portable("tensor.index")
def _index(device: Device, x: Any, *indices: Any, at: str) -> Any:
    return _Indexer(device.xp, x, at, indices).read(x)


def _put_in_torch(indexer: _Indexer, x: Any, new: Any, adds: bool) -> None:
    view = x[indexer.basic].permute(indexer.order)
    indices = [i.reshape(-1) for i in indexer.indices]
    new = new.reshape(len(indices[0]), *view.shape[len(indices) :])
    if not adds:  # which of two equal indices wins is left open, so only the last is written
        flat = sum(i * math.prod(view.shape[a + 1 : len(indices)]) for a, i in enumerate(indices))
        ordered, order = flat.sort(stable=True)  # type: ignore[union-attr]
        last = indexer.xp.concat([order[:-1][ordered[:-1] != ordered[1:]], order[-1:]])
        indices, new = [i[last] for i in indices], new[last]
    view.index_put_(tuple(indices), new, accumulate=adds)


def _update(adds: bool, device: Device, x: Any, new: Any, *indices: Any, at: str) -> Any:
    indexer = _Indexer(device.xp, x, at, indices)
    new = indexer.to_plain(new)
    if not indexer.indices:
        x[indexer.basic] = x[indexer.basic] + new if adds else new
    elif device.library == "torch":
        _put_in_torch(indexer, x, new, adds)
    else:
        raise NotImplementedError
    return x


KERNELS.portable("tensor.index_set")(partial(_update, False))
KERNELS.portable("tensor.index_add")(partial(_update, True))
