"""Dimensional analysis: the units of a family's parameters, found by trying the family out.

Measure the state in units of Y and time in units of T. The drift becomes b(Yx, Tt)·T/Y, and the
diffusion σ(Yx, Tt)·√T/Y. If each parameter is multiplied by its own Yᵃ·Tᶜ, nothing has changed.
Differentiate that, and the powers a and c solve a linear system.
"""

import math

import numpy as np

from ...data.record import Record
from ...models.dynamics import Dynamics, components
from ...models.family import Family
from ...models.problem import Problem
from ...models.systems import SystemDynamics
from ...numerics.lapack import pseudo_inverse
from ...types import Array, Params, Values
from ..objective import Likelihood
from ..parameters import marks


def in_natural_units(likelihood: Likelihood, problem: Problem) -> list[Params]:
    """Return parameters that are about 1 in each of the record's own units."""
    if not problem.normal:
        return []
    record, family, trial = likelihood.record.observed, likelihood.family, marks(likelihood.family)
    read = problem.weights.any(axis=0) if problem.names else np.ones(1, dtype=bool)
    ones = np.array(list(trial.values()))
    try:
        found, again = (powers(family, values, read) for values in (ones, ones / 2))
    except (ValueError, ArithmeticError):
        return []
    # The log of a quantity shows itself by powers that double when it is halved.
    is_log = np.abs(again / 2 - found).sum(axis=1) < 0.05 * np.abs(found).sum(axis=1) - 1e-3

    found[np.abs(found) > 4.5] = 0  # numbers that are built into a family can make nonsense of it
    logs = (found @ np.log(units) for units in _units(record))
    return [dict(zip(trial, (ones * np.where(is_log, v, np.exp(v))).tolist())) for v in logs]


def filled_in(start: Params, known: set[str], natural: list[Params]) -> Params:
    """Return the start, with the first natural size for each parameter that is not known."""
    return start | {name: natural[0][name] for name in start if natural and name not in known}


def _units(record: Record) -> list[tuple[float, float]]:
    """Return pairs (Y, T): the spread and its time scale, a finer pair, and the level."""
    y = record.y.reshape(len(record.t), -1)[:, 0]
    sd, level = float(np.nanstd(y)), math.sqrt(np.nanmean(y * y))
    gaps = min(2 * sd * sd / np.nanmean(np.diff(y) ** 2), len(y))  # that it takes to forget
    memory, finer = gaps * record.mean_gap, (sd / gaps**0.25, gaps**0.5 * record.mean_gap)
    return [(sd, memory), finer, *[(level, memory)] * (level > 1.3 * sd)]


def powers(family: Family, values: Array, read: Values) -> Array:
    """Return a row (a, c) for each parameter, given which components are `read` in units of Y.

    The units of the others are unknowns too. A parameter that shows no effect is taken as Y.
    """
    rng, p = np.random.default_rng(0), len(values)
    x, t = rng.uniform(0.1, 0.9, (len(read), 12)), rng.uniform(0, 3, 12)

    def coefficients(factors: Array) -> Array:
        """Return them in new units, from a factor for each parameter, each component, Y and T."""
        process, noise, _ = family.parts(dict(zip(family.free, (values * factors[:p]).tolist())))
        Y, T = factors[-2:]
        units = np.where(read, Y, factors[p:-2])
        model = SystemDynamics(process, x[:, 0], 0.0) if components(process) else Dynamics(process)
        b, sigma = (f(units[:, None] * x, T * t) + 0 * t for f in (model.drift, model.diffusion))
        sd = noise.sd if isinstance(noise.sd, float) else 0.0
        offset = noise.offset(T * t) if callable(noise.offset) and len(read) == 1 else 0.0
        rates = b.T * T / units, sigma.T * math.sqrt(T) / units
        return np.concatenate([*rates, sd / Y, offset / Y], axis=None)

    nudges = 1e-6 * np.eye(p + len(read) + 2)
    changes = np.nan_to_num([coefficients(1 + d) - coefficients(1 - d) for d in nudges])
    unknown, by_units = changes[:-2], changes[-2:]
    found = -pseudo_inverse(unknown @ unknown.T) @ unknown @ by_units.T
    found[~unknown.any(axis=1)] = 1, 0
    return found[:p]
