"""The likelihood of OU or Brownian motion, reduced to at most two parameters.

Given the rate and the ratio of noise to signal, the best intercept and overall scale have closed
forms: they are a weighted regression and its mean square.
"""

import copy
import math
from typing import Any, NamedTuple

import numpy as np

from ...filters.innovations import Steps, innovations, log_determinant
from ...models.problem import Problem
from ...models.processes import linear_step
from ...numerics.arrays import BLOCK, all_finite, blocks, dot
from ...numerics.densities import LOG_2PI
from ...types import Array, Values
from ..parameters import Roles


def regress(
    steps: Steps, rate: Values, sigma2: Values, intercept: Values, batch: tuple[int, ...]
) -> tuple[Values, Values, Values]:
    """Return the intercept, the sum of squared, standardised errors, and their log determinant.

    An intercept of None is found by weighted least squares.
    """
    best = information = squares = log_det = 0.0

    def transition(steps: Steps) -> tuple[Values, Values, Values]:
        return linear_step(rate, steps.dt, 1.0 if intercept is None else intercept, sigma2)

    for table, var in innovations(steps, transition, intercept is None, batch):
        errors = table[0]
        if intercept is None:  # fit this block, then pool it with the blocks before
            weighted = table[1] / var
            weight = np.vecdot(weighted, table[1]) + 1e-300
            local = np.vecdot(weighted, errors) / weight
            errors = errors - (local[..., None] if batch else local) * table[1]
            share = weight / (information + weight)
            squares += information * share * (local - best) ** 2
            best, information = best + share * (local - best), information + weight
        squares += np.vecdot(errors / var, errors)
        log_det += log_determinant(var, errors.shape[-1])
    return best if intercept is None else intercept, squares, log_det


class Solution(NamedTuple):
    """A point of the search, in the model's own terms; the intercept is for centred data."""

    loglik: Values
    rate: Values
    intercept: Values
    sigma2: Values
    noise_var: Values


