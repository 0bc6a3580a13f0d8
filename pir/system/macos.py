"""macOS, from version 11."""

from pir.system.interface import C, Register
from pir.system.posix import Posix


class MacOS(Posix):
    platform = "darwin"
    triples = {  # noqa: RUF012
        "arm64-apple-macosx11.0": ("arm64-apple-darwin", "aarch64-apple-darwin"),
        "x86_64-apple-macosx11.0": ("x86_64-apple-darwin",),
    }
    CLOCK_MONOTONIC, SC_PAGESIZE, SC_NPROCESSORS_ONLN, SC_PHYS_PAGES = 6, 29, 58, 200

    def stack_bounds(self, c: C) -> tuple[Register, Register]:
        thread = c.call("int64", "pthread_self")
        size = c.call("int64", "pthread_get_stacksize_np", thread)
        return c.call("int64", "pthread_get_stackaddr_np", thread) - size, size

    def processors(self, c: C) -> Register:
        return c.call("int64", "sysconf", self.SC_NPROCESSORS_ONLN)
