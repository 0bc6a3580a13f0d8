"""Small uses of Paddle's Python API, which `record.py` turns into programs and expected results."""

import numpy as np
import paddle

_random = np.random.default_rng(0)


def _normal(*shape, dtype="float32"):
    return _random.normal(size=shape).astype(dtype)


INPUTS = {
    "x": _normal(3, 4),
    "y": _normal(3, 4),
    "unit": _random.uniform(0.1, 0.9, (3, 4)).astype("float32"),
    "v": _normal(4),
    "u": _normal(4),
    "w": _normal(4, 4),
    "s": _normal(),
    "double": _normal(3, 4, dtype="float64"),
    "cube": _normal(2, 3, 4),
    "image": _normal(2, 4, 7, 6),
    "filters": _normal(4, 2, 3, 2),
    "ids": np.array([2, 0, 2]),
    "grid": np.array([[1, 0], [2, 3], [0, 1]]),
    "ints": np.array([[7, -7, 3, 0], [-2, 5, 9, -1], [4, 4, -6, 8]], "int32"),
    "one": np.array(1),
    "n": np.array(3),
    "edge": np.array([-1, -0.5, 0, 0.5, 1], "float32"),
}
"""What a case may use, by name."""

BATCHES = {"x", "y", "unit", "double", "cube", "image", "ints"}
"""The inputs whose first size may be unknown."""

