"""Exported code, linked into C programs. These tests need a C compiler, and one needs valgrind."""

import os
import shutil
import subprocess
from pathlib import Path

import llvmlite.binding as llvm
import numpy as np
import pytest
import scipy.special
from click.testing import CliRunner

import pir
from executor.cli import main
from pir import numpy as xp
from pir.dialects.builtin import INPUT
from pir.ir.attributes import Default
from pir.ir.types import tensor_type
from pir.system import SYSTEMS
from tools.standalone import driver

POWER = Path(__file__).parents[2] / "examples" / "power.pir"
VALGRIND = (
    "valgrind",
    "-q",
    "--error-exitcode=9",
    "--leak-check=full",
    "--errors-for-leak-kinds=all",
)

SCALAR = tensor_type((), "float64")

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def run(function, *args, **options):
    return driver.run(pir.trace(function, *args), args, **options)[0]


def output_of(folder, file, source, compiler=("cc",)):
    (folder / file).write_text(source)
    command = driver.link(folder, [file], driver.Toolchain(None, compiler))
    return subprocess.check_output(command, text=True, timeout=60)


def command(*arguments):
    return CliRunner().invoke(main, ["compile", *map(str, arguments)])


CALLER = """
#include <stdio.h>
#include "power.h"
#include "other.h"
int main(void) {
    double x = 1.5, y, z, slope;
    int status = power(&x, &y, &slope) + other(&x, &z);
    printf("%d %.6f %.6f %.6f [%s]", status, y, z, slope, power_message());
    return 0;
}
"""


@pytest.mark.parametrize(
    ("file", "compiler"),
    [
        ("main.c", ("cc", "-std=c99", "-pedantic")),
        pytest.param("main.cpp", ("c++", "-pedantic"), marks=needs("c++")),
    ],
)
def test_the_command_and_two_objects_in_one_program(file, compiler, tmp_path):
    folder = tmp_path / "new" / "folder"
    assert command(POWER, "--grad", "x", "--output", folder).exit_code == 0
    assert command(POWER, "--name", "other", "--output", folder).exit_code == 0
    declaration = "int power(const double *x, double *y, double *grad_x);"
    assert declaration in (folder / "power.h").read_text()
    assert output_of(folder, file, CALLER, compiler) == "0 11.390625 11.390625 45.562500 []"


def relax(u, rate, i):
    while u.max() > 1.5:
        u = u - rate * np.tanh(u) * np.sin(u * 0.1)
    return np.sum(u * u) * u[i]


@needs("valgrind")
@pytest.mark.parametrize("fails", [False, True])
def test_threads_and_stacks_leak_nothing(fails, monkeypatch):
    monkeypatch.setenv("PIR_NUM_THREADS", "3")
    args = np.linspace(1, 2, 100_000), np.array(1.0), np.array(10**6 * fails)
    program = pir.trace(pir.value_and_grad(relax), *args)
    if fails:
        line = relax.__code__.co_firstlineno + 3
        with pytest.raises(driver.Failed, match=rf"^test_standalone.py:{line}: .*1000000"):
            driver.run(program, args, wrapper=VALGRIND)
    else:
        for found, wanted in zip(
            driver.run(program, args, wrapper=VALGRIND)[0], program(*args), strict=True
        ):
            np.testing.assert_allclose(found, wanted, 1e-10)


THREADS = """
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include "count.h"
static void *work(void *given) {
    int64_t own = (intptr_t)given;
    char wanted[99];
    sprintf(wanted, "thread %d", (int)own);
    for (int i = 0; i < 2000; i++) {
        double x = 1 + own, slope;
        int64_t trips = i % 2 ? -own : 100;
        int status = count(&x, &trips, &slope);
        if (i % 2 ? status != PIR_FAULT || !strstr(count_message(), wanted)
                  : status || slope != 200 * x || *count_message()) return given;
    }
    return NULL;
}
int main(void) {
    pthread_t threads[4];
    for (intptr_t i = 0; i < 4; i++) pthread_create(&threads[i], NULL, work, (void *)(i + 1));
    for (int i = 0; i < 4; i++) {
        void *failure;
        pthread_join(threads[i], &failure);
        printf("%d", failure != NULL);
    }
}
"""


