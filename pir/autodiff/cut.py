"""A minimum cut through the nodes of a graph, by augmenting paths."""

from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Generic, TypeAlias, TypeVar

Node = TypeVar("Node", bound=Hashable)

_Half: TypeAlias = tuple[int, bool]
"""A node is split in two, joined by an edge with its cost: (its number, whether past that edge)."""


def cheapest_cut(
    starts: Sequence[Node],
    successors: Callable[[Node], Iterable[Node] | None],
    cost: Callable[[Node], int],
) -> list[Node]:
    """The cheapest nodes that block every path from a start to an end.

    An end is a node whose successors are None. Of equal cuts, this is the nearest to the starts.
    """
    network = _Network(starts, successors, cost)
    for start in range(len(starts)):
        while network.augment((start, False)):
            pass
    blocked, numbered = network.blocked, enumerate(network.nodes)
    return [node for i, node in numbered if (i, False) in blocked and (i, True) not in blocked]


class _Network(Generic[Node]):
    def __init__(
        self,
        starts: Sequence[Node],
        successors: Callable[[Node], Iterable[Node] | None],
        cost: Callable[[Node], int],
    ) -> None:
        self.nodes = list(starts)
        self.ends: set[_Half] = set()
        self.room: dict[_Half, Counter[_Half]] = {}
        self.blocked: set[_Half] = set()
        """Reachable from a start, and with no way left to an end: the near side of the cut."""
        numbers = {node: i for i, node in enumerate(self.nodes)}
        for i, node in enumerate(self.nodes):  # which grows on the way
            self.room[i, False] = Counter({(i, True): cost(node)})
            self.room[i, True] = Counter()
            following = successors(node)
            if following is None:
                self.ends.add((i, True))
            for successor in following or ():
                if numbers.setdefault(successor, len(self.nodes)) == len(self.nodes):
                    self.nodes.append(successor)
                self.room[i, True][numbers[successor], False] = 1 << 200

    def augment(self, start: _Half) -> bool:
        came_from = {start: start}
        queue = deque([start])
        while queue and queue[0] not in self.ends:
            half = queue.popleft()
            for other, room in self.room[half].items():
                if room and other not in came_from and other not in self.blocked:
                    came_from[other] = half
                    queue.append(other)
        if not queue:
            self.blocked.update(came_from)
            return False
        path, half = [], queue[0]
        while half != start:
            path.append((came_from[half], half))
            half = came_from[half]
        flow = min(self.room[a][b] for a, b in path)
        for a, b in path:
            self.room[a][b] -= flow
            self.room[b][a] += flow
        return True
