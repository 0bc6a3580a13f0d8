"""A recurrent cell that decides when to stop, trained inside a PyTorch model.

This is Graves's adaptive computation time: each step claims a share of the answer, and the loop
ends when the shares reach one. Every example in a batch takes its own number of steps.
"""

import torch

import pir
import pir.numpy as xp
from pir.special import expit


def ponder(x, w, halt):
    state, answer, claimed, steps = xp.tanh(x), xp.zeros_like(x), xp.sum(x) * 0, 0
    while claimed < 0.99:
        state = xp.tanh(state @ w + x)
        share = xp.minimum(0.05 + expit(state @ halt - 1), 1 - claimed)
        answer, claimed, steps = answer + share * state, claimed + share, steps + 1
    return answer, steps


class Model(torch.nn.Module):
    def __init__(self, width=16):
        super().__init__()
        self.encode, self.decode = torch.nn.Linear(2, width), torch.nn.Linear(width, 1)
        self.w = torch.nn.Parameter(torch.randn(width, width) / width**0.5)
        self.halt = torch.nn.Parameter(torch.zeros(width))
        self.ponder = pir.interop.to_torch(pir.vmap(ponder, in_axes=(0, None, None)))

    def forward(self, x):
        answer, steps = self.ponder(self.encode(x), self.w, self.halt)
        return self.decode(answer)[:, 0], steps


torch.manual_seed(0)
x = torch.rand(256, 2) * 4 - 2
y = torch.sin(x[:, 0] * x[:, 1])
model = Model()
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
for epoch in range(201):
    prediction, steps = model(x)
    loss = torch.mean((prediction - y) ** 2)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if epoch % 50 == 0:
        print(f"epoch {epoch:3}: loss {loss:.4f}, from {steps.min()} to {steps.max()} steps")
assert loss < 0.02
