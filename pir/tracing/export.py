"""The former home of `pir.api.export`."""

from pir.api.export import trace

__all__ = ["trace"]
