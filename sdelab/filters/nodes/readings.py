"""What each reading says about the state on Lamperti's scale, whatever the process does."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...models.lamperti import Lamperti
from ...models.problem import Problem
from ...numerics.arrays import blocks
from ...types import Array

_CELLS = 128  # in a table of one reading's likelihood
_WIDE, _CORE = 32, 4  # falls from its top in the log-likelihood: 8 and 2.8 sds, if it is normal


class Readings(NamedTuple):
    """An entry for each row. A window is a pair of such arrays: the low ends and the high."""

    sharp: Any  # whether the reading gives the state exactly
    sd: Array  # the width of its likelihood; infinite if it is missing
    core: Array  # the window in which that likelihood is high
    allowed: Callable[[float], Array]  # the window that reaches so many sds


def normal_readings(problem: Problem, scale: Lamperti, fastest: float) -> Readings:
    """Carry the error bars over to the scale, where the diffusion is at most `fastest`."""
    problem.require_inside()
    record = problem.record
    y, sd = np.where(record.seen, problem.values, scale.centre), np.sqrt(problem.noise_var)
    sharp = record.seen & (sd <= 1e-9 * (np.abs(y) + abs(scale.centre)))
    beyond = y - y.clip(*scale.domain)
    outside = sharp & ((y <= scale.domain[0]) | (y >= scale.domain[1]))
    if outside.any():
        row = int(outside.argmax())
        raise ValueError(
            f"the diffusion vanishes between {scale.centre:g} and the reading {y[row]:g} at "
            f"{record.place(row)}"
        )
    if problem.exact:
        points = np.array([scale.z(y)] * 2)
        return Readings(sharp, np.where(sharp, 0, math.inf), points, lambda reach: points)

    def window(reach: float) -> Array:
        half = np.hypot(beyond, reach * sd) * ~sharp
        return scale.z(np.array([y - half, y + half]))

    # The upper side gives the width, as the end of the domain may cut off or stretch the lower.
    core = window(2)
    width = np.where(record.seen, (window(4)[1] - core[1]) / 2, math.inf)
    drag = _drag(problem, core[1] - 2 * width, width, fastest)
    return Readings(sharp, width, core, lambda reach: window(reach) + drag)


def _drag(problem: Problem, z: Array, sd: Array, fastest: float) -> Array:
    """Return how much to widen the window of an outlier, whose neighbours drag the state away."""
    record, extra = problem.record, np.zeros((2, len(z)))
    rows = np.flatnonzero(record.seen)
    z, var, t, group = z[rows], sd[rows] ** 2, record.t[rows], record.group[rows]
    apart = np.where(group[1:] == group[:-1], (t[1:] - t[:-1]) * fastest**2, math.inf)
    # For Brownian motion each neighbour is one more reading, with the gap added to its variance.
    weights, jumps = np.zeros((2, 2, len(rows)))
    weights[0, 1:], weights[1, :-1] = 1 / (apart + var[:-1]), 1 / (apart + var[1:])
    jumps[0, 1:], jumps[1, :-1] = z[:-1] - z[1:], z[1:] - z[:-1]
    shift = 1.2 * (weights * jumps).sum(axis=0) / (1 / var + weights.sum(axis=0))
    usual = 1.5 * sd[rows]  # a window has room for so much; the 1.2 is for further neighbours
    extra[:, rows] = np.fmin(shift + usual, 0), np.fmax(shift - usual, 0)
    return extra


def other_readings(problem: Problem, scale: Lamperti, span: tuple[float, float]) -> Readings:
    """Search the `span` for where each reading's likelihood is high, and how sharply it bends."""
    record = problem.record
    rows = np.flatnonzero(record.seen)
    which: Any = slice(None)
    if not problem.observation.timed:  # equal counts say the same
        _, distinct, which = np.unique(record.y[rows], return_index=True, return_inverse=True)
        rows = rows[distinct]
    found = [_search(problem, scale, rows[some], span) for some, _ in blocks(len(rows), 2000)]
    table = np.full((5, len(record.t)), math.inf)
    table[:, record.seen] = np.hstack(found)[:, which]
    wide, core, sd = table[:2], table[2:4], table[4]

    def allowed(reach: float) -> Array:
        return wide + (wide - core) * max(reach - 6, 0) / 4  # each level must try a wider one

    return Readings(np.zeros(len(record.t), dtype=bool), sd, core, allowed)


def _search(problem: Problem, scale: Lamperti, rows: Any, span: tuple[float, float]) -> Array:
    """Zoom in on each likelihood; return its wide window, its core and its sd, stacked."""
    ends, wide = np.outer(span, np.ones(len(rows))), None
    for _ in range(24):
        z = np.linspace(ends[0], ends[1], _CELLS + 1, axis=1)
        logs, cell = _log_likelihood(problem, rows, scale.x(z)), z[:, 1] - z[:, 0]
        ends, cells = _within(z, logs, _WIDE)
        finest = cell.min() < 1e-9 * np.abs(ends).max()
        if wide is None and (cells >= 10 or finest):
            wide = ends
        if wide is not None:
            ends, cells = _within(z, logs, _CORE)
            if cells >= 10 or finest:
                break
    bends = np.diff(logs.clip(-3 * _CORE, 0), 2) * (logs[:, 1:-1] >= -_CORE)
    sharpest = np.abs(bends).max(axis=1)
    # A log that also bends upwards has heavy tails, and the midpoint rule needs closer nodes there.
    sd = np.where(bends.max(axis=1) > sharpest / 100, 0.6, 1) * cell / np.sqrt(sharpest)
    return np.vstack([ends if wide is None else wide, ends, sd])


def _log_likelihood(problem: Problem, rows: Any, x: Array) -> Array:
    """Return each reading's log-likelihood at a row of states, less its greatest finite value."""
    logs = np.fmax(problem.log_density(rows[:, None], x), -np.inf)
    top = np.where(logs < np.inf, logs, -np.inf).max(axis=1, keepdims=True)
    if top.min() == -math.inf:
        row = rows[top.argmin()]
        raise ValueError(
            f"the reading {problem.record.y[row]:g} at "
            f"{problem.record.place(row)} is outside the support of its distribution"
        )
    return logs - top


def _within(z: Array, logs: Array, fall: float) -> tuple[Array, int]:
    """Return the windows outside which the logs are below −`fall`, and the fewest cells in one."""
    high = logs >= -fall
    first = np.maximum(high.argmax(axis=1) - 1, 0)
    last = np.minimum(_CELLS + 1 - high[:, ::-1].argmax(axis=1), _CELLS)
    return z[np.arange(len(z)), [first, last]], np.min(last - first)
