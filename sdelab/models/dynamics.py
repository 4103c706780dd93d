"""The drift and diffusion of any scalar process, as functions of (x, t)."""

import math
from typing import Any

import numpy as np

from ..types import Array, Values
from .functions import Constant, Function, require_elementwise, with_time

WHOLE_LINE = (-math.inf, math.inf)


def has_law(process: Any) -> bool:
    """Tell whether a process knows its exact transition density."""
    return hasattr(process, "log_transition")


def is_linear(process: Any) -> bool:
    """Tell whether a process has normal transitions, with a mean that is affine in the state."""
    return hasattr(process, "coefficients")


def has_straight_drift(process: Any) -> bool:
    """Tell whether a process has a `rate` and a `sigma`, and `rough` estimates of its fields."""
    return hasattr(process, "rough")


def components(process: Any) -> tuple[str, ...]:
    """Return the names of a system's components; a scalar process has none."""
    return getattr(process, "names", ())


def domain_of(process: Any) -> tuple[float, float]:
    """Return the interval that a scalar state lives in."""
    return getattr(process, "domain", WHOLE_LINE)


class Dynamics:
    """A scalar process as b(x, t) and σ(x, t).

    Parameters
    ----------
    process : object
        If it has only a transition density, b and σ are read off that over a very short time.
    gap : float
        A typical time between readings, which says what is short.

    Attributes
    ----------
    drift, diffusion : callable
        Functions of (x, t).
    timed, timed_diffusion : bool
        Whether either depends on the time, and whether the diffusion does.
    additive : bool
        Whether the diffusion is known to be one number.
    """

    def __init__(self, process: Any, gap: float = 1.0) -> None:
        self.domain = domain_of(process)
        self.bounded = self.domain != WHOLE_LINE
        if hasattr(process, "diffusion") and hasattr(process, "drift"):
            drift, diffusion = process.drift, process.diffusion
        else:
            drift, diffusion = _from_density(process, 1e-5 * gap)
        if is_linear(process):
            diffusion = Constant(diffusion(0.0))
        self.drift, timed_drift = with_time(drift, "drift")
        self.diffusion, self.timed_diffusion = with_time(diffusion, "diffusion")
        self.timed = timed_drift or self.timed_diffusion
        self.additive = isinstance(diffusion, Constant)
        self.of_x_alone = drift, diffusion  # if not timed; calling these saves a layer

    def inside(self, x: Values) -> Values:
        """Return the nearest states in the domain, which an Euler step may have left."""
        return np.clip(x, *self.domain) if self.bounded else x

    def interior(self, x: Values, margin: float) -> Values:
        """Return the nearest states that are at least `margin` from the ends of the domain."""
        low, high = self.domain
        margin = min(margin, (high - low) / 4)
        return np.clip(x, low + margin, high - margin)

    def require_elementwise(self, near: Values, t: Values) -> None:
        """Try the two functions on arrays of states like those in `near`."""
        low, high = float(np.min(near)), float(np.max(near))
        pad = (high - low or abs(high) or 1.0) / 8
        x = self.interior(np.linspace(low - pad, high + pad, 4)[[1, 3, 0, 2]], pad / 4)
        t = np.linspace(np.min(t), np.max(t), 4)
        require_elementwise(self.drift, "drift", x, t)
        require_elementwise(self.diffusion, "diffusion", x, t)


def _from_density(process: Any, short: float) -> tuple[Function, Function]:
    """Over a short time the density is nearly normal: its height gives σ, and its tilt b."""

    def diffusion(x: Array) -> Array:
        return np.exp(-process.log_transition(x, x, short)) / math.sqrt(2 * math.pi * short)

    def drift(x: Array) -> Array:
        sigma = diffusion(x)
        step = 0.1 * sigma * math.sqrt(short)
        up, down = (process.log_transition(x, x + s, short) for s in (step, -step))
        widening = 1.5 * (diffusion(x + step) - diffusion(x - step))
        return sigma * (sigma * (up - down) + widening) / (2 * step)

    return drift, diffusion
