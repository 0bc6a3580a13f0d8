"""The `pir` command."""

from executor.cli.commands import main

__all__ = ["main"]
