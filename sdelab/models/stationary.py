"""The stationary law of a scalar process: its density is exp(∫ 2b/σ² dx) / σ², normalised."""

import math
from typing import Any

import numpy as np

from ..types import Array, Values
from .dynamics import Dynamics, has_law
from .lamperti import natural_domain, potential, spread_out


def refuse_stationary(process: Any, reason: str) -> ValueError:
    """Return the error for a process that has no stationary law."""
    return ValueError(
        f'A "stationary" start needs a stationary law, and this {type(process).__name__} has none: '
        f"{reason}. Start from a number or a distribution instead."
    )


def forgets(process: Any, near: float = 1.0) -> bool:
    """Tell whether an infinite `dt` gives the stationary law; refuse a process that has none."""
    known = getattr(process, "stationary", None)
    if known is False:
        raise refuse_stationary(process, "every component must return, at a positive rate")
    if known or not has_law(process):
        return bool(known)
    with np.errstate(all="ignore"):
        one, other = process.log_transition(np.array([near, 1.1 * near + 0.1]), near, math.inf)
    return bool(math.isfinite(one) and one == other)


class StationaryLaw:
    """The stationary law in a table, with the methods of a SciPy distribution.

    Parameters
    ----------
    process : object
        A scalar process.
    near : float, optional
        A state that it can take.
    gap : float
        A typical time between readings.
    """

    @np.errstate(all="ignore")
    def __init__(self, process: Any, near: float | None = None, gap: float = 1.0) -> None:
        forgets(process)
        dynamics = self.dynamics = Dynamics(process, gap)
        if dynamics.timed:
            raise refuse_stationary(process, "its coefficients depend on the time")
        centre = float(dynamics.interior(0.5 if near is None else near, 0.5 * (near is None)))
        if not abs(dynamics.diffusion(np.array([centre]), 0.0)) > 0:  # noise can put `near` below 0
            centre = abs(centre) or 0.5
        width = 100 * abs(centre) or 1.0
        domain = natural_domain(dynamics, centre, width, 0.0)
        for _ in range(10):  # zoom in on the bulk of the law
            integral, weights = potential(dynamics, spread_out(domain, centre, width), 0.0)
            x, logs = integral.knots, integral.values + np.log(weights)
            top = logs.max()
            mass = np.exp(logs - top)
            self._x, self._below = x, (mass.cumsum() - mass / 2) / mass.sum()
            self._above = (mass[::-1].cumsum()[::-1] - mass / 2) / mass.sum()
            low, middle, high = self.ppf(np.array([0.16, 0.5, 0.84]))
            if mass.sum() > 12 and abs(middle - centre) < 3 * (high - low):
                break
            centre, width = middle, high - low
        if not max(mass[0], mass[-1]) < 1e-5 or mass.sum() <= 12:
            raise refuse_stationary(process, "its drift does not hold it to any range")
        self._potential, self._log_total = integral, top + math.log(mass.sum())

    def logpdf(self, x: Values) -> Values:
        """Return the log density."""
        inside = np.clip(x, self._x[0], self._x[-1])
        logs = self._potential(inside) - np.log(self.dynamics.diffusion(inside, 0.0) ** 2)
        return np.where(inside == x, logs - self._log_total, -np.inf)

    def cdf(self, x: Values) -> Values:
        """Return the probability below x."""
        return np.interp(x, self._x, self._below)

    def sf(self, x: Values) -> Values:
        """Return the probability above x."""
        return np.interp(x, self._x, self._above)

    def ppf(self, q: Values) -> Values:
        """Return the quantiles."""
        return np.interp(q, self._below, self._x)

    def rvs(self, size: Any, random_state: np.random.Generator) -> Array:
        """Draw values."""
        return self.ppf(random_state.random(size))
