"""Python's built-in functions, and those of the standard library that take iterables."""

import itertools
import math
import operator
import string
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable
from functools import cmp_to_key, partial, reduce
from typing import Any

import numpy as np

from pir import numpy as xp
from pir.capture import operators, prelude, templates, unseen
from pir.capture.branches import choose, negation, static_condition, truth
from pir.capture.classes import overload
from pir.capture.complex_maths import CMATH, to_complex
from pir.capture.containers import entries, hashable
from pir.capture.exceptions import awaiting
from pir.capture.exposure import Exposure, check_iterator, exposed
from pir.capture.functions import as_function, call, captured, rewritten
from pir.capture.iteration import contents, iterate
from pir.capture.lists import TracedList
from pir.capture.maths import MATH, real, scalar
from pir.capture.operators import Subscripts, binary
from pir.capture.sequences import Indexed, traced_range
from pir.capture.stores import is_scalar
from pir.capture.strings import format_, formatted, repr_, str_
from pir.capture.variables import Deferred, is_traced, load, peek
from pir.capture.verdicts import judged
from pir.numpy._dispatch import call_function
from pir.numpy._operators import as_number, is_number, to_int
from pir.state.holders import ATOMS, CONTAINERS
from pir.state.journal import journal
from pir.tracing.tracer import Tracer, apply, lift

_MAX_UNPACKED = 16


def _length(x: Any) -> Any:
    if isinstance(x := load(x), TracedList):
        return x.length()
    if isinstance(x, Indexed):
        return x.length
    if isinstance(x, Tracer):
        return x.shape[0] if x.ndim else judged(len, x)
    if method := overload(x, "__len__"):
        return method()
    if isinstance(x, CONTAINERS):
        return len(contents(x))
    return len(x) if isinstance(x, tuple | frozenset) else unseen.special(len, x, (x,))


def _precedes(a: Any, b: Any) -> Any:
    return binary("lt", load(a), load(b))


