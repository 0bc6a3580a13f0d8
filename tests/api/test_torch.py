"""A loop of pir's inside PyTorch, against the same loop run eagerly there."""

import numpy as np
import pytest

import pir
import pir.numpy as xp
from pir import interop

torch = pytest.importorskip("torch", reason="PyTorch is not installed")

# PyTorch's forward mode loads parts of itself that warn.
pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit.script.*:DeprecationWarning")


def halting(w, h, limit=2.0):
    def step(state):
        h, spent, n = state
        return xp.tanh(w @ h + 0.5), spent + 0.1 + (h * h).sum(), n + 1

    h, spent, n = pir.while_loop(lambda s: s[1] < limit, step, (h, 0.0, 0))
    return {"h": h, "spent": spent, "trips": n}


def eager(w, h, limit=2.0):
    spent, n = 0.0, 0
    while spent < limit:
        h, spent, n = torch.tanh(w @ h + 0.5), spent + 0.1 + (h * h).sum(), n + 1
    return {"h": h, "spent": spent, "trips": torch.tensor(n)}


def arguments(dtype=np.float64):
    random = np.random.default_rng(0)
    arrays = (random.normal(size=shape).astype(dtype) / 3 for shape in ((3, 3), (3,)))
    return [torch.from_numpy(x).requires_grad_() for x in arrays]


def test_gradcheck(engine):
    bridged = interop.to_torch(halting, engine=engine)
    f = lambda w, h: tuple(bridged(w, h).values())  # noqa: E731
    assert torch.autograd.gradcheck(f, arguments(), check_forward_ad=True)
    assert torch.autograd.gradgradcheck(f, arguments(), check_fwd_over_rev=True)


def test_third_order_in_float32():
    def derivatives(f):
        w, h = arguments(np.float32)
        result = f(w.T, h.detach(), limit=3.0)
        found = [result["h"] * result["spent"]]
        for _ in range(3):
            found += torch.autograd.grad(found[-1].square().sum(), w, create_graph=True)
        return result, found

    torch.testing.assert_close(
        derivatives(interop.to_torch(halting)), derivatives(eager), rtol=1e-4, atol=0
    )


def test_function_transforms():
    (w, h), bridged = arguments(), interop.to_torch(halting)
    lanes = torch.stack([h, 3 * h, 9 * h])
    found = torch.func.vmap(torch.func.grad(lambda h: bridged(w, h)["spent"]))(lanes)
    wanted = [torch.func.grad(lambda h: eager(w, h)["spent"])(h) for h in lanes]
    torch.testing.assert_close(found, torch.stack(wanted))


def test_nothing_is_copied(monkeypatch):
    seen = []

    def watched(function, engine):
        compiled = pir.jit(function, engine=engine)
        return lambda x: seen.extend([x, compiled(x)]) or seen[1]

    monkeypatch.setattr(interop, "jit", watched)
    x = torch.ones(100, requires_grad=True)
    y = interop.to_torch(xp.sin)(x)
    assert [array.ctypes.data for array in (seen[0], seen[1].result)] == [
        x.data_ptr(),
        y.data_ptr(),
    ]


def test_plain_python():
    def power(x):
        y = x
        while y < 10:
            y = y * x
        return y

    x = torch.tensor(1.5, dtype=torch.float64)
    assert torch.func.grad(interop.to_torch(power))(x) == 45.5625


def scaling(x, k, calls):
    x *= k
    k += 1
    calls[0] += 1
    return (x * x * k).sum() * calls[0]


def test_autograd_sees_writes_to_arguments():
    bridged = interop.to_torch(scaling, engine="interpreter")

    def outer(x, k):
        x, k, calls = x.clone(), k.clone(), np.ones(1)
        return bridged(x, k, calls) * calls[0], x, k

    x, k = (torch.tensor(a, dtype=torch.float64, requires_grad=True) for a in ([1.0, 2], 3.0))
    assert [y.tolist() for y in outer(x, k)] == [720, [3, 6], 4]
    assert torch.autograd.gradcheck(outer, (x, k), check_forward_ad=True)
    assert torch.autograd.gradgradcheck(outer, (x, k))
    found = torch.func.grad(lambda x: bridged(x * 1, k.detach().clone(), torch.ones(1)))(x)
    assert found.tolist() == [144, 288]


def test_writes_that_autograd_cannot_follow_are_refused():
    bridged, x = interop.to_torch(scaling, engine="interpreter"), torch.ones(2, requires_grad=True)
    with pytest.raises(pir.Error, match="leaf that requires grad"):
        bridged(x, 2.0, np.ones(1))
    with pytest.raises(pir.Error, match="overlaps another"):
        bridged(y := x.clone(), 2.0, y[:1])
    assert x.tolist() == y.tolist() == [1, 1]
