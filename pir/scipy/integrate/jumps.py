"""What a jump of the user's function adds to the derivatives of an integral, when its place moves.

Each term here is zero in value. For as long as the jump is delayed, the formula before it holds in
place of the one after. The midpoint rule over that delay gives the first two derivatives exactly.
"""

from collections.abc import Sequence

from pir.dialects.tensor.shapes import apply, full_like
from pir.ir import Value
from pir.scipy._solving.flow import constant, finite_or_zero, frozen, update_if, zeros
from pir.scipy._solving.functions import Traced
from pir.scipy._solving.switches import Switches
from pir.scipy.integrate.marching import Segment
from pir.scipy.integrate.systems import System


def in_panel(f: Traced, switches: Switches, low: Value, high: Value) -> Value:
    def term() -> Value:
        before, after, switch = switches.crossing(lambda x: [x], low, high)
        path = lambda delay: [before if delay is None else before + delay]  # noqa: E731
        delay = switches.delay(switch, path, constant(1.0))
        return delay * finite_or_zero(f.quietly(before + delay / 2) - f.quietly(after + delay / 2))

    return update_if(switches.differ([low], [high]), zeros(), term)


def _flow(f: Traced, t: Value, y: Value, h: Value) -> Value:
    """The change in `y` over a time `h`."""
    return h * f.quietly(t + h / 2, y + h / 2 * f.quietly(t, y))


def in_step(
    f: Traced, switches: Switches, system: System, span: Value, step: Segment, end: Sequence[Value]
) -> Value:
    """The term for the state at the end of a step. `end` has the time and the state there."""
    fixed, first = Segment(*map(frozen, step)), step.coefficients[0]

    def along(t: Value) -> Sequence[Value]:
        return t, apply("where", t == end[0], frozen(end[1]), fixed.at(t))

    def term() -> Value:
        before, after, switch = switches.crossing(along, fixed.start, frozen(end[0]))
        early, late = along(before)[1], along(after)[1]
        change = step.at(before) - frozen(step.at(before))
        incoming = frozen(f.quietly(before, early))
        # At a state that rests on a border, a jump and its pace are both mere rounding.
        jump = abs((incoming - frozen(f.quietly(after, late))) * span) > system.scale(early)

        def path(delay: Value | None) -> Sequence[Value]:
            y = early + change
            return (
                (before, y) if delay is None else (before + delay, y + _flow(f, before, y, delay))
            )

        def moved() -> Value:
            delay = switches.delay(switch, path, constant(1.0), incoming)
            gained = _flow(f, before, early + change, delay)
            return finite_or_zero(gained + _flow(f, after + delay, late + change + gained, -delay))

        return update_if(apply("any", jump), full_like(first, 0), moved)

    return update_if(switches.differ([step.start, first], end), full_like(first, 0), term)
