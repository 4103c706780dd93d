"""Scalar processes dX = b dt + σ dW.

An engine asks a process what it can do, and never what class it is:

``drift(x)``, ``diffusion(x)``, ``domain``
    Enough for Euler steps and for quadrature.
``log_transition(x, x_next, dt)``, ``draw(x, dt, rng)``
    The exact transition law. An infinite `dt` gives the stationary law, if there is one.
``coefficients(dt)``
    That law is normal, with a mean that is affine in x: the Kalman filter applies.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from ..data.checks import number
from ..numerics.densities import noncentral_logpdf, normal_logpdf, normal_score
from ..types import Array, Params, Values
from .functions import Function, as_function


def linear_step(
    rate: Values, dt: Values, c: Values = 1.0, sigma2: Values = 1.0
) -> tuple[Values, Values, Values]:
    """Solve dX = (c − rate·X) dt + σ dW over a time `dt`.

    Returns
    -------
    decay, shift, var
        X(t + dt) is normal, with mean ``decay * X(t) + shift`` and variance `var`. The last two
        tend to c·dt and σ²·dt as the rate tends to zero.
    """
    if isinstance(rate, np.ndarray):  # the limit at zero, without a branch for each entry
        rate = np.where(rate == 0, 1e-150, rate)
    elif rate == 0:
        return 1.0, c * dt, sigma2 * dt
    elif type(dt) is float and rate * dt == math.inf:
        return 0.0, c / rate, sigma2 / (2 * rate)
    change = np.expm1(-rate * dt)  # decay − 1, accurate however small
    return change + 1.0, change * (-c / rate), change * (change + 2.0) * (-0.5 * sigma2 / rate)


def store(model: Any, **checked: Any) -> None:
    """Put checked values into a frozen dataclass."""
    model.__dict__.update(checked)


class Reverting:
    """What the processes share whose drift is a straight line, with slope −rate."""

    rate: float
    sigma: float

    @property
    def stationary(self) -> bool:
        """Whether the process has a stationary law."""
        return self.rate > 0

    @staticmethod
    def rough(y: Array, dt: float) -> Params:
        """Return starting values for a fit, from the moments of values `y` about `dt` apart."""
        step_var = np.mean(np.diff(y) ** 2)
        correlation = min(max(1 - step_var / (2 * y.var()), 0.1), 1 - 1 / len(y))
        rate, sigma = -math.log(correlation) / dt, math.sqrt(step_var / dt)
        return {"rate": rate, "mean": float(y.mean()), "trend": 0.0, "sigma": sigma}


class Linear(Reverting):
    """A model dX = (intercept − rate·X) dt + sigma dW, whose transitions are normal."""

    @property
    def intercept(self) -> float:
        """The drift at X = 0."""
        raise NotImplementedError

    def drift(self, x: Values) -> Values:
        """Return b(x)."""
        return self.intercept - self.rate * x

    def diffusion(self, x: Values) -> Values:
        """Return σ(x), which is the same everywhere."""
        return self.sigma

    def coefficients(self, dt: Values) -> tuple[Values, Values, Values]:
        """Return (slope, shift, var): X(t + dt) given X(t) = x is N(slope·x + shift, var)."""
        return linear_step(self.rate, dt, self.intercept, self.sigma**2)

    def moments(self, x: Values, dt: Values) -> tuple[Values, Values]:
        """Return the mean and variance of X(t + dt) given X(t) = x."""
        slope, shift, var = self.coefficients(dt)
        return slope * x + shift, var

    def log_transition(self, x: Values, x_next: Values, dt: Values) -> Values:
        """Return the log density of X(t + dt) = x_next given X(t) = x."""
        mean, var = self.moments(x, dt)
        return normal_logpdf(x_next - mean, var)

    def draw(self, x: Values, dt: float, rng: np.random.Generator) -> Values:
        """Draw X(t + dt) given X(t) = x. With an infinite `dt`, draw from the stationary law."""
        mean, var = self.moments(x, dt)
        return mean + math.sqrt(var) * rng.standard_normal(np.shape(x))


@dataclass(frozen=True)
class Brownian(Linear):
    """Brownian motion with a trend: dX = trend dt + sigma dW.

    Examples
    --------
    >>> Brownian(trend=0.5, sigma=2.0).moments(x=1.0, dt=3.0)
    (2.5, 12.0)
    """

    trend: float = 0.0
    sigma: float = 1.0
    rate = 0.0

    def __post_init__(self) -> None:
        store(self, trend=number(self.trend, "trend"), sigma=number(self.sigma, "sigma", 0))

    @property
    def intercept(self) -> float:
        """The drift at X = 0."""
        return self.trend


@dataclass(frozen=True)
class OU(Linear):
    """The Ornstein–Uhlenbeck process: dX = rate (mean − X) dt + sigma dW.

    The rate is any real number; only a positive one pulls X back to its mean.

    Examples
    --------
    >>> OU(rate=2.0, mean=1.0, sigma=3.0).stationary_sd
    1.5
    """

    rate: float
    mean: float
    sigma: float

    def __post_init__(self) -> None:
        rate, mean = number(self.rate, "rate"), number(self.mean, "mean")
        store(self, rate=rate, mean=mean, sigma=number(self.sigma, "sigma", 0))

    @property
    def intercept(self) -> float:
        """The drift at X = 0."""
        return self.rate * self.mean

    @property
    def stationary_sd(self) -> float:
        """The standard deviation of the stationary law, sigma / √(2 rate)."""
        number(self.rate, "For a stationary law, the rate", 0, strict=True)
        return math.sqrt(self.coefficients(math.inf)[2])


@dataclass(frozen=True)
class CIR(Reverting):
    """The Cox–Ingersoll–Ross process: dX = rate (mean − X) dt + sigma √X dW.

    The drift at zero, rate·mean, must be positive. Feller's condition, 2 rate·mean ≥ sigma²,
    may fail: the process then touches zero and leaves it again.

    Examples
    --------
    >>> CIR(rate=1.0, mean=1.0, sigma=0.5).feller_ratio
    8.0
    """

    rate: float
    mean: float
    sigma: float
    domain = (0.0, math.inf)

    def __post_init__(self) -> None:
        rate, mean = number(self.rate, "rate"), number(self.mean, "mean")
        number(rate * mean, "CIR's drift at zero, rate * mean,", 0, strict=True)
        store(self, rate=rate, mean=mean, sigma=number(self.sigma, "sigma", 0, strict=True))

    @property
    def feller_ratio(self) -> float:
        """The ratio 2 rate·mean / sigma². Below 1, the process reaches zero."""
        return 2 * self.rate * self.mean / self.sigma**2

    @staticmethod
    def rough(y: Array, dt: float) -> Params:
        """Return starting values for a fit, given that the noise grows as √X."""
        found = Reverting.rough(np.abs(y), dt)
        return found | {"sigma": found["sigma"] / math.sqrt(found["mean"])}

    def drift(self, x: Values) -> Values:
        """Return b(x)."""
        return self.rate * (self.mean - x)

    def diffusion(self, x: Values) -> Values:
        """Return σ(x); it is zero below x = 0, where only an approximate scheme can stray."""
        return self.sigma * (0.5 * (x + abs(x))) ** 0.5

    def chi_square(self, x: Values, dt: Values) -> tuple[float, Values, Values]:
        """Return (df, noncentrality, scale): X(t + dt) / scale is noncentral χ² given X(t) = x."""
        decay, scale, _ = linear_step(self.rate, dt, self.sigma**2 / 4)
        return 2 * self.feller_ratio, x * (decay / scale), scale

    def log_transition(self, x: Values, x_next: Values, dt: Values) -> Values:
        """Return the log density of X(t + dt) = x_next given X(t) = x, for x_next > 0."""
        df, noncentrality, scale = self.chi_square(x, dt)
        return noncentral_logpdf(x_next / scale, df, noncentrality) - np.log(scale)

    def normal_score(self, x: Array, x_next: Array, dt: Values) -> Array:
        """Return the standard normal quantile that matches each step's place in its law."""
        df, shift, scale = self.chi_square(x, dt)
        size, spread = df + shift, df + 2 * shift
        # Far from zero SciPy's distribution function fails, and Sankaran's power is as good.
        power, p = 1 - 2 * size * (df + 3 * shift) / (3 * spread**2), spread / size**2
        score = np.expm1(power * np.log(x_next / scale / size)) - power * (power - 1) * p
        score /= power * np.sqrt(2 * p)
        near = size < 1e5
        point, law = (x_next / scale)[near], scipy.stats.ncx2(df, shift[near])
        score[near] = normal_score(law.cdf(point), law.sf(point))
        return score

    def draw(self, x: Values, dt: float, rng: np.random.Generator) -> Values:
        """Draw X(t + dt) given X(t) = x. With an infinite `dt`, draw from the stationary law."""
        df, shift, scale = self.chi_square(x, dt)
        return scale * _chi_squares(df, rng)(df, shift) if dt else x

    def walk(self, x: Values, dt: Array, rng: np.random.Generator) -> list[Values]:
        """Draw the values after each of the gaps `dt` in turn."""
        df, shifts, scales = self.chi_square(1.0, dt)
        draw, steps = _chi_squares(df, rng), zip(shifts.tolist(), scales.tolist())
        return [x := scale * draw(df, x * shift) if scale else x for shift, scale in steps]


