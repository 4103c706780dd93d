"""Chapter 14: the posterior of a drift with no formula, and the waits that a drift implies."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from ..data.checks import column, count, finite_floats, floats, number, require_finite, require_room
from ..data.record import read_paths
from ..models.functions import as_function, require_elementwise, with_time
from ..numerics.lapack import whiten
from ..results import Report, Table, digits
from ..types import Array, Seed, Values
from .pathwise import Coefficient


class _Candidate(NamedTuple):
    """The posterior under one prior: the drift is basis @ (mean + root @ standard normals)."""

    log_evidence: float
    basis: Array
    mean: Array
    root: Array


@dataclass(frozen=True, repr=False, eq=False)
class DriftCurve(Report):
    """The posterior of a drift that has no formula.

    Attributes
    ----------
    x : ndarray
        Evenly spaced states, from the record's lowest to its highest.
    mean, sd : ndarray
        The drift's posterior mean and standard deviation at each.
    sigma : ndarray
        The diffusion coefficient at each, as given or as estimated.
    log_evidence : float
        The log of the evidence, less that of a straight line. Above 0, it favours a bend.
    """

    x: Array
    mean: Array
    sd: Array
    sigma: Array
    log_evidence: float
    _candidates: list[_Candidate]
    _weights: Array

    def sample(self, draws: int, rng: Seed = None) -> Array:
        """Draw whole drifts from the posterior, one a column, at the states `x`."""
        generator, draws = np.random.default_rng(rng), count(draws, "draws")
        require_room(draws * len(self.x), "The draws", "Ask for fewer.")
        chosen = generator.choice(len(self._weights), draws, p=self._weights)
        drifts = np.empty((draws, len(self.x)))
        for i, (_, basis, mean, root) in enumerate(self._candidates):
            normals = generator.standard_normal((np.sum(chosen == i), len(mean)))
            drifts[chosen == i] = (mean + normals @ root.T) @ basis.T
        return drifts.T

    def _table(self) -> Table:
        shown = np.column_stack([self.x, self.mean, self.sd])[:: len(self.x) // 8]
        rows = [[digits(x, np.ptp(self.x)), digits(b, sd), f"{sd:.3g}"] for x, b, sd in shown]
        return f"Log evidence for a bend: {self.log_evidence:.1f}", ["x", "drift", "sd"], rows


def learn_drift(
    t: ArrayLike,
    x: ArrayLike,
    sigma: Coefficient | None = None,
    width: ArrayLike | None = None,
    height: ArrayLike | None = None,
) -> DriftCurve:
    """Find the posterior of b in dX = b(X) dt + sigma(X) dW, with no formula for b.

    The drift is a straight line, with a flat prior, plus normal-shaped bumps one `width` apart,
    whose coefficients have mean 0 and sd `height`. Every width and height is tried, and they
    are averaged by their evidence. The likelihood is Girsanov's, so the readings must be exact
    and close together: what is learned is the mean step over a gap, divided by the gap.

    A gap of over 5.5 times the median is a break in the record, and its step is left out. A leap
    too far for a diffusion is refused: the step back from a wild reading would pass for a drift.
    So are readings rounded so coarsely that over a quarter of the steps are 0.

    Parameters
    ----------
    t, x : array_like
        The times, and one path or one path a column. Columns are pooled.
    sigma : callable or float, optional
        The diffusion coefficient. By default it is found from the residuals, and is a constant
        unless they show that it depends on the state.
    width : float or array_like, optional
        By default 1/2, 1/4, …, 1/32 of the record's range.
    height : float or array_like, optional
        By default 1, 2, 4, …, 2¹⁵ times the standard error of a constant drift, σ/√T.

    Examples
    --------
    >>> from sdelab import SDE, simulate
    >>> t, well = np.arange(50_000) / 100, SDE(lambda x: x - x**3, 0.7)
    >>> curve = learn_drift(t, simulate(well, t, 1, method="euler", rng=0))
    >>> print(curve.sigma.mean().round(1), curve.log_evidence > 10)
    0.7 True
    """
    times, paths = read_paths(t, x)
    kept = np.diff(times) <= 5.5 * np.median(np.diff(times))
    left, moves = paths[:-1][kept].ravel(), np.diff(paths, axis=0)[kept].ravel()
    gaps = np.repeat(np.diff(times)[kept], paths[0].size)
    if len(left) < 10 or np.ptp(left) == 0 or not moves.any():
        raise ValueError("There are too few points: a curve needs ten steps, and some variation.")
    if (still := np.mean(moves == 0)) > 0.25:  # beyond this, rounding steepens the drift by a tenth
        raise ValueError(
            f"{still:.0%} of the steps are exactly 0, so x is rounded too coarsely for its gaps, "
            "and the rounding would pass for a drift. Keep every fifth or tenth reading."
        )
    for path in paths.reshape(len(times), -1).T:
        _refuse_leaps(times, path)
    states, spacing = np.linspace(paths.min(), paths.max(), 401, retstep=True)
    cell = np.rint((left - states[0]) / spacing).astype(int)

    # The likelihood needs only the distance moved from each narrow cell, and the time spent there.
    moved, spent = (np.bincount(cell, v, len(states)).astype(float) for v in (moves, gaps))
    if sigma is not None:
        return _curve(states, moved, spent, _precision(sigma, states), width, height)
    # The drift inflates the quadratic variation, so take a first curve out.
    raw = _variance(cell, moves**2 / gaps, len(states))
    rough = _curve(states, moved, spent, 1 / raw, width, height)
    squares = (moves - rough.mean[cell] * gaps) ** 2 / gaps
    if squares.mean() <= 1e-12 * raw.mean():
        raise ValueError("x has no noise: its steps follow a curve exactly.")
    return _curve(states, moved, spent, 1 / _variance(cell, squares, len(states)), width, height)


def _refuse_leaps(times: Array, x: Array) -> None:
    """Refuse a step of 30 standard deviations, or two of 5 that go out and straight back."""
    steps = np.diff(x) / np.sqrt(np.diff(times))
    if not steps.any():
        return
    # Two guesses at σ that a few wild steps cannot move: one from those nearby, and one from all.
    # For a normal step, 80% are within 1.28 σ, and half within 0.67 σ.
    nearby = scipy.ndimage.percentile_filter(abs(steps), 80, size=min(51, len(steps))) / 1.28
    z = steps / np.maximum(nearby, np.median(abs(steps[steps != 0])) / 0.67)
    back = np.append(-z[1:] * np.sign(z[:-1]), 0)
    leaps = np.flatnonzero((abs(z) > 30) | (np.minimum(abs(z), back) > 5))
    if len(leaps):
        k = leaps[0]
        raise ValueError(
            f"x leaps from {x[k]:g} to {x[k + 1]:g} at t = {times[k + 1]:g}, too far for a "
            "diffusion. Correct or drop the wild readings, or split the record there."
        )


def _variance(cell: NDArray[np.intp], squares: Array, size: int) -> Array:
    """Return σ² in each cell: the mean of the squares, or a local mean if BIC prefers one."""
    counts, sums = np.bincount(cell, minlength=size), np.bincount(cell, squares, size)
    variances, freedoms = [np.full(size, squares.mean())], [1.0]
    for reach in size / 2.0 ** np.arange(2, 8):
        kernel = np.exp(-0.5 * (np.arange(1 - size, size) / reach) ** 2)
        # One more step, of the mean size, steadies the places that have few.
        near = np.convolve(counts, kernel, "valid") + 1
        variances.append((np.convolve(sums, kernel, "valid") + squares.mean()) / near)
        freedoms.append(1 + np.sum(counts / near))
    misfits = np.array([np.sum(counts * np.log(v) + sums / v) for v in variances])
    # Heavy tails make the squares vary more by chance than a normal law's, whose variance is 2.
    scatter = max(1, np.var(squares / variances[-1][cell]) / 2)
    return variances[np.argmin(misfits / scatter + np.log(len(cell)) * np.array(freedoms))]


def _curve(
    states: Array,
    moved: Array,
    spent: Array,
    precision: Array,
    width: ArrayLike | None,
    height: ArrayLike | None,
) -> DriftCurve:
    """Average the posteriors of all the widths and heights, given 1/σ² in each cell."""
    moved, spent = moved * precision, spent * precision
    span, above = states[-1] - states[0], states - states[0]
    widths = _sizes(width, "width", span / 2.0 ** np.arange(1, 6), least=span / 200)
    heights = _sizes(height, "height", 2.0 ** np.arange(16) / np.sqrt(spent.sum()), least=0)
    line = np.column_stack([np.ones_like(states), above / span - 0.5])
    candidates = []
    for w in widths:
        bumps = np.exp(-0.5 * (above[:, None] / w - np.arange(-2, span / w + 2.5)) ** 2)
        candidates += _condition(np.hstack([line, bumps]), moved, spent, heights)

    logs = np.array([c.log_evidence for c in candidates])
    total = scipy.special.logsumexp(logs)
    weights = np.exp(logs - logs.max())
    weights /= weights.sum()
    means = np.array([c.basis @ c.mean for c in candidates])
    variances = np.array([np.sum((c.basis @ c.root) ** 2, axis=1) for c in candidates])
    mean = weights @ means
    sd = np.sqrt(weights @ (variances + (means - mean) ** 2))
    bend = total - np.log(len(logs)) - _condition(line, moved, spent, heights[:1])[0].log_evidence
    return DriftCurve(states, mean, sd, precision**-0.5, float(bend), candidates, weights)


def _sizes(given: ArrayLike | None, name: str, default: Array, least: float) -> Array:
    """Check the widths, or the heights, to be tried."""
    sizes = default if given is None else column(given, name)
    if not len(sizes):
        raise ValueError(f"{name} is empty: give at least one.")
    return np.array([number(size, name, least, strict=True) for size in sizes])


@np.errstate(all="ignore")
def _precision(sigma: Coefficient, states: Array) -> Array:
    """Return 1/σ² at each state."""
    function, timed = with_time(as_function(sigma, "sigma"), "sigma")
    if timed:
        raise TypeError("sigma must be a number or a function of x alone here, with no t.")
    require_elementwise(function, "sigma", states[[1, -1, 0]])
    precision = np.ones_like(states) / np.square(function(states, 0.0))
    if not np.all((precision > 0) & (precision < np.inf)):
        raise ValueError("sigma is zero, or not finite, somewhere in the range of x.")
    return precision


def _condition(basis: Array, moved: Array, spent: Array, heights: Array) -> list[_Candidate]:
    """Return the posterior for each height. The first two functions have a flat prior."""
    score, information = basis.T @ moved, basis.T @ (basis * spent[:, None])
    is_bump = np.arange(len(score)) >= 2
    candidates = []
    for height in heights:
        white, pivots = whiten(information + np.diag(is_bump / height**2), np.eye(len(score)))
        if not pivots.all():
            raise ValueError("The path leaves the curve undetermined. Check x, or lower height.")
        mean = white @ score @ white
        log = mean @ score / 2 - np.log(pivots).sum() - is_bump.sum() * np.log(height)
        candidates.append(_Candidate(log, basis, mean, white.T))
    return candidates


def passage_time(
    x: ArrayLike, drift: ArrayLike, sigma: Coefficient | ArrayLike, start: float, end: float
) -> Values:
    """Return the mean time that dX = b(X) dt + sigma(X) dW takes to get from `start` to `end`.

    Parameters
    ----------
    x : array_like
        Increasing states. The process is reflected at the end of them that lies behind `start`,
        so they should reach as far as it ever goes.
    drift : array_like
        The drift at those states, or one drift a column. It is taken as linear between them.
    sigma : callable, float or array_like
        The diffusion coefficient, or its values at those states.
    start, end : float
        Two states within the range of `x`, in either order.

    Examples
    --------
    >>> print(passage_time([0, 3], [0, 0], sigma=1, start=0, end=3).round(6))  # end² / σ²
    9.0
    """
    states, drifts = column(x, "x"), finite_floats(drift, "drift")
    require_finite(states, "x")
    if len(states) < 2 or np.any(np.diff(states) <= 0) or drifts.shape[:1] != states.shape:
        raise ValueError("x must be increasing states, and drift must have a row for each.")
    for name, value in [("start", start), ("end", end)]:
        if not states[0] <= number(value, name) <= states[-1]:
            raise ValueError(f"{name} must lie within x, from {states[0]:g} to {states[-1]:g}.")
    if not callable(sigma):
        sigmas = floats(sigma, "sigma")
        if sigmas.shape not in [(), states.shape]:
            raise ValueError("sigma must be a function, a number, or a value for each state.")
        sigmas = np.broadcast_to(sigmas, states.shape)
    # The nodes crowd towards start and end, where the detail matters however wide x is.
    ramp = np.union1d(np.linspace(0, 1, 700), np.geomspace(1e-7, 1, 300))[::-1]
    wall, n = states[0 if start < end else -1], len(ramp) - 1
    y = np.append(start + (wall - start) * ramp[:-1], end + (start - end) * ramp)
    noise = sigma if callable(sigma) else lambda y: np.interp(y, states, sigmas)
    twice, dy = 2 * _precision(noise, y), np.diff(y)

    @np.errstate(divide="ignore", over="ignore")
    def mean_time(b: Array) -> float:
        push = np.interp(y, states, b) * twice
        rises = (push[1:] + push[:-1]) / 2 * dy
        log_p = np.cumsum(rises)
        # Each piece of the inner integral is exact for a constant push, however strong.
        pieces = abs(dy) * (twice[1:] + twice[:-1]) / 2 * scipy.special.exprel(-rises)
        slope = np.exp(np.logaddexp.accumulate(log_p + np.log(pieces)) - log_p)
        return float(abs(np.trapezoid(slope[n - 1 :], y[n:])))

    return np.apply_along_axis(mean_time, 0, drifts)[()]
