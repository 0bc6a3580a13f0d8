"""Functions and `cf.call`, on both engines and under every transform, against plain Python."""

import _thread
import math
import threading
from itertools import pairwise

import numpy as np
import pytest

import pir
from executor import Executor
from pir.devices import Device
from pir.dialects.cf.calls import MAX_DEPTH
from pir.ir.types import tensor_type

FLOAT, INT = ((), "float64"), ((), "int64")
ARRAY = tensor_type(50, "float64")


def sin(x):
    return x.builder.op("tensor.sin", x)


def program_of(b, function, **types):
    inputs = [b.input(name, *type) for name, type in types.items()]
    for i, result in enumerate(b.call(function, *inputs)):
        b.output(f"out{i}", result)
    return b.finish()


def tree(x, n):
    """Two calls, of which the second depends on the first, and work after both."""
    if n < 2:
        return x * x
    left = tree(np.sin(x), n - 1)
    return left * x + tree(left, n - 2)


def tree_program():
    b = pir.Builder()
    f = b.function("tree", [FLOAT, INT], [FLOAT])

    def split(x, n):
        (left,) = b.call(f, sin(x), n - 1)
        return [left * x + b.call(f, left, n - 2)[0]]

    b.define(f, lambda x, n: b.branch(n < 2, lambda: [x * x], lambda: split(x, n)))
    return program_of(b, f, x=FLOAT, n=INT)


def ping(x, w):
    """Mutual recursion, as deep as the data asks, with a loop in one function."""
    return x if x > 10 else pong(x * w, w) * 0.5 + x


def pong(x, w):
    y = x
    while y < 1.2 * x + 0.3:
        y = y * w
    return ping(y, w) + math.sin(y)


def ping_program():
    b = pir.Builder()
    first, second = (b.function(name, [FLOAT, FLOAT], [FLOAT]) for name in ("ping", "pong"))

    def ping_body(x, w):
        return b.branch(x > 10, lambda: [x], lambda: [b.call(second, x * w, w)[0] * 0.5 + x])

    def pong_body(x, w):
        goal = 1.2 * x + 0.3
        (y,) = b.loop(x < goal, [x], lambda y: [y * w < goal, y * w])
        return [b.call(first, y, w)[0] + sin(y)]

    b.define(first, ping_body)
    b.define(second, pong_body)
    return program_of(b, first, x=FLOAT, w=FLOAT)


def countdown_program():
    """`x` added to itself `n` times, on the way back from `n + 1` calls."""
    b = pir.Builder()
    f = b.function("countdown", [FLOAT, INT], [FLOAT])
    b.define(f, lambda x, n: b.branch(n == 0, lambda: [x], lambda: [b.call(f, x, n - 1)[0] + x]))
    return program_of(b, f, x=FLOAT, n=INT)


def fill_program(size):
    """Sets `a[i] = a[i - 1] * x` for each `i` from 1 on, with one call for each."""
    b, vector = pir.Builder(), ((size,), "float64")
    f = b.function("fill", [vector, FLOAT, INT], [vector])

    def step(a, x, i):
        return b.call(f, b.op("tensor.index_set", a, a[i - 1] * x, key=i), x, i + 1)

    def body(a, x, i):
        return b.branch(i < b.op("tensor.dim", a, axis=0), lambda: step(a, x, i), lambda: [a])

    b.define(f, body)
    return program_of(b, f, a=vector, x=FLOAT, i=INT)


def slope(f, x, h=1e-6):
    return (f(x + h) - f(x - h)) / (2 * h)


@pytest.mark.parametrize("optimize", [False, True])
def test_recursion_gives_pythons_result(engine, optimize):
    def run(program, **inputs):
        return Executor(program, engine, optimize=optimize).run(inputs)["out0"]

    assert run(tree_program(), x=0.7, n=9) == pytest.approx(tree(0.7, 9), 1e-13)
    assert run(ping_program(), x=0.5, w=1.1) == pytest.approx(ping(0.5, 1.1), 1e-13)


