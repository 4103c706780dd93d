"""Chapter 4's closed form: exact, evenly spaced values of OU are a regression on the one before."""

import math

import numpy as np

from ..models.processes import linear_step
from ..numerics.arrays import blocks
from ..numerics.densities import LOG_2PI
from ..types import Array
from .objective import NO_CORRELATION, Estimate

NO_RANDOMNESS = (
    "The values lie on a smooth curve, to rounding, so sigma has no positive estimate. "
    "Check that y holds the measurements."
)
NO_MEAN = "The estimated rate is exactly 0, so the mean has no estimate. Fit sdelab.Brownian."


def even_ou(y: Array, dt: float) -> Estimate:
    """Fit increment = step + slope · (value − centre) + noise, and turn that into OU's terms."""
    if y[0] == y[1] and np.all(y[:-1] == y[0]):
        return Estimate({}, -math.inf, "Only the last value of y differs: the series is constant.")
    n = len(y) - 1
    centre, step, slope, var, xx = _regress(y)
    if slope <= -1:
        return Estimate({}, -n / 2 * (np.log(y[1:].var()) + 1 + LOG_2PI), NO_CORRELATION)
    loglik = -n / 2 * (math.log(var) + 1 + LOG_2PI) if var else math.inf
    if is_rounding(var, y):
        return Estimate({}, loglik, NO_RANDOMNESS)
    if slope == 0:
        return Estimate({}, loglik, NO_MEAN)

    rate = -math.log1p(slope) / dt
    mean = centre - step / slope
    sigma = math.sqrt(var / linear_step(rate, dt)[2])

    # The regression's three estimates are uncorrelated; carry their errors over by the chain rule.
    slope_se = math.sqrt(var / xx)
    rate_se = slope_se / ((1 + slope) * dt)
    sigma_by_rate = sigma * (1 / (2 * rate) - dt / math.expm1(2 * rate * dt))
    errors = np.array(
        [
            [-rate_se, 0, 0],
            [step * slope_se / slope**2, -math.sqrt(var / n) / slope, 0],
            [-sigma_by_rate * rate_se, 0, sigma * math.sqrt(0.5 / n)],
        ]
    )
    return Estimate({"rate": rate, "mean": mean, "sigma": sigma}, loglik, cov=errors.dot(errors.T))


def _regress(y: Array) -> tuple[float, float, float, float, float]:
    """Regress the increments d on the centred values x. Add the errors' variance, and Σx²."""
    n = len(y) - 1
    centre = float(np.add.reduce(y[:-1])) / n
    xx = dd = 0.0
    for _, points in blocks(n):
        x = y[points] - centre
        d = x[1:] - x[:-1]
        xx, dd = xx + float(x[:-1].dot(x[:-1])), dd + float(d.dot(d))
    first, last = y.item(0) - centre, y.item(-1) - centre
    xd = (last * last - first * first - dd) / 2  # Σ x·d telescopes, as in Itô's formula for x²
    slope, step = xd / xx, (last - first) / n
    var = (dd - slope * xd) / n - step * step
    if var < 1e-6 * dd / n:  # that subtraction lost its digits
        var = float(np.var(np.diff(y) - slope * (y[:-1] - centre)))
    return centre, step, slope, var, xx


def is_rounding(var: float, y: Array) -> bool:
    """Tell whether a variance is no more than the rounding of the values."""
    return math.sqrt(var) < 2e-15 * max(abs(y.item(0)), abs(y.item(-1)))
