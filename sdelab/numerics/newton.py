"""Newton's method for a log-likelihood with a few parameters.

A log-likelihood has a natural unit of length: one standard error. The search measures all its
steps in that unit, so it behaves the same whatever the units of the parameters, and it can tell a
true maximum from a slope that merely flattens out.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..progress import progress
from ..types import Array
from .lapack import eigen, solve

Objective = Callable[[Array], float]
PROBE = 3e-3  # the finite-difference step, in standard errors, for a function that is smooth
_STEADY = 0.3  # the curvature is steady if it changes by less than this share


class Peak(NamedTuple):
    """Where a search ended, the value there, and whether it is a true maximum."""

    x: Array
    value: float
    converged: bool
    axes: Array  # each row is a step of one standard error; axesᵀ·axes is the covariance


def climb(
    f: Objective,
    x: Array,
    axes: Array | None = None,
    probe: float = PROBE,
    enough: float = 0.0,
    found: Sequence[Peak] = (),
) -> Peak:
    """Maximise `f`, which is −∞ outside its domain, from `x`.

    `axes` guesses those of the peak. A function with numerical noise needs a longer `probe`. If
    only the height is wanted, the climb can end at a step that gains less than `enough`.
    It also ends on reaching a peak already `found`, or when it is too slow to overtake them.
    """
    trusted = bool(enough) and axes is not None
    value, axes = f(x), _first_axes(x) if axes is None else axes
    if not len(x) or value == -math.inf:
        return Peak(x, value, value > -math.inf, axes)
    best = max([-math.inf, *(peak.value for peak in found)])
    stalls, distance, steady = 0, math.inf, False
    for turn in progress(itertools.islice(itertools.count(), 100), "fitting"):
        for peak in found:
            if peak.converged and _on_the_cap(peak, x, value):
                return peak

        # A flat but curved ridge can pass for a peak at one probe size, but seldom at two.
        h, rough, settled = (
            probe / (1 + turn % 2),
            enough > 0 or distance > 1,
            steady and distance < 1,
        )
        gradient, axes, surprise = _survey(f, x, value, axes, h, trusted or settled, rough)
        steady, before = turn > 0 and surprise < _STEADY, value
        distance = math.sqrt(gradient.dot(gradient))  # of Newton's step, in standard errors
        x, value = _line_search(f, x, value, gradient.dot(axes), distance, stretch=not steady)
        gain = value - before

        located = steady and _is_located(distance, gain, surprise, probe)
        if located or _is_high_enough(distance, gain, surprise, enough):
            return Peak(x, value, True, axes)
        slight = 1e-9 + 1e-14 * abs(value) + enough / 100 + (probe - PROBE) / 1000
        stalls += gain < max(slight, (best - value) / 100)
        if stalls == 3:  # a plateau, or a slope that leads to an edge
            break
    return Peak(x, value, False, axes)


def _is_located(distance: float, gain: float, surprise: float, probe: float) -> bool:
    """Tell whether a step, which should have gained distance² / 2, has all but reached the peak."""
    if distance < probe or not gain:
        return distance < max(probe, 10 * PROBE)
    # How far off the quadratic was, in curvature and in height, bounds the error that is left.
    error = surprise * distance**2 / 10 + 3 * abs(gain / distance - distance / 2)
    return distance < 0.3 and error < 3e-4


def _is_high_enough(distance: float, gain: float, surprise: float, enough: float) -> bool:
    """Tell whether a step went as foretold, or was so short, that less than `enough` is left."""
    foretold = distance < 1 and abs(gain - distance**2 / 2) < enough / 3 and surprise < 0.5
    return foretold or (gain < enough and distance**2 < 2 * enough and surprise < math.inf)


def _on_the_cap(peak: Peak, x: Array, value: float) -> bool:
    """Tell whether a point is near a peak, and as far below it as its curvature foretells."""
    drop = peak.value - value
    if not 0 <= drop < 5:
        return False
    z = solve(peak.axes.T, x - peak.x)
    return abs(z.dot(z) / 2 - drop) <= drop / 4


def confirm(f: Objective, peak: Peak, probe: float = PROBE) -> Peak:
    """Check that `f` falls away as its curvature foretells, which on a curved ridge it does not."""
    step = 0.03 + probe  # in standard errors: it should cost step² / 2 each way, very roughly
    falls = (2 * peak.value - f(peak.x + d) - f(peak.x - d) for d in step * peak.axes)
    return peak._replace(converged=peak.converged and all(0.1 < v / step**2 < 30 for v in falls))


def covariance(f: Objective, x: Array, axes: Array | None = None, probe: float = PROBE) -> Array:
    """Return the inverse of minus the Hessian of `f` at its maximum `x`."""
    value, axes = f(x), _first_axes(x) if axes is None else axes
    for turn, fineness in enumerate([1, 2, 1, 2, 4, 8, 16, 32, 64, 128]):
        _, axes, surprise = _survey(f, x, value, axes, probe / fineness)
        if surprise < _STEADY and turn:
            return axes.T @ axes
    raise ValueError(
        "The likelihood is too flat at its maximum to give standard errors. Hold a parameter "
        "with fixed=, or use more data."
    )


def _first_axes(x: Array) -> Array:
    return np.diag(np.where(x == 0, 0.1, 0.1 * np.abs(x)))


def _survey(
    f: Objective,
    x: Array,
    value: float,
    axes: Array,
    probe: float,
    trusted: bool = False,
    rough: bool = False,
) -> tuple[Array, Array, float]:
    """Fit a quadratic to `f` near `x`.

    Returns the gradient along new axes on which the curvature is one, those axes, and how far the
    curvature along the old axes was from one. `trusted` axes that pass that test are taken to be
    uncorrelated too, and a `rough` survey measures correlations from one side only.
    """
    h = probe * max(1, math.sqrt(1e-12 * abs(value)) / PROBE)  # well clear of f's rounding
    scales, slopes, bends = zip(*[_probe(f, x, value, axis, h) for axis in axes])
    rescaled = any(scale != 1 for scale in scales)
    axes = axes * np.array(scales)[:, None] if rescaled else axes
    bend = np.zeros(axes.shape)
    bend.flat[:: len(x) + 1] = bends
    trusted = trusted and not rescaled and all(abs(b - 1) < _STEADY for b in bends)
    for i, j in () if trusted else itertools.combinations(range(len(x)), 2):
        step = h * (axes[i] + axes[j])
        up = f(x + step) - value
        down = up - 2 * h * (slopes[i] + slopes[j]) if rough else f(x - step) - value
        both = -(up + down) / h**2
        if math.isfinite(both):
            bend[i, j] = (both - bends[i] - bends[j]) / 2
    curvatures, directions = eigen(bend)
    surprise = math.inf if rescaled else max(1 - curvatures[0], curvatures[-1] - 1)
    # Taking the size of each curvature turns a saddle's step uphill too.
    change = (directions / np.sqrt(np.abs(curvatures) + 1e-6)).T
    return change.dot(slopes), change.dot(axes), surprise


def _probe(f: Objective, x: Array, value: float, axis: Array, h: float) -> tuple[float, ...]:
    """Rescale an axis to about one standard error; return the scale, slope and curvature."""
    scale, too_short, too_long = 1.0, 0.0, math.inf
    for _ in range(12):
        step = h * scale * axis
        up, down = f(x + step) - value, f(x - step) - value
        size = math.sqrt(abs(up + down)) / h
        if 0.1 < size < 10:
            return scale, (up - down) / (2 * h), -(up + down) / h**2
        too_short, too_long = (scale, too_long) if size < 1 else (too_short, scale)
        scale /= min(max(size, 1e-3), 1e3)
        if not too_short < scale < too_long:
            scale = math.sqrt(too_short * too_long)
    return 1e-3, 0.0, 0.0  # flat, or at the edge of the domain: do not move along this axis


def _line_search(
    f: Objective, x: Array, value: float, step: Array, distance: float, stretch: bool
) -> tuple[Array, float]:
    """Shorten the step until it goes uphill. If the first try gains a lot, try longer ones."""
    while not (new := f(x + step)) > value:
        if not PROBE / 10 < distance < math.inf:
            return x, value
        step, distance, stretch = step / 3, distance / 3, False
    if stretch and new - value > 0.6 * distance**2:  # the quadratic foretold half of distance²
        while (further := f(x + 2 * step)) > new:
            step, new = 2 * step, further
    return x + step, new
