"""The first round: SciPy's own Python, and 21 packages."""

from contextlib import suppress

import numpy as np
from scipy import integrate, optimize
from scipy.sparse.linalg import cg

from tools.packages.calls import REQUESTS, Package

with suppress(ImportError):
    import ambiance
    import chemicals
    import fluids
    import ht
    import iapws
    import modern_robotics
    import numpy_financial
    import psychrolib
    import pvlib
    import pyloudnorm
    import pyrr
    import rainflow
    import refet
    import seawater
    import simple_pid
    import trueskill
    from colormath2 import color_conversions, color_diff, color_objects
    from filterpy import gh, kalman
    from geographiclib.geodesic import Geodesic
    from pymeeus import Angle, Coordinates, Epoch, Sun
    from sgp4 import model

    psychrolib.SetUnitSystem(psychrolib.SI)

READINGS = [1.1, 1.9, 3.2, 3.9, 5.1, 6.2, 6.8, 8.1]

SCIPY = Package("scipy", "numerical methods")


@SCIPY.at((1.5, 1.0), (1.1, 0.4))
def solve_ivp(growth, predation):
    def rates(t, y):
        return [growth * y[0] - predation * y[0] * y[1], y[0] * y[1] - 3 * y[1]]

    return integrate.solve_ivp(rates, (0, 2), [10.0, 5.0], rtol=1e-8, atol=1e-10).y[0, -1]


@SCIPY.at((0.3, 1.0), (0.8, 2.5))
def newton(e, mean):
    return optimize.newton(lambda x: x - e * np.sin(x) - mean, mean)


@SCIPY.at((10.0, 3.0), (12.0, 5.0))
def fixed_point(a, b):
    return optimize.fixed_point(lambda x: np.sqrt(a / (x + b)), 1.2)


@SCIPY.at((2.0, 0.5), (0.7, 1.5))
def minimize_scalar(a, b):
    return optimize.minimize_scalar(lambda x: (x - a) ** 2 + b * np.exp(x)).fun


@SCIPY.at((2.5, 1.0), (4.0, -0.3))
def conjugate_gradients(diagonal, load):
    matrix = diagonal * np.eye(8) - np.eye(8, k=1) - np.eye(8, k=-1)
    x, _ = cg(matrix, load + np.arange(8.0), rtol=1e-12)
    return x.sum()


@SCIPY.at((0.5, 2.0), (1.5, 3.0))
def simpson(decay, end):
    x = np.linspace(0, end, 20)
    return integrate.simpson(np.exp(-decay * x) * np.cos(x), x=x)


FILTERPY = Package("filterpy==2.0.0", "filters")


@FILTERPY.at((0.1, 2.0), (0.5, 0.3))
def kalman_filter(q, r):
    kf = kalman.KalmanFilter(dim_x=2, dim_z=1)
    kf.F, kf.H = np.array([[1.0, 1.0], [0.0, 1.0]]), np.array([[1.0, 0.0]])
    kf.Q, kf.R = kf.Q * q, kf.R * r
    for z in READINGS:
        kf.predict()
        kf.update(z)
    return kf.x[0, 0]


@FILTERPY.at((0.6, 0.1), (0.3, 0.02))
def gh_filter(g, h):
    return gh.GHFilter(x=0.0, dx=1.0, dt=1.0, g=g, h=h).batch_filter(READINGS)[-1, 0]


IAPWS = Package("iapws==1.5.5", "thermodynamics")


@IAPWS.at((3.0, 400.0), (1.0, 700.0))
def steam_enthalpy(pressure, temperature):
    return iapws.IAPWS97(P=pressure, T=temperature).h


@IAPWS.at((998.0, 298.15), (55.0, 873.15))
def water_viscosity(density, temperature):
    return iapws._Viscosity(density, temperature)


FLUIDS = Package("fluids==1.3.1", "fluid dynamics")


@FLUIDS.at((1e5, 1e-4), (1500.0, 1e-3))
def friction_factor(reynolds, roughness):
    return fluids.friction_factor(Re=reynolds, eD=roughness)


