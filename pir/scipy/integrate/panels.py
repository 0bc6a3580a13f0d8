"""Adaptive quadrature: splits the panel with the largest error, until the errors' sum will do.

The first panels of a finite range are QUADPACK's. Where that extrapolates towards a singular end,
this changes the variable to a square root, which makes the common singularities smooth. A steeper
power has a rule of its own, and at any other the splitting goes on.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pir.dialects.cf import lists
from pir.dialects.cf.control import repeat
from pir.dialects.tensor.elementwise import where
from pir.dialects.tensor.layout import concat, stack
from pir.dialects.tensor.shapes import apply, dim
from pir.ir import Value, types_of
from pir.scipy._solving.flow import (
    EPSILON,
    builder,
    constant,
    doubting,
    finite_or_zero,
    frozen,
    larger,
    loop,
    select,
    tabulate,
    update_if,
    zeros,
)
from pir.scipy._solving.functions import Traced, array_of
from pir.scipy.integrate import jumps, kronrod, powers

RUNNING, CONVERGED, OUT_OF_PANELS, AT_ROUNDING, NOT_FINITE = range(-1, 4)

_SQUARED_DEPTH, _SQUARED_TAIL_DEPTH = 3, 10
"""A tail waits longer: its points would move so far out that a fast decay overflows on its way."""
_PROBED_DEPTH = 5
_FREE_SPLITS = 300
"""So many splits towards the ends do not count against the limit: they stand for extrapolation."""
_INNER = -1
_UNRESOLVED = (
    "the derivative of this integral has not converged, so it may be wrong. If the integrand is "
    "singular at a place that moves, name that place in `points`"
)


class Panel(NamedTuple):
    """An interval, of which `near` is finite."""

    near: Value
    far: Value
    near_end: Any
    far_end: Any
    """Which limit or break point each side is, or `_INNER`. Below the first, only `far` is one."""
    sign: Any
    """1 if `far` is the upper side, and else -1."""
    depth: Any = 0
    reach: Any = 0.5
    """If `far` is infinite, the distance from `near` to the middle node.

    It is half of QUADPACK's, which has fewer nodes there, so that none lies further out than those.
    """

    @property
    def is_squared(self) -> Value:
        first = where(apply("isfinite", self.far), _SQUARED_DEPTH, _SQUARED_TAIL_DEPTH)
        return apply("logical_and", first <= self.depth, self.far_end != _INNER)

    def place(self, u: Value) -> Value:
        """The points at these fractions of the way from `far`."""
        share = where(self.is_squared, u * u, u)
        is_finite, far = apply("isfinite", self.far), finite_or_zero(self.far)
        outward = self.near + self.sign * self.reach * (1 - share) / share
        return where(is_finite, far + (self.near - far) * share, outward)

    def nodes(self) -> Value:
        """The fractions at which it is sampled. Close to an end, rounding moves them noticeably."""
        u = constant(kronrod.NODES)
        rounded = frozen(apply("sqrt", (self.place(u) - self.far) / (self.near - self.far)))
        return where(self.is_squared & apply("isfinite", self.far), rounded, u)

    def halves(self) -> tuple["Panel", "Panel"]:
        middle = self.place(where(apply("isfinite", self.far), 1 / 2, 1 / 3))
        depth, reach = self.depth + 1, self.reach + abs(middle - self.near) / 2
        return (
            Panel(middle, self.near, _INNER, self.near_end, -self.sign, depth, reach),
            Panel(middle, self.far, _INNER, self.far_end, self.sign, depth, reach),
        )

    def interior(self) -> tuple[Value, Value]:
        """Its sides in rising order, but the outermost node in place of an end."""
        nodes = self.place(constant(kronrod.NODES[[0, -1]]))
        far = where(self.far_end == _INNER, self.far, nodes[0])
        near = where(self.near_end == _INNER, self.near, nodes[1])
        return select(self.sign > 0, (near, far), (far, near))

    def samples(self, f: Callable[[Value], Value], columns: int) -> Value:
        x, u = self.place(constant(kronrod.NODES)), self.nodes()
        share, stretch = where(self.is_squared, u * u, u), where(self.is_squared, 2 * u, 1)
        width = self.sign * (finite_or_zero(self.far) - self.near)
        lengths = stretch * where(apply("isfinite", self.far), width, self.reach / share**2)
        return tabulate(len(kronrod.NODES), (columns,), lambda i: f(x[i])) * lengths[:, None]

    def as_power(self, samples: Value) -> tuple[Value, Value, Value]:
        """Whether the rule for a power holds here, and if so its integral and error."""
        unfit = constant(False), zeros(), zeros()
        return update_if(self.is_squared, unfit, lambda: powers.estimate(self.nodes(), samples))


class Tolerance(NamedTuple):
    absolute: Value
    relative: Value
    most_panels: Value


class Mesh(NamedTuple):
    panels: Value
    estimates: Value
    """For each panel that has been sampled: integrals, errors, and whether it is still whole."""
    integral: Value
    error: Value
    status: Any = RUNNING
    splits_at_ends: Any = 0


_Estimator: TypeAlias = Callable[[Panel], tuple[Value, Value]]


def first_panels(ends: Value) -> Value:
    """The panels between the limits, which come first and last, and the sorted break points."""
    count = dim(ends, 0)

    def add(i: Value, start: Value, panels: Value) -> Sequence[Value]:
        a, b = ends[start], ends[stop := i + 1]
        upward, downward = Panel(a, b, start, stop, 1.0), Panel(b, a, stop, start, -1.0)
        panel = select(apply("isfinite", a), upward, downward)
        is_due = (stop == count - 1) | ((a < b) & (b < ends[-1]))
        return update_if(is_due, (start, panels), lambda: (stop, lists.append(panels, *panel)))

    fields = types_of([builder().value(x) for x in Panel(ends[0], ends[0], 0, 0, 1.0)])
    return repeat(builder(), count - 1, [constant(0), lists.empty_list(builder(), fields)], add)[1]


def _sample_new_panels(mesh: Mesh, estimate: _Estimator) -> Value:
    def add(estimates: Value) -> Value:
        panel = Panel(*lists.get(mesh.panels, lists.length(estimates)))
        return lists.append(estimates, *estimate(panel), constant(True))

    return loop(mesh.estimates, lambda x: lists.length(x) < lists.length(mesh.panels), add)


def _refine(mesh: Mesh, estimate: _Estimator, tolerance: Tolerance) -> Mesh:
    estimates, nothing = _sample_new_panels(mesh, estimate), zeros(*mesh.error.shape)
    count = lists.length(estimates)

    def add(i: Value, *totals: Value) -> Sequence[Value]:
        return [a + b for a, b in zip(totals, lists.get(estimates, i), strict=False)]

    integral, error = repeat(builder(), count, [nothing, nothing], add)
    allowed = larger(tolerance.relative * abs(integral), tolerance.absolute)

    def compare(i: Value, *worst: Value) -> Sequence[Value]:
        excess = apply("max", where(error > allowed, lists.get(estimates, i)[1] / error, 0))
        return select(excess > worst[1], (i, excess), worst)

    worst, _ = repeat(builder(), count, [constant(0), constant(0.0)], compare)
    panel = Panel(*lists.get(mesh.panels, worst))
    is_free = panel.is_squared & (mesh.splits_at_ends < _FREE_SPLITS)
    # Below this width, the outermost node of a half could not be told from the panel's side.
    least = where(panel.is_squared, 1e6, 1e3) * EPSILON * abs(panel.near)
    status = constant(RUNNING)
    for code, holds in (
        (OUT_OF_PANELS, ~is_free & (count // 2 - mesh.splits_at_ends + 1 >= tolerance.most_panels)),
        (AT_ROUNDING, abs(panel.far - panel.near) < least),
        (CONVERGED, apply("all", error <= allowed)),
        (NOT_FINITE, ~apply("isfinite", error[0])),
    ):
        status = where(holds, code, status)
    mesh = mesh._replace(estimates=estimates, integral=integral, error=error, status=status)

    def split() -> Mesh:
        inner, outer = panel.halves()
        return mesh._replace(
            panels=lists.append(lists.append(mesh.panels, *inner), *outer),
            estimates=lists.replace(estimates, worst, nothing, nothing, constant(False)),
            splits_at_ends=mesh.splits_at_ends + is_free,
        )

    return update_if(status == RUNNING, mesh, split)


def _adapt(panels: Value, estimate: _Estimator, columns: int, tolerance: Tolerance) -> Mesh:
    row = array_of(columns).type
    estimates = lists.empty_list(builder(), [row, row, constant(True).type])
    mesh = Mesh(panels, estimates, zeros(columns), zeros(columns))
    return loop(mesh, lambda m: m.status == RUNNING, lambda m: _refine(m, estimate, tolerance))


def integrate(f: Traced, ends: Value, tolerance: Tolerance) -> Mesh:
    """The mesh for the value. An empty range has no samples, since it may be at a pole."""

    def estimate(panel: Panel) -> tuple[Value, Value]:
        def sampled() -> tuple[Value, Value]:
            samples = panel.samples(lambda x: f(x)[None], 1)
            is_power, integral, error = panel.as_power(samples[:, 0])
            return select(is_power, (integral, error), kronrod.estimate(samples))

        return update_if(ends[0] != ends[-1], (zeros(1), zeros(1)), sampled)

    return _adapt(first_panels(ends), estimate, 1, tolerance)


def _defeats_probe(panel: Panel, changes: Value) -> Value:
    """Whether to give up on the sensitivity in a panel at an end.

    It is taken at fixed places. Near a singularity that moves, it has no integral, or has one only
    closer to the end than the end is known.
    """
    outer, inner = (abs(changes[i]) * float(kronrod.NODES[i]) for i in (0, 1))
    is_narrow = abs(panel.far - panel.near) < 1e-5 * abs(panel.near)
    is_at_end = panel.is_squared & apply("isfinite", panel.far) & (panel.depth >= _PROBED_DEPTH)
    defeats: Value = is_at_end & ((outer > 0.9 * inner) | is_narrow)
    return defeats


def differentiable(f: Traced, ends: Value, tolerance: Tolerance) -> Value:
    """The integral as a plain sum to differentiate, on a mesh that also resolves a sensitivity.

    When an end moves, only its own panel stretches. That leaves jumps of the function where they
    are, and carries a singularity at the end along. Samples that overflow count as zero, since this
    mesh may reach further into a tail than that of the value.
    """
    probe, switches = f.probe(), f.switches()

    def estimate(panel: Panel) -> tuple[Value, Value]:
        samples = panel.samples(lambda x: stack(probe(x)), 2)
        integral, error = kronrod.estimate(finite_or_zero(samples))
        is_power, total, gap = panel.as_power(samples[:, 0])
        gaps = stack([gap, abs(total) * powers.error_of_change(samples[:, 0], samples[:, 1])])
        error = where(is_power, finite_or_zero(gaps), error)
        is_blind = _defeats_probe(panel, samples[:, 1]) & constant([False, True])
        return where(is_blind, 0, integral), where(is_blind, 0, error)

    generous = tolerance._replace(most_panels=4 * tolerance.most_panels)
    mesh = _adapt(first_panels(frozen(ends)), estimate, 2, generous)
    shifts = concat([finite_or_zero(ends) - frozen(finite_or_zero(ends)), zeros(1)])

    def add(i: Value, total: Value) -> Sequence[Value]:
        panel = Panel(*lists.get(mesh.panels, i))
        near, far = panel.near + shifts[panel.near_end], panel.far + shifts[panel.far_end]

        def with_panel() -> Value:
            stretched = panel._replace(near=near, far=far)
            samples = stretched.samples(lambda x: f.quietly(x)[None], 1)[:, 0]
            integral = update_if(
                panel.as_power(frozen(samples))[0],
                constant(kronrod.WEIGHTS) @ finite_or_zero(samples),
                lambda: powers.integral(stretched.nodes(), samples),
            )
            moved = jumps.in_panel(f, switches, *panel.interior()) if switches else 0
            return total + integral + moved

        return [update_if(lists.get(mesh.estimates, i)[2], total, with_panel)]

    total = repeat(builder(), lists.length(mesh.panels), [zeros()], add)[0]
    bearable = constant(np.array([1e-6, 1e-3])) @ abs(mesh.integral) + tolerance.absolute
    return doubting(total, (mesh.status != CONVERGED) & (mesh.error[1] > bearable), _UNRESOLVED)
