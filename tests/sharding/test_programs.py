"""Layouts through loops, branches, stacks and pins, and what the plan says of them."""

import threading

import numpy as np
import pytest

import pir
import pir.numpy as xp
from executor import Executor
from executor.distributed import world
from executor.distributed.kernels import running_as
from pir import Mesh, distributed
from pir.devices import HOST
from pir.dialects.dist.ops import PIN

X = np.random.default_rng(0).normal(size=(10, 4))
W = X[:4] * 0.3


def relax(w, x, limit=300.0):
    def step(y):
        return y + pir.cond(y[0, 0] > 1, lambda: xp.tanh(y @ w) ** 2, lambda: xp.cos(y) + 1)

    return xp.mean(pir.while_loop(lambda y: xp.sum(y * y) < limit, step, x) ** 2)


def assert_same(found, wanted):
    for a, b in zip(found, wanted, strict=True):
        np.testing.assert_allclose(a.numpy(), b, 1e-10, 1e-12, strict=True)


def types(program, name):
    return [str(x.type) for op in program.block.walk() if op.name == name for x in op.results]


def test_a_data_parallel_gradient(engine):
    x, gradient = pir.shard(X, Mesh(2), [0, -1]), pir.grad(relax, (0, 1))
    by_w, by_x = found = pir.jit(gradient, engine=engine)(W, x)
    assert_same(found, gradient(W, X))
    assert (by_w.partial, by_x.dims_mapping) == ((0,), (0, -1))
    plan = distributed.plan(gradient, W, x)
    assert set(types(plan.program, "cf.pop")) <= {"tensor<5x4xf64>", "tensor<b>"}
    # The gradient of the weights adds up on each rank, and only scalars ever cross.
    assert max(move.bytes.max() for move in plan.moves) == 8
    assert (W - by_w).partial == ()


def test_the_plan_is_what_is_sent():
    def f(x, trips):
        step = lambda _, y: xp.tanh(y @ y.T @ xp.roll(y, 1, 1)[::-1]) / y.max()  # noqa: E731
        return pir.fori_loop(0, trips, step, x)

    x, sent = pir.shard(X, Mesh((3, 2)), [0, 1]), []
    for trips in 2, 3:
        with distributed.traffic() as counts:
            pir.jit(f, engine="interpreter")(x, trips)
        sent.append([[c[rank] for rank in range(6)] for c in (counts.bytes, counts.messages)])
    each_trip = [[m.bytes, m.messages] for m in distributed.plan(f, x, 2).moves if m.loop]
    np.testing.assert_array_equal(np.sum(each_trip, 0), np.subtract(sent[1], sent[0]))


def test_planning_needs_no_ranks_and_no_data():
    x = distributed.spec((1 << 30, 4), Mesh(1024), [0, -1])
    heat = lambda x: pir.while_loop(lambda y: y.max() > 1, lambda y: xp.roll(y, 1, 0) / 2, x)  # noqa: E731
    text = str(distributed.plan(heat, x))
    # The root of the tree hands the maximum to 10 ranks, and each rank sends one row.
    assert "112 bytes in 11 messages" in text.partition("each trip of the loop")[2].splitlines()[0]


def test_a_layout_that_takes_several_trips_to_arrive(engine):
    def f(x):
        zeros = xp.zeros_like(x)
        return pir.fori_loop(0, 4, lambda _, s: (s[1], s[2], s[2] + x), (zeros, zeros, zeros))[0]

    plan = distributed.plan(f, x := pir.shard(X, Mesh(2), [-1, 0]))
    assert types(plan.program, "cf.while").count("tensor<10x2xf64>") == 3 and not plan.moves
    assert_same([pir.jit(f, engine=engine)(x)], [2 * X])


def test_indices_that_every_rank_computes_are_not_cut_and_then_gathered():
    def f(v, w):
        return xp.sum(v.at[xp.arange(4) * 3 % 4].set(w) * xp.cos(xp.arange(4.0)))

    v = pir.shard(np.ones(4), Mesh(2), [0])
    plan = distributed.plan(pir.value_and_grad(f, (0, 1)), v, np.ones(4))
    assert plan.moves and not any("int64" in move.what for move in plan.moves)