def test_text_keeps_functions_and_their_derivatives(engine):
    gradient = pir.differentiate(ping_program(), ["x", "w"])
    again = pir.parse(str(gradient))
    assert str(again) == str(gradient)
    found = Executor(again, engine).run({"x": 0.5, "w": 1.1})
    assert found["grad_x"] == pytest.approx(slope(lambda x: ping(x, 1.1), 0.5), 1e-6)
    assert found["grad_w"] == pytest.approx(slope(lambda w: ping(0.5, w), 1.1), 1e-6)


def test_every_mode_to_second_order(engine):
    program = tree_program()
    pir.check_grads(lambda x: program(x, 5), (0.7,), order=2, engine=engine)
    found = pir.jit(pir.grad(lambda x: program(x, 5)), engine=engine)(0.7)
    assert found == pytest.approx(slope(lambda x: tree(x, 5), 0.7), 1e-7)


@pytest.mark.parametrize("checkpoints", [None, 2])
def test_calls_in_a_loop_of_which_only_one_is_active(engine, checkpoints):
    program = tree_program()

    def step(i, y, call):
        return call(y, i) * 0.5 + call(0.3, i) * y

    def expected(x):
        for i in range(5):
            x = step(i, x, tree)
        return x

    def f(x):
        return pir.fori_loop(0, 5, lambda i, y: step(i, y, program), x, checkpoints=checkpoints)

    assert pir.jit(pir.grad(f), engine=engine)(0.9) == pytest.approx(slope(expected, 0.9), 1e-6)


def test_a_pullback_can_be_called_again():
    program = ping_program()
    _, pull = pir.vjp(lambda w: program(0.5, w), 1.1)
    wanted = slope(lambda w: ping(0.5, w), 1.1)
    assert [pull(1.0)[0], pull(2.0)[0]] == pytest.approx([wanted, 2 * wanted], 1e-6)


def test_a_result_that_does_not_depend_on_an_argument_is_not_differentiated():
    opaque = pir.define_op("calls.no_derivative")(lambda x: x)
    opaque.kernel(np.cos)
    b = pir.Builder()
    f = b.function("pair", [FLOAT, FLOAT, INT], [FLOAT, FLOAT])
    deeper = lambda x, y, n: lambda: b.call(f, x * x, y + 1, n - 1)  # noqa: E731
    b.define(f, lambda x, y, n: b.branch(n == 0, lambda: [x, y], deeper(x, y, n)))
    x, y = b.call(f, b.input("x"), 0.0, 2)
    b.output("z", x * b.op("calls.no_derivative", y))
    gradient = pir.differentiate(b.finish(), "x")
    assert gradient(1.5)[1] == pytest.approx(4 * 1.5**3 * math.cos(2))


@pytest.mark.parametrize("depths", [4, np.array([0, 5, 3])])
def test_vmap_is_a_loop_over_the_lanes(engine, depths):
    program, xs = tree_program(), np.array([0.2, 0.7, 1.1])
    mapped = pir.vmap(pir.value_and_grad(program), (0, 0 if np.ndim(depths) else None))
    values, slopes = pir.jit(mapped, engine=engine)(xs, depths)
    pairs = list(zip(xs, np.broadcast_to(depths, 3), strict=True))
    np.testing.assert_allclose(values, [tree(x, n) for x, n in pairs], 1e-13)
    np.testing.assert_allclose(
        slopes, [slope(lambda x, n=n: tree(x, n), x) for x, n in pairs], 1e-6
    )


def test_a_recursion_that_all_lanes_share_is_batched():
    program = tree_program()
    text = str(pir.trace(pir.vmap(program, (0, None)), np.ones(3), 4))
    assert "cf.while" not in text and "tensor<3xf64>" in text.partition('"tree.batched"')[2]


@pytest.mark.parametrize("size", [50, -1])
def test_an_array_is_updated_through_calls_and_the_callers_is_left_alone(engine, size):
    program, a = fill_program(size), np.ones(50)
    run = pir.jit(pir.value_and_grad(lambda x, a: program(a, x, 1).sum()), engine=engine)
    powers = np.arange(50)
    assert run(0.9, a) == pytest.approx([(0.9**powers).sum(), powers @ 0.9 ** (powers - 1)])
    assert (a == 1).all()


