"""Programs that call special functions, distributions and interpolators."""

from itertools import product

import numpy as np
import pytest
from scipy import special, stats
from scipy.interpolate import CubicSpline, PchipInterpolator, RegularGridInterpolator, interp1d

from tests.ops.harness import THOROUGH
from tests.science.checks import check_program


def fibre_mode(p):
    """Optics: the effective index of a step-index fibre's first mode, by the secant method."""
    radius, core, cladding = p
    k = 2 * np.pi / 1.55
    v = k * radius * np.sqrt(core**2 - cladding**2)

    def mismatch(u):
        w = np.sqrt(v**2 - u**2)
        return u * special.jv(1, u) / special.jv(0, u) - w * special.kv(1, w) / special.kv(0, w)

    old, u = 0.6 * v, 0.7 * v
    while abs(u - old) > 1e-12:
        old, u = u, u - mismatch(u) * (u - old) / (mismatch(u) - mismatch(old))
    return 1e3 * (np.sqrt(core**2 - (u / (k * radius)) ** 2) - cladding)


DAYS = np.array([3.1, 5.4, 7.7, 2.2, 9.0, 14.0, 14.0, 6.3])
ONSET_SEEN = DAYS < 14
CASES = np.array([2, 3, 5, 4, 9, 12, 11, 19])
SHAPE_PRIOR = stats.lognorm(0.5, scale=2.0)


def outbreak(p):
    """Epidemiology: censored incubation times, and a renewal model of overdispersed counts."""
    shape, scale, growth, dispersion = p
    delay = stats.gamma(shape, scale=scale)
    total = np.where(ONSET_SEEN, delay.logpdf(DAYS), delay.logsf(DAYS)).sum()
    weights = np.diff(delay.cdf(np.arange(len(CASES) + 1)))
    for day in range(1, len(CASES)):
        expected = growth * np.dot(CASES[:day][::-1], weights[:day]) + 1
        total += stats.nbinom.logpmf(CASES[day], dispersion, dispersion / (dispersion + expected))
    return total + SHAPE_PRIOR.logpdf(shape)


def implied_volatility(p):
    """Finance: the volatility at which Black and Scholes give a quoted price."""
    spot, quote, rate = p
    strike, years, sigma = 105.0, 0.75, 0.3
    for _ in range(50):
        d1 = (np.log(spot / strike) + (rate + sigma**2 / 2) * years) / (sigma * np.sqrt(years))
        d2 = d1 - sigma * np.sqrt(years)
        price = spot * stats.norm.cdf(d1) - strike * np.exp(-rate * years) * stats.norm.cdf(d2)
        sigma -= (price - quote) / (spot * stats.norm.pdf(d1) * np.sqrt(years))
        if abs(price - quote) < 1e-11:
            break
    return sigma


MACH = np.array([0.0, 0.6, 0.9, 1.0, 1.2, 2.0, 3.5])
HEIGHTS = np.linspace(-500, 12e3, 12)
DENSITY = interp1d(HEIGHTS, 1.225 * np.exp(-HEIGHTS / 8500), kind="cubic")
WIND = RegularGridInterpolator(
    (np.linspace(0, 3e4, 5), HEIGHTS),
    np.outer([1, 3, 2, 5, 4], np.sqrt(HEIGHTS + 500) / 20),
    bounds_error=False,
    fill_value=0.0,
)


def trajectory(drag):
    """Ballistics: the range of a sounding shot, from tables of drag, density and wind."""
    coefficient = PchipInterpolator(MACH, drag)
    position, velocity = np.array([0.0, 1.0]), np.array([420.0, 380.0])
    while position[1] > 0:
        relative = velocity - np.array([WIND(position)[0], 0.0])
        speed = np.linalg.norm(relative)
        force = 2e-4 * DENSITY(position[1]) * coefficient(speed / 340) * speed * relative
        velocity = velocity - 0.1 * (force + np.array([0.0, 9.81]))
        position = position + 0.1 * velocity
    return (position[0] - position[1] * velocity[0] / velocity[1]) / 1e3


ASSETS = np.linspace(0.2, 6, 12)


def savings(p):
    """Economics: optimal consumption by the endogenous grid method, whose knots move."""
    discount, aversion, interest = p
    consumption, change = 0.3 * ASSETS + 0.5, 1.0
    while change > 1e-11:
        today = consumption * (discount * interest) ** (-1 / aversion)
        policy = CubicSpline((ASSETS + today - 1) / interest, today, bc_type="natural")
        change = np.max(np.abs(policy(ASSETS) - consumption))
        consumption = policy(ASSETS)
    return consumption.mean()


SITES = np.random.default_rng(0).uniform(0, 3, (7, 2))
GRADES = np.sin(SITES).sum(axis=1)


def kriging(p):
    """Geostatistics: the likelihood of a Matern field whose smoothness is fitted too."""
    smoothness, length, sill, mean = p
    distance = np.linalg.norm(SITES[:, None] - SITES, axis=-1) + np.eye(7)
    z = np.sqrt(2 * smoothness) * distance / length
    matern = 2 ** (1 - smoothness) / special.gamma(smoothness) * z**smoothness
    cov = sill * matern * special.kv(smoothness, z)
    np.fill_diagonal(cov, sill + 0.05)
    return stats.multivariate_normal.logpdf(GRADES, mean=np.full(7, mean), cov=cov)


PROGRAMS = {
    fibre_mode: [4.1, 1.4504, 1.4447],
    outbreak: [2.2, 3.0, 6.0, 8.0],
    implied_volatility: [100.0, 6.5, 0.03],
    trajectory: [0.20, 0.21, 0.26, 0.41, 0.44, 0.35, 0.27],
    savings: [0.85, 2.0, 1.1],
    kriging: [1.3, 1.1, 0.8, 1.2],
}
RUNS = [(f, "native" if f in (fibre_mode, implied_volatility) else "interpreter") for f in PROGRAMS]


@pytest.mark.parametrize(
    ("program", "name"), [*product(PROGRAMS, ["interpreter", "native"])] if THOROUGH else RUNS
)
def test_program(program, name):
    check_program(program, PROGRAMS[program], name)