def test_a_state_that_grows_keeps_its_other_cuts(engine):
    def f(x):
        grow = lambda v: xp.concat([v, v[-1:] * 1.5])  # noqa: E731
        grown = pir.while_loop(lambda v: xp.sum(v * v) < 200, grow, x)
        return xp.mean(grown), grown

    gradient = pir.grad(f, has_aux=True)
    found = pir.jit(gradient, engine=engine)(pir.shard(X, Mesh((2, 2)), [0, 1]))
    assert_same(found, gradient(X))
    assert found[1].dims_mapping == (-1, 1)


def test_a_gradient_is_cut_like_its_input_even_if_it_does_not_depend_on_it():
    f = pir.grad(lambda x: pir.fori_loop(0, 3, lambda _, y: y - xp.roll(y, 1, 0) / 2, x).sum())
    plan = distributed.plan(f, x := pir.shard(X, Mesh(2), [0, -1]))
    assert "10x4" not in str(plan.program)
    assert_same([pir.jit(f, engine="interpreter")(x)], [f(X)])


def test_a_pin_reaches_back_through_a_loop(engine):
    mesh = Mesh(2)

    def f(x):
        y = pir.while_loop(lambda y: y.sum() < 100, lambda y: y + xp.cosh(y), xp.sin(x))
        return pir.shard(y.T, mesh, [-1, 0])

    plan = distributed.plan(f, X)
    assert types(plan.program, "tensor.sin") == types(plan.program, "tensor.cosh")
    assert types(plan.program, "tensor.sin") == ["tensor<5x4xf64>"]
    program, notes = plan.annotated()
    assert [notes[op.result] for op in program.block.ops if op.name == "tensor.sin"] == ["[0, -1]"]
    y = pir.jit(f, engine=engine)(X)
    assert y.dims_mapping == (-1, 0)
    np.testing.assert_allclose(
        y.numpy().T, pir.while_loop(lambda y: y.sum() < 100, lambda y: y + xp.cosh(y), xp.sin(X))
    )


def test_a_pin_survives_derivatives_vmap_and_text():
    f = lambda row: xp.sum(xp.sin(row).reshard([0]) ** 2)  # noqa: E731
    program = pir.parse(str(pir.trace(pir.vmap(pir.grad(f)), X)))
    assert any(op.definition is PIN for op in program.block.walk())
    (y,) = Executor(program, "interpreter").run({"row": pir.shard(X, Mesh(3), [-1, -1])}).values()
    assert y.dims_mapping == (-1, 0)
    assert_same([y], [np.sin(2 * X)])


def test_other_transforms_take_shards():
    x, small = pir.shard(X, Mesh(3), [0, -1]), lambda x: relax(W, x, 80.0)
    with distributed.traffic() as sent:
        _, pullback = pir.vjp(lambda x: pir.while_loop(lambda y: y[0, 0] < 3, xp.exp, x / 99), x)
        (pulled,) = pullback(x)
    assert 0 < sent.bytes.total() < X.nbytes  # neither the input nor the records are gathered
    _, pullback = pir.vjp(lambda x: pir.while_loop(lambda y: y[0, 0] < 3, xp.exp, x / 99), X)
    assert_same([pulled], pullback(X))
    twice = pir.jit(lambda x: pir.jvp(pir.grad(small), (x,), (x,)), engine="interpreter")
    assert_same(twice(x), twice(X))

    def sparing(x):
        return pir.while_loop(
            lambda y: y.sum() < 99, lambda y: y + xp.cos(y) + 1.1, x, checkpoints=2
        ).max()

    gradient = pir.jit(pir.grad(sparing), engine="interpreter")
    assert_same([gradient(x)], [gradient(X)])


def test_an_op_with_no_rule_replicates_and_the_plan_says_so():
    f = lambda x: xp.nonzero(x[:, 0] > 0)[0]  # noqa: E731
    text = str(distributed.plan(f, x := pir.shard(X, Mesh(2), [0, -1])))
    assert "tensor.nonzero has no rule: replicated" in text and "all-gather of bool[10]" in text
    assert_same([f(x)], np.nonzero(X[:, 0] > 0))