def test_recursion_runs_on_shards(engine):
    b, rows, weights = pir.Builder(), ((5, 3), "float64"), ((3,), "float64")
    f = b.function("settle", [rows, weights], [rows])

    def deeper(x, w):
        return [sin(b.call(f, b.op("tensor.roll", x, 1, axis=0) * w, w)[0]) + x]

    b.define(f, lambda x, w: b.branch(b.op("tensor.sum", x) < 1, lambda: [x], lambda: deeper(x, w)))
    program = program_of(b, f, x=rows, w=weights)

    def settle(x, w):
        return x if x.sum() < 1 else np.sin(settle(np.roll(x, 1, 0) * w, w)) + x

    x, w = np.arange(15.0).reshape(5, 3), np.array([0.5, 0.4, 0.3])
    cut = pir.shard(x, pir.Mesh(2), [0, -1])
    loss = pir.value_and_grad(lambda w, x: program(x, w).sum())
    value, gradient = pir.jit(loss, engine=engine)(w, cut)
    assert value.numpy() == pytest.approx(settle(x, w).sum())
    first = slope(lambda w0: settle(x, np.array([w0, *w[1:]])).sum(), w[0])
    assert gradient.numpy()[0] == pytest.approx(first, 1e-6)
    plan = pir.distributed.plan(lambda x, w: program(x, w), cut, w)
    assert "each call of 'settle'" in str(plan) and "all-gather" not in str(plan)


def test_a_custom_rule_may_recurse_on_its_tangent(engine):
    times = countdown_program()

    @pir.custom_jvp
    def triple(x):
        return 3 * x

    triple.defjvp(lambda xs, ts: (triple(*xs), times(*ts, 4)))
    assert pir.jit(pir.grad(triple), engine=engine)(2.0) == 5


def test_prints_in_functions_keep_their_order_and_count(engine, capsys):
    b = pir.Builder()
    f = b.function("show", [INT], [])

    def deeper(n):
        b.op("tensor.print", n, message="{}")
        return [*b.call(f, n - 1), *b.call(f, n - 1)]

    b.define(f, lambda n: b.branch(n > 0, lambda: deeper(n), list))
    Executor(program_of(b, f, n=INT), engine).run({"n": 3})
    assert capsys.readouterr().out.split() == list("3211211")


def test_the_limit_on_depth_is_exact_and_holds_for_the_gradient(engine):
    run = Executor(pir.differentiate(countdown_program(), "x"), engine).run
    with pytest.raises(
        RecursionError, match=r"test_functions.py:\d+: cf.call: .* 10,000"
    ) as caught:
        run({"x": 1.0, "n": MAX_DEPTH})
    assert isinstance(caught.value, pir.Error)
    assert run({"x": 1.0, "n": MAX_DEPTH - 1}) == {"out0": MAX_DEPTH, "grad_x": MAX_DEPTH}


def test_runaway_recursion_on_a_small_stack_is_an_error(engine):
    run, caught = Executor(countdown_program(), engine).run, []
    run({"x": 1.0, "n": 1})

    def runaway():
        with pytest.raises(RecursionError) as error:
            run({"x": 1.0, "n": -1})
        caught.append((error.value.location.line > 0, run({"x": 1.0, "n": 9})["out0"]))

    before = threading.stack_size(128 << 10)
    try:
        (thread := threading.Thread(target=runaway)).start()
    finally:
        threading.stack_size(before)
    thread.join()
    assert caught == [(True, 10)]


def test_runaway_recursion_in_one_lane_of_many_is_an_error(monkeypatch):
    monkeypatch.setenv("PIR_NUM_THREADS", "3")
    program, depths = countdown_program(), np.full(4000, 50)
    run = pir.jit(pir.vmap(lambda n: program(1.0, n)))
    assert (run(depths) == 51).all()
    depths[[3000, 3900]] = -1
    with pytest.raises(RecursionError, match="on trip 3001"):
        run(depths)


def test_a_fault_in_a_function_names_its_line_and_the_callers_trip(engine):
    program = fill_program(-1)

    def f(a):
        return pir.fori_loop(0, 5, lambda i, a: program(a, 1.0, 2 - 9 * (i == 2)), a)

    with pytest.raises(IndexError, match=r"test_functions.py:\d+: .*on trip 3"):
        pir.jit(f, engine=engine)(np.ones(4))