def test_each_calling_thread_has_its_own_stacks_and_message(tmp_path):
    def count(x, trips):
        pir.debug.check(trips > 0, "thread {}", -trips)
        total = 0.0
        for i in range(trips):
            total += (x + total * 0 + i * 0) ** 2
        return total

    pir.compile(pir.grad(count), 1.0, np.array(1), output=tmp_path)
    assert output_of(tmp_path, "main.c", THREADS) == "0000"


def test_a_message_has_the_line_the_numbers_and_the_trip():
    def f(x, v):
        while x < 9:
            x = x * 2
            pir.debug.check(x < 5, "100% {{bad}} {:.2f} {} in {} µ", x, x / 4, v)
        return x

    with pytest.raises(driver.Failed) as caught:
        run(f, 1.5, np.ones(3))
    wanted = "100% {bad} 6.00 1.5 in tensor<3xf64> µ (on trip 2)"
    assert str(caught.value) == f"test_standalone.py:{f.__code__.co_firstlineno + 3}: {wanted}"


def test_a_loop_that_never_ends_runs_out_of_memory(monkeypatch):
    def f(x):
        while x < 9:
            x = np.sin(x)
        return x

    program = pir.trace(pir.grad(f), 1.0)
    monkeypatch.setenv("PIR_MEMORY_LIMIT", "20m")
    with pytest.raises(driver.Failed, match="memory") as caught:
        driver.run(program, [1.0])
    assert caught.value.status == 2


def test_a_small_stack_stops_a_recursion_with_a_status():
    def depth(x):
        return x if x < 1 else depth(x - 1) * 1.0001

    small = ("bash", "-c", 'ulimit -s 256; exec "$0"')
    assert run(depth, 50.5, wrapper=small) == [pytest.approx(depth(50.5))]
    with pytest.raises(driver.Failed, match="stack is full"):
        run(depth, 9000.0, wrapper=small)


def test_a_warning_is_the_message_of_a_success():
    f = pir.grad(lambda a: xp.linalg.eigh(a)[1][0, 0] + xp.linalg.eigh(a)[1][0, 1])
    try:
        _, message = driver.run(pir.trace(f, np.eye(2)), [np.eye(2)])
    except driver.MissingLibrary:
        pytest.skip("LAPACK is not installed")
    assert "test_standalone.py" in message and "eigenvalue" in message


def test_the_header_lists_lapack_only_where_it_is_called(tmp_path):
    a, b = np.eye(40) + 0.1, np.ones(40)
    _, header = pir.compile(np.linalg.solve, a, b, output=tmp_path)
    assert "solve.o -llapack -lblas -lm" in header.read_text()
    _, header = pir.compile(np.matmul, a, b, output=tmp_path)
    assert "matmul.o -lm" in header.read_text()


def test_every_dtype_and_sizes_that_vary():
    def f(z, half, flags, n):
        table = np.arange(99.0)
        return z * z, half + half, ~flags, table[:n] * 2, np.full(40_000, n), np.zeros(0)

    args = np.arange(3) * 1j, np.ones(5, np.float16), np.array([True, False]), np.array(7)
    for found, wanted in zip(run(f, *args), f(*args), strict=True):
        np.testing.assert_array_equal(found, wanted, strict=True)


def test_the_gamma_functions_come_from_libm():
    def f(x):
        return scipy.special.gamma(x), scipy.special.gammaln(x)

    x = np.array([-np.inf, -3, -2.5, -0.0, 0, 0.5, 1, 7.3, 200, np.inf, np.nan])
    np.testing.assert_allclose(run(f, x), f(x), 1e-13)


