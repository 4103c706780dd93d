"""Chapter 4's exact test of OU's rate, and the interval of the rates that it accepts.

The test's statistic is the standardised score. On an even grid that is equivalent to the t
statistic of the one-step regression; on an uneven one it also uses how the variance grows with the
gap. Its law under a candidate rate is found by simulating paths from the data's first value, always
with the same random numbers.
"""

import functools
import itertools
import math
from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike

from ...data.checks import column, number
from ...data.record import read, read_paths, require_variation
from ...models.processes import linear_step
from ...numerics.arrays import blocks, part
from ...numerics.lapack import recurse
from ...types import Array, Values

_PATHS = 1999
_STEPS = 128  # longer records are simulated on this many merged steps
_HOPELESS = 15  # a drop in log-likelihood that no accepted rate can have


@functools.cache
def _normals() -> Array:
    return np.random.default_rng(0).standard_normal((_STEPS, _PATHS))


def _sums(rate: float, dt: Values, x: Array, e: Array) -> list[Values]:
    """Return the sums that the score needs, from the states x and the scaled errors e of steps.

    A step's mean responds to the intercept by c and to the rate by −x, suitably weighted, and its
    log variance responds to the rate by w. `x` is overwritten. Its columns are separate records.
    """
    decay, span, spread = linear_step(rate, dt)
    root = np.sqrt(spread)
    w = (dt * decay * decay / spread - 1) / rate if abs(rate) * np.max(dt) > 1e-6 else -dt
    c, w = np.full(len(e), span / root), np.full(len(e), w)
    x.T[...] *= dt * np.maximum(decay, 1e-6) / root  # the floor keeps independence testable
    wc, ee = w * c, e * e
    xx, xe = (np.einsum("i...,i...->...", x, other) for other in (x, e))
    return [c @ c, c @ x, c @ e, xx, xe, ee.sum(axis=0), w.sum(), w @ w, wc @ c, wc @ e, w @ ee]


def _score(sums: Any, steps: int, free_mean: bool) -> tuple[Values, Values, Values]:
    """Return minus the standardised score of the rate, and the intercept and σ² at which it is."""
    cc, cx, ce, xx, xe, ee, w, ww, wcc, wce, wee = sums  # wce is Σ w·c·e, and so on
    intercept = 0.0
    if free_mean:  # take out what the intercept explains
        intercept = ce / cc
        xx, xe, ee = xx - cx * cx / cc, xe - cx * intercept, ee - ce * intercept
        wee = wee - intercept * (2 * wce - intercept * wcc)
    sigma2 = ee / steps
    score = xe / sigma2 - (wee / sigma2 - w) / 2
    information = xx / sigma2 + max(ww - w * w / steps, 0) / 2
    return score / np.sqrt(information), intercept, sigma2


