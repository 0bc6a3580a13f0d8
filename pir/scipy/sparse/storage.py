"""What a sparse matrix holds in a trace, and how it converts from and to SciPy's."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self
from weakref import WeakValueDictionary

import numpy as np
from attrs import field, frozen
from scipy import sparse

from pir import numpy as xp
from pir.capture.exposure import Exposure
from pir.capture.stores import store
from pir.capture.variables import load, needs_python, refuse
from pir.ir.dtypes import DTYPES
from pir.numpy._arguments import static
from pir.scipy.sparse import patterns
from pir.scipy.sparse.chains import UNLINKED, Chains, without_spares
from pir.scipy.sparse.entries import Entries
from pir.scipy.sparse.patterns import Positions, is_known, shared
from pir.state.holders import Namespace, Place
from pir.state.journal import OUTSIDE, journal
from pir.tracing.surrogates import Parts, Surrogate, surrogate_class
from pir.tracing.tracer import Tracer, lift

FLAT_FORMATS = ("coo", "csc", "csr")
"""Their `data` is a vector of the entries' values. The others are kept in the order of CSR."""
KINDS = [
    getattr(sparse, f"{format}_{family}")
    for format in (*FLAT_FORMATS, "bsr", "dia", "dok", "lil")
    for family in ("array", "matrix")
]
Shape = tuple[int, ...]


def format_of(kind: type) -> str:
    return kind.__name__.partition("_")[0]


def in_format(kind: type, format: str | None) -> Any:
    """The class of another format: an array's if `kind` is, and a matrix's if not."""
    name = f"{format or format_of(kind)}_{kind.__name__.partition('_')[2]}"
    if getattr(sparse, name, None) not in KINDS:
        raise ValueError(f"Format {format} is unknown.")
    return getattr(sparse, name)


def as_2d(shape: Shape) -> tuple[int, int]:
    """A vector is kept as a row."""
    return (1, shape[0]) if len(shape) == 1 else (shape[0], shape[1])


def constant(x: Any, what: str) -> Any:
    """An argument that decides a shape or a pattern, as a Python value."""
    if isinstance(x, tuple | list):
        return tuple(constant(y, what) for y in x)
    return static(x, f"{what} of a sparse matrix")


@frozen
class _Frame:
    """A matrix without its values. Unless its pattern is known, that is among the arrays too."""

    kind: type
    shape: Shape
    pattern: tuple[Positions, ...] = field(eq=lambda arrays: tuple(map(id, arrays)))
    hides_zeros: bool = field(default=False, eq=False)

    def build(self, arrays: Sequence[Any]) -> Any:
        values, (rows, columns) = arrays[0], self.pattern or arrays[1:]
        if values.ndim != 1:
            refuse(f"a {self.kind.__name__} cannot be stacked or mapped over; use its `data`")
        if not is_known(*arrays):
            entries = Entries(values, rows, columns, as_2d(self.shape), self.hides_zeros)
            return journal().made(Stored.holding(self.kind, entries, self.shape))
        if self.hides_zeros and not values.all():
            values, rows, columns = (x[values != 0] for x in (values, rows, columns))
        format = format_of(self.kind)
        if format in ("csc", "csr"):
            axis = int(format == "csc")
            major, minor = (rows, columns)[:: -1 if axis else 1]
            starts = patterns.starts(major, as_2d(self.shape)[axis]).astype(minor.dtype)
            return self.kind((values, minor.copy(), starts), self.shape)
        positions = (rows.copy(), columns.copy())[-len(self.shape) :]
        return in_format(self.kind, "coo")((values, positions), self.shape).asformat(format)


def _structure(x: Any) -> tuple[Any, ...]:
    arrays = x.coords if x.format == "coo" else (x.indices, x.indptr)
    return x.shape, *(array.tobytes() for array in arrays)