EXPRESSIONS = """
[P.sin(x), P.cos(x), P.tan(x), P.tanh(x), P.sinh(x), P.cosh(x), P.atan(x), P.asinh(x)]
[P.asin(unit), P.acos(unit), P.atanh(unit), P.acosh(unit + 1), P.erf(x), P.erfinv(unit)]
[P.exp(x), P.expm1(x), P.log(unit), P.log1p(unit), P.log2(unit), P.log10(unit), P.lgamma(unit)]
[P.sqrt(unit), P.rsqrt(unit), P.square(x), P.reciprocal(unit), P.abs(x), -x, P.sign(x)]
[P.floor(x * 3), P.ceil(x * 3), P.trunc(x * 3), P.round(x * 3), P.round(x, 1), x]
[P.isnan(P.log(x)), P.isinf(x / P.zeros([])), P.isfinite(x), P.isclose(x, y, 0.5), P.allclose(x, y)]
[x + v, x - s, x * y, x / unit, unit**y, x**2, unit**-0.5, 2**x, x % unit, P.atan2(x, y)]
[P.maximum(x, v), P.minimum(x, v), P.fmax(x, y), P.fmin(x, y), P.lerp(x, y, unit)]
[P.copysign(x, y), P.heaviside(x, y), P.nextafter(x, y).detach(), x // unit, P.logit(unit)]
[ints // 3, ints % -3, ints / 2, ints * 2 + 1, ints**2, ints * 0.5, P.abs(ints), -ints]
[P.divide(ints, P.full_like(ints, 2)), P.sin(ints), P.floor(ints), P.sign(ints)]
[ints & ints.flip(0), ints | ints.flip(0), ints ^ ints.flip(0), ~ints, P.clip(ints, -1, 4)]
[x < y, x <= y, x > s, x >= 0, ints == 4, ints != 4, P.equal_all(x, y).astype('int32')]
[P.logical_and(x > 0, y > 0), P.logical_or(x, y), P.logical_xor(x > 0, y > 0), ~(x > 0)]
[x + double, x * s.astype('float64'), double * 0.5 + 0.25, P.scale(x, 2, 3, False)]
[P.scale(x, s.detach()), P.increment(s.clone(), 2.5), P.add_n([x, y, x]), x.clone()]
[P.clip(x, -0.5, 0.5), P.clip(x, min=0), P.where(x > 0, x, v), P.masked_fill(x, y > 0, 2.0)]
[(x * 3).astype('int32'), x.astype('float64'), (x > 0).astype('float32'), ints.astype('bool')]
[x @ w, x @ v, v @ w, v @ u, cube @ w, P.matmul(x, y, True), P.matmul(cube, x, False, True)]
[P.bmm(cube, cube.transpose([0, 2, 1])), P.mv(x, v), P.dot(v, u), P.dot(x, y), P.outer(v, u)]
[P.addmm(y, x, w, 0.5, 2.0), F.linear(cube, w, v), F.linear(x, w), P.trace(w, 1)]
[P.einsum('ij,kj->ik', x, y), P.einsum('bij,ij->b', cube, x), P.einsum('...j->...', cube)]
[F.relu(x), F.relu6(x * 6), F.leaky_relu(x, 0.25), F.elu(x, 0.5), F.celu(x, 0.5), F.selu(x)]
[F.gelu(x), F.gelu(x, True), F.sigmoid(x), F.silu(x), F.swish(x), F.mish(x), F.log_sigmoid(x)]
[F.softplus(x, 2, 1), F.softsign(x), F.tanhshrink(x), F.hardshrink(x), F.softshrink(x)]
[F.hardtanh(x), F.hardsigmoid(x * 3), F.hardswish(x * 3), F.thresholded_relu(x, 0.5), P.stanh(x)]
[F.prelu(image, v), F.prelu(x, v[:1]), F.prelu(cube, v, 'NLC'), F.glu(x)]
[F.softmax(x), F.softmax(cube, 1), F.log_softmax(x, 0), F.softmax(s)]
! [F.dropout(x, 0.25, training=False)]
! [F.dropout(x, 0.25, training=False, mode='downscale_in_infer')]
[x.sum(), cube.sum([0, -1], keepdim=True), x.sum(1, 'float64'), ints.sum(), (x > 0).sum(0), s.sum()]
[x.mean(), cube.mean([0, 2]), x.max(), cube.max(1, True), x.min(-1), P.amax(x, 1), P.amin(x)]
[x.prod(), cube.prod(1, True), P.logsumexp(x), P.logsumexp(cube, 1), P.all(x > 0, 0), P.any(x > 0)]
[x.var(), x.std(1), cube.var([0, 2], unbiased=False, keepdim=True)]
[P.norm(x), P.norm(x, 1, 1), P.norm(x, 3, 0, True), P.norm(v, np.inf), F.normalize(x)]
[P.norm(cube, 'fro', [1, 2]), F.cosine_similarity(x, y), P.dist(x, y)]
[x.argmax(), x.argmin(1), cube.argmax(1, True, 'int32'), x.argmax(keepdim=True), s.argmax()]
[x.cumsum(), x.cumsum(1), ints.cumsum(0), P.cumprod(x, 1)]
[P.count_nonzero(ints), P.nansum(x)]
[P.sort(x), P.sort(x, 0, True), P.argsort(x), *P.topk(x, 2), *P.topk(cube, 2, 1, False)]
[x.sum(one, keepdim=True), P.concat([x, y], one), P.cumsum(x, one), cube.max(one)]
[P.full([2, 3], 1.5), P.ones([n, 2]), P.full([n], s), P.zeros_like(x), P.full_like(ints, 7)]
[P.arange(5), P.arange(n), P.arange(n, -4, -2), P.arange(0, 1, 0.25), P.arange(n, one)]
[P.linspace(-1, 2, 7), P.eye(3), P.eye(n, 2), P.eye(2, 4, 'int64'), F.one_hot(ids, 4)]
[P.to_tensor([[1.5, -2], [0, 4]]), P.to_tensor([True, False]), P.assign(np.arange(3)), x]
[P.tril(x), P.triu(cube, 1), P.tril(x, -1), P.diag(v), P.diag(x, 1), P.diagonal(cube, -1, 2, 1)]
[P.empty([n, 0]), P.empty_like(x[:0]), P.logical_not(x > 0), x.sum(-1)[P.argmax(ids)]]
[P.shape(cube), P.numel(cube), x.reshape([-1]), cube.reshape([0, -1, 2]), x.reshape([n, -1])]
[x.reshape([P.shape(y)[1], P.shape(y)[0]]), x.reshape([2, -one]), cube.flatten(1), s.flatten()]
[x.unsqueeze([0, -1]), x[:1].squeeze(0), x[:, :1].squeeze(1), x.squeeze(1), x.t(), x.T]
[cube.transpose([2, 0, 1]), P.moveaxis(cube, 0, -1), P.flip(cube, [0, -1])]
[v.expand([2, -1]), v.expand([n, 4]), v.expand_as(x), P.tile(x, [2, 1, 2]), P.tile(v, [n])]
[P.roll(x, 1), P.roll(cube, [1, -2], [0, 2]), P.repeat_interleave(x, 2, 1), *P.meshgrid(v, u)]
[P.concat([x, y], -1), P.stack([x, y], 1), *P.split(x, [1, -1, 1], 1), *P.chunk(cube, 2, 2)]
[*P.unbind(x, 1), *P.unstack(cube, 1), *P.split(x, [one, n], 1)]
[x[1], x[-1], x[1:], x[:, -3:-1], x[:, 5:], x[-9:9], cube[1, :, -2], x[None, ..., 1]]
[x[::2], x[::-1], x[:, 3:0:-2], x[:, -2::-1], x[:, :-5:-1], x[1, ::-1], x[:, 2:-1:-1]]
[x[one], x[-one], x[one:], x[:, one:n], x[one, n], P.slice(x, [1], [one], [n])]
[x[ids], x[:, ids], x[ids, ids], cube[:, ids, ids], x[grid[:, 0]], cube[1, ids]]
[x[x > 0], x[ids > 0], P.masked_select(x, y > 0), P.nonzero(x > 0)]
[P.gather(x, ids), P.gather(x, ids, 1), P.gather(x, one), P.gather_nd(x, grid)]
[P.index_select(x, ids, 1), P.take_along_axis(x, grid, 1), P.index_sample(x, grid)]
[F.embedding(grid, w), F.embedding(grid, w, padding_idx=1)]
[P.put_along_axis(x, grid, y[:, :2], 1), P.put_along_axis(x, grid, 2.0, 1, 'add')]
[P.scatter(x, ids[:2], y[:2]), P.scatter(x, ids, y, False), P.scatter_nd_add(x, grid, v[:3])]
[P.index_add(x, ids, 0, y), P.index_put(x, (ids[:2], ids[:2]), v[:2])]
[put(x, (slice(None), -1), v[:3]), put(x, one, v), put(x, -one, s)]
[put(x, slice(None, None, -2), v), put(x, (None, 0, slice(1, 3)), s)]
! [put(x, 1, 2.5), put(x, slice(one, n), 0), put(cube, (..., 0), 1)]
[put(x, ids[:2], v), put(x, y > 0, 0.5), put(x, (ids[:2], ids[:2]), s)]
F.conv2d(image, filters, v, groups=2)
F.conv2d(image, filters, stride=[2, 1], padding=[1, 0, 2, 1], dilation=[1, 2], groups=2)
F.conv2d(image[:, :2], filters, stride=2, padding='SAME')
F.conv2d(image[:, :2].transpose([0, 2, 3, 1]), filters, v, padding='VALID', data_format='NHWC')
[F.conv2d(image, filters[:, :1], padding=1, groups=4), F.conv2d(image, w[:, :, None, None])]
[F.conv2d(image[:, :2], filters[:, :1], groups=2), F.conv1d(image[:, :2, 0], filters[:, :, 0], v)]
F.conv2d_transpose(image, filters, stride=2, padding=1, output_padding=1, groups=2)
F.conv2d_transpose(image, filters[:, :1], stride=2, groups=4)
[C.linear_v2(x, w, v, False), C.squared_l2_norm(x), C.shape(x)]
! [C.fill(x, 2.0).detach(), C.empty_like(x[:0], P.float32, P.CPUPlace())]
F.conv2d_transpose(image, filters, stride=[2, 1], dilation=[1, 2], output_size=[16, 8])
[F.max_pool2d(image, 2), F.max_pool2d(image, 3, 2, 1), F.max_pool2d(image, 2, ceil_mode=True)]
[F.max_pool2d(P.round(image).detach() + image - image.detach(), 3), F.max_pool2d(image, 6, 1)]
[F.max_pool2d(image, 3, 2, 'SAME'), F.max_pool2d(image, 2, data_format='NHWC')]
[F.avg_pool2d(image, 2), F.avg_pool2d(image, 3, 2, 1)]
F.avg_pool2d(image, 3, 2, 1, exclusive=False)
[F.avg_pool2d(image, 3, 2, 1, True), F.avg_pool2d(image, 3, 2, 1, True, False)]
[F.avg_pool2d(image, 2, 2, 1, True), F.max_pool2d(image, 2, 3, 1, ceil_mode=True)]
[F.adaptive_avg_pool2d(image, 1), F.adaptive_avg_pool2d(image, [3, 2]), F.avg_pool1d(cube, 2)]
[F.adaptive_max_pool2d(image, [3, 2]), F.adaptive_max_pool2d(image, 1), F.max_pool1d(cube, 2)]
[F.pixel_shuffle(image, 2), F.pixel_unshuffle(image[:, :, 1:], 2), F.channel_shuffle(image, 2)]
[F.pad(x, [1, 0, 0, 2], value=1.5), F.pad(image, [1, 2, 0, 1])]
F.pad(image, [1, 2, 3, 0], 'reflect')
[F.pad(cube, [2, 1], 'replicate', data_format='NLC'), F.pad(image, [1, 2, 3, 0], 'circular')]
[F.interpolate(image, scale_factor=2), F.interpolate(image, [3, 9])]
[F.interpolate(image, [9, 4], mode='bilinear'), F.interpolate(image, None, 1.5, 'bilinear', True)]
[F.layer_norm(cube, 4, v, u), F.layer_norm(cube, [3, 4], x.flatten()), F.layer_norm(x, 4)]
F.batch_norm(image, u.detach(), unit[0].detach(), v, u)
F.batch_norm(image, P.zeros([4]), P.ones([4]), v, u, training=True)
F.batch_norm(cube, P.zeros([4]), P.ones([4]), v, u, data_format='NLC')
[F.instance_norm(image, weight=v, bias=u), F.group_norm(image, 2, weight=v, bias=u)]
! [F.label_smooth(unit)]
[F.interpolate(image, [n, n + 1]), F.interpolate(image, [n, 2], mode='bilinear')]
[F.cross_entropy(x, ids), F.cross_entropy(x, ids, ignore_index=0, reduction='none')]
[F.cross_entropy(x, F.softmax(y).detach(), soft_label=True)]
F.cross_entropy(x, ids, unit[0].detach())
[F.cross_entropy(unit, ids, use_softmax=False)]
F.cross_entropy(cube, grid.T[:, :1].tile([1, 4]), axis=1)
[F.nll_loss(x, ids), F.nll_loss(x, ids, unit[0].detach(), 0), F.nll_loss(x, ids, reduction='none')]
! recur('LSTM', cube, w, v, None) + recur('RNN_RELU', cube, w, v, None)
! [out.detach() for out in recur('GRU', cube, w, v, ids // 2 + 1)]
! recur('GRU', cube, w, v, None) + recur('RNN_TANH', cube, w, v, None)
[F.mse_loss(x, y), F.l1_loss(x, y), F.smooth_l1_loss(x, y), F.kl_div(x, unit.detach())]
[F.binary_cross_entropy(F.sigmoid(x), unit.detach())]
F.binary_cross_entropy_with_logits(x, unit.detach())
[F.hardshrink(edge), F.softshrink(edge), F.leaky_relu(edge, 0.3), P.clip(edge, -0.5, 0.5)]
[F.hardshrink(x, 0.9), F.softshrink(x, 0.9), F.hardtanh(edge, -0.5, 0.75), P.stanh(x, 0.3, 2.0)]
[F.hardsigmoid(x, 0.4, 0.3), F.elu(x, 2.0), F.celu(x, 2.0), F.selu(x, 1.5, 2.0), F.softplus(x)]
[F.thresholded_relu(edge, 0.25, 3.0), P.logit(unit, 0.3), P.round(edge * 25, -1), F.log_softmax(x)]
! [C.mish(x, 0.5).detach(), F.dropout(x, 1.0).detach(), P.increment(s.clone(), -1.0)]
! [C.dropout(x, None, 0.25, True, 'downgrade_in_infer', 7, True)[0]]
[P.isclose(P.log(x), P.log(x), equal_nan=True), P.allclose(P.log(x), P.log(x), equal_nan=True)]
! [P.cumprod(s, 0), P.sort(s), P.argsort(s), *P.topk(s, 1), P.diag(s), P.diag(v, -2, 3.0)]
! [C.cumsum(x, 1, False, True, True), C.cumprod(x, 0, True, True), P.argsort(ints, stable=True)]
[P.logsumexp(x, [0], True), P.amin(cube, [0, 2], True), P.amax(x, 0, True), P.min(x, 0, True)]
[P.all(x > 0, [0, 1], True), P.any(ints, 1, True), P.argmin(x, keepdim=True, dtype='int32')]
[P.mean(cube, 1, True), P.norm(cube, 'fro', [0, 1], True), P.dist(x, y, 1), P.norm(x, -1, 1)]
! [C.frobenius_norm(x, [0], False, True), C.prod(x, [0], False, True), P.linalg.vector_norm(x, 3)]
[P.trace(cube, -1, 2, 0), P.diagonal(x), P.tril(x, 2), P.triu(x), P.addmm(v, x, w)]
! [C.linear_v2(x, w, v, True), C.full_batch_size_like(x, [2, 1], P.float64, 3, 1, 1, P.CPUPlace())]
! [C.full_batch_size_like(x, [1], P.int32, 4, 0, 0, P.CPUPlace()), P.empty([0], 'int32')]
! [P.linspace(0, 7, 4, 'int32'), P.empty_like(x[:0], 'int32'), P.full([n], one, 'int32')]
! [P.repeat_interleave(x, 3, 0, output_size=9), *P.unbind(cube, -1), *P.unstack(x, -1)]
! [P.einsum('ii->i', w), P.einsum('ii', w), P.einsum('ii,ij->j', w, w), P.gather_nd(x, grid[:, :0])]
[P.index_select(x, ids, 0), P.take_along_axis(w, grid.T.tile([1, 2])[:, :4], 0)]
[P.index_add(x, ids, -1, y[:, :3]), P.index_put(x, (ids,), y, True)]
! [P.put_along_axis(x, grid // 2, y[:, :2], 1, how) for how in ('mul', 'mean', 'amax', 'amin')]
! [P.put_along_axis(x, grid // 2, y[:, :2], -1, how, False) for how in ('add', 'mul', 'mean')]
! [P.put_along_axis(w, grid[:2], w, 1, 'amax', False, False).detach(), w]
F.conv2d_transpose(image, filters, stride=[3, 1], padding='SAME', dilation=2)
F.conv2d_transpose(image.transpose([0, 2, 3, 1]), filters, stride=2, data_format='NHWC')
F.conv2d_transpose(image, filters[:, :1], None, 3, 1, 1, 4, 2)
F.conv2d_transpose(image[:, :3, :, :2], filters[:2, :1], None, 1, 'SAME', 0, 2, data_format='NHWC')
C.depthwise_conv2d(image, filters[:, :1], [2, 1], [1, 0], 'EXPLICIT', 4, [1, 2], 'NCHW')
C.depthwise_conv2d(image[..., :2], filters[:2, :1], [1, 1], [0, 0], 'SAME', 2, [1, 1], 'NHWC')
[*F.max_pool2d(image, 3, 2, 1, True), *F.max_pool2d(image, [2, 3], 2, 0, True, True)]
[*F.max_pool2d(image, 6, 1, 0, True), *F.max_pool2d(P.round(image).detach(), 3, 1, 1, True)]
[*F.adaptive_max_pool2d(image, [3, 4], True), *F.adaptive_max_pool1d(cube, 3, True)]
! [*C.max_pool2d_with_index(image, [2, 2], [1, 1], [0, 0], True, False, False)]
C.pool2d(image, [2, 2], [1, 1], [1, 1], False, True, 'NCHW', 'avg', True, False, 'EXPLICIT')
! [F.avg_pool2d(image, 3, 2, pad, True, False) for pad in ([1, 0, 2, 1], [0, 1, 0, 2])]
[F.pixel_shuffle(image[:, :, :, :1].tile([1, 1, 1, 9]), 3, 'NHWC')]
[F.pixel_unshuffle(image[:, :3, :3], 3, 'NHWC'), F.channel_shuffle(image, 3, 'NHWC')]
! [F.pad(image, [-1, 2, 0, -1], value=2.0).detach(), F.pad(x, [0, 1, 1, 0])]
[F.interpolate(image, scale_factor=1.1), F.interpolate(image, None, [1.1, 2.0], 'bilinear')]
[F.interpolate(image, unit[0, :2].astype('int32') + 3), F.interpolate(image, None, 0.6)]
! [F.interpolate(image, None, unit[0, :2].detach() + 1, how) for how in ('nearest', 'bilinear')]
F.interpolate(image, [4, 9], None, 'bilinear', False, 1, 'NHWC')
C.nearest_interp(image, None, None, None, 'NHWC', -1, 4, 9, [], 'nearest', True, 1)
F.interpolate(image[None], [3, 9, 4], data_format='NCDHW')
F.interpolate(cube, [7], None, 'linear', False, 1, 'NCW')
F.interpolate(cube, None, 1.5, 'linear', True, 0, 'NWC')
F.interpolate(image[None], [3, 9, 4], None, 'trilinear', False, 1, 'NCDHW')
F.interpolate(image[None], None, 1.5, 'trilinear', True, 0, 'NDHWC')
[F.layer_norm(x, 4, epsilon=0.001), F.instance_norm(cube, weight=v[:3], bias=u[:3], eps=0.5)]
F.batch_norm(x, P.zeros([4]) + 1, P.ones([4]), v, u, True, 0.5, 0.25)
! [F.batch_norm(image, P.zeros([4]), P.ones([4]), v, u, use_global_stats=False).detach(), v]
! [F.group_norm(image, 3, 0.5, data_format='NHWC').detach(), F.label_smooth(unit, v.detach(), 0.3)]
! [C.cross_entropy_with_softmax(x, ids[:, None], False, True, False, -100, -1)[1]]
[F.kl_div(x, y.detach(), 'none', True), F.smooth_l1_loss(x, y, 'none', 0.5)]
! [C.kldiv_loss(x, unit.detach(), how, False) for how in ('batchmean', 'sum')]
F.binary_cross_entropy_with_logits(x, unit.detach(), pos_weight=unit[0].detach())
C.sigmoid_cross_entropy_with_logits(x, P.round(unit).detach(), None, True, 0)
[C.pow(x, 3.0), P.diagonal(cube, 0, 0, 2), *P.split(x, 4, 1), s.expand_as(v)]
! [P.put_along_axis(w, grid.T[:1, :1], v[None], 0), C.full_int_array([1], P.int32, P.CPUPlace())]
! [C.empty_like(x[:0], P.int32, P.CPUPlace()), put(x, (None, 1), np.arange(4, dtype='float32'))]
! [C.set_value(x, [1], [2], [1], [0], [0], [0], [4], [1.0, 2.0, 3.0, 4.0]).detach(), x]
transposed(image, filters[:, :1], [3, 2], [1, 0], [1, 0], [], 'EXPLICIT', 4, [1, 1], 'NCHW')
transposed(image[..., :2], filters[:2, :1], [1, 1], [0, 0], [], [], 'SAME', 2, [2, 1], 'NHWC')
! recur('GRU', cube, w, v, None, layers=1, dropout=0.5)
"""
"""One case a line. `P` is `paddle`, `F` its `nn.functional`, and `C` its raw ops.

A case that starts with `!` has no backward program, because Paddle's is wrong.
"""


