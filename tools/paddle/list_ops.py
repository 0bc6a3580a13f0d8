"""Prints the table of Paddle's ops for docs/paddle.md.

python -m tools.paddle.list_ops
"""

from collections import defaultdict

from pir.ir.definition import DEFINITIONS
from pir.paddle.ops import control
from pir.paddle.ops.table import RULES

TOPICS = {"edges": "inputs, outputs, vecs", "control": "control flow", "arrays": "tensor arrays"}


def table():
    topics = defaultdict(set)
    for name, definition in DEFINITIONS.items():
        is_twin = name.endswith("_") and name[:-1] in RULES
        if definition.foreign and not is_twin and not name.endswith("_grad"):
            module = RULES[name].build.__module__ if name in RULES else control.__name__
            mark = "†" if f"{name}_grad" in RULES else ""
            topics[module.rpartition(".")[2]].add(f"`{name.removeprefix('pd_op.')}`{mark}")
    rows = (f"| {TOPICS.get(t, t)} | {' '.join(sorted(names))} |" for t, names in topics.items())
    return "\n".join(["| Topic | Ops |", "|---|---|", *sorted(rows)])


if __name__ == "__main__":
    print(table())