@FLUIDS.at((1e-3, 2600.0), (2e-4, 1800.0))
def terminal_velocity(diameter, density):
    return fluids.v_terminal(D=diameter, rhop=density, rho=1000.0, mu=1e-3)


HT = Package("ht==1.2.0", "heat transfer", needs=FLUIDS.requirements)


@HT.at((1e5, 1.2), (1000.0, 7.0))
def pipe_nusselt(reynolds, prandtl):
    return ht.Nu_conv_internal(Re=reynolds, Pr=prandtl, Di=0.05, x=2.0)


@HT.at((5.2, 3000.0), (0.9, 1500.0))
def exchanger_duty(flow, ua):
    streams = {"mh": flow, "mc": 1.45, "Cph": 1860.0, "Cpc": 1900.0, "Tci": 15.0, "Thi": 130.0}
    return ht.effectiveness_NTU_method(subtype="counterflow", UA=ua, **streams)["Q"]


SGP4 = Package("sgp4==2.27", "orbits")
STATION = (
    "1 25544U 98067A   19343.69339541  .00001764  00000-0  38792-4 0  9991",
    "2 25544  51.6439 211.2001 0007417  17.6667  85.6398 15.50103472202482",
)


@SGP4.at((30.0,), (700.0,))
def propagate(minutes):
    _, position, _ = model.Satrec.twoline2rv(*STATION).sgp4_tsince(minutes)
    return position[0]


@SGP4.at((0.01, 0.9), (0.1, 1.3))
def from_elements(e, tilt):
    satellite = model.Satrec()
    satellite.sgp4init(model.WGS72, "i", 5, 18441.8, 2.8e-5, 0.0, 0.0, e, 5.8, tilt, 0.3, 0.05, 6.1)
    return satellite.sgp4_tsince(120.0)[1][2]


PYMEEUS = Package("pymeeus==0.5.12", "astronomy")


@PYMEEUS.at((0.1, 5.0), (0.7, 130.0))
def kepler_equation(e, mean):
    return float(Coordinates.kepler_equation(e, Angle.Angle(mean))[1])


@PYMEEUS.at((10.25,), (200.75,))
def sun_longitude(days):
    return float(Sun.Sun.true_longitude_coarse(Epoch.Epoch(2451545.0 + days))[0])


FINANCIAL = Package("numpy-financial==1.0.0", "finance")


@FINANCIAL.at((300.0, 10000.0), (450.0, 12000.0))
def loan_rate(payment, principal):
    return numpy_financial.rate(48, -payment, principal, 0.0, tol=1e-12)


@FINANCIAL.at((0.005, 2e5), (0.01, 5e4))
def interest_paid(rate, principal):
    return numpy_financial.ipmt(rate, np.arange(1, 25), 24, principal).sum()


REFET = Package("refet==0.5.0", "hydrology")


@REFET.at((32.0, 2.0), (24.0, 4.5))
def daily_evaporation(tmax, wind):
    site = {"zw": 3.0, "elev": 1208.5, "lat": 39.46, "doy": 182}
    return refet.Daily(tmin=11.0, tmax=tmax, ea=1.2, rs=28.0, uz=wind, **site).eto().sum()


@REFET.at((30.0, 2.5), (18.0, 0.9))
def hourly_evaporation(t, sun):
    site = {"zw": 3.0, "elev": 1208.5, "lat": 39.46, "lon": -118.77, "doy": 182, "time": 18}
    return refet.Hourly(tmean=t, ea=1.2, rs=sun, uz=2.0, **site).etr().sum()


GEOGRAPHICLIB = Package("geographiclib==2.1", "geodesy")


@GEOGRAPHICLIB.at((40.6, -73.8), (-33.9, 151.2))
def geodesic_distance(lat, lon):
    return Geodesic.WGS84.Inverse(lat, lon, 51.6, -0.5)["s12"]


