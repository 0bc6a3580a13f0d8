"""Names that stored pickles refer to, in `eager.py`. pir itself imports nothing from here."""
