"""Each answer of the table tool is run shard by shard in NumPy, and must give the whole result."""

import json
import math
import random
from functools import reduce

import numpy as np
import pytest

from tools.paddle.sharding_table import answer, main

BINARY = {"add": np.add, "subtract": np.subtract, "multiply": np.multiply, "divide": np.divide}
PLAIN = BINARY | {"maximum": np.maximum, "less_than": np.less, "exp": np.exp, "tanh": np.tanh}
PLAIN |= {"relu": lambda x: np.maximum(x, 0), "where": lambda c, x, y: np.where(c > 0, x, y)}


def unsqueezed(x, axis):
    return reduce(np.expand_dims, axis, x)


def run(op, attrs, xs, shapes, local_shape=None, first_row=0):
    """Paddle's op on shards `xs` of tensors with these `shapes`."""
    x, shape = xs[0], shapes[0]
    match op:
        case "unsqueeze":
            return [unsqueezed(x, **attrs)]
        case "squeeze":
            named = {a % len(shape) for a in attrs["axis"] if shape} or range(len(shape))
            return [x.squeeze(tuple(a for a in named if shape[a] == 1))]
        case "reshape":
            sizes = [shape[a] if n == 0 else n for a, n in enumerate(attrs["shape"])]
            return [x.reshape(sizes if local_shape is None else local_shape)]
        case "flatten":
            start, stop = (attrs[name] % max(x.ndim, 1) for name in ("start_axis", "stop_axis"))
            merged = math.prod(x.shape[start : stop + 1])
            return [x.reshape(*x.shape[:start], merged, *x.shape[stop + 1 :])]
        case "transpose":
            return [x.transpose(attrs["perm"])]
        case "matmul":
            flags = attrs["transpose_x"], attrs["transpose_y"]
            return [
                np.matmul(
                    *(x.mT if t and x.ndim > 1 else x for x, t in zip(xs, flags, strict=True))
                )
            ]
        case "sum" | "mean" | "max":
            given = {"initial": -np.inf} if op == "max" else {}
            axes = tuple(attrs["axis"]) or None
            return [getattr(np, op)(x, axes, keepdims=attrs["keepdim"], **given)]
        case "numel":
            return [np.array(x.size)]
        case "softmax":
            return [np.exp(x) / np.exp(x).sum(attrs["axis"], keepdims=True)]
        case "concat":
            return [np.concatenate(xs, attrs["axis"])]
        case "split":
            return np.split(x, np.cumsum(attrs["sections"])[:-1], attrs["axis"])
        case "slice":
            key = [slice(None)] * x.ndim
            for axis, *ends in zip(attrs["axes"], attrs["starts"], attrs["ends"], strict=True):
                key[axis] = slice(*ends)
            return [x[tuple(key)]]
        case "layer_norm":
            begin = attrs["begin_norm_axis"]
            rows = x.reshape(*x.shape[:begin], math.prod(x.shape[begin:]))
            mean, variance = rows.mean(-1), rows.var(-1)
            y = (rows - mean[..., None]) / np.sqrt(variance[..., None] + 1e-5) * xs[1] + xs[2]
            return [y.reshape(x.shape), mean, variance]
        case "embedding":
            return [(x[..., None] == first_row + np.arange(len(xs[1]))) @ xs[1]]
    return [PLAIN[op](*xs)]


def part(array, mesh, mapping, at):
    for axis, m in enumerate(mapping):
        if m >= 0:
            array = np.array_split(array, mesh[m], axis)[at[m]]
    return array


def assert_sound(row, found):
    op, mesh, shapes = row["op"], row["mesh"], [x["shape"] for x in row["inputs"]]
    rng = np.random.default_rng(0)
    xs = [rng.normal(size=shape) for shape in shapes]
    if op == "embedding":
        xs[0] = rng.integers(shapes[1][0], size=shapes[0])
    wholes, made = run(op, row["attrs"], xs, shapes), {}
    mappings = [x["dims_mapping"] for x in found["inputs"]]
    for at in np.ndindex(*mesh):
        shards = [part(x, mesh, mapping, at) for x, mapping in zip(xs, mappings, strict=True)]
        shape = part(wholes[0], mesh, found["outputs"][0]["dims_mapping"], at).shape
        rows = part(np.arange(len(xs[1])), mesh, mappings[1][:1], at) if op == "embedding" else []
        made[at] = run(op, row["attrs"], shards, shapes, shape, next(iter(rows), 0))
    fold = {"max": np.max, "mean": np.mean}.get(op, np.sum)
    for i, (whole, layout) in enumerate(zip(wholes, found["outputs"], strict=True)):
        fixed = [m for m in range(len(mesh)) if m not in layout["partial"]]
        for at in made:
            terms = [made[other][i] for other in made if all(other[m] == at[m] for m in fixed)]
            wanted = part(whole, mesh, layout["dims_mapping"], at)
            total = fold(terms, 0)
            assert total.shape == wanted.shape and np.allclose(total, wanted), (row, found)


