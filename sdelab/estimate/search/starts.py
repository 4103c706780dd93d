"""Places from which to climb a likelihood, when the units of its parameters are unknown."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...filters.engine import Engine
from ...models.dynamics import has_straight_drift
from ...types import Params
from ..objective import Likelihood

_DECADES = [10.0**k for size in (1, 2, 3, 5, 7, 9, 12) for k in (size, -size)]
_NEARBY = [0.03, 0.1, 0.3, 3, 10]
_LINE = 1.1 ** np.arange(-36, 37)


def first_guess(likelihood: Likelihood, guess: Params) -> tuple[Params, set[str]]:
    """Return a value for every parameter, and the names of those for which it is more than 1.

    The user's guess comes first, then the process's own rough estimates, then the function's
    default values.
    """
    roles, record, rough = likelihood.roles, likelihood.record, {}
    if roles.name and roles.example.normal and not roles.example.names:
        # An offset with arbitrary parameters may add far more than it takes away.
        y = min(roles.example.values[roles.example.record.seen], record.observed.y, key=np.var)
        estimates = {"noise_sd": math.sqrt(np.mean(np.diff(y) ** 2)) / 3}
        if has_straight_drift(roles.example.process):
            estimates |= roles.example.process.rough(y, record.observed.mean_gap)
        rough = {name: estimates[role] for role, name in roles.name.items()}
    defaults = {n: value for n, value in likelihood.family.defaults.items() if math.isfinite(value)}
    known = defaults | rough | guess
    start = {name: known.get(name, 1.0) for name in likelihood.free}
    if start.get(roles.name.get("rate", "")) == 0:  # no mean goes with exactly that
        start[roles.name["rate"]] = 1 / record.duration
    return start, set(known)


def natural_scales(likelihood: Likelihood) -> list[float]:
    """Return sizes that the data suggest: of a level, a spread, a rate, a time and a diffusion."""
    record = likelihood.record.observed
    y, gap = record.y.reshape(len(record.t), -1)[:, 0], record.mean_gap
    memory = math.sqrt(gap * record.duration / len(record.first))
    step = math.sqrt(np.nanmean(np.diff(y) ** 2))
    scales: list[Any] = [np.nanmean(y), np.nanstd(y), 1 / memory, memory, step / math.sqrt(gap)]
    return [float(scale) for scale in scales if 0 < abs(scale) < math.inf]


def sweep(
    likelihood: Likelihood, start: Params, names: list[str], scales: list[float], thorough: bool
) -> Params:
    """Try other orders of magnitude for these parameters, the most helpful change first."""

    def best(name: str, factors: list[float]) -> tuple[float, float]:
        value = start[name] or 1.0
        options = [start[name], *scales, *(value * f for f in factors), -value]
        heights = [likelihood(start | {name: option}) for option in options]
        i = int(np.argmax(np.array(heights) - 0.5 * (np.arange(len(options)) > 0)))
        return heights[i], options[i]

    wide = [*_DECADES, 0.3, 3] if thorough else _NEARBY
    if thorough:
        names = sorted(names, key=lambda name: -best(name, wide)[0])
    for factors in (wide, [*_NEARBY, 1e-3, 1e3], _NEARBY) if thorough else (wide,):
        before = start
        for name in names:
            start = start | {name: best(name, factors)[1]}
        if start == before:
            break
    return start


def rival_starts(likelihood: Likelihood, params: Params, dated: bool) -> list[Params]:
    """Return the highest other peaks along each parameter's line, as a frequency has many.

    If the model is `dated`, a value within the record's times is tried all through them as well.
    """
    height, t, found = likelihood(params), likelihood.record.t, []
    for name, value in params.items():
        lines = [value * _LINE]
        if likelihood(params | {name: -value}) != height:
            lines.append(-value * _LINE)
        if dated and t.min() < value < t.max():
            lines.append(np.linspace(t.min(), t.max(), len(_LINE)))
        for line in lines:
            found += _peaks_among(likelihood, [params | {name: v} for v in line.tolist()])
    others = [pair for pair in found if abs(pair[0] - height) > 1e-6]
    return [start for _, start in sorted(others, key=lambda pair: -pair[0])[:4]]


def _peaks_among(likelihood: Likelihood, line: list[Params]) -> list[tuple[float, Params]]:
    """Return the heights and places of the peaks along a line, if a glance shows several."""
    rises = np.diff(np.fmax([likelihood(params) for params in line[::3]], -1e300))
    if np.count_nonzero(np.diff(np.sign(rises[np.abs(rises) > 1e-3]))) < 2:
        return []
    heights = [likelihood(params) for params in line]
    return [
        (height, params)
        for before, height, after, params in zip(heights, heights[1:], heights[2:], line[1:])
        if before < height > after
    ]


def along_ridge(likelihood: Likelihood, params: Params) -> list[Params]:
    """Return a start far along any ridge on which a product or ratio of two parameters is held.

    It may lie on the far side. In a·(m − x), a can only change sign by way of an infinite m, which
    no climb gets past.
    """
    level = float(np.nanmean(likelihood.record.y))
    factors = [sign * 10.0**k for sign in (1, -1) for k in range(-13, 7)]
    tries = [
        params | {a: params[a] * f, m: other}
        for (a, m), f in itertools.product(itertools.permutations(params, 2), factors)
        for other in (params[m] * f, params[m] / f, level + (params[m] - level) / f)
        if f != 1
    ]
    best = max(tries, key=likelihood, default=None)
    return [best] if best and likelihood(best) > likelihood(params) - 0.01 else []


def first_engine(likelihood: Likelihood, start: Params) -> tuple[Engine, Params]:
    """Return an engine at values near `start` that the family takes, and those values."""

    def tries() -> Iterator[Params]:
        yield start
        for factor, name in itertools.product([0.1, 10, -1], start):
            yield start | {name: start[name] * factor}
        rng, scales = np.random.default_rng(0), natural_scales(likelihood)
        pools = {n: [v, v, v, 0.3 * v, 0.01 * v, 100 * v, *scales] for n, v in start.items()}
        for _ in range(300):
            yield {name: pool[rng.integers(len(pool))] for name, pool in pools.items()}

    errors = []
    for params in tries():
        try:
            engine = likelihood.engine(params)
            engine.problem.require_sound()
            return engine, params
        except ValueError as error:
            errors.append(error)
    raise errors[0]
