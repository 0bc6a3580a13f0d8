"""How native code represents tensors and lists. Read `tensors.py` first.

`positions.py` has the loops over a tensor's elements, `held.py` flattens values to registers and
implements lists, and `half.py` emulates float16.
"""
