"""The cache's folder, with a file for each entry.

A file gets its name only once it is whole, so processes need no lock. It starts with a checksum of
its name and its contents, so damage makes it a miss. So does any failure of the disk.
"""

import os
import re
import stat
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from pir import system
from pir.cache.keys import sha256
from pir.environment import size_from
from pir.errors import PerformanceWarning, warn_at
from pir.location import caller

_DEFAULT_LIMIT = 1 << 30
_MAX_ENTRIES = 2048
"""Each write looks at them all."""
_CHECKSUM_BYTES = 32
_OWN_FILE = re.compile(r"[0-9a-f]{64}\.(entry|[0-9a-f]{16}\.partial)")
"""Any other file in the folder is left alone."""


class Entry(NamedTuple):
    last_used: float
    size: int
    path: str


@cache
def _usual_folder() -> str:
    import platformdirs  # it is slow to import

    return platformdirs.user_cache_dir("pir", appauthor=False)


@cache
def _warn_once(message: str) -> None:
    warn_at(caller(), message, PerformanceWarning)


class Store(NamedTuple):
    folder: str
    limit: int
    """In bytes."""

    @staticmethod
    def configured() -> "Store | None":
        """None if the cache is switched off."""
        folder = os.environ.get("PIR_CACHE_DIR")
        if folder == "":
            return None
        limit = size_from("PIR_CACHE_LIMIT")
        path = os.path.abspath(os.path.expanduser(folder or _usual_folder()))
        return Store(path, _DEFAULT_LIMIT if limit is None else limit)

    @staticmethod
    def usable() -> "Store | None":
        store = Store.configured()
        if store is None or not store.is_exposed():
            return store
        _warn_once(
            f"the cache in {store.folder} is not used, since others can write to it; "
            "make it private, or name another folder in PIR_CACHE_DIR"
        )
        return None

    def is_exposed(self) -> bool:
        try:
            return not system.HOST.is_private(self.folder, os.stat(self.folder))
        except OSError:
            return False

    def _path(self, digest: bytes, suffix: str = "entry") -> str:
        return os.path.join(self.folder, f"{digest.hex()}.{suffix}")

    def read(self, digest: bytes) -> bytes | None:
        path = self._path(digest)
        try:
            if not stat.S_ISREG(os.lstat(path).st_mode):
                return None
            with open(path, "rb") as file:
                if not system.HOST.is_private(path, os.fstat(file.fileno())):
                    return None
                checksum, data = file.read(_CHECKSUM_BYTES), file.read()
        except OSError:
            return None
        if checksum != sha256(digest, data):
            return None
        with suppress(OSError):
            os.utime(path)
        return data

    def write(self, digest: bytes, data: bytes) -> None:
        size = _CHECKSUM_BYTES + len(data)
        if size > self.limit:
            return
        draft = self._path(digest, f"{os.urandom(8).hex()}.partial")
        try:
            os.makedirs(self.folder, 0o700, exist_ok=True)
            with open(draft, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.writelines([sha256(digest, data), data])
            os.replace(draft, self._path(digest))
        except OSError:
            pass
        finally:
            with suppress(OSError):
                os.unlink(draft)
        self.trim(self.limit, _MAX_ENTRIES)

    def entries(self) -> list[Entry]:
        """With the drafts, which a process that is killed leaves behind. The latest is first."""
        found = []
        with suppress(OSError), os.scandir(self.folder) as files:
            for file in files:
                if _OWN_FILE.fullmatch(file.name):
                    with suppress(OSError):
                        status = file.stat(follow_symlinks=False)
                        found.append(Entry(status.st_mtime, status.st_size, file.path))
        return sorted(found, reverse=True)

    def trim(self, size: int, count: int) -> None:
        """Remove the entries that have gone unused for longest, until the rest fit."""
        for entry in self.entries():
            size, count = size - entry.size, count - 1
            if size < 0 or count < 0:
                with suppress(OSError):
                    os.unlink(entry.path)
