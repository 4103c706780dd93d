"""The loop that all four particle filters share: resample, move, weigh."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..numerics.arrays import dot, most
from ..types import Array, Values
from .proposals import FAR, Bootstrap, alive


class Cloud(NamedTuple):
    """The weighted particles at one time."""

    x: Array
    weights: Array  # not normalised: they sum to `total`
    total: float
    ess: float  # the lowest effective sample size since the time before
    parents: Any  # each particle's ancestor at the time before; None if it kept its place
    loglik: float  # of the observations so far; −∞ if every particle has died


class Swarm:
    """Weighted particles on their way through a record.

    The likelihood's estimate is the product of the mean weights just before each resampling, and
    of the mean weight now. In logs that is ``banked + log_mean``.

    On the way to a reading, "guided" and "bridge" also weight each particle by its `hope`: a
    forecast of that reading's log density. Hope steers the resampling, and is then undone.
    """

    weights: Array
    total: float
    ess: float
    log_mean: float

    def __init__(self, proposal: Bootstrap, x: Array, log_weights: Array) -> None:
        self.proposal, self.size, problem = proposal, proposal.size, proposal.problem
        self.x, self.log_weights, self.equal = x, log_weights, np.ones(self.size)
        self.hope: Values = None
        self.weigh(0.0)
        self.banked = problem.log_scale * problem.nobs
        if problem.start.diffuse and self.total:  # the first reading is given, and does not count
            self.banked -= self.log_mean
        self.parents: Any = None
        self.lowest, self.dropped = self.ess, 0.0

    def advance(self, time: float, gap: float, steps: int, row: int | None) -> None:
        """Cross the `gap` that ends at `time` in equal steps, and weigh by the reading in `row`."""
        self.parents, self.lowest, self.dropped, dt = None, math.inf, 0.0, gap / steps
        for to_come in range(steps - 1, -1, -1):
            if not self.total:
                break
            picks = self.proposal.parents(self.x, self.weights, self.ess)
            if picks is not None:
                self.resample(picks)
            before, left = self.x, to_come * dt if to_come else 0.0
            self.x, gain, self.hope = self.proposal.step(before, time - left - dt, dt, left, row)
            if not dot(flat := self.x.ravel(), flat) < FAR**2:
                gain = self.drop_runaways(before, gain)
            if gain is not None:
                self.weigh(gain)
            self.lowest = min(self.lowest, self.ess)

    def resample(self, picks: Any) -> None:
        """Keep these particles, with equal weights, and bank the mean weight that they had."""
        self.x = self.x.take(picks, -1)
        self.parents = picks if self.parents is None else self.parents[picks]
        self.log_weights = np.zeros(self.size) if self.hope is None else -self.hope[picks]
        self.banked += self.log_mean
        self.weights, self.total, self.ess, self.log_mean = self.equal, self.size, self.size, 0.0

    def weigh(self, gain: Values) -> None:
        """Add to the log-weights. The weights themselves are scaled to a maximum of 1."""
        self.log_weights += gain
        logs = self.log_weights if self.hope is None else self.log_weights + self.hope
        top = most(logs)
        if not math.isfinite(top):
            self.weights, self.total, self.ess, self.log_mean = logs, 0.0, 0.0, top
            return
        self.weights = np.exp(logs - top)
        self.total = float(np.add.reduce(self.weights))
        self.ess = self.total * self.total / dot(self.weights, self.weights)
        self.log_mean = top + math.log(self.total / self.size)

    def drop_runaways(self, before: Array, gain: Values) -> Array:
        """Return the gains, with no weight for particles that a step has flung beyond any reading.

        An ordinary one that turns to NaN is another matter: it would take its share of the
        likelihood with it, unseen. So it counts as infinitely many.
        """
        gone, sizes = ~alive(self.x), np.atleast_2d(np.abs(before))
        ordinary = (sizes <= 1e4 * np.median(sizes, axis=1, keepdims=True)).all(axis=0)
        self.dropped += math.inf if (np.isnan(self.x) & ordinary).any() else gone.sum()
        self.x[..., gone] = self.x[..., [gone.argmin()]]
        self.hope = None if self.hope is None else np.where(gone, 0, self.hope)
        return np.where(gone, -np.inf, 0.0 if gain is None else gain)

    @property
    def broken(self) -> bool:
        """Whether the last gap lost so many particles that the rest cannot be trusted."""
        return math.isnan(self.log_mean) or self.dropped > self.size / 5

    def cloud(self) -> Cloud:
        """Return the particles as they now stand."""
        x, loglik = self.proposal.state(self.x).T, self.banked + self.log_mean
        return Cloud(x, self.weights, self.total, self.lowest, self.parents, loglik)
