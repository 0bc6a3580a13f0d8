"""Benchmarks, fuzzers and generators of docs, to run from a clone. Each package lists its own.

Commands that released docs gave keep working: importing or running a name in `MOVED` forwards to
the module's present name, and the three scripts that are run by path have links in this folder.
"""

import os
import runpy
import sys
from importlib import import_module
from importlib.abc import InspectLoader, MetaPathFinder
from importlib.util import spec_from_loader

# A benchmark's first call is a real one, and a fuzzer's programs push nothing out of the cache.
os.environ["PIR_CACHE_DIR"] = ""

MOVED = {
    "tools.bench_capture": "tools.bench.capture",
    "tools.bench_derivatives": "tools.bench.derivatives",
    "tools.bench_sharding": "tools.bench.sharding",
    "tools.fuzz_engines": "tools.fuzz.engines",
    "tools.fuzz_layouts": "tools.fuzz.layouts",
    "tools.fuzz_readers": "tools.fuzz.readers",
    "tools.guard_pages": "tools.fuzz.guard_pages",
    "tools.op_reference": "tools.docs.op_reference",
    "tools.plain.fuzz": "tools.fuzz.capture",
    "tools.plain.routines": "tools.bench.routines",
    "tools.plain.workloads": "tools.bench.plain_workloads",
    "tools.public_names": "tools.docs.public_names",
    "tools.sharding_table": "tools.paddle.sharding_table",
    "tools.soak": "tools.bench.soak",
}


def forward(name, target):
    """The whole body of a moved module, whose `__name__` is `name`."""
    if name == "__main__":
        runpy.run_module(target, run_name=name, alter_sys=True)
    else:
        sys.modules[name] = import_module(target)


class _MovedModules(MetaPathFinder, InspectLoader):
    def find_spec(self, name, path, target=None):
        return spec_from_loader(name, self) if name in MOVED or self.is_package(name) else None

    def is_package(self, name):
        return name == "tools.plain"

    def get_source(self, name):
        return f"import tools; tools.forward(__name__, {MOVED[name]!r})" if name in MOVED else ""


sys.meta_path.insert(0, _MovedModules())
