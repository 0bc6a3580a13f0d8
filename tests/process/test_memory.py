"""What reading costs, and what stays after a call."""

import gc
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import pir
from executor.native.runtime import contexts


def kept():
    """In MiB."""
    return sum(context.held for context in contexts._IDLE) >> 20


def sines(x, trips):
    for _ in range(trips):
        x = np.sin(x)
    return x.sum()


def test_a_tape_is_kept_for_the_next_call_and_goes_with_its_function():
    gradient = pir.jit(pir.grad(sines))
    gradient(np.ones(10_000), np.int64(500))
    assert kept() > 30
    del gradient
    gc.collect()
    assert kept() == 0


def test_a_transform_outside_jit_keeps_little():
    pir.grad(sines)(np.ones(10_000), np.int64(600))
    assert kept() == 0


def test_all_threads_together_keep_no_more_than_the_bound(monkeypatch):
    monkeypatch.setenv("PIR_MEMORY_LIMIT", "40M")
    together = threading.Barrier(3)

    def meet():
        together.wait(60)

    @pir.jit
    def gradient(x, trips):
        pir.callback(meet, None)
        return pir.grad(sines)(x, trips)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(gradient, np.ones((3, 10_000)), np.full(3, 150)))
    assert 10 < kept() <= 20


def test_a_constant_of_one_number_costs_one_number(engine):
    line = '(%c{0}) = "tensor.constant" () {{value:{0}.5}} : () -> tensor<1024x1024xf64>\n'
    text = "{" + "".join(map(line.format, range(20)))
    text += '(%y) = "tensor.sum" (%c3) () = "builtin.output" (%y) {name:"y"} }'
    pir.parse(text.replace("1024", "1"))
    wide = text.replace(" }", '() = "tensor.print" (%y) {message:"{:100000000}"} }')
    tracemalloc.start()
    try:
        program = pir.parse(str(pir.parse(text)))
        pir.parse(wide)
        assert tracemalloc.get_traced_memory()[1] < 2 << 20
    finally:
        tracemalloc.stop()
    assert pir.jit(lambda: program(), engine=engine)() == 3.5 * 2**20
