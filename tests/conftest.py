import os
from collections import Counter
from pathlib import Path

import pytest

from executor.native.runtime.contexts import trim_idle
from tests.ops.harness import THOROUGH

SHARED = Path(__file__).resolve().parents[2] / "shared"

# Tests patch the compiler, which no key can tell. Those of the cache give it a folder of their own.
os.environ["PIR_CACHE_DIR"] = ""


def pytest_collection_modifyitems(config, items):
    """Of a test that is marked `sampled(n)`, only a thorough run takes more than every nth case."""
    if THOROUGH:
        return
    seen, kept, dropped = Counter(), [], []
    for item in items:
        mark, test = item.get_closest_marker("sampled"), item.nodeid.partition("[")[0]
        (dropped if mark and seen[test] % mark.args[0] else kept).append(item)
        seen[test] += 1
    config.hook.pytest_deselected(items=dropped)
    items[:] = kept


@pytest.fixture(params=["interpreter", "native"])
def engine(request):
    return request.param


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the shared cases are not beside this checkout")
    return SHARED


@pytest.fixture(autouse=True)
def no_native_leak():
    """Every test also checks that compiled code released each block that it took."""
    before = trim_idle()
    yield
    assert trim_idle() <= before