def _extreme(name: str, beats: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def better(best: Any, x: Any) -> Any:
        pair = templates.describe(best), templates.describe(x)
        if templates.is_widened(templates.join(*pair, name)):
            return choose(truth(beats(x, best)), lambda: x, lambda: best)
        made = apply("where", beats(x, best), x, best)
        if not (is_number(x) and is_number(best)):
            return made
        return as_number(made, made.dtype, max(lift(x).bound, lift(best).bound))

    def extreme(*args: Any, **options: Any) -> Any:
        items = load(args[0]) if len(args) == 1 else args
        if (
            not options
            and type(items) in (tuple, list)
            and (items := list(map(load, iterate(items))))
        ):
            if not is_traced(items) and all(
                isinstance(x, int | float | str | np.generic) for x in items
            ):
                return (min if name == "min" else max)(items)
            if all(
                isinstance(x, Tracer | int | float | np.generic) and not np.ndim(x) for x in items
            ):
                return reduce(better, items)
        return rewritten(prelude.extreme)(name, items, beats, **options)

    return extreme


def _list(items: Any = ()) -> Any:
    if isinstance(items := load(items), TracedList):
        return items.copy()
    if as_function(items):
        return rewritten(prelude.collect)(items)
    is_numbers = isinstance(items, Indexed) or (isinstance(items, Tracer) and items.ndim == 1)
    if is_numbers and (isinstance(length := _length(items), Tracer) or length > _MAX_UNPACKED):
        return rewritten(prelude.collect)(items)
    return list(iterate(items))


def _order(a: Any, b: Any) -> int:
    return -static_condition(truth(_precedes(a, b)), "sorts Python objects by traced values")


def _sorted(items: Any, /, *, key: Any = None, reverse: bool = False) -> Any:
    items = load(items)
    items = items if isinstance(items, Tracer | TracedList) else list(map(load, iterate(items)))
    is_numbers = not isinstance(items, list) or all(map(is_scalar, items))
    if key is None and is_numbers and is_traced(items) and (array := xp.asarray(items)).ndim == 1:
        return _list(xp.sort(array, descending=reverse))
    ranks = [x if key is None else load(call(key, x)) for x in iterate(items)]
    if not ATOMS.issuperset(map(type, ranks)):
        ranks = list(map(cmp_to_key(_order), ranks))
    return [items[i] for i in sorted(range(len(ranks)), key=ranks.__getitem__, reverse=reverse)]


def _reducing(function: Any, own: Callable[..., Any]) -> Callable[..., Any]:
    """A function of one iterable. It is captured unless all of the items are plain."""

    def reduction(items: Any, /, *args: Any, **kwargs: Any) -> Any:
        items = load(items)
        if type(items) in (list, tuple, range) and not is_traced([args, kwargs]):
            given = contents(items) if type(items) is list else items
            if type(items) is range or ATOMS.issuperset(map(type, given)):
                return function(given, *map(exposed, args), **kwargs)
        return own(items, *args, **kwargs)

    return reduction


def _numeric(function: Any, own: Callable[..., Any], *methods: str) -> Callable[..., Any]:
    """A function of numbers. `own` takes traced ones, and `methods` are the user's overloads."""

    def version(*args: Any, **kwargs: Any) -> Any:
        given = list(map(load, args))
        for name in methods if given and type(given[0]) not in ATOMS else ():
            if method := overload(given[0], name):
                is_own = name == f"__{function.__name__}__"
                return (
                    method(*given[1:], **kwargs)
                    if is_own
                    else version(method(), *given[1:], **kwargs)
                )
        given = list(map(exposed, given))
        if not is_traced([given, kwargs]) or Deferred in map(type, given):
            return unseen.pure(function, args, kwargs)
        return judged(partial(own, **kwargs), *given, real=partial(function, **kwargs))

    return version


def _lazily(x: Any) -> Any:
    """An argument for a function that only iterates over it or calls it."""
    if type(x := peek(x)) in ATOMS and type(x) is not str:
        return x
    if callable(x) and not hasattr(type(x), "__iter__"):
        return captured(x)
    is_scalar_like = (isinstance(x, Tracer) and not x.ndim) or isinstance(x, np.generic)
    return x if is_scalar_like else iterate(x)


def _iterating(function: Any, count: int | None = None) -> Callable[..., Any]:
    """The first `count` arguments, or all, are functions and iterables."""

    def version(*args: Any, **kwargs: Any) -> Any:
        given = [*map(_lazily, args[:count]), *(args[count:] if count else ())]
        options = {k: captured(x) if k in ("key", "func") and x else x for k, x in kwargs.items()}
        return function(*given, **options)

    return version


def _filter(function: Any, items: Any, wanted: bool = True) -> Any:
    test = captured(function or bool)
    why = "filters by a traced value"
    return (x for x in iterate(items) if static_condition(truth(test(x)), why) is wanted)


def _next(iterator: Any, *default: Any) -> Any:
    if method := overload(iterator := load(iterator), "__next__"):
        try:
            with awaiting(StopIteration):
                return method()
        except StopIteration:
            if not default:
                raise
            return default[0]
    if journal().is_outside(iterator):
        return unseen.opaque(next, (iterator, *default), {})
    check_iterator(iterator)
    with awaiting():
        return next(iterator, *default)


def _iter(x: Any, *sentinel: Any) -> Any:
    if sentinel:
        return iter(captured(x), *sentinel)
    if method := overload(x := load(x), "__iter__"):
        return method()
    return x if hasattr(type(x), "__next__") else iterate(x)


def _reversed(x: Any) -> Any:
    if method := overload(x := load(x), "__reversed__"):
        return method()
    if isinstance(x, Tracer | TracedList | Indexed | range):
        return reversed(x)
    if overload(x, "__getitem__"):
        return map(Subscripts(x).__getitem__, reversed(range(_length(x))))
    return map(peek, reversed(contents(x) if isinstance(x, CONTAINERS) else x))


def _mapping(kind: Any, other: Any = (), /, **more: Any) -> Any:
    return kind(entries(other), **more)


def _fromfunction(function: Any, *args: Any, **kwargs: Any) -> Any:
    return call_function(np.fromfunction, (captured(function), *exposed(args)), exposed(kwargs))


def _str(*args: Any, **kwargs: Any) -> Any:
    return str_(args[0]) if len(args) == 1 and not kwargs else unseen.pure(str, args, kwargs)


def _pow(base: Any, exp: Any, mod: Any = None) -> Any:
    return (
        binary("pow", load(base), load(exp))
        if mod is None
        else unseen.pure(pow, (base, exp, mod), {})
    )


def _loading(function: Callable[..., Any], *first: Any) -> Callable[..., Any]:
    return lambda *args: function(*first, *map(load, args))


_ITERATING = (
    "chain",
    "compress",
    "dropwhile",
    "groupby",
    "pairwise",
    "product",
    "starmap",
    "takewhile",
)
_FROM_ONE = (
    "combinations",
    "combinations_with_replacement",
    "cycle",
    "islice",
    "permutations",
    "tee",
)

VERSIONS: dict[Any, Callable[..., Any]] = {
    **{f: _numeric(f, own, f"__{f.__name__}__", "__float__") for f, own in MATH.items()},
    **{f: _numeric(f, own, "__complex__", "__float__") for f, own in CMATH.items()},
    **{f: _reducing(f, MATH[f]) for f in (math.fsum, math.prod)},
    **{getattr(itertools, n): _iterating(getattr(itertools, n)) for n in _ITERATING},
    **{getattr(itertools, n): _iterating(getattr(itertools, n), 1) for n in _FROM_ONE},
    **{f: _iterating(f) for f in (map, zip, itertools.zip_longest)},
    **{f: _iterating(f, 1) for f in (enumerate, tuple, deque)},
    **{f: partial(_mapping, f) for f in (dict, OrderedDict)},
    **{
        getattr(operator, f"__{name}__"): _loading(binary, name)
        for name in (*operators.ARITHMETIC, *operators.COMPARISONS)
    },
    **{
        getattr(operator, f"__i{n}__"): _loading(operators.in_place, n)
        for n in operators.ARITHMETIC
    },
    **{getattr(operator, n): _loading(operators.unary, n) for n in ("neg", "pos", "invert", "abs")},
    abs: _loading(operators.unary, "abs"),
    all: _reducing(all, rewritten(prelude.every)),
    any: _reducing(any, rewritten(prelude.some)),
    bool: lambda x=False: truth(x),
    complex: _numeric(complex, to_complex, "__complex__", "__float__"),
    defaultdict: lambda factory=None, *rest, **more: defaultdict(
        factory, _mapping(dict, *rest, **more)
    ),
    divmod: _loading(binary, "divmod"),
    filter: _filter,
    float: _numeric(float, real, "__float__"),
    format: format_,
    frozenset: lambda items=(): frozenset(map(hashable, iterate(items))),
    hash: _numeric(hash, lambda x: hash(hashable(x)), "__hash__"),
    int: _numeric(int, lambda x: to_int(scalar(x)), "__int__", "__index__"),
    iter: _iter,
    itertools.accumulate: lambda items, func=operator.add, *, initial=None: itertools.accumulate(
        iterate(items), captured(func or operator.add), initial=initial
    ),
    itertools.filterfalse: partial(_filter, wanted=False),
    len: _length,
    list: _list,
    max: _extreme("max", lambda x, best: _precedes(best, x)),
    min: _extreme("min", _precedes),
    next: _next,
    np.fromfunction: _fromfunction,
    operator.contains: _loading(lambda container, x: operators.contained(x, container)),
    operator.getitem: _loading(lambda x, key: Subscripts(x)[key]),
    operator.not_: lambda x: negation(truth(x)),
    operator.setitem: _loading(lambda x, key, value: Subscripts(x).__setitem__(key, value)),
    operator.truth: truth,
    pow: _pow,
    range: _numeric(range, traced_range, "__index__"),
    reduce: _iterating(reduce, 2),
    repr: repr_,
    reversed: _reversed,
    round: _numeric(round, round, "__round__"),
    set: lambda items=(): set(map(hashable, iterate(items))),
    sorted: _sorted,
    str: _str,
    sum: _reducing(sum, rewritten(prelude.total)),
}
"""pir's own version of each of these functions."""


def method_of(owner: Any, name: str) -> Callable[..., Any] | None:
    """pir's version of a method of a string or of a built-in class."""
    if type(owner) is str and name == "join":
        return lambda items: owner.join(iterate(items))
    if type(owner) is str and name == "format":
        return lambda *args, **kwargs: _Formatter().format(owner, *args, **kwargs)
    if owner is itertools.chain and name == "from_iterable":
        return lambda items: itertools.chain.from_iterable(map(iterate, iterate(items)))
    if owner is dict and name == "fromkeys":
        return lambda keys, value=None: dict.fromkeys(map(hashable, iterate(keys)), value)
    return None


class _Formatter(string.Formatter):
    def get_field(self, field_name: str, args: Any, kwargs: Any) -> Any:
        if "." in field_name or "[" in field_name:
            args, kwargs = Exposure().argument((args, kwargs))
        return super().get_field(field_name, args, kwargs)

    def convert_field(self, value: Any, conversion: str | None) -> Any:
        return formatted(value, ord(conversion), "") if conversion else value

    def format_field(self, value: Any, format_spec: str) -> Any:
        return format_(value, format_spec)
