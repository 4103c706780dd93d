"""Chapter 13's warning, enforced: many noisy records must not be left with a diffuse start.

A diffuse start takes each first reading at face value, although one far from the mean is probably
part noise. That biases the drift, and the bias stays as more records shrink the standard errors.
"""

import math
from dataclasses import replace

import numpy as np
import scipy

from ..models.problem import Problem
from ..numerics.arrays import part
from ..numerics.lapack import square_root
from ..types import Array
from .objective import Likelihood
from .result import Fit

_ALLOWED = 2.0  # standard errors; beyond that, an interval misses more often than not
_FEWEST = 20  # records, whose first readings show the law of the start


def require_harmless_start(result: Fit, likelihood: Likelihood, problem: Problem) -> None:
    """Refuse a fit that would move far if the start had the law that the first readings show."""
    first = problem.record.first
    if len(first) < _FEWEST or problem.exact or problem.names or not result.names:
        return
    y, noise_var = problem.values[first], np.mean(part(problem.noise_var, first))
    if len(first) * noise_var < _ALLOWED**2 * y.var():  # no shift can be so large
        return
    if not np.ptp(problem.dynamics.drift(y, problem.record.t[0])):  # nothing depends on the level
        return
    mean, sd = y.mean(), math.sqrt(max(y.var() - noise_var, noise_var / 100))
    family = replace(likelihood.family, start=scipy.stats.norm(mean, sd))
    other, names = replace(likelihood, family=family), result.names
    estimate, axes = np.array([result.params[name] for name in names]), square_root(result.cov).T

    def height(x: Array) -> float:
        return other(dict(zip(names, x.tolist())))

    slopes = [(height(estimate + a / 10) - height(estimate - a / 10)) / 0.2 for a in axes]
    shifts = np.abs(slopes @ axes) / np.sqrt(result.cov.diagonal())  # of one Newton step
    if _ALLOWED < shifts.max() < math.inf:
        raise ValueError(
            f"With {len(first):,} noisy records, the default diffuse start would bias "
            f"{names[shifts.argmax()]} by {shifts.max():.0f} standard errors or more. Say how they "
            'began: start="stationary" if they had settled, or the value if they shared one. Or '
            "fit that too, with StateSpace(process, start=stats.norm(first_mean, first_sd))."
        )
