"""Fits a pipe's roughness and the loss in its fittings to pressure drops, through `fluids`.

That package (`pip install fluids`) knows nothing of pir. It chooses between laminar and turbulent
flow, and solves Colebrook's equation for the friction factor.
"""

import fluids
import numpy as np
from scipy.optimize import minimize

import pir

DIAMETER, LENGTH, DENSITY, VISCOSITY = 0.05, 20.0, 998.0, 1e-3
SPEEDS = np.geomspace(0.02, 8.0, 25)


def pressure_drop(speed, roughness, fittings):
    reynolds = fluids.Reynolds(V=speed, D=DIAMETER, rho=DENSITY, mu=VISCOSITY)
    friction = fluids.friction_factor(reynolds, eD=roughness / DIAMETER)
    loss = fluids.K_from_f(friction, L=LENGTH, D=DIAMETER) + fittings
    return fluids.dP_from_K(loss, rho=DENSITY, V=speed)


noise = np.random.default_rng(0).normal(1, 0.002, len(SPEEDS))
MEASURED = noise * [pressure_drop(speed, 1.5e-4, 3.0) for speed in SPEEDS]


def misfit(logs):
    roughness, fittings = np.exp(logs)
    total = 0.0
    for speed, measured in zip(SPEEDS, MEASURED, strict=True):
        total += np.log(pressure_drop(speed, roughness, fittings) / measured) ** 2
    return total


fit = minimize(pir.jit(pir.value_and_grad(misfit)), np.log([1e-5, 1.0]), jac=True)
roughness, fittings = np.exp(fit.x)
print(f"roughness {1e3 * roughness:.3f} mm (0.150), fittings {fittings:.2f} (3.00)")
assert abs(roughness / 1.5e-4 - 1) < 0.05 and abs(fittings / 3 - 1) < 0.05
