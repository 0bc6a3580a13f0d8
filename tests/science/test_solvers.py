"""Programs that solve differential equations, integrate and find roots, as their authors would."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.integrate import cumulative_trapezoid, odeint, quad, simpson, solve_ivp
from scipy.optimize import brentq, fsolve, newton

from tests.ops.harness import THOROUGH
from tests.science.checks import check_program
from tests.solvers.checks import sampled


def drug_exposure(p):
    """Pharmacokinetics: repeated infusions into two compartments, with saturable clearance."""
    vmax, km, k12, duration = p

    def rates(t, amounts):
        central, tissue = amounts
        infusion = 100 / duration if t % 12 < duration else 0.0
        exchange = k12 * central - 0.2 * tissue
        return [infusion - vmax * central / (km + central) - exchange, exchange]

    hours = np.linspace(0, 30, 61)
    sol = solve_ivp(rates, (0, 30), [0, 0], t_eval=hours, max_step=0.5, rtol=1e-11, atol=1e-11)
    return simpson(sol.y[0], x=sol.t)


CASES = np.array([1, 3, 9, 25, 60, 130, 210, 250, 230, 180, 130])


def outbreak_misfit(p):
    """Epidemiology: an SEIR model against weekly counts."""

    def seir(y, t, beta, sigma, gamma):
        s, e, i, _ = y
        infections = beta * s * i / y.sum()
        return -infections, infections - sigma * e, sigma * e - gamma * i, gamma * i

    days = 7.0 * np.arange(len(CASES))
    _, _, infected, _ = odeint(seir, (999, 0, 1, 0), days, tuple(p), rtol=1e-11, atol=1e-11).T
    return np.sum(infected - CASES * np.log(infected))


def ignition_delay(p):
    """Combustion: the time for a stiff reaction with a radical to run away."""
    activation, heat = p

    def chemistry(t, y):
        fuel, radical, temperature = y
        rate = 1e6 * fuel * math.exp(-activation / temperature)
        return np.array([-rate, rate - 1e5 * radical, heat * 1e5 * radical])

    def ignited(t, y):
        return y[2] - 1.5

    ignited.terminal = True
    sol = solve_ivp(chemistry, [0, 1e3], [1, 0, 1], "BDF", events=ignited, rtol=1e-11, atol=1e-14)
    if sol.status != 1:
        raise RuntimeError(sol.message)
    return np.log(sol.t_events[0][0])


@dataclass
class Planet:
    """Celestial mechanics: the advance of the perihelion under a perturbing force."""

    correction: float

    def motion(self, t, state):
        r, v = state[:2], state[2:]
        distance = np.linalg.norm(r)
        return np.concatenate([v, -r / distance**3 * (1 + self.correction / distance**2)])


def perihelion_advance(p):
    def perihelion(t, state):
        return state[:2] @ state[2:]

    perihelion.direction = 1
    orbit = solve_ivp(
        Planet(p[0]).motion,
        (0, 15),
        np.array([1, 0, 0, p[1]]),
        "DOP853",
        events=perihelion,
        rtol=1e-12,
        atol=1e-12,
    )
    x, y = orbit.y_events[0][:, 0], orbit.y_events[0][:, 1]
    return np.mean(np.diff(np.arctan2(-y, -x))) / np.mean(np.diff(orbit.t_events[0]))


def supernova_misfit(p):
    """Cosmology: distance moduli, and a prior on the age of the universe."""
    matter, w, hubble = p

    def expansion(z):
        return hubble * np.sqrt(matter * (1 + z) ** 3 + (1 - matter) * (1 + z) ** (3 + 3 * w))

    redshifts, observed = [0.1, 0.3, 0.5, 0.9, 1.4], np.array([38.3, 41.0, 42.3, 43.8, 45.0])
    distances = [(1 + z) * 2998 * quad(lambda x: 1 / expansion(x), 0, z)[0] for z in redshifts]
    age, _ = quad(lambda z: 9.78 / ((1 + z) * expansion(z)), 0, np.inf, epsabs=1e-11, epsrel=1e-11)
    return np.sum((5 * np.log10(distances) + 25 - observed) ** 2) + (age - 13.8) ** 2


def heat_of_vaporisation(p):
    """Thermodynamics: Maxwell's equal areas for a van der Waals fluid."""
    temperature, attraction = p

    def pressure(v):
        return 8 * temperature / (3 * v - 1) - attraction / v**2

    def coexistence(volumes):
        liquid, gas = volumes
        area = quad(pressure, liquid, gas, epsabs=1e-12, epsrel=1e-12)[0]
        return [pressure(liquid) - pressure(gas), area - pressure(gas) * (gas - liquid)]

    liquid, gas = fsolve(coexistence, [0.6, 2.3], xtol=1e-12)
    return attraction * (1 / liquid - 1 / gas) + pressure(gas) * (gas - liquid)


def implied_variance(quotes):
    """Finance: volatilities from option prices, leaving out a quote that admits arbitrage."""

    def call_price(sigma, strike):
        d = math.log(100 / strike) / sigma + sigma / 2
        return (100 * math.erfc(-d / 2**0.5) - strike * math.erfc((sigma - d) / 2**0.5)) / 2

    total = 0.0
    for strike, quote in zip(np.linspace(80, 120, 5), quotes, strict=True):
        try:
            sigma = brentq(lambda s: call_price(s, strike) - quote, 1e-3, 3)  # noqa: B023
        except ValueError:
            continue
        total += sigma**2
    return total


def radial_velocity(p):
    """Astronomy: Kepler's equation at many times at once."""
    e, period = p
    times = np.linspace(0, 9, 200)
    mean = 2 * np.pi * times / period
    anomaly = newton(lambda x: x - e * np.sin(x) - mean, mean, lambda x: 1 - e * np.cos(x))
    velocity = np.cos(anomaly) / (1 - e * np.cos(anomaly))
    return cumulative_trapezoid(velocity, times, initial=0).max()


def wall_shear(p):
    """Fluid mechanics: the Falkner-Skan boundary layer, by shooting."""

    def layer(eta, f):
        return [f[1], f[2], -f[0] * f[2] - p[0] * (1 - f[1] ** 2)]

    def mismatch(shear):
        return solve_ivp(layer, (0, 4), [p[1], 0, shear], rtol=1e-10, atol=1e-12).y[1, -1] - 1

    return brentq(mismatch, 0.6, 1.2)


PROGRAMS = {
    f.__name__: (f, x)
    for f, x in [
        (implied_variance, [22.0, 9.0, 8.0, 4.5, 2.0]),
        (outbreak_misfit, [0.5, 0.25, 0.12]),
        (drug_exposure, [30.0, 40.0, 0.3, 1.7]),
        (ignition_delay, [15.0, 2.0]),
        (perihelion_advance, [1e-3, 0.8]),
        (supernova_misfit, [0.3, -0.9, 0.7]),
        (heat_of_vaporisation, [0.9, 3.0]),
        (radial_velocity, [0.4, 3.7]),
        (wall_shear, [0.3, 0.1]),
    ]
}


@sampled(PROGRAMS)
def test_programs(case):
    for engine in ("native", "interpreter")[: 1 + THOROUGH]:
        check_program(*case, engine, rtol=1e-8, gradient_rtol=1e-4, step=3e-5)
