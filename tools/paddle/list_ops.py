"""Prints the table of Paddle's ops for docs/paddle.md.

python -m tools.paddle.list_ops
"""

from pir.paddle.dialect import CONTROL_FLOW
from pir.paddle.ops import RULES, TOPICS


def row(topic, names):
    """An in-place form is listed only if the op has no other."""
    cells = (
        f"`{name.removeprefix('pd_op.')}`{'†' if f'{name}_grad' in RULES else ''}"
        for name in names
        if not (name.endswith("_") and name[:-1] in RULES)
    )
    return f"| {topic} | {' '.join(sorted(cells))} |"


def table():
    topics = {**TOPICS, "control flow": [definition.name for definition in CONTROL_FLOW]}
    return "\n".join(["| Topic | Ops |", "|---|---|", *sorted(map(row, topics, topics.values()))])


if __name__ == "__main__":
    print(table())