def test_the_shared_table(shared):
    rows = [*map(json.loads, (shared / "spmd/rules.jsonl").read_text().splitlines())]
    differing = []
    for row in rows:
        expected = row.pop("expect")
        assert_sound(row, found := answer(row))
        if found != expected:
            differing.append(row["op"])
    assert not {"squeeze", "unsqueeze"}.intersection(differing)
    assert len(differing) <= 0.1 * len(rows)


def random_row(rng):
    mesh = rng.choice([[2], [4], [2, 3], [1, 2], [2, 2, 2]])
    x = [rng.choice([1, 1, 2, 3, 4, 6]) for _ in range(rng.randint(2, 4))]
    axis, last = rng.randrange(-len(x), len(x)), rng.randrange(len(x))
    thin = [rng.choice([1, n]) for n in x[rng.randint(0, 2) :]]
    op, attrs, others = rng.choice(
        [
            ("unsqueeze", {"axis": [axis, rng.randint(-2, 2)]}, []),
            ("squeeze", {"axis": rng.choice([[], [axis, last]])}, []),
            *[("reshape", {"shape": rng.sample([*x[2:], -1, 1], len(x))}, [])] * 2,
            *[("reshape", {"shape": rng.sample(x, len(x))}, [])] * 2,
            ("flatten", {"start_axis": rng.randint(0, last), "stop_axis": last}, []),
            ("transpose", {"perm": rng.sample(range(len(x)), len(x))}, []),
            ("matmul", {"transpose_x": False, "transpose_y": True}, [[*thin[:-1], x[-1]]]),
            (rng.choice(["sum", "mean", "max"]), {"axis": [axis], "keepdim": last > 0}, []),
            ("softmax", {"axis": axis}, []),
            ("concat", {"axis": axis}, [x, x]),
            ("slice", {"axes": [axis], "starts": [1], "ends": [3]}, []),
            ("embedding", {}, [[5, 3]]),
            ("where", {}, [thin, x]),
            ("divide", {}, [thin]),
        ]
    )

    def laid_out(shapes):
        claims = [*range(len(mesh)), *[-1] * 6]
        return [{"shape": [*s], "dims_mapping": rng.sample(claims, len(s))} for s in shapes]

    row = {"op": op, "attrs": attrs, "mesh": mesh, "inputs": laid_out([x, *others])}
    results = run(op, attrs, [np.ones(s) for s in (x, *others)], [x, *others])
    row["outputs"] = laid_out(y.shape for y in results)
    return row | {"direction": rng.choice(["forward", "reverse"])}


def test_random_rows_are_sound():
    rng = random.Random(0)
    for _ in range(1000):
        row = random_row(rng)
        assert_sound(row, answer(row))


ROW = {
    "op": "reshape",
    "direction": "forward",
    "mesh": [2, 3],
    "inputs": [{"shape": [4, 1, 6], "dims_mapping": [0, -1, 1]}],
    "attrs": {"shape": [2, 2, 3, -1]},
}


def test_the_tool_prints_a_line_for_each_row_and_locates_a_bad_one(tmp_path, capsys):
    path = tmp_path / "rows.jsonl"
    path.write_text("\n".join(map(json.dumps, [ROW, ROW | {"op": "conv9d"}])))
    with pytest.raises(SystemExit, match=r"rows.jsonl:2: error: 'conv9d' is unknown"):
        main([str(path)])
    assert json.loads(capsys.readouterr().out) == {
        "inputs": [{"dims_mapping": [0, -1, 1]}],
        "outputs": [{"dims_mapping": [0, -1, 1, -1], "partial": []}],
    }
