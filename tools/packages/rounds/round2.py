"""The second round, written before any of it was run under pir."""

from contextlib import suppress

import numpy as np

from tools.packages.calls import Package

with suppress(ImportError):
    import ahrs
    import blackscholes
    import bruges
    import padasip
    import pedon
    import pyliferisk
    import raschii
    from aerocalc3 import airspeed, std_atm
    from geomdl import BSpline, operations
    from ladybug_comfort import pmv, utci

AEROCALC = Package("aerocalc3==0.10", "aeronautics")


@AEROCALC.at((250.0, 10000.0), (320.0, 40000.0))
def true_airspeed(calibrated, altitude):
    return airspeed.cas2tas(calibrated, altitude)


@AEROCALC.at((5000.0, 30.0), (12000.0, -10.0))
def density_altitude(altitude, t):
    return std_atm.density_alt(altitude, t)


PEDON = Package("pedon==0.1.0", "soil physics")
SUCTIONS = np.logspace(0, 4, 9)


@PEDON.at((0.04, 1.6), (0.1, 2.3))
def soil_conductivity(alpha, n):
    return pedon.Genuchten(k_s=25.0, theta_r=0.08, theta_s=0.43, alpha=alpha, n=n).k(SUCTIONS).sum()


@PEDON.at((20.0, 0.4), (150.0, 1.1))
def water_retention(entry, pores):
    soil = pedon.Brooks(k_s=25.0, theta_r=0.05, theta_s=0.4, h_b=entry, l=pores)
    return soil.theta(SUCTIONS).sum()


BLACKSCHOLES = Package("blackscholes==0.2.2", "options")


@BLACKSCHOLES.at((55.0, 0.15), (42.0, 0.4))
def call_price(spot, sigma):
    return blackscholes.BlackScholesCall(S=spot, K=50.0, T=1.0, r=0.02, sigma=sigma).price()


@BLACKSCHOLES.at((55.0, 0.15), (42.0, 0.4))
def butterfly_theta(spot, sigma):
    terms = {"K1": 40.0, "K2": 50.0, "K3": 60.0, "T": 1.0, "r": 0.02}
    return blackscholes.BlackScholesButterflyLong(S=spot, sigma=sigma, **terms).theta()


LIFERISK = Package("pyliferisk==1.12.0", "life insurance")


def _life_table(interest, ageing):
    deaths = [0.1 * ageing**age for age in range(90)]
    return pyliferisk.Actuarial(nt=[0, *deaths, 1000.0], i=interest)


@LIFERISK.at((0.03, 1.09), (0.05, 1.1))
def term_insurance(interest, ageing):
    return pyliferisk.Axn(_life_table(interest, ageing), 40, 20)


@LIFERISK.at((0.03, 1.09), (0.05, 1.1))
def life_annuity(interest, ageing):
    return pyliferisk.aax(_life_table(interest, ageing), 65)


GEOMDL = Package("geomdl==5.4.0", "splines")


def _curve(height):
    curve = BSpline.Curve()
    curve.degree = 3
    curve.ctrlpts = [[0.0, 0.0], [1.0, height], [2.0, -1.0], [3.0, 2.0], [4.0, 0.0]]
    curve.knotvector = [0.0, 0.0, 0.0, 0.0, 0.5, 1.0, 1.0, 1.0, 1.0]
    return curve


@GEOMDL.at((2.0, 0.3), (-1.0, 0.8))
def spline_point(height, u):
    return _curve(height).evaluate_single(u)[1]


@GEOMDL.at((2.0,), (-1.5,))
def spline_length(height):
    return operations.length_curve(_curve(height))


RASCHII = Package("raschii==2.0.0", "water waves")


@RASCHII.at((1.0, 10.0), (2.0, 20.0))
def stokes_elevation(height, depth):
    return np.sum(raschii.StokesWave(height, depth, 60.0, N=5).surface_elevation(7.0))


@RASCHII.at((1.0, 10.0), (2.0, 20.0))
def airy_velocity(height, depth):
    return np.ravel(raschii.AiryWave(height, depth, 60.0).velocity(7.0, 5.0))[0]


BRUGES = Package("bruges==0.5.4", "geophysics", needs=("setuptools==80.9.0",))


@BRUGES.at((2700.0, 2300.0), (3100.0, 2100.0))
def reflectivity(vp, density):
    angles = np.arange(0.0, 30.0, 5.0)
    return np.sum(bruges.reflection.shuey(2400.0, 1200.0, 2250.0, vp, 1500.0, density, angles))


@BRUGES.at((3000.0, 0.2), (3400.0, 0.3))
def fluid_substitution(vp, porosity):
    fluids = {"rhof1": 1000.0, "rhof2": 250.0, "kmin": 37e9, "kf1": 2.2e9, "kf2": 0.2e9}
    return bruges.rockphysics.avseth_fluidsub(vp, 1600.0, 2250.0, porosity, **fluids)[0]


COMFORT = Package(
    "ladybug-comfort==0.19.12",
    "thermal comfort",
    needs=("ladybug-core==0.45.5", "ladybug-geometry==1.35.11"),
)


@COMFORT.at((22.0, 0.9), (28.0, 0.4))
def mean_vote(t, clothing):
    return pmv.fanger_pmv(t, 23.0, 0.1, 50.0, 1.2, clothing)[0]


@COMFORT.at((25.0, 2.0), (-3.0, 6.0))
def felt_temperature(t, wind):
    return utci.universal_thermal_climate_index(t, 20.0, wind, 60.0)


AHRS = Package("ahrs==0.4.0", "inertial navigation")
GYROSCOPE = 0.3 * np.sin(np.arange(60.0).reshape(20, 3))
ACCELEROMETER = np.array([0.5, -0.3, 9.8]) + 0.2 * np.cos(np.arange(60.0).reshape(20, 3))


@AHRS.at((0.03, 0.01), (0.2, -0.05))
def madgwick(gain, bias):
    return ahrs.filters.Madgwick(gyr=GYROSCOPE + bias, acc=ACCELEROMETER, gain=gain).Q[-1, 1]


@AHRS.at((45.0, 100.0), (10.0, 3000.0))
def normal_gravity(latitude, height):
    return ahrs.utils.WGS().normal_gravity(latitude, height)


PADASIP = Package("padasip==1.2.2", "adaptive signal processing")
TAPS = np.sin(np.arange(150.0) ** 2).reshape(50, 3)


@PADASIP.at((0.5, 2.0), (0.1, -1.0))
def least_mean_squares(mu, weight):
    adaptive = padasip.filters.FilterNLMS(n=3, mu=mu, w="zeros")
    return np.sum(adaptive.run(TAPS @ np.array([weight, 0.1, -4.0]), TAPS)[1] ** 2)


@PADASIP.at((0.95, 2.0), (0.8, -1.0))
def recursive_least_squares(mu, weight):
    adaptive = padasip.filters.FilterRLS(n=3, mu=mu, w="zeros")
    return np.sum(adaptive.run(np.tanh(weight * TAPS[:, 0]), TAPS)[1] ** 2)