NULLS = """
#include <stdio.h>
#include "f.h"
int main(void) {
    double x[] = {1, 2}, w = 10, y;
    printf("%d ", f(x, 2, &w, &y)); printf("%g, ", y);
    printf("%d ", f(x, 2, NULL, &y)); printf("%g, ", y);
    printf("%d ", f(NULL, 2, &w, &y)); printf("%s, ", f_message());
    printf("%d ", f(x, -2, &w, &y)); printf("%s", f_message());
}
"""


def test_null_is_a_saved_value_or_a_fault(tmp_path):
    b = pir.Builder()
    x = b.input("int", shape=(-1,))
    w = b.create(
        INPUT, [], {"name": "w.0", "default": Default(np.array(5.0))}, types=[SCALAR]
    ).result
    b.output("f", b.op("tensor.sum", x) * w)
    _, header = pir.compile(b.finish(), output=tmp_path, name="f")
    assert (
        "(const double *int_, int64_t int__size0, const double *w_0, double *f_)"
        in header.read_text()
    )
    assert output_of(tmp_path, "main.c", NULLS) == (
        "0 30, 0 15, 1 expected a pointer for int_, found NULL, "
        "1 expected sizes of int_ that are not negative, found [-2]"
    )


@pytest.mark.parametrize(
    ("needy", "named"),
    [
        (lambda x: pir.callback(np.sin, x, x), "the callback 'sin' needs Python"),
        (lambda x: pir.debug.print("{}", x) or x, "tensor.print needs Python"),
        (lambda x: scipy.special.j0(x), "SciPy's j0"),
        (lambda x: scipy.special.erfinv(x), "SciPy's erfinv"),
        (lambda x: np.fft.rfft(x).real, "tensor.rfft needs Python"),
    ],
)
def test_what_needs_python_is_refused_at_its_line(needy, named, tmp_path):
    with pytest.raises(pir.Error, match=named) as caught:
        pir.compile(lambda x: needy(x) * 2, np.ones(50), output=tmp_path, name="f")
    assert caught.value.location.line == needy.__code__.co_firstlineno
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        (["--name", "a-b"], "that C allows"),
        (["--name", "while"], "that C allows"),
        (["--name", "free"], "the C library's"),
        (["--target", "z80"], "'aarch64-linux-gnu'"),
        (["--cpu", "z80"], "'native'"),
        (["--target", "aarch64-linux-gnu", "--cpu", "native"], "'generic'"),
        (["--output", POWER], "cannot write"),
    ],
)
def test_bad_options(options, wanted, tmp_path):
    result = command(POWER, "--output", tmp_path, *options)
    assert result.exit_code == 1 and wanted in result.output


@pytest.mark.parametrize("triple", [triple for system in SYSTEMS for triple in system.triples])
def test_every_target_gets_an_object_of_its_own_format(triple, tmp_path):
    code, _ = pir.compile(pir.load(POWER), output=tmp_path, name="f", target=triple)
    start = code.read_bytes()[:20]
    is_arm = not triple.startswith("x86")
    assert {
        "ELF": start[:4] == b"\x7fELF" and start[18] == (183 if is_arm else 62),
        "MachO": start[:5] == b"\xcf\xfa\xed\xfe" + (b"\x0c" if is_arm else b"\x07"),
        "COFF": start[:2] == b"\x64\x86",
    }[llvm.get_object_format(triple)]


@needs("qemu-aarch64")
@needs("aarch64-linux-gnu-gcc")
def test_a_gradient_runs_on_arm():
    args = np.linspace(1, 2, 100_000), np.array(1.0), np.array(3)
    (found,) = run(pir.grad(relax), *args, toolchain=driver.TOOLCHAINS["aarch64-linux-gnu"])
    np.testing.assert_allclose(found, pir.jit(pir.grad(relax), engine="interpreter")(*args), 1e-10)
