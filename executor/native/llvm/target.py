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
        features = self.features.split(",")
        return 64 if "+avx512vl" in features else 32 if "+avx" in features else 16

    @property
    def vector_registers(self) -> int:
        return 16 if self.triple.startswith("x86_64") and self.vector_bytes < 64 else 32