def put(x, key, value):
    x = x.clone()
    if paddle.in_dynamic_mode():
        x[key] = value
        return x
    return paddle.static.setitem(x, key, value)


def recur(mode, x, w, v, lengths, layers=2, dropout=0.0):
    """Two layers in both directions or one in one, with weights made of `w` and `v`."""
    gates, sweeps = {"LSTM": 4, "GRU": 3}.get(mode, 1), layers**2

    def piled(piece, seed):
        return paddle.concat([paddle.sin(piece * (seed + i)) / 2 for i in range(gates)])

    inputs = [w, w, paddle.concat([w, -w], 1), paddle.concat([w.t(), w], 1)][:sweeps]
    weights = [piled(piece, k + 1) for k, first in enumerate(inputs) for piece in (first, w.t())]
    weights += [piled(v, k) for k in range(2 * sweeps)]
    states = [paddle.cos(v + k).expand([sweeps, 3, 4]) for k in range(1 + (mode == "LSTM"))]
    lengths = None if lengths is None else lengths.astype("int32")
    unused, is_test = paddle.zeros([], "uint8"), dropout > 0
    settings = dropout, layers == 2, 4, 4, layers, mode, 0, is_test
    outputs, _, last = paddle._C_ops.rnn(x, states, weights, lengths, unused, *settings)
    return [y.detach() if is_test else y for y in (outputs, *last)]


