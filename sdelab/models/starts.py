"""What is known of the state at the earliest time."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.checks import choose, finite_floats
from ..types import Array, Values
from .dynamics import components, domain_of, is_linear
from .stationary import StationaryLaw, forgets, refuse_stationary


@dataclass(frozen=True, eq=False)
class Start:
    """Nothing (diffuse), the stationary law, a known `value`, or a SciPy distribution `law`."""

    diffuse: bool = False
    stationary: bool = False
    value: Values = None
    law: Any = None

    @property
    def normal(self) -> bool:
        """Whether the state starts out normal, given that the process is linear."""
        if self.law is None:
            return True
        return getattr(getattr(self.law, "dist", None), "name", "") == "norm" or _joint(self.law)

    def require_fits(self, process: Any) -> None:
        """Refuse a start that the process cannot have."""
        names = components(process)
        if self.diffuse:
            return
        if self.stationary and not forgets(process) and names:
            raise refuse_stationary(process, "none is known for a nonlinear system")
        if self.value is None and self.law is None:
            return
        if names or self.law is None:
            shape = np.shape(self.moments(process)[0])
        else:
            shape = np.shape(self.law.mean if _joint(self.law) else self.law.support()[0])
        if shape != ((len(names),) if names else ()):
            wanted = f"one entry for each of {names}" if names else "a single number"
            raise ValueError(f"The start has shape {shape}; the state is {wanted}.")
        low, high = domain_of(process)
        if not names and self.law is None and not low <= self.value <= high:
            raise ValueError(f"The start, {self.value:g}, is outside the domain {(low, high)}.")

    def moments(self, process: Any) -> tuple[Values, Values]:
        """Return the mean and the variance, or a system's covariance matrix."""
        if self.stationary:
            return process.coefficients(math.inf)[1:]
        if _joint(self.law):
            return self.law.mean, self.law.cov
        if self.law is None:
            mean, var = self.value, 0.0
        elif self.normal:  # SciPy's own answer is slow, and is NaN where a scale is 0
            mean, sd = _normal_parameters(*self.law.args, **self.law.kwds)
            var = sd * sd
        else:
            mean, var = self.law.stats()
        if components(process):
            return mean, np.diag(var + np.zeros(np.size(mean)))
        return float(mean), float(var)

    def draw(self, process: Any, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        """Draw starting states; a system's components go on the last axis."""
        d = len(components(process))
        if d and _joint(self.law):
            return self.law.rvs(shape or 1, rng).reshape(*shape, d)
        if d and self.stationary:
            return rng.multivariate_normal(*self.moments(process), shape, check_valid="ignore")
        shape = (*shape, d) if d else shape
        if self.value is not None:
            return np.full(shape, self.value)
        if self.stationary and (is_linear(process) or forgets(process)):
            return process.draw(np.ones(shape), math.inf, rng)
        law = StationaryLaw(process) if self.stationary else self.law
        return np.asarray(law.rvs(size=shape, random_state=rng), dtype=float)


def _normal_parameters(loc: Values = 0.0, scale: Values = 1.0) -> tuple[Values, Values]:
    return np.add(loc, np.zeros(np.shape(scale))), np.asarray(scale, dtype=float)


def _joint(law: Any) -> bool:
    """Tell whether a law is a multivariate normal."""
    return hasattr(law, "cov")


_NAMED = {"diffuse": Start(diffuse=True), "stationary": Start(stationary=True)}


def as_start(given: Any) -> Start:
    """Return the start that a word, a number or a distribution stands for; None is diffuse."""
    if given is None:
        return _NAMED["diffuse"]
    if isinstance(given, str):
        choose(given, "start (unless it is a number or a distribution)", _NAMED)
        return _NAMED[given]
    if isinstance(given, Start):
        return given
    if hasattr(given, "rvs"):
        if not hasattr(getattr(given, "dist", given), "logpdf"):
            raise TypeError(
                "A distribution for the start must be continuous, like stats.norm(0, 1)."
            )
        return _from_law(given)
    value = finite_floats(given, "start")
    return Start(value=value.copy() if value.ndim else float(value))


def _from_law(law: Any) -> Start:
    """As for `Normal`, only the square of a normal law's scale matters, and it may be 0."""
    start = Start(law=law)
    if not start.normal and np.isnan(law.support()[0]).any():
        raise ValueError("SciPy rejects the parameters of the start's distribution.")
    if start.normal and not _joint(law):
        mean, sd = _normal_parameters(*law.args, **law.kwds)
        if not np.any(sd):
            return as_start(mean)
        if np.any(sd < 0):
            return Start(law=law.dist(mean, np.abs(sd)))
    return start
