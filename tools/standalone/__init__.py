"""Runs exported code without Python, here or under an emulator, against the interpreter.

Read `driver.py` first, which builds a C program around an object file. `__main__.py` puts the op
table and the fuzzers' programs through it.
"""
