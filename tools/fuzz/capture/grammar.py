"""The form of a feature, and the one that all programs have: numbers, arrays, views and jumps."""

import ast
import re
import textwrap
from typing import NamedTuple


class Piece(NamedTuple):
    """A statement, the name that it defines or completes, and all the names that it mentions."""

    text: str
    owner: str
    names: frozenset[str]


def names_in(text):
    names = set()
    for node in ast.walk(ast.parse(text)):
        match node:
            case ast.Name(id=name) | ast.alias(name=name) | ast.ImportFrom(module=name):
                names.add(name)
    return frozenset(names)


def _entries(text):
    """Each line at the margin starts an entry, unless it goes on with a statement."""
    entries = []
    for line in textwrap.dedent(text).strip().splitlines():
        is_decorated = entries and entries[-1].splitlines()[-1].startswith("@")
        if is_decorated or re.match(r" |(else|elif|except|finally)\b", line):
            entries[-1] += f"\n{line}"
        else:
            entries.append(line)
    return entries


def _owner(text):
    match ast.parse(text).body[0]:
        case ast.FunctionDef(name="_"):  # It registers itself with its decorator.
            return re.search(r"\w+", text)[0]
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return name
        case ast.Import(names=[alias]) | ast.ImportFrom(names=[alias]):
            return alias.asname or alias.name
    return re.match(r"\w+", text)[0]


def _pieces(text):
    return [Piece(entry, _owner(entry), names_in(entry)) for entry in _entries(text)]


class Feature:
    """Definitions, and rules that use them. A program gets only the definitions that it needs.

    `world` goes at the top of the module and `local` at the top of the function. A `result` is
    returned, and a `change` may be made between calls, if the program has all that it mentions.
    No two features may define the same name.

    The other arguments are rules, one to a line, for what `$name` stands for in a rule:

    | `float`, `int`, `array` | A place to read or assign. Every array has 6 elements |
    | `atom`, `number`, `test` | An expression. An atom has no effects |
    | `simple` | A statement that goes on to the next |
    | `plain` | One that pir may refuse in a traced region, such as adding a key |
    | `stop` | One that may raise, depending on the data. Its message starts with "stop" |
    | `compound`, `loop` | One with a `$block`, a `$quiet` one (no `stop`), or a loop's `$body` |
    """

    def __init__(self, world="", local="", result="", change="", **rules):
        self.world, self.local = _pieces(world), _pieces(local)
        self.results, self.changes = _entries(result), _entries(change)
        self.rules = {name: _entries(text) for name, text in rules.items()}


CORE = Feature(
    world="""
        import collections
        import contextlib
        import contextvars
        import copy
        import dataclasses
        import functools
        import itertools
        import logging
        import math
        import numbers
        import operator
        import random
        import statistics
        import sys
        import types
        import warnings
        import numpy as np
        from scipy import integrate
        from scipy import linalg
        from scipy import special
        def helper(v, s):
            for e in v:
                if e > s:
                    return e - s
            v[0] = math.cos(s)
            return s
    """,
    local="""
        z = 0
        i = 0
        j = 1
        c = np.zeros(6)
        xs = [0.5]
        m = None
        d = {'p': 1}
        o = type('Box', (), {})(); o.q = x
    """,
    result="""
        x
        y
        z
        i
        j
        n
        a
        b
        c
        d['p']
        o.q
        np.array(xs)
        0.5 if m is None else m
    """,
    float="x\nx\ny\ny\nz\nd['p']\no.q",
    int="i\nj\nn\nn",
    array="a\nb\nc",
    index="$int % 6\n-1\n2\n($int + $int) % 6 - 3\n0",
    atom="$float\n$float\n$float\n$array[$index]\n0.75\n$int\nxs[-1]\n2",
    number="""
        $atom
        $atom
        $atom - $atom
        math.sin($atom * $atom)
        np.tanh($atom + $atom)
        ($atom if $test else $atom)
        min($atom, $atom)
        max($array)
        abs($atom)
        $array[: $index].sum() / 6
        sum(e / 8 for e in $array if e > $atom)
        helper($array, $atom)
        sum(xs) / len(xs)
        ($atom or $atom)
    """,
    # The odd constants keep rounding from deciding a test.
    test="""
        x > 0.013
        y < $atom + 0.013
        $atom < $atom + 0.013
        $int % 2
        $int > $int
        not $test
        m is None
        ($test and $test)
        ($test or $test)
        -0.31 < $atom <= 0.62
        $int in (1, 3)
        any(e > 0.913 for e in $array)
    """,
    simple="""
        $assignment
        $assignment
        $float, $float = $atom, $atom
        $int = ($int * 3 + $int + 1) % 7
        $int += 1
        $array[$index] = $number
        $array[$index] -= $number
        $array *= 0.875
        $array[$index :] = $atom
        $array[1:] += $array[:-1] / 4
        $array = $array
        $array = np.sin($array) + $atom
        a, c = c, a
        b, c = c, b
        m = $atom
        $array[$array > 0.413] = $atom
        np.cos($array, out=$array)
        xs.append($number)
        $array = $array.copy()
        v = $array[1:5]; v[$int % 4] = $atom
        $array.reshape(2, 3).T[1] = $atom
        print('at', $int)
        $array = $array[::-1]
        xs[$int % len(xs)] = $atom
    """,
    assignment="$float = $number\n$float += $number",
    stop="assert $atom < 1.13",
    compound="""
        if $test:
            $block
        if $test:
            $block
        if $test:
            $block
        else:
            $block
        if $test:
            $block
        elif $test:
            $block
        else:
            $block
    """,
    counter="i\nj\nn",
    loop="""
        for $counter in range(5):
            $body
        for $counter in range($int % 4):
            $body
        for $counter in range(n):
            $body
        for z in $array:
            $body
        for j in range(n % 5, -1, -2):
            $body
        for i, y in enumerate(reversed($array)):
            $body
        for x, y in zip($array, $array[1:]):
            $body
        for z in (0.25, $atom):
            $body
        while $fuel < 4 and $test:
            $fuel += 1
            $body
        while True:
            if ($fuel := $fuel + 1) > $int % 3: break
            $body
    """,
)
