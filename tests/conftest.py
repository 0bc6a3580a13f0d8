import os
from pathlib import Path

import pytest

from executor.native.runtime.contexts import trim_idle

SHARED = Path(__file__).resolve().parents[2] / "shared"

# Tests patch the compiler, which no key can tell. Those of the cache give it a folder of their own.
os.environ["PIR_CACHE_DIR"] = ""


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