def test_ctrl_c_stops_a_recursion_without_a_loop(engine):
    run = Executor(tree_program(), engine).run
    run({"x": 0.1, "n": 1})
    threading.Timer(0.1, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        run({"x": 0.1, "n": 200})


def test_a_chain_of_functions_may_be_longer_than_pythons_stack():
    b = pir.Builder()
    functions = [b.function("link", [FLOAT], [FLOAT]) for _ in range(300)]
    for f, following in pairwise(functions):
        b.define(f, lambda x, following=following: [b.call(following, x)[0] + x])
    b.define(functions[-1], lambda x: [x * x])
    gradient = pir.parse(str(pir.differentiate(program_of(b, functions[0], x=FLOAT), "x")))
    assert Executor(gradient, "interpreter").run({"x": 3.0}) == {"out0": 906, "grad_x": 305}


def test_the_builder_refuses_what_cannot_be_a_function():
    b = pir.Builder()
    x, f = b.input("x"), b.function("f", [FLOAT], [FLOAT])
    with pytest.raises(pir.Error, match=r"function 'g': expected a type as \(shape, dtype\)"):
        b.function("g", ["float64"], [])
    with pytest.raises(pir.Error, match="uses a value from outside it; pass that as an argument"):
        b.define(f, lambda y: [x * y])
    with pytest.raises(pir.Error, match=r"expected it to yield \(tensor<f64>\), found \(\)"):
        b.define(f, lambda y: [])
    with pytest.raises(pir.Error, match=r"arguments of 'f' to be \(tensor<f64>\), found \(\)"):
        b.call(f)
    with pytest.raises(pir.Error, match="expected a function, found 'f'"):
        b.call("f", x)
    b.output("y", *b.call(f, 2))
    with pytest.raises(pir.Error, match="'f' is called but never defined"):
        b.finish()
    b.define(f, lambda y: [y * y])
    with pytest.raises(pir.Error, match="expected a function with no body yet"):
        b.define(f, lambda y: [y])
    assert b.finish()(0.0) == 4


def test_a_static_parameter_takes_derivatives_whose_sizes_are_not_static(engine):
    """A checkpointed loop's cotangent has the type of its state, and a rule's tangent any type."""
    b, pair = pir.Builder(), ((2,), "float64")
    f = b.function("sines", [pair, INT], [pair])
    b.define(f, lambda v, n: b.branch(n == 0, lambda: [v], lambda: b.call(f, sin(v), n - 1)))
    sines = program_of(b, f, v=pair, n=INT)

    @pir.custom_jvp
    def same(v, n):
        return v

    same.defjvp(lambda primals, tangents: (primals[0], tangents[0][: primals[1]]))

    def loss(x, n):
        step = lambda _, v: sines(same(v.sum() * np.ones(2), n), 2)  # noqa: E731
        return pir.fori_loop(0, 2, step, x * np.ones(3), checkpoints=1).sum()

    wanted = slope(lambda x: 2 * np.sin(np.sin(2 * np.sin(np.sin(3 * x)))), 0.2)
    for mode in (pir.grad, pir.jacfwd):
        assert pir.jit(mode(loss), engine=engine)(0.2, 2) == pytest.approx(wanted, 1e-7)


def test_a_call_and_its_adjoint_cost_what_the_updates_in_them_cost(monkeypatch):
    program, copies, copy = fill_program(50), [], Device.copy
    monkeypatch.setattr(Device, "copy", lambda device, x: copies.append(x) or copy(device, x))
    gradient = pir.trace(pir.grad(lambda x, a: program(a, x, 1).sum()), 0.9, np.ones(50))
    Executor(gradient, "interpreter").run({"x": 0.9, "a": np.ones(50)})
    assert sum(np.size(x) == 50 for x in copies) <= 3
    on_arrays = {op.name for op in gradient.walk() if any(x.type == ARRAY for x in op.results)}
    assert "tensor.index_add" in on_arrays and "tensor.add" not in on_arrays
