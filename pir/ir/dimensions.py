"""How the axes of an op's operands and results correspond."""

from typing import Any, TypeAlias

Signature: TypeAlias = Any
