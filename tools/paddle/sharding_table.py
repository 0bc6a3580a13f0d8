"""Prints the layouts that pir's rules infer for each row of a table, as one JSON object a line.

    python tools/paddle/sharding_table.py ROWS.jsonl

A row has a Paddle `op` with its `attrs`, a `direction`, a `mesh`, and `inputs` (in reverse also
`outputs`), each a `shape` and a `dims_mapping`. The answer is the layouts in which the op can run
shard by shard, with nothing exchanged. Where pir has the op, that op's rule is asked. What pir
composes of several ops gets the rule of its family.
"""

import json
import math
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from attrs import evolve

import pir
from pir.dialects.dist.layouts import read_layout
from pir.dialects.tensor.shapes import broadcast_shapes
from pir.ir import Value
from pir.ir.attributes import normal_axis
from pir.ir.dimensions import Signature, along, broadcasting, contracting, reducing
from pir.ir.types import Shape
from pir.sharding.rules import infer_cuts, layouts_for, signature_of


def of_op(name: str, *shapes: Shape, **attributes: Any) -> Signature:
    builder = pir.Builder()
    result: Value = builder.op(
        f"tensor.{name}", *(builder.input(str(i), x) for i, x in enumerate(shapes)), **attributes
    )
    return signature_of(result.op)


def unsqueeze(x: Shape, axis: Sequence[int]) -> Signature:
    is_new = [False] * len(x)
    for a in axis:  # each is counted in the shape as it has grown so far
        is_new.insert(normal_axis(a, len(is_new) + 1), True)
    return of_op("expand_dims", x, axis=[a for a, new in enumerate(is_new) if new])


def squeeze(x: Shape, axis: Sequence[int]) -> Signature:
    named = {normal_axis(a, len(x)) for a in axis} if axis and x else range(len(x))
    return of_op("squeeze", x, axis=[a for a in named if x[a] == 1])


def reshape(x: Shape, shape: Sequence[int]) -> Signature:
    sizes = [x[a] if n == 0 else n for a, n in enumerate(shape)]
    rest = math.prod(x) // -math.prod(sizes) if -1 in sizes else 0
    return of_op("reshape", x, shape=[rest if n == -1 else n for n in sizes])


def flatten(x: Shape, start_axis: int, stop_axis: int) -> Signature:
    if not x:
        return reshape(x, [1])
    start, last = normal_axis(start_axis, len(x)), normal_axis(stop_axis, len(x))
    kept = tuple(a for a in range(len(x)) if not start < a <= last)
    operand = tuple(a if a in kept else None for a in range(len(x)))
    return Signature([operand], [kept], multiples={start: x[start]} if last > start else {})


def matmul(x: Shape, y: Shape, transpose_x: bool = False, transpose_y: bool = False) -> Signature:
    def swapped(dims: Any, is_transposed: bool) -> Any:
        return (*dims[:-2], *dims[-2:][::-1]) if is_transposed else dims

    found = contracting(swapped(x, transpose_x), swapped(y, transpose_y))
    return evolve(found, operands=[*map(swapped, found.operands, (transpose_x, transpose_y))])


def reduction(name: str) -> Callable[..., Signature]:
    def rule(x: Shape, axis: Sequence[int] = (), keepdim: bool = False) -> Signature:
        axes = {normal_axis(a, len(x)) for a in axis} if axis and x else range(len(x))
        if name == "avg":
            # An average of averages needs equal shards.
            return evolve(reducing(x, axes, keepdim, name), multiples={a: x[a] for a in axes})
        return of_op(name, x, axis=[*axes], keepdims=keepdim)

    return rule


def working_along(x: Shape, axes: Sequence[int], results: int = 1) -> Signature:
    return along([normal_axis(a, len(x)) for a in axes if x], [x], [x] * results)


def layer_norm(x: Shape, *weights: Shape, begin_norm_axis: int, epsilon: float = 0) -> Signature:
    """Paddle gives the mean and the variance the shape of the axes before those it normalises."""
    begin = normal_axis(begin_norm_axis, len(x))
    found = along(range(begin, len(x)), [x], [x, x[:begin], x[:begin]])
    return evolve(found, operands=[*found.operands, *((None,) * len(w) for w in weights)])


def embedding(ids: Shape, table: Shape) -> Signature:
    builder = pir.Builder()
    found = signature_of(builder.input("table", table)[builder.input("ids", ids, "int64")].op)
    return evolve(found, operands=found.operands[::-1])


def elementwise(*operands: Shape) -> Signature:
    return broadcasting(operands, broadcast_shapes(*operands))


RULES: dict[str, Callable[..., Signature]] = {
    "unsqueeze": unsqueeze,
    "squeeze": squeeze,
    "reshape": reshape,
    "flatten": flatten,
    "transpose": lambda x, perm: of_op("permute_dims", x, axes=perm),
    "matmul": matmul,
    "sum": reduction("sum"),
    "mean": reduction("avg"),
    "max": reduction("max"),
    "numel": reduction("sum"),
    "softmax": lambda x, axis: working_along(x, [axis]),
    "split": lambda x, sections, axis: working_along(x, [axis], len(sections)),
    "slice": lambda x, axes, starts, ends: working_along(x, axes),
    "concat": lambda *xs, axis: of_op("concat", *xs, axis=axis),
    "layer_norm": layer_norm,
    "embedding": embedding,
    **dict.fromkeys(["where", "relu", "exp", "tanh", "maximum", "less_than"], elementwise),
    **dict.fromkeys(["add", "subtract", "multiply", "divide"], elementwise),
}


def answer(row: dict[str, Any]) -> dict[str, Any]:
    mesh, is_forward = pir.Mesh(row["mesh"]), row["direction"] == "forward"
    signature = RULES[row["op"]](*(tuple(x["shape"]) for x in row["inputs"]), **row["attrs"])
    signature = signature.without(signature.shifted)
    given = row["inputs" if is_forward else "outputs"]
    claims = [read_layout(x["shape"], mesh, x["dims_mapping"]).dims_mapping for x in given]
    cuts = infer_cuts(signature, mesh, *((claims, ()) if is_forward else ((), claims)))
    inputs, outputs = layouts_for(signature, mesh, cuts)
    return {
        "inputs": [{"dims_mapping": [*x.dims_mapping]} for x in inputs],
        "outputs": [{"dims_mapping": [*x.dims_mapping], "partial": [*x.partial]} for x in outputs],
    }


def main(arguments: Sequence[str]) -> None:
    if len(arguments) != 1:
        sys.exit(__doc__)
    try:
        lines = Path(arguments[0]).read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        sys.exit(f"{arguments[0]}: error: {error}")
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                print(json.dumps(answer(json.loads(line))))
        except KeyError as error:
            sys.exit(f"{arguments[0]}:{number}: error: {error} is unknown, or missing")
        except (TypeError, ValueError, IndexError) as error:
            sys.exit(f"{arguments[0]}:{number}: error: {getattr(error, 'message', error)}")


if __name__ == "__main__":
    main(sys.argv[1:])
