"""What code is compiled for: a processor, an operating system, and whether Python is there."""

from typing import NamedTuple

from pir.system.interface import NativeSystem


class Target(NamedTuple):
    system: NativeSystem
    triple: str
    cpu: str
    features: str = ""
    is_standalone: bool = False
    """Whether a linker puts the code in a program without Python, rather than pir in this one."""

    @property
    def vector_bytes(self) -> int:
        return 32 if "+avx" in self.features.split(",") else 16
