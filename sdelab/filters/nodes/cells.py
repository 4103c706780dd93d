"""Links beside a wall whose push is not c/z, where the trapezoid rule does not converge.

A chain jumps between neighbouring cells, at rates set by the process's speed density m (its
stationary density, unnormalised) and scale density s. Those hold whatever the wall is like. The
error falls as the square of the cells' width.
"""

import math
from typing import Any

import numpy as np

from ...models.lamperti import Lamperti
from ...numerics.arrays import alike
from ...numerics.tables import cubic_matrix, times_power
from ...types import Array, Values
from .steps import Gaps

_MAX_CELLS = 800
_NEAR = 2.5  # sds of a gap: paths between nodes that are further from the wall hardly meet it
_DU = 0.2
_FIRST_CELL = np.exp(-np.arange(_DU / 2, 30, _DU))  # crowded, since m may be singular there


def _width(gaps: Gaps, level: int) -> Array:
    """Return the width of each gap's cells, which halves at each level."""
    steps = np.maximum(gaps.steps, 2**level)
    return 0.4 * gaps.speed * np.sqrt(gaps.length / (steps * 2**level))


def need_cells(gaps: Gaps, level: int) -> Any:
    """Tell which gaps have paths that may meet the wall, and not too many cells to afford."""
    sd = gaps.speed * np.sqrt(gaps.length)
    near = np.minimum(gaps.source.min(axis=1), gaps.target.min(axis=1)) < _NEAR * sd
    return near & (gaps.high < _MAX_CELLS * _width(gaps, level))


def cross_cells(scale: Lamperti, gaps: Gaps, level: int) -> Array:
    """Return the links of gaps that have equally many steps. Like gaps share one chain."""
    links, timed = np.empty((*gaps.source.shape, gaps.target.shape[1])), scale.dynamics.timed
    for rows in alike(np.log(gaps.length).round(9), gaps.t * timed):
        links[rows] = _cross(scale, gaps.rows(rows), _width(gaps, level)[rows[0]])
    return links


def _cross(scale: Lamperti, gaps: Gaps, width: float) -> Array:
    cells, steps = max(math.ceil(gaps.high.max() / width), 4), gaps.steps[0]
    steps = steps if scale.dynamics.timed else 1
    halves = np.arange(1, 2 * cells + 1) * (width / 2)  # a centre, an edge, a centre, …
    z: Array = np.concatenate([halves, width * _FIRST_CELL, gaps.target.ravel()])
    h = gaps.length[0] / steps
    product = np.eye(cells)
    for t in gaps.t[0] + h * (np.arange(steps) + 0.5):
        log_m, log_s = scale.densities(z, t)
        log_m, first_m, target_m = np.split(log_m, [2 * cells, 2 * cells + len(_FIRST_CELL)])
        first = np.logaddexp.reduce(first_m + np.log(_DU * width * _FIRST_CELL))
        masses = np.append(first, _simpson(log_m[1:], width))
        barriers = _simpson(log_s[: 2 * cells - 1], width)
        rates = 0.5 * np.exp(-barriers - [masses[:-1], masses[1:]])
        product = _evolve(product, *np.fmin(rates, 1e4 / width**2) * h)  # that fast is at once
    # Relative to m the density is smooth, even at the wall.
    before, after = (cubic_matrix(z / width - 0.5, cells) for z in (gaps.source, gaps.target))
    logs = before @ (np.log(product + 1e-300) - masses) @ after.mT
    return np.exp(logs + target_m.reshape(len(logs), 1, -1)) * gaps.weights[:, None]


def _simpson(logs: Array, width: float) -> Array:
    """Return the log of the integral over each two spacings of a table of logs."""
    terms: Values = logs[:-2:2], logs[1::2] + math.log(4), logs[2::2]
    return np.logaddexp.reduce(terms) + math.log(width / 6)


def _evolve(rows: Array, up: Array, down: Array) -> Array:
    """Run the chain for a unit of time, in ticks so short that no probability is negative."""
    leaving = np.append(up, 0) + np.append(0, down)
    ticks = 2 ** math.ceil(math.log2(32 * max(leaving.max(), len(leaving))))
    tick = np.diag(1 - leaving / ticks) + np.diag(up / ticks, 1) + np.diag(down / ticks, -1)
    return times_power(rows[None], tick[None], ticks)[0]
