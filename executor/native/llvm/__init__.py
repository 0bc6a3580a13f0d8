"""A small language for writing LLVM code from Python. It knows nothing of tensors.

Read `registers.py` first: arithmetic on a `Reg` appends an instruction to the module of `code.py`.
`flow.py` adds control flow, and `memory.py` loads and stores. `machine.py` compiles the text, and
`loader.py` loads the result. `symbols.py` and `foreign.py` name what the code needs from outside.
"""
