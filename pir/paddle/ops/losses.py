"""Loss functions."""

from pir.dialects.tensor.elementwise import scale, where
from pir.dialects.tensor.layout import expand_dims, squeeze
from pir.dialects.tensor.ordering import take_along_axis
from pir.dialects.tensor.promotion import astype
from pir.dialects.tensor.reductions import mean
from pir.dialects.tensor.shapes import apply, dim
from pir.ir import Value
from pir.paddle.ops.activations import log_softmax, softmax
from pir.paddle.ops.operands import MaybeTensor, Tensor


def _picked(scores: Value, label: Value, axis: int, ignore_index: int) -> Value:
    """The score of each label, with the axis of classes kept; 0 for a label that is ignored."""
    label = label if label.ndim == scores.ndim else expand_dims(label, axis)
    ignored = label == ignore_index
    return where(ignored, 0, take_along_axis(scores, where(ignored, 0, label), axis))


def _reduced(losses: Value, reduction: str) -> Value:
    if reduction == "mean":
        return mean(losses, range(losses.ndim))
    return losses if reduction == "none" else apply("sum", losses)


def cross_entropy_with_softmax(
    x: Tensor,
    label: Tensor,
    *,
    soft_label: bool = False,
    use_softmax: bool = True,
    ignore_index: int = -100,
    axis: int = -1,
) -> tuple[Value, Value]:
    """The probabilities, and the loss."""
    logs = log_softmax(x, axis=axis) if use_softmax else apply("log", x)
    if soft_label:
        scores = apply("sum", scale(label, logs), axis=axis, keepdims=True)
    else:
        scores = _picked(logs, label, axis, ignore_index)
    return softmax(x, axis=axis) if use_softmax else x, -scores


def nll_loss(
    x: Tensor, label: Tensor, weight: MaybeTensor, *, ignore_index: int = -100, reduction: str
) -> tuple[Value, Value]:
    """The loss, and the total weight."""
    counted = label != ignore_index
    weights = astype(counted, x.dtype)
    if weight is not None:
        weights = weights * weight[where(counted, label, 0)]
    losses, total = -squeeze(_picked(x, label, 1, ignore_index), 1) * weights, apply("sum", weights)
    if reduction == "mean":
        return apply("sum", losses) / where(total == 0, 1, total), total
    return _reduced(losses, reduction), total


def bce_loss(x: Tensor, label: Tensor) -> Value:
    yes, no = (apply("maximum", apply("log", p), -100) for p in (x, 1 - x))
    return -(label * yes + (1 - label) * no)


def sigmoid_cross_entropy_with_logits(
    x: Tensor,
    label: Tensor,
    pos_weight: MaybeTensor,
    *,
    normalize: bool = False,
    ignore_index: int = -100,
) -> Value:
    """Paddle's API has already mixed `pos_weight` with the label."""
    positive = label if pos_weight is None else label + (pos_weight - 1)
    losses = positive * apply("logaddexp", -x, 0) + (1 - label) * apply("logaddexp", x, 0)
    counted = label != ignore_index
    losses = where(counted, losses, 0)
    if normalize:
        return losses / apply("maximum", apply("sum", astype(counted, x.dtype)), 1e-5)
    return losses


def huber_loss(x: Tensor, label: Tensor, *, delta: float) -> tuple[Value, Value]:
    """The loss, and the residual."""
    r = label - x
    return where(abs(r) <= delta, 0.5 * r * r, delta * (abs(r) - 0.5 * delta)), r


def kldiv_loss(x: Tensor, label: Tensor, *, reduction: str, log_target: bool = False) -> Value:
    if log_target:
        losses = apply("exp", label) * (label - x)
    else:
        losses = where(label > 0, label * (apply("log", label) - x), 0)
    if reduction == "batchmean":
        return _reduced(mean(losses, [0] if x.ndim else []), "sum")
    return _reduced(losses, reduction)


def label_smooth(label: Tensor, prior_dist: MaybeTensor, *, epsilon: float = 0) -> Value:
    classes = astype(label.builder.value(dim(label, -1)), label.dtype)
    return (1 - epsilon) * label + epsilon * (1 / classes if prior_dist is None else prior_dist)