def temporary_in_a_branch(x, w, n):
    for i in range(n):
        if i % 2 == 1:
            t = paddle.tanh(x @ w)
            x = x + t
        x = x * 0.5
    return x


def temporary_of_an_inner_loop(x, w, n):
    for i in range(n):
        for _ in range(i):
            h = x @ w
            x = paddle.sin(h)
    return x


def early_return(x, s):
    if x.sum() > s:
        return x * s
    return x - s


def list_joined(x, n):
    pieces = []
    for i in range(n):
        pieces.append(x[: i + 1] * 2)
    return paddle.concat(pieces)


def list_stacked_across(x, n):
    pieces = []
    for _ in range(n):
        x = paddle.sin(x)
        pieces.append(x)
    return [paddle.stack(pieces, 1), paddle.concat(pieces, 1)]


def list_of_integers(ints, n):
    rows = []
    for i in range(n):
        if i != 1:
            rows.append(ints[i] * 2)
    return paddle.stack(rows)


def list_read_back(x, w, n):
    states = [x]
    for i in range(n):
        states.append(paddle.tanh(states[i] @ w))
    return [states[-1], states[1]]


def list_popped(x, n):
    states = []
    for _ in range(n):
        x = x * x
        states.append(x)
    last = states.pop()
    first = states.pop(0)
    return [last, first, paddle.stack(states)]


def list_filled_by_an_inner_loop(v, n):
    found = []
    for i in range(n):
        for _ in range(i):
            v = paddle.cos(v)
            found.append(v)
    return [paddle.stack(found), v]


def written_in_a_branch(x, v, n):
    buffer = paddle.zeros([3, 4])
    for i in range(n):
        if x[i].sum() > 0:
            buffer[i] = x[i] * v
    return buffer


def growing_state(v, n):
    while paddle.shape(v)[0] < n * 4:
        v = paddle.concat([v, paddle.sin(v[-3:])])
    return v


def list_sliced(x, n):
    states = []
    for _ in range(n):
        x = paddle.cos(x)
        states.append(x)
    return paddle.stack(states[1:])


FUNCTIONS = [
    temporary_in_a_branch,
    temporary_of_an_inner_loop,
    early_return,
    list_joined,
    list_stacked_across,
    list_of_integers,
    list_read_back,
    list_popped,
    list_filled_by_an_inner_loop,
    written_in_a_branch,
    growing_state,
    list_sliced,
]
"""Cases with Python's control flow, which `to_static` converts."""
