"""Part of pir."""
