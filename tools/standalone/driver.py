"""Compiles a program for a target, links it with a small C program, and runs that on arrays."""

import os
import re
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

import pir
from pir.passes.pipeline import Options, prepare_for_engine


class Toolchain(NamedTuple):
    target: str | None
    compiler: tuple[str, ...]
    launcher: tuple[str, ...] = ()


TOOLCHAINS = {
    "host": Toolchain(None, ("cc",)),
    "aarch64-linux-gnu": Toolchain(
        "aarch64-linux-gnu",
        ("aarch64-linux-gnu-gcc",),
        ("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"),
    ),
    "x86_64-w64-mingw32": Toolchain("x86_64-w64-mingw32", ("x86_64-w64-mingw32-gcc",), ("wine",)),
}

# Each tensor gets a block of exactly its size, so that valgrind sees an access past its end.
_MAIN = """\
#include <stdio.h>
#include <stdlib.h>
#include "f.h"

static void *read_from(FILE *file, size_t size) {{
    void *data = malloc(size);
    if (fread(data, 1, size, file) != size) exit(2);
    return data;
}}

int main(void) {{
    FILE *in = fopen("in", "rb"), *out = fopen("out", "wb");
    {declarations}
    int status = f({arguments});
    if (status == 0) {{ {writes} }}
    {frees}
    printf("%d %s", status, f_message());
    return fclose(in) | fclose(out);
}}
"""


class Failed(Exception):
    """The function returned a status other than 0."""

    def __init__(self, status, message):
        super().__init__(message)
        self.status = status


class MissingLibrary(Exception):
    pass


def _main(inputs, given, outputs):
    declarations, arguments, writes, frees = [], [], [], []
    for i, (type, x) in enumerate(zip(inputs, given, strict=True)):
        declarations.append(f"void *x{i} = read_from(in, {x.nbytes});")
        arguments += [f"x{i}", *(str(n) for n, m in zip(x.shape, type.shape, strict=True) if m < 0)]
        frees.append(f"free(x{i});")
    for i, type in enumerate(outputs):
        first = f"malloc({type.size * type.dtype.itemsize})" if type.is_static else "NULL"
        rank, sizes = len(type.shape), ", ".join(map(str, [*type.shape, 0]))
        declarations.append(f"void *y{i} = {first}; int64_t n{i}[] = {{{sizes}}};")
        varying = [f"&n{i}[{axis}]" for axis, n in enumerate(type.shape) if n < 0]
        arguments += [f"(void *)&y{i}", *varying] if varying else [f"y{i}"]
        count = " * ".join(["1", *(f"n{i}[{axis}]" for axis in range(rank))])
        writes.append(f"fwrite(n{i}, 8, {rank}, out);")
        writes.append(f"fwrite(y{i}, {type.dtype.itemsize}, {count}, out);")
        frees.append(f"free(y{i});")
    parts = {"declarations": declarations, "writes": writes, "frees": frees}
    statements = {name: "\n    ".join(lines) for name, lines in parts.items()}
    return _MAIN.format(arguments=", ".join(arguments), **statements)


def link(folder, sources, toolchain=TOOLCHAINS["host"]):
    """Build `main.exe` from these sources and all the objects, with what their headers list."""
    lists = (re.search(r"Link with: (.*)", x.read_text())[1] for x in sorted(folder.glob("*.h")))
    flags = ["-Wall", "-Werror", *os.environ.get("LDFLAGS", "").split(), "-o", "main.exe"]
    command = [*toolchain.compiler, *flags, *sources, *" ".join(lists).split()]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if re.search(r"cannot find -l(blas|lapack)", done.stderr):
        raise MissingLibrary(done.stderr)
    assert done.returncode == 0, done.stderr
    return [*toolchain.launcher, str(folder / "main.exe")]


def run(program, arrays, toolchain=TOOLCHAINS["host"], wrapper=()):
    """The program's outputs, and its message."""
    inputs = [x.type for x in program.inputs.values()]
    outputs = [x.type for x in prepare_for_engine(program, "native", Options()).outputs.values()]
    given = [np.asarray(x, type.dtype) for x, type in zip(arrays, inputs, strict=True)]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        pir.compile(program, output=folder, name="f", target=toolchain.target)
        (folder / "main.c").write_text(_main(inputs, given, outputs))
        (folder / "in").write_bytes(b"".join(x.tobytes() for x in given))
        command = [*wrapper, *link(folder, ["main.c"], toolchain)]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, f"it ended with {done.returncode}: {done.stderr}"
        status, _, message = done.stdout.partition(" ")
        if int(status):
            raise Failed(int(status), message)
        with open(folder / "out", "rb") as file:
            shapes = ((np.fromfile(file, np.int64, len(x.shape)), x.dtype) for x in outputs)
            return [np.fromfile(file, dtype, n.prod()).reshape(n) for n, dtype in shapes], message
