"""What the objects have in common that stand for SciPy's splines and distributions."""

from collections.abc import Callable
from functools import partial
from typing import Any

from pir.errors import UnsupportedError
from pir.numpy._aliasing import created
from pir.numpy._libraries import no_version, public_name
from pir.tracing.surrogates import Surrogate
from pir.tracing.tracer import Tracer, lift


class StandIn(Surrogate):
    """An object that may hold traced values. Its public methods are those of SciPy's."""

    kind: type
    """SciPy's class."""

    @property
    def name(self) -> str:
        return public_name(self.kind).removesuffix("_frozen")

    def example(self) -> Any:
        return object.__new__(self.kind)

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("_"):
            raise AttributeError(attribute)
        raise UnsupportedError(no_version(f"{self.name}.{attribute}"))


def as_array(y: Any) -> Tracer:
    """A new array, even of rank 0."""
    return created(lift(y))


def as_result(y: Any) -> Any:
    """A new array, or for rank 0 a scalar."""
    return as_array(y) if y.ndim else y[()]


def methods(kind: str, convert: Callable[[Any], Any], names: str) -> dict[str, Any]:
    """Versions of the methods of a class of SciPy, which call those of the object's stand-in."""

    def method(name: str, original: Any, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(convert(original), name)(*args, **kwargs)

    return {f"{kind}.{name}": partial(method, name) for name in names.split()}
