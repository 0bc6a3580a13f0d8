"""Random Python programs, run by Python and by pir.

    python -m tools.fuzz.capture [FIRST] [COUNT] [ENGINE] [--jobs N]
    python -m tools.fuzz.capture --show SEED [--engine ENGINE]

A program is loaded twice, as two worlds. Python calls its function in one and pir in the other,
several times, and both worlds are changed alike between the calls. pir may refuse a program, if it
names a line. It may never give another result, exception or output, or leave another state.

`grammar` and `features` say what programs are made of, and `writer` makes them. `world` runs one,
`state` compares two, `trial` gives the verdict, and `shrinker` makes a failure small.
"""
