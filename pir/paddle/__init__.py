"""Paddle's programs: the `pd_op` dialect, its lowering to pir's ops, and readers of saved models.

Read `ops/rules.py` first: a Paddle op is defined by a rule that builds it from pir's ops.
`dialect.py` makes op definitions of the rules, and `lowering.py` applies them to a program.
`model_json.py` and `parameters.py` read saved models; `pir.text` reads Paddle's printed form.
"""
