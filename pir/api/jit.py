"""`jit`: a Python function as compiled code."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache, partial, wraps
from typing import Any

from pir.api.arguments import JitCall, read_call, statics
from pir.api.capturing import captured, no_capture
from pir.api.compilation import (
    SIGNATURES_KEPT,
    Compilation,
    Declined,
    Options,
    RestartInPython,
    Variants,
    as_plain_python,
)
from pir.api.records import is_record
from pir.api.speculation import Speculation
from pir.api.transformed import transformation
from pir.errors import NeedsPythonError, PerformanceWarning, warn_at
from pir.ir.backend import backend
from pir.location import Location, caller
from pir.tracing.tracer import current_trace

_ATTEMPTS = 3
"""How often to trace a function that needs Python. Its first calls may only be setting up."""


@transformation
def jit(
    function: Callable[..., Any] | None = None,
    *,
    engine: str = "native",
    static_argnums: int | Iterable[int] = (),
    static_argnames: str | Iterable[str] = (),
    capture: bool = True,
    check_nans: bool = False,
) -> Any:
    """Compile a function of arrays, or of tuples, lists, dicts and records of them.

    It is traced and compiled once for each set of shapes and dtypes, whatever the values or the
    trips they lead to. The results are NumPy arrays that the caller owns, and a write to an
    argument reaches the caller's array. `engine` is "native" or "interpreter". Inside another
    traced function, it is simply called.

    Static arguments are not traced: each value has its own compilation. Whatever is neither a
    number nor an array is static by itself. With `capture=False` it is `no_capture(function)`
    that is compiled. With `check_nans`, the first op that makes a NaN raises an error.

    Given the arrays of another array API library, it runs the interpreter on their device, and
    the results stay there.
    """
    backend().check_engine(engine)
    if function is None:
        options: Any = {"static_argnums": static_argnums, "static_argnames": static_argnames}
        return partial(jit, engine=engine, capture=capture, check_nans=check_nans, **options)
    entry = captured(function) if capture else no_capture(function)
    mark = statics(function, static_argnums, static_argnames)
    settings = Options(engine, check_nans, capture)
    variants_of = lru_cache(SIGNATURES_KEPT)(lambda *key: _Variants())
    by_fields = Speculation(entry, settings)
    warned: set[str] = set()

    def warn(message: str, location: Location | None) -> None:
        if message not in warned:
            warned.add(message)
            warn_at(location or caller(), message, PerformanceWarning)

    @wraps(function)
    def jitted(*args: Any, **kwargs: Any) -> Any:
        if current_trace() is not None:
            return entry(*args, **kwargs)
        try:
            marked = mark(args, kwargs) if mark else (args, kwargs)
            call = read_call(function, *marked)
            if call.outline and capture and any(map(is_record, call.leaves)):
                with suppress(Declined, RestartInPython):
                    return by_fields(*marked)
            variants = variants_of(*call[:3])
            for compilation in variants.compilations:
                if compilation.matches(call):
                    break
            else:
                compilation = variants.compile(entry, call, settings)
        except NeedsPythonError as error:
            warn(f"this function runs as plain Python, since {error.message}", error.location)
        else:
            try:
                result = compilation.run(call)
            except RestartInPython:
                pass
            else:
                if compilation.obstacle is not None:
                    why, location = compilation.obstacle
                    warn(f"this function is traced again at every call, since {why}", location)
                return result
        return as_plain_python(function, args, kwargs)

    return jitted


class _Variants(Variants):
    def __init__(self) -> None:
        super().__init__()
        self._spent: list[Compilation] = []
        """The latest that served only one call. The next trace is likely to give its program."""
        self._attempts = _ATTEMPTS
        self._needs_python: tuple[str, Location | None] | None = None

    def compile(self, function: Callable[..., Any], call: JitCall, options: Options) -> Compilation:
        if self._needs_python is not None and not self._attempts:
            raise NeedsPythonError(*self._needs_python)
        try:
            made = Compilation(function, call, options, [*self.compilations, *self._spent])
        except NeedsPythonError as error:
            self._needs_python, self._attempts = (error.message, error.location), self._attempts - 1
            raise
        if made.obstacle is None:
            self.keep(made)
        else:
            self._spent = [made]
        return made
