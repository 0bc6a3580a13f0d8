"""All that is particular to an operating system. Nothing outside asks which one this is.

`interface.py` says what pir needs from a system, and there is a file for each that it knows.
"""

import sys

from pir.system.interface import System
from pir.system.linux import Linux
from pir.system.macos import MacOS
from pir.system.windows import Windows

__all__ = ["HOST", "SYSTEMS", "System"]

SYSTEMS = (Linux(), MacOS(), Windows())
HOST = next((system for system in SYSTEMS if system.platform == sys.platform), System())
