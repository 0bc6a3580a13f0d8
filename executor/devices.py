"""The former home of `pir.devices`."""

from pir.devices import HOST, PORTABLE, Device

__all__ = ["HOST", "PORTABLE", "Device"]
