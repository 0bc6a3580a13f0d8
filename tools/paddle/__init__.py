"""Comparisons with Paddle. Read `record.py` first: it records `cases.py` for the tests to replay.

`models` compares real models, `sharding_table` answers rows of Paddle's sharding rules, and
`list_ops` prints the table of ops in docs/paddle.md.
"""