class RateTest:
    """The test of a candidate rate on exact OU observations, given the first of them.

    Parameters
    ----------
    t, y : ndarray
        The times, which increase, and the values, of which none is missing.
    mean : float or None
        The mean, if it is known.
    """

    def __init__(self, t: Array, y: Array, mean: float | None) -> None:
        self.free_mean, self.steps = mean is None, len(y) - 1
        if self.steps < 2 + self.free_mean:
            raise ValueError(f"There are too few points ({len(y)}) to test the rate.")
        self.record = read(t, y - (y.mean() if mean is None else mean))
        kept = np.linspace(0, self.steps, min(self.steps, _STEPS) + 1).round().astype(int)
        self.merged_dt = np.diff(t[kept])
        self._observed = functools.cache(self._statistic)

    def _statistic(self, rate: float) -> tuple[float, float, float]:
        sums = np.zeros(11)
        for steps, points in blocks(self.steps):
            y, dt = self.record.y[points], part(self.record.dt, steps)
            decay, _, spread = linear_step(rate, dt)
            sums += _sums(rate, dt, y[:-1].copy(), (y[1:] - decay * y[:-1]) / np.sqrt(spread))
        return _score(sums, self.steps, self.free_mean)

    def statistics(self, rate: float) -> tuple[float, Array]:
        """Return the data's statistic and the simulated ones. A large one means a lower rate."""
        observed, intercept, sigma2 = self._observed(rate)
        sigma, dt = math.sqrt(sigma2), self.merged_dt
        decay, span, spread = linear_step(rate, dt)
        # Shift and scale the errors so that every path refits to the data's intercept and σ.
        # The statistic's law then does not depend on their true values, and the test is exact.
        e, c = _normals()[: len(dt)], span / np.sqrt(spread)
        e = e - np.outer(c, c @ e / (c @ c)) if self.free_mean else e.copy()
        e *= np.sqrt(len(dt) / np.einsum("ij,ij->j", e, e))
        x = np.empty_like(e)  # the state before each step, in units of sigma
        x[0] = self.record.y[0] / sigma
        np.multiply(e[:-1], np.sqrt(spread[:-1, None]), out=x[1:])
        x[1:] += intercept / sigma * span[:-1, None]
        recurse(part(decay, slice(-1)), x)
        return observed, _score(_sums(rate, dt, x, e), len(dt), self.free_mean)[0]

    def p_value(self, rate: float) -> float:
        """Return the two-sided p-value of the candidate rate."""
        observed, simulated = self.statistics(rate)
        beyond = min(np.sum(simulated <= observed), np.sum(simulated >= observed))
        return min(1.0, 2 * (int(beyond) + 1) / (_PATHS + 1))

    def suits(self, rate: float) -> bool:
        """Tell whether the simulated steps are the record's own, or short beside 1 / `rate`."""
        return self.steps <= _STEPS or rate * self.record.duration < 100

    def interval(self, estimate: float, stderr: float, level: float) -> tuple[float, float] | None:
        """Return the hull of the accepted rates, if any; below zero only if none above is."""
        duration, rank = self.record.duration, math.floor((1 - level) / 2 * (_PATHS + 1) + 1e-9)

        @functools.cache
        def height(rate: float) -> float:
            spread = linear_step(rate, self.record.dt)[2]
            return -self.steps / 2 * (np.log(self._observed(rate)[2]) + np.mean(np.log(spread)))

        @functools.cache
        def excess(rate: float) -> Array:
            """Return the statistic less its lower critical value, and less its upper one."""
            observed = self._observed(rate)[0]
            if not height(estimate) - height(rate) < _HOPELESS:  # out here the score has no power
                observed = math.copysign(6, rate - estimate)
            if not abs(observed) < 6:  # no need to simulate
                return np.nan_to_num(observed + np.array([5.0, -5.0]), nan=-1)
            return observed - np.sort(self.statistics(rate)[1])[[rank - 1, -rank]]

        def verdict(rate: float) -> int:
            """Return 0 if the rate is accepted, 1 if it is too high, and −1 if too low."""
            return int(excess(rate)[1] > 0) - int(excess(rate)[0] < 0)

        def outermost(rates: list[float], beyond: float) -> float | None:
            """Return the first accepted rate along a list, or `beyond` if that is its first."""
            side = verdict(rates[0])
            if not side:
                return beyond
            for outer, inner in itertools.pairwise(rates):
                if verdict(inner) != side:
                    edge = lambda rate: excess(rate)[int(side > 0)]
                    return float(scipy.optimize.brentq(edge, outer, inner, xtol=stride / 1e4))
            return None

        white = 15 / np.min(self.record.dt)  # from here on, the values are independent
        explosive = 2 * min(estimate, 0) - 15 / duration  # and from here down, rounding takes over
        stride = min(stderr, self.steps / duration)
        ladder = estimate + stride * np.sinh(np.arange(-12, 40) / 3) * 2
        above = [0.0, *ladder[(ladder > 0) & (ladder < white)].tolist(), white]
        below = [explosive, *ladder[(ladder > explosive) & (ladder < 0)].tolist(), 0.0]
        for rates, least, most in (above, 0.0, math.inf), (below, -math.inf, 0.0):
            low, high = outermost(rates, least), outermost(rates[::-1], most)
            if low is not None and high is not None:
                return low, high
        return None


def rate_test(t: ArrayLike, y: ArrayLike, rate: float, mean: float | None = None) -> float:
    """Return the p-value of the hypothesis that exact OU observations have this rate.

    With a diffuse start, the default 95% interval for the rate spans the rates whose p-value is
    above 0.05, unless the record is over 100 relaxation times long.

    Parameters
    ----------
    t, y : array_like
        The times and the values.
    rate : float
        The rate to test.
    mean : float, optional
        The mean, if it is known.

    Examples
    --------
    >>> from sdelab import OU, simulate
    >>> t = np.arange(100)
    >>> y = simulate(OU(rate=1, mean=0, sigma=1), t, 0, rng=0)
    >>> rate_test(t, y, rate=0.01)
    0.001
    """
    times, values = read_paths(t, column(y, "y"))
    require_variation(read(times, values))
    known = None if mean is None else number(mean, "mean")
    if number(rate, "rate") * np.ptp(times) < -300:
        raise ValueError(f"A rate of {rate:g} explodes over this record, too fast to simulate.")
    return RateTest(times, values, known).p_value(rate)
