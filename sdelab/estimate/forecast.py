"""The law of readings that have not been taken."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike

from ..data.checks import confidence
from ..data.record import read_times
from ..models.observations import is_discrete, shorthand_noise
from ..models.problem import Problem
from ..results import Report, Table, moments_table
from ..simulation import noise_table
from ..smoothing import posterior
from ..types import Array


@dataclass(frozen=True, repr=False, eq=False)
class Forecast(Report):
    """The law of later readings, given the data and the fitted parameters.

    It leaves out the uncertainty of those parameters.

    Attributes
    ----------
    t : ndarray
        The times, in increasing order.
    mean, sd : ndarray
        The reading's mean and standard deviation at each, with columns if y has them.
    """

    t: Array
    mean: Array
    sd: Array
    _law: Any  # of a reading given each state, along a last axis
    _mass: Array  # of those states

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        """Return (low, high), which leave the same probability in each tail, or less for counts."""
        tail = (1 - confidence(level)) / 2
        return self._quantile(tail), self._quantile(1 - tail)

    def _quantile(self, q: float) -> Array:
        """Bisect between the lowest and highest of the states' own quantiles."""
        each, discrete = self._law.ppf(q), is_discrete(self._law)
        each = np.where(self._mass > 1e-12, each, np.nan)
        low, high = np.nanmin(each, axis=-1) - discrete, np.nanmax(each, axis=-1)
        for _ in range(60 if each.shape[-1] > 1 else 0):
            middle = (low + high) / 2
            below = np.nansum(self._mass * self._law.cdf(middle[..., None]), axis=-1) < q
            low, high = np.where(below, middle, low), np.where(below, high, middle)
        return high.round() if discrete else high

    def _table(self) -> Table:
        names = [f"y[{j}]" for j in range(self.mean.shape[1])] if self.mean.ndim > 1 else []
        return moments_table(f"Readings at {len(self.t)} times", self.t, self.mean, self.sd, names)


def forecast(problem: Problem, at: ArrayLike, noise_sd: ArrayLike | None, method: str) -> Forecast:
    """Return the law of new readings of one group at any times; `noise_sd` follows `at`."""
    given, columns = read_times(at, "at"), problem.record.y.shape[1:]
    state, engine, rows = posterior(problem, problem.record, given, method)
    t, observation = state.t, problem.observation
    if hasattr(engine, "mixtures"):
        x, mass = engine.mixtures(rows)
        # Blur each of these close states into its neighbours, so that quantiles are smooth.
        var = (np.gradient(x, axis=1) / 2) ** 2
    else:
        x, mass, var = state.mean[..., None], np.ones(1), state.sd[..., None] ** 2
    if not problem.normal:
        if noise_sd is not None:
            raise ValueError("noise_sd is for normal noise; this model has its own distribution.")
        law = observation.law(x, t[:, None])
    else:
        if problem.names:
            H, shape = problem.weights, (len(t), *columns, 1)
            x = (state.mean @ H.T).reshape(shape)
            var = np.sum(H @ engine.covariances[rows] * H, axis=2).clip(0).reshape(shape)
        else:
            x, var = x * problem.weight, var * problem.weight**2
        noise_var, offset = _noise_var(problem, given, noise_sd), observation.offsets(t, columns)
        sd = np.sqrt(var + noise_var[..., None] + 1e-300)  # SciPy refuses a scale of 0
        law = scipy.stats.norm(x + np.asarray(offset)[..., None], sd)
    means, variances = (np.where(mass > 0, moment, 0) for moment in law.stats())
    mean = np.sum(mass * means, axis=-1)
    sd = np.sqrt(np.sum(mass * (variances + (means - mean[..., None]) ** 2), axis=-1))
    return Forecast(t, mean, np.where(sd > 1e-149, sd, 0), law, mass)


def _noise_var(problem: Problem, at: Array, noise_sd: ArrayLike | None) -> Array:
    """Return the noise variance of each new reading, in order of time."""
    columns, noise = problem.record.y.shape[1:], problem.observation
    if noise_sd is not None:
        noise = shorthand_noise(noise_sd)
    elif np.ndim(noise.sd) > len(columns) and len(noise.sd) > 1:
        raise ValueError("The readings have an error bar each, so give the new ones' as noise_sd=.")
    return noise_table(noise, (len(at), *columns))[np.argsort(at, kind="stable")]