def test_a_condition_that_ranks_may_round_differently_is_the_first_ranks():
    def f(x, v):
        return pir.while_loop(lambda s: s[1] @ s[1] < 50, lambda s: (s[0] + 1, s[1] * 2), (x, v))[0]

    x, v = pir.shard(X, Mesh(2), [0, -1]), pir.shard(np.ones(3), Mesh(2), [-1])
    v.unsafe_mutable_local(1)[:] = 100
    assert_same([pir.jit(f, engine="interpreter")(x, v)], [X + 1 + 1 + 1])


def test_the_printed_local_program_parses_and_runs_on_uneven_shards(engine):
    x, gradient = pir.shard(X, Mesh(3), [0, -1]), pir.grad(lambda x: relax(W, x[1:], 80.0))
    plan = distributed.plan(gradient, x)
    local = Executor(pir.parse(text := str(plan.program)), engine)
    assert str(pir.parse(text)) == text and "tensor<-1x4xf64>" in text

    def task(rank):
        with running_as(rank, plan.mesh, HOST):
            return local.run(dict(zip(plan.inputs, [x.local(rank.number), W], strict=True)))["out0"]

    shards = world().call(plan.mesh.ranks, "a test", str, task)
    np.testing.assert_allclose(np.concatenate([*shards.values()]), gradient(X), 1e-10)
    with pytest.raises(pir.Error, match="needs ranks"):
        local.run(dict(zip(plan.inputs, [x.local(0), W], strict=True)))


def test_one_rank_prints(capsys):
    pir.jit(lambda x: pir.debug.print("{}", x), engine="interpreter")(
        pir.shard([1, 2], Mesh(2), [0])
    )
    assert capsys.readouterr().out == "[1 2]\n"


def test_a_fault_on_one_rank_is_raised_and_leaves_nothing_behind(engine):
    f = pir.jit(lambda table, ids: table[ids].sum(), engine=engine)
    with pytest.raises(IndexError, match="index 7"):
        f(np.ones(3), pir.shard([0, 1, 7], Mesh(3), [0]))
    assert float(f(np.ones(3), pir.shard([0, 1, 2], Mesh(3), [0]))) == 3


def test_a_fault_stops_a_rank_that_would_never_end():
    def f(ids):
        return pir.while_loop(
            lambda s: s[0] >= 0, lambda s: (s[0] + 1, xp.arange(3)[s[1]]), (0, ids)
        )

    before = set(threading.enumerate())
    with pytest.raises(IndexError, match="index 70"):
        pir.jit(f, engine="interpreter")(pir.shard([0, 70], Mesh(2), [0]))
    for thread in set(threading.enumerate()) - before:
        thread.join(30)
        assert not thread.is_alive()


def test_ranks_that_take_other_trips_are_an_error():
    trips = distributed.from_shards([2, 3], (), Mesh(2), [])
    f = pir.jit(lambda x, n: pir.fori_loop(0, n, lambda _, y: y / y.sum(), x), engine="interpreter")
    with pytest.raises(pir.Error, match="the ranks disagree"):
        f(pir.shard(X, Mesh(2), [0, -1]), trips)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("source:[0,-1]", "source:[0,0]"), "mesh dim 0 twice"),
        (("mesh:[2]", "mesh:[5]"), "expected a shard of"),
        (("reads:[[1,10,1]]", "reads:[[2,11,1]]"), "cannot copy"),
        (("reads:[[1,10,1]]", "reads:[1,10,1]"), r"expected 1 range as \[start, stop, step\]"),
    ],
)
def test_a_faulty_local_program_is_refused(change, message):
    x = distributed.spec((10, 4), Mesh(2), [0, -1])
    text = str(distributed.plan(lambda x: (xp.cumsum(x, 0), x[1:]), x).program)
    with pytest.raises(pir.Error, match=message):
        pir.parse(text.replace(*change))
