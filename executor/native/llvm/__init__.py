"""A small language for writing LLVM code from Python. It knows nothing of tensors.

Read `registers.py` first: arithmetic on a `Reg` appends an instruction to the module of `code.py`.
`flow.py` adds control flow, and `memory.py` loads and stores. `machine.py` compiles the text, and
`foreign.py` finds the addresses of C functions.
"""
