"""Exact readings of a scalar process: the likelihood is a product of transition densities."""

import math

import numpy as np

from ..models.approximations import BridgeSampler, euler_moments, linearised_moments
from ..models.problem import Problem
from ..models.stationary import forgets
from ..numerics.arrays import blocks, part
from ..numerics.densities import normal_logpdf, normal_score
from ..types import Array, Values
from .engine import Engine
from .quadrature import Quadrature

MOMENTS = {"euler": euler_moments, "linearised": linearised_moments}


class Transitions(Engine):
    """The exact transition density, or the approximation that `method` names."""

    def __init__(self, problem: Problem, method: str | BridgeSampler) -> None:
        super().__init__(problem)
        problem.require_inside()
        self.sampler = BridgeSampler() if method == "bridge" else method
        self.kind = method if isinstance(method, str) else "bridge"
        self.closed_form, self.default_bridges = self.kind != "bridge", method == "bridge"
        self.variance = 0.0  # of the bridges' Monte Carlo error

        # The steps run between these rows. A known start stands in for a missing first reading.
        whole, x = problem.record, problem.values
        self.record = record = whole.sparse
        self.rows = slice(None) if record is whole else whole.seen | whole.opens
        self.x = x if record is whole else x[self.rows]
        if not record.complete and problem.start.stationary:
            self.record, self.rows, self.x = whole.observed, whole.seen, x[whole.seen]
        elif not record.complete:
            if problem.start.value is None:
                raise ValueError(
                    f'method="{self.kind}" needs a reading at the first time, to start from a '
                    "distribution. Leave the method out."
                )
            self.x = np.where(record.seen, self.x, problem.start.value)

    def _steps(self) -> tuple[Array, Array, Array, Values]:
        return self.x[:-1], self.x[1:], self.record.t[:-1], self.record.dt

    def _logs(self) -> Array:
        """Return the log density of each row of `self.record`."""
        (x, x_next, t, dt), problem, first = self._steps(), self.problem, self.record.first
        logs = np.empty(len(self.x))
        if isinstance(self.sampler, BridgeSampler):
            logs[1:], variance = self.sampler.estimate(problem.dynamics, x, x_next, t, dt)
            self.variance = np.delete(variance, first[1:] - 1).sum()
        else:
            for steps, _ in blocks(len(x)):
                before, after, gap = x[steps], x_next[steps], part(dt, steps)
                if self.kind == "exact":
                    logs[1:][steps] = problem.process.log_transition(before, after, gap)
                else:
                    mean, var = MOMENTS[self.kind](problem.dynamics, before, t[steps], gap)
                    logs[1:][steps] = normal_logpdf(after - mean, var)
        logs[first] = self._opening(self.x[first])
        return logs

    def _opening(self, x: Array) -> Values:
        """Return the log density of the first readings, which is exact whatever the method."""
        process, start = self.problem.process, self.problem.start
        if start.diffuse or start.value is not None:
            return 0.0
        if start.stationary and forgets(process, x[0]):
            return process.log_transition(x, x, math.inf)
        return self.problem.start_law.logpdf(x)

    def loglik(self) -> float:
        """Return the log-likelihood."""
        return float(self._logs().sum())

    def require_accurate(self) -> None:
        """Refuse the last `loglik` if it came from the default bridges, and chance swamps it."""
        if self.default_bridges and self.variance > 0.25 + 0.01 * len(self.x):
            raise ValueError(
                f"The bridges' Monte Carlo error in the log-likelihood is about "
                f"{math.sqrt(self.variance):.2g}, too much to trust. Leave the method out, or "
                "pass sdelab.BridgeSampler(samples=...) with more."
            )

    def terms(self) -> Array:
        """Return each row's log density given the row before."""
        terms = np.zeros(len(self.problem.values))
        terms[self.rows] = self._logs()
        return terms

    def residuals(self) -> Array:
        """Return the normal score of each step: by local linearisation, for sampled bridges."""
        (x, x_next, t, dt), problem, first = self._steps(), self.problem, self.record.first
        scores = np.zeros(len(self.x))
        if self.kind != "exact":
            mean, var = MOMENTS.get(self.kind, linearised_moments)(problem.dynamics, x, t, dt)
            scores[1:] = (x_next - mean) / np.sqrt(var)
        elif hasattr(problem.process, "normal_score"):
            scores[1:] = problem.process.normal_score(x, x_next, dt)
        else:
            return Quadrature(problem).residuals()
        if problem.start.stationary or problem.start.law is not None:
            law = problem.start_law
            scores[first] = normal_score(law.cdf(self.x[first]), law.sf(self.x[first]))
        return scores[problem.counted[self.rows]]

    def for_states(self) -> Engine:
        """Between and after the readings, the state's law needs quadrature."""
        return Quadrature(self.problem)
