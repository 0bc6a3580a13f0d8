"""A small language for writing LLVM code from Python. It knows nothing of tensors."""