def _chi_squares(df: float, rng: np.random.Generator) -> Function:
    # For df ≤ 1 NumPy draws a Poisson count, which can overflow. By then one more degree
    # of freedom is lost in the rounding, and it selects a method that cannot.
    draw = rng.noncentral_chisquare
    return draw if df > 1 else lambda df, shift: draw(df + (shift > 1e16), shift)


@dataclass(frozen=True, init=False)
class SDE:
    """Any scalar process dX = drift dt + diffusion dW.

    Parameters
    ----------
    drift, diffusion : callable or float
        A number, or a function of x that treats each entry of an array separately. A function of
        two required parameters, one named ``t``, is given the time too.
    domain : (float, float)
        The interval that the state lives in. A path that reaches its lower end is reflected.

    Examples
    --------
    >>> well = SDE(drift=lambda x: x - x * x * x, diffusion=0.7)
    >>> well.drift(2.0), well.diffusion(2.0)
    (-6.0, 0.7)
    """

    drift: Function
    diffusion: Function
    domain: tuple[float, float]

    def __init__(
        self,
        drift: Function | float,
        diffusion: Function | float,
        domain: tuple[float, float] = (-math.inf, math.inf),
    ) -> None:
        if np.shape(domain) != (2,) or not domain[0] < domain[1]:
            raise ValueError(f"domain must be (low, high), such as (0, np.inf), not {domain!r}.")
        drift, diffusion = as_function(drift, "drift"), as_function(diffusion, "diffusion")
        store(self, drift=drift, diffusion=diffusion, domain=(float(domain[0]), float(domain[1])))
