"""pir's versions of the adaptive solvers of `scipy.integrate`. Start with `solutions.py`.

The rules for given samples, such as `simpson`, are SciPy's own Python.
"""

from pir.scipy.integrate.ivp import odeint, solve_ivp
from pir.scipy.integrate.quadrature import dblquad, nquad, quad, tplquad

__all__ = ["dblquad", "nquad", "odeint", "quad", "solve_ivp", "tplquad"]
