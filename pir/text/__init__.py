"""Reads the text form of programs, which `pir.ir.printer` writes.

Read `grammar.lark` first. `syntax.py` makes a syntax tree by it, and `parser.py` a program of that.
They are loaded on first use, since lark is slow to import.
"""
