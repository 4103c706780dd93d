"""Residuals from the grid filter: where each reading falls in the law that predicted it.

The filter's own nodes cover only the states that the reading allows, so the prediction is made
again on nodes that cover all of it.
"""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import scipy

from ..models.observations import is_discrete
from ..numerics.arrays import blocks, part
from ..numerics.densities import normal_score
from ..progress import progress
from ..types import Array
from .grid import Grid
from .nodes.mesh import Nodes

_ROOTS, _WEIGHTS = np.polynomial.legendre.leggauss(32)
_TOGETHER = 100  # readings that are predicted at once

Predictions = Iterator[tuple[Any, Array, Array]]  # rows, with states and masses that predict them


@np.errstate(all="ignore")
def residuals(grid: Grid) -> Array:
    """Return the normal score of each reading that counts, from a filter that kept its laws.

    A count's score is drawn evenly from the jump that it makes, always with the same seed.
    """
    problem, scores = grid.problem, np.zeros(len(grid.problem.values))
    shares = np.random.default_rng(0).random(len(scores))
    for rows, x, mass in chain(_from_start(grid), _across_gaps(grid), _at_repeats(grid)):
        y, mass = problem.values[rows, None], mass / mass.sum(axis=1, keepdims=True)
        if problem.normal:
            distance = (y - x) / np.sqrt(part(problem.noise_var, rows[:, None]))
            tails = scipy.special.ndtr([distance, -distance])
        else:
            law = problem.observation.law(x, problem.record.t[rows, None])
            jump = law.pmf(y) * shares[rows, None] if is_discrete(law) else 0
            tails = np.array([law.cdf(y) - jump, law.sf(y) + jump])
        scores[rows] = normal_score(*np.nansum(mass * tails, axis=-1))
    return scores[problem.counted]


def _from_start(grid: Grid) -> Predictions:
    """Predict each group's first reading, by quantiles of the start."""
    problem, value = grid.problem, grid.problem.start.value
    rows, q = np.flatnonzero(problem.record.opens & problem.counted), np.linspace(-7, 7, 2801)
    for some, _ in blocks(len(rows), _TOGETHER):
        x = problem.start_law.ppf(scipy.special.ndtr(q)) if value is None else value + 0 * q
        yield rows[some], x[None], np.exp(-q * q / 2)[None]


def _across_gaps(grid: Grid) -> Predictions:
    """Predict each moment's first reading from the law before."""
    windows, followed = grid.windows, np.append(~grid.windows.opens[1:], False)
    for laws in progress(grid.laws, "residuals"):
        used = np.flatnonzero(followed[laws.moments])
        for rows in (used[some] for some, _ in blocks(len(used), _TOGETHER)):
            later = laws.moments[rows] + 1
            z, mass = grid.resolved(laws.nodes.z[rows], laws.masses[rows], windows.gap[later, None])
            target = _either_side(grid, later, np.where(mass > 1e-14, z, np.nan))
            predicted = mass[:, None] @ grid.layout.kernel.cross(later, z, target)
            yield windows.leaders[later], grid.scale.x(target.z), predicted[:, 0]


def _either_side(grid: Grid, moments: Any, held: Array) -> Nodes:
    """Return Gauss's nodes below and above each reading, as far as the states `held` can go."""
    windows, gap = grid.windows, grid.windows.gap[moments]
    low, high = windows.motion.widen(np.nanmin(held, 1), np.nanmax(held, 1), gap, 6.5)
    split, margin = windows.readings.core[:, windows.leaders[moments]].mean(axis=0), 2 * gap**0.5
    split = split if grid.problem.exact else split.clip(low, high)
    ends = [np.minimum(low, split - margin), split, np.maximum(high, split + margin)]
    edges = np.clip(ends, *grid.layout.kernel.span).T[:, :, None]
    half = np.diff(edges, axis=1) / 2
    z, weights = edges[:, :2] + half * (_ROOTS + 1), half * _WEIGHTS
    return Nodes(z.reshape(len(gap), -1), weights.reshape(len(gap), -1))


def _at_repeats(grid: Grid) -> Predictions:
    """Predict a later reading of one moment: divide it, and those after it, out of its law."""
    moment, laws = grid.windows.moment, grid.by_moment()
    for row in np.setdiff1d(np.flatnonzero(grid.problem.record.seen), grid.windows.leaders):
        z, mass = laws[moment[row]]
        x, rest = grid.scale.x(z), np.arange(row, moment.searchsorted(moment[row] + 1))
        logs = np.log(mass.clip(0)) - grid.problem.log_density(rest[:, None], x).sum(axis=0)
        yield np.array([row]), x[None], np.exp(logs - np.nanmax(logs))[None]
