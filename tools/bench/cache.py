"""The first call of a gradient in a new process: with no cache, an empty one, and a full one.

python -m tools.bench.cache [NAME]...
"""

import os
import subprocess
import sys
import tempfile
import time

from models import MODELS
from routines import ROUTINES

import pir

FUNCTIONS = {**MODELS, "small": ROUTINES["pendulum_swings"]}


def first_call(name, folder):
    os.environ["PIR_CACHE_DIR"] = folder
    function, args = FUNCTIONS[name]
    start = time.perf_counter()
    pir.jit(pir.grad(function))(*args)
    print(time.perf_counter() - start)


def seconds(name, folder):
    script = f"from tools.bench.cache import first_call; first_call({name!r}, {folder!r})"
    return float(subprocess.check_output([sys.executable, "-c", script]))


def main():
    print(f"{'seconds':16}{'no cache':>10}{'empty':>10}{'full':>10}{'full / none':>13}")
    for name in sys.argv[1:] or FUNCTIONS:
        with tempfile.TemporaryDirectory() as folder:
            none, empty, full = (seconds(name, x) for x in ("", folder, folder))
        print(f"{name:16}{none:10.3f}{empty:10.3f}{full:10.3f}{full / none:13.2f}")


if __name__ == "__main__":
    main()
