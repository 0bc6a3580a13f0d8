"""The fused op behind `nn.SimpleRNN`, `nn.GRU` and `nn.LSTM`, as a loop over time."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from pir.dialects.cf.control import repeat
from pir.dialects.tensor.elementwise import where
from pir.dialects.tensor.layout import concat, matrix_transpose, stack
from pir.dialects.tensor.shapes import apply, broadcast_to, dim, dims
from pir.errors import ProgramError, UnsupportedError, listing
from pir.ir import Value
from pir.paddle.ops.activations import relu, sigmoid
from pir.paddle.ops.operands import MaybeTensor, Tensor, Unread, Vec

_Step: TypeAlias = Callable[..., Sequence[Value]]
"""Takes the gates' terms from the input and from the state, and the state; returns the next."""


def _gates(x: Value, n: int) -> list[Value]:
    size = dim(x, 1) // n
    return [x[:, i * size : (i + 1) * size] for i in range(n)]


def _gru(by_input: Value, by_state: Value, hidden: Value) -> Sequence[Value]:
    (xr, xz, xc), (hr, hz, hc) = _gates(by_input, 3), _gates(by_state, 3)
    candidate = apply("tanh", xc + sigmoid(xr + hr) * hc)
    return [(hidden - candidate) * sigmoid(xz + hz) + candidate]


def _lstm(by_input: Value, by_state: Value, hidden: Value, cell: Value) -> Sequence[Value]:
    input_gate, forget_gate, candidate, output_gate = _gates(by_input + by_state, 4)
    cell = sigmoid(forget_gate) * cell + sigmoid(input_gate) * apply("tanh", candidate)
    return sigmoid(output_gate) * apply("tanh", cell), cell


_CELLS: dict[str, _Step] = {
    "RNN_TANH": lambda by_input, by_state, hidden: [apply("tanh", by_input + by_state)],
    "RNN_RELU": lambda by_input, by_state, hidden: [relu(by_input + by_state)],
    "GRU": _gru,
    "LSTM": _lstm,
}


def _sweep(
    cell: _Step,
    x: Value,
    initial: Sequence[Value],
    weights: Sequence[Value],
    lengths: Value | None,
    is_reversed: bool,
) -> Sequence[Value]:
    """One direction of one layer: its output at each step, and then its last state."""
    w_input, w_hidden, b_input, b_hidden = weights
    by_input, steps = x @ matrix_transpose(w_input) + b_input, dim(x, 0)

    def step(i: Value, outputs: Value, *state: Value) -> Sequence[Value]:
        t = steps - 1 - i if is_reversed else i
        after = cell(by_input[t], state[0] @ matrix_transpose(w_hidden) + b_hidden, *state)
        output = after[0]
        if lengths is not None:
            is_live = (t < lengths)[:, None]
            output = where(is_live, output, 0)
            after = [where(is_live, new, old) for new, old in zip(after, state, strict=True)]
        return apply("index_set", outputs, output, key=t), *after

    blank = broadcast_to(x.builder.constant(0, x.dtype), [steps, *dims(initial[0])])
    return repeat(x.builder, steps, [blank, *initial], step)


def rnn(
    x: Tensor,
    pre_state: Vec,
    weight_list: Vec,
    sequence_length: MaybeTensor,
    dropout_state: Unread,
    *,
    mode: str,
    num_layers: int = 1,
    is_bidirec: bool = False,
    dropout_prob: float = 0,
    is_test: bool = False,
) -> tuple[Value, None, list[Value], None]:
    """Time is the first axis. The weights come in pairs for each sweep, and then the biases."""
    if mode not in _CELLS or len(pre_state) != 1 + (mode == "LSTM"):
        raise ProgramError(f"expected a mode of {listing(_CELLS)} and its states, found {mode!r}")
    if dropout_prob and not is_test:
        raise UnsupportedError("it is random in training; call `eval()` on the layer to export it")
    half = len(weight_list) // 2
    sweeps: list[Sequence[Value]] = []
    for _ in range(num_layers):
        for is_reversed in (False, True)[: 1 + is_bidirec]:
            k = len(sweeps)
            weights = [weight_list[start + 2 * k + i] for start in (0, half) for i in (0, 1)]
            initial = [state[k] for state in pre_state]
            sweeps.append(_sweep(_CELLS[mode], x, initial, weights, sequence_length, is_reversed))
        x = concat([outputs for outputs, *_ in sweeps[-1 - is_bidirec :]], -1)
    return x, None, [stack(states) for states in list(zip(*sweeps, strict=True))[1:]], None