@GEOGRAPHICLIB.at((51.0, 5e6), (200.0, 1e5))
def geodesic_end(azimuth, distance):
    return Geodesic.WGS84.Direct(40.6, -73.8, azimuth, distance)["lat2"]


PSYCHROLIB = Package("psychrolib==2.5.0", "psychrometrics")


@PSYCHROLIB.at((25.0, 0.6), (5.0, 0.3))
def dew_point(t, humidity):
    return psychrolib.GetTDewPointFromRelHum(t, humidity)


@PSYCHROLIB.at((30.0, 22.0), (2.0, -1.0))
def relative_humidity(dry, wet):
    return psychrolib.GetRelHumFromTWetBulb(dry, wet, 101325.0)


PVLIB = Package("pvlib==0.16.1", "solar power", needs=("h5py", "pytz", *REQUESTS))


@PVLIB.at((5.5, 0.3), (2.0, 0.8))
def maximum_power(current, resistance):
    return pvlib.singlediode.bishop88_mpp(current, 2e-9, resistance, 300.0, 1.6, method="newton")[2]


@PVLIB.at((30.0, 40.0), (60.0, 75.0))
def panel_irradiance(tilt, zenith):
    return pvlib.irradiance.get_total_irradiance(
        tilt, 180.0, zenith, 150.0, 800.0, 600.0, 100.0, dni_extra=1367.0, model="haydavies"
    )["poa_global"]


CHEMICALS = Package("chemicals==1.5.2", "chemistry", needs=FLUIDS.requirements)


@CHEMICALS.at((1.685, 0.532), (2.5, 0.2))
def flash(light, heavy):
    return chemicals.flash_inner_loop([0.4, 0.3, 0.2, 0.1], [light, 1.1, 0.742, heavy])[0]


@CHEMICALS.at((280.0, 0.4), (310.0, 0.7))
def bubble_pressure(t, z):
    critical = {"Tcs": [305.3, 540.1], "Pcs": [4.872e6, 2.736e6], "omegas": [0.099, 0.349]}
    return chemicals.flash_wilson(zs=[z, 1 - z], T=t, VF=0.0, **critical)[1]


COLORMATH = Package("colormath2==3.0.3", "colour", needs=("networkx",))


@COLORMATH.at((0.8, 0.3), (0.02, 0.6))
def lightness(red, green):
    colour = color_objects.sRGBColor(red, green, 0.2)
    return color_conversions.convert_color(colour, color_objects.LabColor).lab_l


@COLORMATH.at((20.0, -30.0), (-5.0, 12.0))
def colour_difference(a, b):
    lab = color_objects.LabColor
    return color_diff.delta_e_cie2000(lab(50.0, a, b), lab(60.0, 10.0, 5.0))


SEAWATER = Package("seawater==3.3.5", "oceanography")


@SEAWATER.at((35.0, 10.0), (30.0, 25.0))
def potential_density(salinity, t):
    return seawater.pden(salinity, t, 2000.0, 0.0)


@SEAWATER.at((35.0, 10.0), (25.0, 20.0))
def conductivity_ratio(salinity, t):
    return np.sum(seawater.cndr(salinity, t, 1000.0))


PYLOUDNORM = Package("pyloudnorm==0.2.0", "acoustics")
SECOND = np.arange(8000) / 8000


@PYLOUDNORM.at((0.5, 440.0), (0.1, 100.0))
def loudness(amplitude, pitch):
    tone = amplitude * np.sin(2 * np.pi * pitch * SECOND)
    return pyloudnorm.Meter(8000).integrated_loudness(tone)


@PYLOUDNORM.at((-3.0, 0.3), (-12.0, 0.8))
def peak_normalize(level, overtone):
    tone = np.sin(700 * SECOND) + overtone * np.sin(1900 * SECOND)
    return np.mean(pyloudnorm.normalize.peak(tone, level) ** 2)


TRUESKILL = Package("trueskill==0.4.5", "ratings", needs=("six",))


