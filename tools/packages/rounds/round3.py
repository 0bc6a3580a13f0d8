"""The third round, written before any of it was run under pir."""

from contextlib import suppress

import numpy as np

from tools.packages.calls import REQUESTS, Package

with suppress(ImportError):
    import anastruct
    import choix
    import meteocalc
    import pynverse
    import raytracing
    import skfuzzy
    import tmm
    import wellpathpy
    from pyteomics import achrom, electrochem
    from windpowerlib import power_output, wind_speed

PYTEOMICS = Package("pyteomics==5.0.2", "proteomics")


@PYTEOMICS.at((7.0,), (3.5,))
def peptide_charge(ph):
    return electrochem.charge("PEPTIDEKRH", ph)


@PYTEOMICS.at((1.5, -0.2), (0.4, -0.1))
def retention_time(proline, correction):
    residues = {"P": proline, "E": 1.1, "T": 0.6, "I": 7.4, "D": 0.2}
    return achrom.calculate_RT("PEPTIDE", {"aa": residues, "lcp": correction, "const": 2.0})


FUZZY = Package("scikit-fuzzy==0.5.0", "fuzzy logic", needs=("networkx",))
UNIVERSE = np.linspace(0, 10, 21)


@FUZZY.at((4.2, 0.63), (6.7, 0.35))
def centroid(peak, level):
    clipped = np.fmin(level, skfuzzy.trimf(UNIVERSE, [1.0, peak, 9.0]))
    return skfuzzy.defuzz(UNIVERSE, clipped, "centroid")


@FUZZY.at((3.3, 1.5), (7.1, 2.5))
def membership(x, width):
    return skfuzzy.interp_membership(UNIVERSE, skfuzzy.gaussmf(UNIVERSE, 5.0, width), x)


WIND = Package("windpowerlib==0.2.2", "wind power", needs=REQUESTS)
WINDS = np.array([3.3, 5.2, 7.9, 11.4])
CURVE = np.array([0.0, 3.0, 6.0, 9.0, 12.0, 25.0]), np.array([0.0, 20, 400, 1400, 2000, 2000])


@WIND.at((100.0, 0.15), (60.0, 0.03))
def turbine_power(hub, roughness):
    speeds = wind_speed.logarithmic_profile(WINDS, 10.0, hub, roughness)
    return power_output.power_curve(speeds, *CURVE).sum()


@WIND.at((1.1, 1.0), (1.3, 0.8))
def corrected_power(density, gust):
    densities = density * np.ones(4)
    return power_output.power_curve(gust * WINDS, *CURVE, densities, density_correction=True).sum()


RAYTRACING = Package("raytracing==1.4.7", "lens design")


@RAYTRACING.at((50.0, 30.0), (80.0, 10.0))
def focal_length(f, gap):
    group = raytracing.MatrixGroup([raytracing.Lens(f), raytracing.Space(gap), raytracing.Lens(75)])
    return group.effectiveFocalLengths()[0]


@RAYTRACING.at((50.0, 0.05), (80.0, -0.02))
def ray_height(f, angle):
    parts = [raytracing.Space(40.0), raytracing.Lens(f, diameter=25.0), raytracing.Space(60.0)]
    return raytracing.ImagingPath(parts).traceThrough(raytracing.Ray(y=1.0, theta=angle)).y


WELLPATH = Package("wellpathpy==0.5.2", "drilling")


def _survey(build, turn):
    steps = np.arange(8.0)
    return wellpathpy.deviation(100 * steps, build * (1 + steps), 20 + turn * steps)


@WELLPATH.at((5.0, 3.0), (9.0, 10.0))
def minimum_curvature(build, turn):
    return _survey(build, turn).minimum_curvature().northing[-1]


@WELLPATH.at((5.0, 3.0), (9.0, 10.0))
def radius_of_curvature(build, turn):
    return _survey(build, turn).radius_curvature().easting[-1]


CHOIX = Package("choix==0.4.1", "choice models")
GAMES = [(0, 1), (1, 2), (2, 0), (0, 2), (0, 1), (3, 1), (2, 3)]


@CHOIX.at((0.1,), (1.0,))
def spectral_ranking(alpha):
    return choix.ilsr_pairwise(4, GAMES, alpha=alpha)[0]


@CHOIX.at((0.5, -0.2), (2.0, 1.0))
def choice_likelihood(a, b):
    return choix.log_likelihood_pairwise(GAMES, [a, b, 0.0, 0.3])


ANASTRUCT = Package("anastruct==1.7.0", "structures")


@ANASTRUCT.at((5000.0, 10.0), (12000.0, 3.0))
def cantilever(stiffness, load):
    frame = anastruct.SystemElements(EI=stiffness)
    frame.add_element([[0, 0], [3, 0]])
    frame.add_support_fixed(1)
    frame.point_load(2, Fy=-load)
    frame.solve()
    return frame.get_node_displacements(2)["uy"]


@ANASTRUCT.at((2.0, 15000.0), (7.0, 4000.0))
def truss(load, stiffness):
    frame = anastruct.SystemElements()
    frame.add_truss_element([[0, 0], [2, 2]], EA=stiffness)
    frame.add_truss_element([[2, 2], [4, 0]], EA=10000.0)
    frame.add_support_hinged([1, 3])
    frame.point_load(2, Fx=load)
    frame.solve()
    return frame.get_node_displacements(2)["ux"]


METEOCALC = Package("meteocalc==1.1.0", "weather")


@METEOCALC.at((92.0, 60.0), (70.0, 30.0))
def heat_index(t, humidity):
    return meteocalc.heat_index(t, humidity).c


@METEOCALC.at((30.0, 12.0), (88.0, 4.0))
def feels_like(t, wind):
    return meteocalc.feels_like(t, 55.0, wind).f


TMM = Package("tmm==0.2.0", "thin films")


@TMM.at((100.0, 1.38), (220.0, 2.1))
def coating_reflectance(thickness, index):
    return tmm.coh_tmm("s", [1.0, index, 1.5], [np.inf, thickness, np.inf], 0.2, 550.0)["R"]


@TMM.at((1.5, 0.3), (2.4, 1.0))
def fresnel_reflectance(index, angle):
    return tmm.interface_R("p", 1.0, index, angle, np.arcsin(np.sin(angle) / index))


PYNVERSE = Package("pynverse==0.1.4.6", "inverse functions")


@PYNVERSE.at((2.0, 5.0), (0.5, 1.2))
def inverse_cubic(a, y):
    return float(pynverse.inversefunc(lambda x: x**3 + a * x, y_values=y))


@PYNVERSE.at((2.0, 0.5), (0.5, 3.0))
def piecewise(a, scale):
    x = scale * np.array([-1.0, 0.3, 1.7, 2.5])
    return pynverse.piecewise(x, [x < 0, x >= 1], [lambda x: -a * x, lambda x: x**a, np.sin]).sum()