class Stored(Surrogate):
    """Only in the COO format can two entries be at one position."""

    _kind: Any
    shape: Shape
    _entries: Entries
    _chains: Chains
    _is_exposed: Any
    """Whether code has seen its `data`. Any zeros that it writes there stay, as in SciPy."""

    @staticmethod
    def holding(kind: type, entries: Entries, shape: Shape | None = None) -> Any:
        """A matrix with just these entries, which must suit its format."""
        made: Any = object.__new__(_class_for(kind, shape or entries.shape))
        if format_of(kind) in ("dia", "dok", "lil"):
            entries = entries.pruned()
        journal().inherit([entries.rows, entries.columns, UNLINKED], OUTSIDE)  # none can change
        vars(made).update(_entries=entries, _chains=UNLINKED, _is_exposed=False)
        return made

    @staticmethod
    def new(kind: type, entries: Entries, shape: Shape | None = None) -> Any:
        """A matrix with values of its own, in the order of its format."""
        format = format_of(kind)
        if format != "coo":
            entries = entries.T.summed().T if format == "csc" else entries.summed()
        entries = entries.holding(lift(entries.values))
        return Stored.holding(kind, entries, shape)

    @staticmethod
    def parts_of(original: Any) -> Parts | None:
        if original.ndim > 2 or original.dtype not in DTYPES or max(original.shape) >= 2**31:
            return None
        flat = original if original.format in FLAT_FORMATS else original.tocsr()
        if flat.format != "coo" and not flat.has_canonical_format:
            (summed := flat.copy()).sum_duplicates()
            flat = flat if summed.nnz == flat.nnz else summed
        *rows, columns = flat.tocoo(copy=False).coords
        pattern = shared(rows[0] if rows else np.zeros_like(columns)), shared(columns)
        values = flat.data if flat.data.size == columns.size else flat.data[: columns.size]
        if flat is not original and original.format in FLAT_FORMATS:
            values.flags.writeable = False  # a write to it could not reach the duplicates
        return _Frame(type(original), original.shape, pattern), {"data": values}

    @staticmethod
    def of(original: Any) -> Surrogate | None:
        if (parts := Stored.parts_of(original)) is None:
            return None
        log, frame, values = journal(), parts[0], parts[1]["data"]
        assert isinstance(frame, _Frame)
        is_own = values is getattr(original, "data", None)
        if log.is_outside(original) and is_own:  # an input, so it may change freely
            log.note(vars(original), log.note(original))
            log.get(Place(Namespace(vars(original)), "data"))
            log.guards.expect(partial(_structure, original), _structure(original))
        elif log.is_outside(original):
            Exposure().reach(original)
        rows, columns = frame.pattern
        entries = Entries(values, rows, columns, as_2d(frame.shape))
        made: Surrogate = Stored.holding(frame.kind, entries, frame.shape)
        return made

    def parts(self) -> Parts:
        values, rows, columns, _, hides_zeros = self.entries
        frame = partial(_Frame, self._kind, self.shape, hides_zeros=hides_zeros is not False)
        if is_known(rows, columns):
            return frame((rows, columns)), {"data": values}
        return frame(()), {"data": values, "row": rows, "col": columns}

    def example(self) -> Any:
        if self.format == "dia":  # SciPy fails to multiply two that have no diagonal
            return self._kind((np.zeros((1, 1), self.dtype), [0]), self.shape)
        return self._kind(self.shape, dtype=self.dtype)

    @property
    def dtype(self) -> Any:
        return load(self._entries).values.dtype

    @property
    def format(self) -> str:
        return format_of(self._kind)

    def raw(self) -> tuple[Entries, Chains]:
        """The entries with any spare places, and the lists that link them."""
        entries = load(self._entries)
        if self._is_exposed is not False:
            hides_zeros = self._is_exposed is not True and entries.hides_zeros & ~self._is_exposed
            entries = entries._replace(hides_zeros=hides_zeros)
        return entries._replace(values=load(entries.values), shape=as_2d(self.shape)), self._chains

    @property
    def has_known_pattern(self) -> bool:
        return is_known(*patterns.settled_pair(*self.raw()[0][1:3]))

    @property
    def entries(self) -> Entries:
        """In the order of the format, and with the pattern known if it can be."""
        entries, chains = self.raw()
        rows, columns = patterns.settled_pair(entries.rows, entries.columns)
        entries = entries._replace(rows=rows, columns=columns)
        if chains.are_linked:
            return Stored.new(self._kind, without_spares(entries)).entries  # type: ignore[no-any-return]
        if is_known(rows) and not entries.values.type.is_static:
            return entries.holding(xp.reshape(entries.values, rows.shape))
        return entries

    @property
    def distinct_entries(self) -> Entries:
        return self.entries.summed() if self.format == "coo" else self.entries

    def dense(self) -> Any:
        return xp.reshape(self.entries.dense(), self.shape)

    def copy(self) -> Any:
        entries = self.entries
        return Stored.holding(self._kind, entries.holding(lift(entries.values)), self.shape)

    def assign(self, entries: Entries, chains: Chains = UNLINKED) -> Self:
        if journal().is_outside(self):
            needs_python(
                f"this {type(self).__name__} is from outside the function, so only the elements of "
                "its `data` can be changed; work on a copy"
            )
        self._store(_entries=entries, _chains=chains, _is_exposed=False)
        return self

    def _store(self, **attributes: Any) -> None:
        log, holder = journal(), Namespace(vars(self))
        log.note(holder.target, log.note(self))
        for name, value in attributes.items():
            store(Place(holder, name), value)

    def write(self, values: Tracer) -> Self:
        """Give the entries new values: in place, if `data` is an array that others may share."""
        entries = self.entries
        if self.format in FLAT_FORMATS and entries.values is self.raw()[0].values:
            entries.values[...] = values
            return self
        return self.assign(entries.holding(xp.astype(values, self.dtype)))


_CLASSES: WeakValueDictionary[tuple[type, Shape], type] = WeakValueDictionary()


def _class_for(kind: type, shape: Shape) -> type:
    """Each format and shape has a class, so that a loop takes neither for a part of its state."""
    if (found := _CLASSES.get((kind, shape))) is None:
        fixed = {"_kind": kind, "shape": shape, "__module__": __name__}
        found = _CLASSES[kind, shape] = type(
            kind.__name__, (surrogate_class(kind) or Stored,), fixed
        )
    return found
