"""The scalar Kalman filter and smoother, built on `innovations`, with no Python loop."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..data.checks import require_room
from ..numerics.arrays import blocks, part
from ..numerics.densities import normal_logpdf
from ..numerics.lapack import WIDE, recurse
from ..types import Array, Values
from .engine import Engine, States
from .innovations import Steps, innovations, loglik


class Tridiagonal(Engine):
    """A scalar linear process, with normal noise and a normal start."""

    def _innovations(self) -> Iterator[tuple[Array, Values]]:
        coefficients = self.problem.process.coefficients
        return innovations(Steps.of(self.problem), lambda steps: coefficients(steps.dt))

    def loglik(self) -> float:
        """Return the log-likelihood."""
        return loglik(self._innovations())

    def terms(self) -> Array:
        """Return each row's log density given the earlier rows."""
        terms = np.zeros(len(self.problem.values))
        pieces = [normal_logpdf(table[0], var) for table, var in self._innovations()]
        terms[self.problem.counted] = np.concatenate(pieces)
        return terms

    def residuals(self) -> Array:
        """Return the standardised prediction errors."""
        return np.concatenate([table[0] / np.sqrt(var) for table, var in self._innovations()])

    def states(self, smoothed: bool) -> States:
        """With the innovation variances known, means and variances are first-order recursions."""
        problem = self.problem
        r: Values
        record, y, r = problem.record, problem.values, problem.noise_var
        mean, var, keep = np.empty((3, len(y)))  # `keep`: the prediction's weight, 1 − the gain
        found = keep[len(y) - problem.nobs :]
        total = loglik(self._innovations(), found)
        if record.complete:
            keep[: len(y) - len(found)] = math.inf
        else:  # a missing reading changes nothing, so the prediction keeps all the weight
            found, keep[:] = found.copy(), np.where(record.seen, math.inf, 1.0)
            keep[problem.counted], r, y = found, np.where(record.seen, r, 1), np.nan_to_num(y)
        np.divide(r, keep, keep)
        m0, p0 = (0.0, 0.0) if problem.start.diffuse else problem.start.moments(problem.process)
        take: Values = 1 - keep[0]
        mean[0], var[0] = take * y[0] + keep[0] * m0, take**2 * part(r, 0) + keep[0] ** 2 * p0
        chain = Backward(*np.empty((3, len(y) * smoothed)))
        for steps, points in blocks(len(y) - 1):
            slope, shift, step_var = problem.process.coefficients(part(record.dt, steps))
            after = slice(steps.start + 1, steps.stop + 1)
            m, p, kept = mean[points], var[points], keep[after]
            take, carried = 1 - kept, kept * slope
            m[1:] = take * y[after] + kept * shift
            recurse(carried, m)
            p[1:] = take * take * part(r, after) + kept * kept * step_var  # Joseph's form
            recurse(carried * carried, p)
            if smoothed:
                # The next state's variance is zero only if this one's is, and then the share is 0.
                share = p[:-1] / (slope * slope * p[:-1] + step_var + 1e-300)
                chain.gain[:-1][steps] = gain = slope * share
                chain.shift[:-1][steps] = m[:-1] - gain * (slope * m[:-1] + shift)
                chain.var[:-1][steps] = share * step_var
        if smoothed:
            chain.shift[-1], chain.var[-1] = mean[-1], var[-1]
            mean[:], var[:] = chain.shift, chain.var
            recurse(chain.gain[-2::-1], mean[::-1])
            recurse(chain.gain[-2::-1] ** 2, var[::-1])
        return States(mean, np.sqrt(var, var), total, chain.sample if smoothed else None)


class Backward(NamedTuple):
    """The posterior as a chain in reverse: X[i] given X[i+1] is N(gain·X[i+1] + shift, var)."""

    gain: Array
    shift: Array
    var: Array

    def sample(self, paths: int, rng: np.random.Generator) -> Array:
        """Draw paths."""
        n, draw = len(self.var), rng.standard_normal
        require_room(n * paths, "The paths", "Ask for fewer times or paths.")
        x = draw((n, paths)) if paths > WIDE else draw((paths, n)).T  # as `recurse` will read them
        x *= np.sqrt(self.var)[::-1, None]
        x += self.shift[::-1, None]
        return recurse(self.gain[-2::-1], x)[::-1]
