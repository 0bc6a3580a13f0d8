"""Random programs, run every way that pir can, against an oracle in plain NumPy."""
