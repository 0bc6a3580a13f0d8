"""The attributes that no rule reads, since no result depends on them. Any other is refused."""

from collections.abc import Mapping
from typing import Any

from pir.errors import UnsupportedError, listing
from pir.ir import Operation

_NOTES = """
    stop_gradient persistable trainable is_parameter is_distributed need_clip
    struct_name op_callstack op_namescope origin_id sym_shape_str symbolic_shape
    op_role op_role_var op_device op_dist_attr chunk_id exec_backend
    fwd_recompute_id bwd_recompute_id is_recompute_op is_recompute_bw_op
"""
NOTES = frozenset(_NOTES.split())
"""What Paddle's own tools note on any op: for training, for scheduling, and where it came from."""

_INERT = {
    # Where and how the work is done.
    "full full_int_array full_like full_batch_size_like empty empty_like": "place",
    "assign_value arange linspace eye": "place",
    "memcpy": "dst_place_type",
    "embedding": "sparse",
    "cross_entropy_with_softmax": "numeric_stable_mode",
    # What the types say too.
    "data": "place shape dtype",
    "create_array": "dtype",
    "slice": "infer_flags",
    "unstack": "num",
    "expand_as": "target_shape",
    "hardsigmoid": "offset",  # which its gradient op does not need
    # Freedoms that pir does not take: its sorts are stable and ordered.
    "argsort": "stable",
    "topk": "sorted",
    # Random numbers, which are refused wherever they would be drawn.
    "dropout": "seed fix_seed",
    "rnn": "seed input_size hidden_size",
    # A guard against 0 / 0 in the gradient, which pir's does not need.
    "p_norm": "epsilon",
    # Outputs go by name, and nothing is printed.
    "fetch": "col",
    "assert": "summarize",
    "print": """first_n message summarize print_phase is_forward print_tensor_name
        print_tensor_type print_tensor_shape print_tensor_layout print_tensor_lod""",
}
INERT: Mapping[str, frozenset[str]] = {
    f"pd_op.{op}{form}": frozenset(attributes.split())
    for ops, attributes in _INERT.items()
    for op in ops.split()
    for form in ("", "_", "_grad")
}

DEFAULT_ONLY: Mapping[str, Mapping[str, Any]] = {
    f"pd_op.{op}_grad": {"axis": -1} for op in ("add", "subtract", "multiply", "divide")
}
"""Attributes that are read at one value, the only one that Paddle's API gives them."""


def refuse_unread(op: Operation) -> None:
    defaults = DEFAULT_ONLY.get(op.name, {})
    known = NOTES.union(op.definition.attributes, INERT.get(op.name, ()))
    unread = [
        name
        for name, value in op.attributes.items()
        if name not in known and not (name in defaults and value == defaults[name])
    ]
    if unread:
        raise UnsupportedError(f"pir cannot honour the attribute {listing(unread)}")
