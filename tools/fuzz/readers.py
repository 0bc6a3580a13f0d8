"""Feeds damaged files to the readers. Nothing but a `pir.Error` may come out, and none may hang.

    python -m tools.fuzz.readers {text,model,parameters} [--seconds 1200] [--seed 0]

Samples are changed along their grammar: an op, operand, attribute or type is swapped for another
that some sample has, or for an extreme. What is still accepted is lowered, printed and parsed
again, and now and then joins the samples, so that changes pile up.
"""

import json
import lzma
import random
import re
import tempfile
import time
import traceback
from itertools import count
from pathlib import Path

import pir
from pir.ir.definition import DEFINITIONS
from pir.passes.lowering import lower
from tools.fuzz import campaign
from tools.fuzz.functions import with_functions

TESTS = Path(__file__).parents[2] / "tests" / "paddle"
SLOW = 10
"""Seconds. No sample takes a tenth of that."""

NUMBERS = [0, 1, -1, 2, -2, 3, 33, 10**6, 2**31, 2**63 - 1, -(2**63), 10**30, 0.5, 1e308]
TOKENS = [
    (r'"\w+\.\w+"', [f'"{name}"' for name in DEFINITIONS]),
    (r"%\w+", ["<<NULL VALUE>>"]),
    (r"tensor<[^>]*>", ["tensor<0xf16>", "cf.stack", "cf.list[]", "vec[]", "<<NULL TYPE>>"]),
    (r"(?<=[:\[,<x])-?\d+(\.\d+)?", [*map(str, NUMBERS), "nan", "-inf"]),
    (r'(?<=:)(\[[^\]]*\]|"[^"]*"|\w+)', ["[]", "[[]]", '""', "true", "Undefined", "[0,0]", "bool"]),
    (r"\w+:[^,}]*,", [""]),
    (r"(?m)^.*\n", [""]),
    (r"(?s).", ["", "\0", "{", '"', "\\", "é"]),
]
"""What to find, and what to put there besides the others of its kind."""


def recorded():
    cases = json.loads(lzma.decompress((TESTS / "recorded.json.xz").read_bytes()))["cases"]
    return [text for case in cases.values() for text in case["programs"]]


def recursive():
    """A power by mutual recursion, with an assertion; and its gradient."""
    builder, vector, integer = pir.Builder(), ((-1,), "float64"), ((), "int64")
    power, halve = (builder.function(x, [vector, integer], [vector]) for x in ("power", "halve"))

    def power_body(x, n):
        builder.op("cf.assert", n >= 0, n, message="{} is negative", error="ValueError")
        return builder.branch(n > 0, lambda: builder.call(halve, x, n), lambda: [x * 0 + 1])

    def halve_body(x, n):
        (half,) = builder.call(power, x, n // 2)
        return builder.branch(n % 2 == 1, lambda: [half * half * x], lambda: [half * half])

    builder.define(power, power_body)
    builder.define(halve, halve_body)
    builder.output(
        "y", *builder.call(power, builder.input("x", *vector), builder.input("n", *integer))
    )
    program = builder.finish()
    return [program, pir.differentiate(program, ["x"])]


def samples(reader, path, stride):
    if reader == "parameters":
        path.write_text((TESTS / "mlp" / "model.json").read_text())
        return [(TESTS / "mlp" / "model.pdiparams").read_bytes()]
    models = [text for text in recorded() if text.startswith('{"')]
    if reader == "model":
        return models
    texts = [text for text in recorded() if not text.startswith('{"')][::stride]
    for model in models[::stride]:
        path.write_text(model)
        program = pir.load(path)
        wrt = [name for name, x in program.inputs.items() if x.dtype.kind == "f"]
        texts += [str(program), str(pir.differentiate(program, wrt))]
    lowered = [lower(pir.parse(text)) for text in texts[::4]]
    outlined = [with_functions(program, seed) for seed, program in enumerate(lowered)]
    return texts + [str(x) for x in (*lowered, *outlined, *recursive() * (20 // stride))]


def damage_text(text, rng):
    pattern, extremes = rng.choice(TOKENS)
    matches = list(re.finditer(pattern, text))
    if not matches:
        return text
    target = rng.choice(matches)
    new = rng.choice(extremes) if rng.random() < 0.5 else rng.choice(matches)[0]
    return text[: target.start()] + new + text[target.end() :]


def slots(node):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(child, dict | list):
            yield from slots(child)


def damage_model(text, rng):
    if rng.random() < 0.05:
        return damage_text(text, rng)
    model = json.loads(text)
    places = list(slots(model))
    node, key = rng.choice(places)
    alike = [other[k] for other, k in places if k == key]
    if rng.random() < 0.1:
        del node[key]
    else:
        new = rng.choice(alike if rng.random() < 0.6 else [*NUMBERS, None, True, "", "p", [], {}])
        node[key] = json.loads(json.dumps(new))
    return json.dumps(model)


def damage_bytes(data, rng):
    start = rng.randrange(len(data) + 1)
    new = rng.choice(
        [b"", rng.randbytes(1), b"\xff" * rng.randrange(12), data[: rng.randrange(40)]]
    )
    return data[:start] + new + data[start + rng.choice([0, len(new), 1, len(data)]) :]


DAMAGE = {"text": damage_text, "model": damage_model, "parameters": damage_bytes}


def is_accepted(path):
    try:
        program = pir.load(path)
        lowered = lower(program)
    except pir.Error:
        return False
    for text in (str(program), str(lowered)):
        assert str(pir.parse(text)) == text, "it does not survive printing"
    return True


def fuzz(reader, seed, folder, stride=1):
    """For each damaged file, "accepted", "refused", or an account of the failure.

    A `stride` above 1 takes fewer samples, for a quick start.
    """
    rng, path = random.Random(seed), Path(folder, "model.json")
    pool = samples(reader, path, stride)
    target = path.with_suffix(".pdiparams") if reader == "parameters" else path
    for n in count():
        damaged = DAMAGE[reader](rng.choice(pool), rng)
        data = damaged.encode() if isinstance(damaged, str) else damaged
        target.write_bytes(data)
        start = time.process_time()
        try:
            outcome = "accepted" if is_accepted(path) else "refused"
            assert time.process_time() - start < SLOW, "it is too slow"
        except Exception:
            kept = Path(folder, f"failure-{n}")
            kept.write_bytes(data)
            outcome = f"{kept}\n{traceback.format_exc(-3)}"
        if outcome == "accepted" and len(pool) < 2000 and rng.random() < 0.2:
            pool.append(damaged)
        yield outcome


def main():
    parser = campaign.argument_parser(__doc__)
    parser.add_argument("reader", choices=list(DAMAGE))
    options = parser.parse_args()
    outcomes = fuzz(options.reader, options.seed, tempfile.mkdtemp(prefix="pir-fuzz-"))
    campaign.run(outcomes, ("accepted", "refused"), options.seconds)


if __name__ == "__main__":
    main()