@TRUESKILL.at((25.0, 8.0), (35.0, 3.0))
def rate_match(mu, sigma):
    return trueskill.rate_1vs1(trueskill.Rating(mu, sigma), trueskill.Rating(30.0, 4.0))[0].mu


@TRUESKILL.at((25.0, 8.0), (35.0, 3.0))
def match_quality(mu, sigma):
    return trueskill.quality_1vs1(trueskill.Rating(mu, sigma), trueskill.Rating(30.0, 4.0))


PYRR = Package("pyrr==0.10.3", "geometry", needs=("multipledispatch",))


@PYRR.at((0.7, 0.3), (2.5, 0.8))
def slerp(angle, t):
    start = pyrr.quaternion.create_from_x_rotation(0.2)
    end = pyrr.quaternion.create_from_axis_rotation([1.0, 2.0, 3.0], angle)
    return pyrr.quaternion.apply_to_vector(pyrr.quaternion.slerp(start, end, t), np.ones(3))[0]


@PYRR.at((0.2, 1.0), (-0.5, 2.0))
def ray_hits_plane(slope, height):
    ray = pyrr.ray.create([0.0, 0.0, -5.0], [slope, 0.0, 1.0])
    plane = pyrr.plane.create_from_position([0.0, 0.1, height], [0.1, 0.2, 1.0])
    return pyrr.geometric_tests.ray_intersect_plane(ray, plane)[0]


AMBIANCE = Package("ambiance==1.3.1", "atmosphere")


@AMBIANCE.at((3000.0,), (25000.0,))
def air_density(height):
    return ambiance.Atmosphere(height).density[0]


@AMBIANCE.at((80000.0,), (5000.0,))
def pressure_altitude(pressure):
    return ambiance.Atmosphere.from_pressure(pressure).h[0]


PID = Package("simple-pid==2.0.1", "control")


def _tracking_error(controller):
    level = total = 0.0
    for _ in range(100):
        level += 0.1 * (controller(level, dt=0.1) - level)
        total += (level - 1.0) ** 2
    return total


@PID.at((2.0, 0.5), (0.7, 1.5))
def pid_loop(kp, ki):
    return _tracking_error(simple_pid.PID(kp, ki, 0.05, setpoint=1.0, sample_time=None))


@PID.at((4.0, 1.5), (3.0, 1.2))
def saturated_pid(kp, limit):
    return _tracking_error(simple_pid.PID(kp, 1.0, 0.0, setpoint=1.0, output_limits=(0, limit)))


ROBOTICS = Package("modern-robotics==1.1.1", "robotics")
HOME = np.array([[1.0, 0, 0, 2], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
SCREWS = np.array([[0.0, 0, 1, 0, 2, 0], [0, 0, 1, 0, 1, 0]]).T


@ROBOTICS.at((0.3, 0.8), (-1.0, 2.0))
def forward_kinematics(shoulder, elbow):
    return modern_robotics.FKinBody(HOME, SCREWS, [shoulder, elbow])[0, 3]


@ROBOTICS.at((0.3, 0.8), (0.6, 1.4))
def inverse_kinematics(shoulder, elbow):
    goal = modern_robotics.FKinBody(HOME, SCREWS, [shoulder, elbow])
    angles, _ = modern_robotics.IKinBody(SCREWS, HOME, goal, np.array([0.2, 1.0]), 1e-6, 1e-6)
    return angles[0] * angles[1]


RAINFLOW = Package("rainflow==3.3.0", "fatigue")
TIMES = np.linspace(0, 4, 40)


@RAINFLOW.at((0.5, 3.0), (1.2, 4.0))
def fatigue_damage(ripple, exponent):
    load = np.sin(3 * TIMES) + ripple * np.cos(10 * TIMES)
    return sum(n * span**exponent for span, _, n, _, _ in rainflow.extract_cycles(load))


@RAINFLOW.at((0.5,), (1.2,))
def largest_cycle(ripple):
    return rainflow.count_cycles(np.sin(3 * TIMES) + ripple * np.cos(10 * TIMES))[-1][0]
