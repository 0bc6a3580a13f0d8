"""When a loop with a budget of checkpoints keeps a state. These build integer code in the program.

A checkpoint is a record of (trip, level, state), and they form a stack in order of trip.

While the number of trips is unknown, the schedule is that of Wang, Moin and Iaccarino. Every
state is kept at level 0 until the stack is full. Then one checkpoint of the next level replaces
those of the last, so that a level counts how often the trips before it will be repeated. There are
two differences. A level's checkpoints are dropped at once, where that method drops one a trip. And
those of level 0, which are most of the writes and seldom last, are counted but never stored.

On the way back the number is known, and each gap is filled by Griewank's binomial schedule. With
`s` checkpoints and `r` repeats, both reach C(s + r, r) trips.
"""

from collections.abc import Sequence

from pir.dialects.cf.lists import append, get, length, split_last
from pir.dialects.tensor.elementwise import where
from pir.dialects.tensor.shapes import apply
from pir.ir import Value

_PERMANENT = 2**62
"""The level of the first state, which nothing could compute again."""


def store_checkpoint(
    kept: Value, budget: int, trip: Value, state: Sequence[Value]
) -> Sequence[Value]:
    """The checkpoints with the state before `trip`, and the trip at which the next one is due."""
    builder = kept.builder

    def with_room() -> Sequence[Value]:
        return [append(kept, trip, where(trip == 0, _PERMANENT, 1), *state)]

    def when_full() -> Sequence[Value]:
        level = get(kept, -1)[1]

        def drop(kept: Value) -> Sequence[Value]:
            rest = split_last(kept)[0]
            return get(rest, -1)[1] == level, rest

        (rest,) = builder.loop(True, [kept], drop)
        return [append(rest, trip, level + 1, *state)]

    if budget == 1:
        return *with_room(), builder.constant(_PERMANENT)
    (more,) = builder.branch(length(kept) < budget, with_room, when_full)
    return more, trip + 1 + (budget - length(more))


def stride(states: Value, slots: Value) -> Value:
    """How far to go before the next checkpoint, to reverse two or more states.

    `slots` counts the free checkpoints, and the one that holds the first of the states.
    """

    def repeat_more(repeats: Value, reach: Value) -> Sequence[Value]:
        repeats, reach = repeats + 1, reach * (slots + repeats + 1) // (repeats + 1)
        return reach * (slots + repeats + 1) // (repeats + 1) < states, repeats, reach

    # The most repeats that are too few, and how many states they reach.
    repeats, reach = states.builder.loop(slots + 1 < states, [0, 1], repeat_more)
    return apply("minimum", reach, states - reach * slots // (slots + repeats))
