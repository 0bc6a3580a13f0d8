"""The way into captured code, from a transform such as `jit` or `grad`."""

from typing import Any

from pir.capture import ACTIVE_RUNTIME, runtime
from pir.capture.effects import check_text
from pir.capture.variables import load_tree
from pir.scopes import setting
from pir.tracing import trees


def enter(function: Any, args: Any, kwargs: Any) -> Any:
    with setting(ACTIVE_RUNTIME, ACTIVE_RUNTIME.get(runtime)):
        result = load_tree(runtime.call(function, *args, **kwargs))
    for leaf in trees.flatten(result)[0]:
        check_text(leaf)
    return result
