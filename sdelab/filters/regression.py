"""Dense Gaussian process regression, and the KL divergence between normal laws."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..data.checks import finite_floats, require_room
from ..data.record import read
from ..models.problem import Problem
from ..models.statespace import parts_of
from ..numerics.arrays import blocks, part
from ..numerics.densities import normal_logpdf
from ..numerics.lapack import square_root, whiten
from ..results import Posterior
from ..types import Array, Values


@dataclass(frozen=True, repr=False, eq=False)
class Regression(Posterior):
    """A `Posterior` that also holds `cov`, the covariance matrix of the state at its times."""

    cov: Array

    def _title(self) -> str:
        return f"Regression at {len(self.t)} times; log-likelihood {self.loglik:.3f}"


@np.errstate(all="ignore")
def gp_regression(
    model: Any,
    t: ArrayLike,
    y: ArrayLike,
    noise_sd: ArrayLike | None = None,
    start: Any = None,
    at: ArrayLike | None = None,
) -> Regression:
    """Condition the process on the data through its full covariance matrix, in O(N³) time.

    The arguments are those of `smooth`, which finds the same means and sds in O(N). The model
    must be OU or Brownian motion, with normal noise.

    Examples
    --------
    >>> from sdelab import Brownian
    >>> gp_regression(Brownian(), [0, 4], [0.0, 2.0], at=[1, 2]).cov
    array([[0.75, 0.5 ],
           [0.5 , 1.  ]])
    """
    data = read(t, y)
    problem = Problem(parts_of(model, noise_sd, start), data)
    process, record = problem.process, problem.record
    if problem.names or not problem.linear_normal:
        raise ValueError(
            "Dense regression needs OU or Brownian motion, with normal noise and a normal start. "
            "Use sdelab.smooth."
        )
    times, used = problem.times_wanted(data, at), problem.counted
    n = problem.nobs
    require_room(2 * (n + len(times)) ** 2, "The covariance matrices", "Use sdelab.smooth.")
    first = problem.values[0], part(problem.noise_var, 0)
    m0, p0 = first if problem.start.diffuse else problem.start.moments(process)

    def prior(when: Array) -> tuple[Array, Array]:
        slope, shift, var = process.coefficients(np.maximum(when - record.t[0], 0))
        return slope * m0 + shift, slope**2 * p0 + var

    def covariance(s: Array, t: Array) -> Array:
        """Return the earlier state's variance, decayed over the time between the two."""
        result, s_var, t_var = np.empty((len(s), len(t))), prior(s)[1], prior(t)[1]
        for rows, _ in blocks(len(s), 2**15 // (len(t) + 1) + 1):
            lag = s[rows, None] - t
            # A floor far below rounding keeps out subnormal numbers, which are very slow.
            decay = np.exp(np.maximum(-process.rate * np.abs(lag), -100))
            np.multiply(decay, np.where(lag < 0, s_var[rows, None], t_var), result[rows])
        return result

    read_at = record.t[used]
    (mean, var), cov = prior(read_at), covariance(read_at, read_at)
    cov.flat[:: n + 1] += part(problem.noise_var, used)
    # One triangular solve serves the readings' errors, in column 0, and their covariances with
    # the times wanted. With K = L Lᵀ, aᵀK⁻¹b is then the product of L⁻¹a and L⁻¹b.
    right = covariance(read_at, np.append(times[0], times))
    right[:, 0] = problem.values[used] - mean
    white, pivots = whiten(cov, right)
    if not var.max(initial=0) < 1e9 * pivots.min(initial=math.inf) ** 2:
        raise ValueError(
            "The covariance matrix is too nearly singular for dense regression to be accurate. "
            "Use sdelab.smooth, which never forms it."
        )
    errors, cross = white[:, 0], white[:, 1:]
    loglik = math.fsum(normal_logpdf(errors, 1.0) - np.log(pivots)) + n * problem.log_scale
    mean, cov = prior(times)[0] + cross.T @ errors, covariance(times, times)
    cov -= cross.T @ cross
    sd, sampler = np.sqrt(cov.diagonal().clip(0)), functools.partial(_paths, mean, cov)
    return Regression(times.copy(), mean, sd, loglik, (), sampler, cov)


def _paths(mean: Array, cov: Array, paths: int, rng: np.random.Generator) -> Array:
    require_room(2 * len(mean) * paths, "The paths", "Ask for fewer times or paths.")
    return mean[:, None] + square_root(cov) @ rng.standard_normal((len(mean), paths))


def normal_kl(mean: ArrayLike, sd: ArrayLike, to_mean: ArrayLike, to_sd: ArrayLike) -> Values:
    """Return the Kullback–Leibler divergence KL(N(mean, sd²) ‖ N(to_mean, to_sd²)).

    Examples
    --------
    >>> print(normal_kl(1.0, 2.0, to_mean=0.0, to_sd=2.0))
    0.125
    """
    given = {"mean": mean, "sd": sd, "to_mean": to_mean, "to_sd": to_sd}
    m, s, to_m, to_s = arrays = [finite_floats(value, name) for name, value in given.items()]
    require_room(4 * np.broadcast(*arrays).size, "The divergences", "Check the arrays' shapes.")
    if np.any(s < 0) or np.any(to_s <= 0):
        raise ValueError("sd must be 0 or more, and to_sd above 0.")
    with np.errstate(divide="ignore"):  # a point mass is infinitely far from a normal law
        log_ratio = 2 * np.log(s / to_s)
    return 0.5 * (np.expm1(log_ratio) - log_ratio + ((m - to_m) / to_s) ** 2)
