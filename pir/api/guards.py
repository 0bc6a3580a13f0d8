"""The facts about outside state that a compilation relies on. Each call checks them first."""

from typing import Any

import numpy as np

from pir.errors import UnsupportedError
from pir.location import caller
from pir.tracing.heap import Snapshot, is_same
from pir.tracing.holders import Saved
from pir.tracing.tracer import DynamicList, Trace, Tracer


def _layout(x: Any) -> Any:
    return x.shape, x.dtype, x.flags.c_contiguous or x.strides


class Guards:
    def __init__(self, saved: list[Saved], trace: Trace) -> None:
        self.hidden = trace.hidden
        """The hidden inputs. If a variable is rebound to an array of the same type, so is this."""
        self._saved = saved
        self._layouts = [(i, _layout(x)) for i, x in enumerate(trace.hidden) if _is_array(x)]
        specialized = [trace.sources[value] for value in trace.specialized]
        used = [x for x in specialized if id(x) in trace.arrays] + list(trace.guarded.values())
        self._contents = {id(x): (x, x.shape, x.tobytes()) for x in used}

    def hold(self) -> bool:
        for saved in self._saved:
            if not saved.is_current() and not self._follow_changes():
                return False
        for i, layout in self._layouts:
            if _layout(self.hidden[i]) != layout:
                return False
        for array, shape, contents in self._contents.values():
            if array.shape != shape or array.tobytes() != contents:
                return False
        return True

    def _follow_changes(self) -> bool:
        """Accept changes that only rebind equal numbers or input arrays. Returns whether all do."""
        inputs = {id(x) for x in self.hidden if _is_array(x)} - set(self._contents)
        now = [Saved(saved.holder) for saved in self._saved]
        successors: dict[int, Any] = {}
        for saved, current in zip(self._saved, now, strict=True):
            if len(saved.values) != len(current.values):
                return False
            for old, new in zip(saved.values, current.values, strict=True):
                if id(old) in inputs and _is_array(new) and _layout(old) == _layout(new):
                    if successors.setdefault(id(old), new) is not new:
                        return False
                elif not is_same(old, new):
                    return False
        hidden = [successors.get(id(x), x) for x in self.hidden]
        if len(set(map(id, hidden))) < len(set(map(id, self.hidden))):
            return False
        if any(self._is_in_tuple(x) for x in self.hidden if successors.get(id(x), x) is not x):
            return False
        self.hidden, self._saved = hidden, now
        return True

    def _is_in_tuple(self, array: Any) -> bool:
        tuples = (x for saved in self._saved for x in saved.values if isinstance(x, tuple))
        return any(x is array for x in Snapshot(tuples).arrays())


def _is_array(x: Any) -> bool:
    return isinstance(x, np.ndarray)


def refuse_leaks(before: Snapshot, trace: Trace) -> None:
    """Refuse a function that stored a traced value in outside state, where it would be invalid."""
    originals = {id(read.tracer): read.array for read in trace.arrays.values()}
    for saved in before.changed():
        holder, old = saved.holder, dict(zip(saved.keys, saved.values, strict=False))
        for key, new in zip(holder.keys(), holder.values(), strict=False):
            if id(new) in originals:
                holder.put(key, originals[id(new)])
            elif new is not old.get(key) and _is_traced(new):
                before.restore()
                raise UnsupportedError(
                    f"the function leaves a traced value in `{holder.name(key)}`, which outlives "
                    "the call; return it instead, or write it into an array with `a[...] = x`",
                    caller(),
                )


def _is_traced(x: Any) -> bool:
    return any(isinstance(part, Tracer | DynamicList) for part in Snapshot([x]).seen.values())
