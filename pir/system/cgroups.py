"""The limits that Linux's control groups put on this process, in version 1 or 2.

A limit may stand on the process's own group or on any above it, and the tightest one holds.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath


def memory_limit() -> int | None:
    """In bytes."""
    files = ("memory.max", "memory.limit_in_bytes")
    found = (_numbers(group / name) for group in _groups("memory") for name in files)
    return min((numbers[0] for numbers in found if numbers), default=None)


def cpu_quota() -> float | None:
    """In cores."""
    found = (
        _numbers(group / "cpu.max")
        or _numbers(group / "cpu.cfs_quota_us") + _numbers(group / "cpu.cfs_period_us")
        for group in _groups("cpu")
    )
    return min((pair[0] / pair[1] for pair in found if len(pair) == 2), default=None)


def _read(path: Path) -> str:
    with suppress(OSError):
        return path.read_text(errors="surrogateescape")
    return ""


def _numbers(path: Path) -> list[int]:
    """The positive numbers in a file. No limit is spelled `max` or `-1`."""
    return [int(word) for word in _read(path).split() if word.isdecimal() and int(word)]


def _groups(controller: str) -> Iterator[Path]:
    """The folders of the process's group, and of those above it, as far as they are mounted."""
    lines = (line.split(":", 2) for line in _read(Path("/proc/self/cgroup")).splitlines())
    own = {name: line[2] for line in lines if len(line) == 3 for name in line[1].split(",")}
    for hierarchy, root, folder in _mounts(controller):
        yield folder
        group = PurePosixPath(own.get(hierarchy, root))
        if group.is_relative_to(root) and ".." not in group.parts:
            inner = group.relative_to(root)
            yield from (folder / part for part in (inner, *inner.parents))


def _mounts(controller: str) -> list[tuple[str, str, Path]]:
    """For each: its hierarchy's name in /proc/self/cgroup, the group at its top, and its folder."""
    found = []
    for line in _read(Path("/proc/self/mountinfo")).splitlines():
        place, _, system = (part.split() for part in line.partition(" - "))
        if len(place) < 5 or not system:
            continue
        root, folder = (re.sub(r"\\([0-7]{3})", lambda m: chr(int(m[1], 8)), x) for x in place[3:5])
        if system[0] == "cgroup2":
            found.append(("", root, Path(folder)))
        elif system[0] == "cgroup" and controller in system[-1].split(","):
            found.append((controller, root, Path(folder)))
    usual = Path("/sys/fs/cgroup")
    return found or [("", "/", usual), (controller, "/", usual / controller)]