class Concentrated:
    """The log-likelihood, maximised over everything but a point x = (pull, mix).

    The rate is sinh(pull) / duration. The mix sets the variances of one step's signal and noise.
    They are even functions of it, so that "no noise" and "no signal" are ordinary points of the
    search and not walls. Either coordinate is left out if what it sets is fixed.

    Attributes
    ----------
    n, duration, dt, gaps
        The number of readings that count, the time they span, its mean gap, and those above zero.
    step_var, variance, correlation : float
        Of the changes between neighbours, of the readings, and between neighbours.
    enough : float
        The number of readings that put that correlation ten standard errors above zero.
    """

    def __init__(self, roles: Roles) -> None:
        self.roles, self.fixed, problem = roles, roles.held, roles.example
        record = problem.record.observed
        y = problem.values if record is problem.record else problem.values[problem.record.seen]
        self.centre = self.fixed.get("mean", float(np.add.reduce(y)) / len(y))
        self.intercept = 0.0 if "mean" in self.fixed else self.fixed.get("trend")
        self.step_var, self.variance = _mean_squares(y - self.centre, record.first)
        self.duration, self.dt = record.duration, record.mean_gap
        self._take(problem)
        self.correlation = 1 - self.step_var / (2 * self.variance)
        self.enough = max(300, self.n / 20, 100 / max(self.correlation, 1e-9) ** 2)

        self.find_rate, self.find_sigma = "rate" in roles.name, "sigma" in roles.name
        self.find_noise, self.stationary = "noise_sd" in roles.name, problem.start.stationary
        self.find_scale = self.find_sigma and (self.find_noise or self.steps.exact)
        self.find_mix = self.find_noise or (self.find_sigma and not self.steps.exact)

    def _take(self, problem: Problem) -> None:
        steps, gaps = Steps.of(problem), np.atleast_1d(problem.record.observed.dt)
        steps = steps._replace(y=steps.y - self.centre, before=steps.before - self.centre)
        if "noise_sd" in self.fixed:
            steps = steps.with_noise(self.fixed["noise_sd"] ** 2)
        self.steps, self.n = steps, len(steps.y)
        self.gaps = gaps if gaps.all() else np.append(gaps[gaps > 0], gaps.max() or 1.0)
        self._solutions: dict[tuple[float, ...], Solution] = {}

    def thinned(self) -> "Concentrated":
        """Return the same function of x, for `enough` of the readings."""
        problem, other = self.roles.example, copy.copy(self)
        other._take(problem.on(problem.record.thinned(int(self.enough))))
        return other

    def points(self, rate: Values, noise_share: Values) -> Array:
        """Return x, along a last axis, at which noise makes up this share of a step's variance."""
        mix = np.arcsin(np.sqrt(noise_share))
        if self.find_sigma and not self.find_scale:  # a fast process must span the data by itself
            needed = -np.expm1(-2 * abs(rate) * self.dt) * self.variance / self.step_var
            mix = math.pi / 2 - (math.pi / 2 - mix) * np.sqrt(np.maximum(needed, 1))
        x = np.empty((*np.broadcast(rate, mix).shape, 2))
        x[..., 0], x[..., 1] = np.arcsinh(rate * self.duration), mix
        return x[..., 1 - self.find_rate : 1 + self.find_mix]

    def _solve(self, x: Any, batch: tuple[int, ...] = ()) -> Solution:
        """Return the best parameters at x, whose coordinates are arrays for a `batch`."""
        maths: Any = np if batch else math
        rate = self.fixed.get("rate", 0.0)
        if self.find_rate:
            rate = np.sinh(x[0]) / self.duration
        mix = x[-1] if self.find_mix else 0.0
        if self.find_scale:
            signal, noise = maths.cos(mix) ** 2, maths.sin(mix) ** 2 / 2
        else:  # unbounded, since no scale factor follows
            signal, noise = (math.pi / 2 - mix) ** 2 / 2, mix * mix / 4
        signal, noise = signal * self.step_var, noise * self.step_var
        if self.find_sigma:
            sigma2 = signal / linear_step(rate, self.dt)[2]
        else:
            sigma2 = self.fixed["sigma"] ** 2
        steps = self.steps.with_noise(noise) if self.find_noise else self.steps
        intercept, squares, log_det = regress(steps, rate, sigma2, self.intercept, batch)
        scale = squares / self.n + 1e-300 if self.find_scale else 1.0
        loglik = -0.5 * (squares / scale + log_det + self.n * (np.log(scale) + LOG_2PI))
        if batch:
            return Solution(loglik, rate, intercept, sigma2, noise)
        if not math.isfinite(loglik) or (rate <= 0 and self.stationary):
            loglik = -math.inf
        return Solution(float(loglik), rate, intercept, sigma2 * scale, noise * scale)

    def solve(self, x: Array) -> Solution:
        """Return the best parameters at x. No point is worked out twice."""
        key = tuple(x.tolist())
        if key not in self._solutions:
            self._solutions[key] = self._solve(key)
        return self._solutions[key]

    def __call__(self, x: Array) -> float:
        """Return the log-likelihood at x."""
        return self.solve(x).loglik

    def scan(self, grid: Array) -> Array:
        """Return the log-likelihood at a table of `points`, which has one rate to a row."""
        found = np.empty(grid.shape[:2])
        for rows, _ in blocks(len(grid), BLOCK // (self.n * grid.shape[1]) + 1):
            x = grid[rows, :1, :1], grid[rows, :, -1:]
            found[rows] = self._solve(x, found[rows].shape).loglik
            if not all_finite(found[rows]):  # a NaN spreads along a batch
                found[rows] = np.apply_along_axis(self, -1, grid[rows])
        return found


def _mean_squares(y: Array, first: Any) -> tuple[float, float]:
    """Return that of the changes within each group, and that of the values, for each change."""
    changes = y[1:] - y[:-1]
    changes[first[1:] - 1] = 0
    return dot(changes, changes) / (len(y) - len(first)), dot(y, y) / (len(y) - len(first))
