"""The running sums of cotangents within one backward region."""

from pir.dialects.cf.lists import add, conform, cotangent_type, zeros_like
from pir.ir import Value
from pir.ir.core import Cotangent, Sparse


class Cotangents:
    """Zeros stay symbolic, and a sparse term waits until there is a dense sum to add it to."""

    def __init__(self, active: set[Value]) -> None:
        self.active = active
        self._dense: dict[Value, Value] = {}
        self._sparse: dict[Value, list[Sparse]] = {}

    def __contains__(self, primal: object) -> bool:
        return primal in self._dense or primal in self._sparse

    def add(self, primal: Value, term: Cotangent) -> None:
        if term is None or primal not in self.active:
            return
        if isinstance(term, Sparse):
            self._sparse.setdefault(primal, []).append(term)
        else:
            term = conform(term, cotangent_type(primal.type))
            self._dense[primal] = add(self._dense[primal], term) if primal in self._dense else term
        if primal in self._dense:
            for sparse in self._sparse.pop(primal, ()):
                self._dense[primal] = sparse.add_to(self._dense[primal])

    def take(self, primal: Value) -> Value:
        """Remove the sum so far, and return it as a value even if it is zero."""
        if primal not in self._dense:
            if primal not in self._sparse:
                return zeros_like(primal)
            self.add(primal, zeros_like(primal))
        return self._dense.pop(primal)

    def take_if_any(self, primal: Value) -> Value | None:
        return self.take(primal) if primal in self else None

    def take_if_dense(self, primal: Value) -> Value | None:
        return self._dense.pop(primal, None)
