"""The native form of each op: the function that writes its LLVM code. A module has one family.

Read `tables.py` first, then `elementwise.py`. `forms.py` joins the tables of the other modules.
"""
