"""Times parsing and verifying, beside xDSL's on the same program in MLIR's generic form.

    python -m tools.bench_parse        # needs the xdsl package

The program is a chain of scalar arithmetic in which every tenth op is a constant of its own.
"""

import timeit

from xdsl.context import Context
from xdsl.dialects.arith import Arith
from xdsl.dialects.builtin import Builtin
from xdsl.parser import Parser

import pir

OPS = 10_000
NAMES = [("add", "addf"), ("multiply", "mulf"), ("subtract", "subf")]


def texts(n):
    ours, theirs, t = [], [], "tensor<f64>"
    for i in range(n):
        if i % 10 == 0:
            ours.append(f'(%{i}) = "tensor.constant" () {{value:{i}.5}} : () -> {t}')
            theirs.append(f'%{i} = "arith.constant"() <{{value = {i}.5 : f64}}> : () -> f64')
        else:
            operands, (our, their) = f"(%{i - 1}, %{i - i % 10})", NAMES[i % 3]
            ours.append(f'(%{i}) = "tensor.{our}" {operands} : ({t}, {t}) -> {t}')
            theirs.append(f'%{i} = "arith.{their}"{operands} : (f64, f64) -> f64')
    return "\n".join(["{", *ours, "}"]), "\n".join(["builtin.module {", *theirs, "}"])


def by_xdsl(text):
    context = Context()
    context.load_dialect(Builtin)
    context.load_dialect(Arith)
    Parser(context, text).parse_module().verify()


def rate(read, text, n):
    return n / min(timeit.repeat(lambda: read(text), "gc.enable()", number=1, repeat=3))


def main():
    ours, theirs = texts(OPS)
    a, b = rate(pir.parse, ours, OPS), rate(by_xdsl, theirs, OPS)
    print(f"{OPS} ops: pir {a:.0f} ops/s, xDSL {b:.0f} ops/s, ratio {a / b:.1f}")
    print(f"{10 * OPS} ops: pir {rate(pir.parse, texts(10 * OPS)[0], 10 * OPS):.0f} ops/s")


if __name__ == "__main__":
    main()
