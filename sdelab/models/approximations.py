"""Approximate transition densities: Euler's, the locally linearised one, and sampled bridges."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from ..data.checks import count, require_room
from ..numerics.arrays import blocks, part
from ..numerics.densities import normal_logpdf
from ..progress import progress
from ..types import Array, Values
from .dynamics import Dynamics
from .processes import linear_step, store


def euler_moments(dynamics: Dynamics, x: Values, t: Values, dt: Values) -> tuple[Values, Values]:
    """Return the mean and variance of a step with the drift and diffusion frozen at (x, t)."""
    at = dynamics.inside(x)
    return x + dynamics.drift(at, t) * dt, dynamics.diffusion(at, t) ** 2 * dt


def drift_slope(dynamics: Dynamics, x: Array, t: Values, dt: Values) -> tuple[Values, ...]:
    """Return b, b′ and σ at x, differencing on the scale of one step's noise."""
    x = dynamics.inside(x)
    sigma, drift = dynamics.diffusion(x, t), dynamics.drift(x, t)
    delta = 1e-3 * np.abs(sigma) * np.sqrt(dt) + 1e-10 * np.abs(x) + 1e-150
    delta = (x + delta) - x  # what is left of it after rounding
    return drift, (dynamics.drift(x + delta, t) - drift) / delta, sigma


def tangent_step(dynamics: Dynamics, x: Array, t: Values, dt: Values) -> tuple[Values, ...]:
    """Return (slope, shift, var) for a step of the linear process that is tangent at x, and b′."""
    drift, gradient, sigma = drift_slope(dynamics, x, t + dt / 2 if dynamics.timed else t, dt)
    # A tangent that repels may grow by a factor of e at most.
    slope, span, spread = linear_step(np.maximum(-gradient, -1 / (dt + 1e-300)), dt)
    return slope, x + drift * span - slope * x, sigma * sigma * spread, gradient


def linearised_moments(
    dynamics: Dynamics, x: Array, t: Values, dt: Values
) -> tuple[Values, Values]:
    """Return the mean and variance of a step by Shoji and Ozaki's local linearisation.

    The drift is replaced by its tangent at x, plus the term ½σ²b″ per unit time that Itô's
    formula adds. The diffusion is frozen at x, so apply the Lamperti transform first if it varies.
    Time is frozen at the middle of the step.
    """
    t = t + dt / 2 if dynamics.timed else t
    sigma2 = dynamics.diffusion(x, t) ** 2
    drift, slope, bend = _derivatives(dynamics, x, t, dt, np.sqrt(sigma2 * dt))
    _, span, spread = linear_step(-slope, dt)
    flat = np.abs(slope * dt) < 1e-6
    ramp = np.where(flat, dt * dt / 2, (span - dt) / np.where(flat, 1, slope))
    return x + drift * span + sigma2 * bend / 2 * ramp, sigma2 * spread


def _derivatives(
    dynamics: Dynamics, x: Array, t: Values, dt: Values, sd: Values
) -> tuple[Any, ...]:
    """Return b, b′ and b″. At a kink, where b″ has no value, use what a step of this `sd` feels."""
    here = dynamics.drift(x, t)
    room: Values = np.inf
    if dynamics.bounded:
        room = np.minimum(x - dynamics.domain[0], dynamics.domain[1] - x) / 4

    def differences(step: Values) -> tuple[Values, Values]:
        step = (x + (step + 1e-12 * np.abs(x) + 1e-150)) - x
        up, down = dynamics.drift(x + step, t) - here, dynamics.drift(x - step, t) - here
        return (up - down) / (2 * step), (up + down) / (step * step)

    step = np.minimum(0.003 * sd, room)
    (slope, bend), (wider_slope, wider_bend) = differences(step), differences(2 * step)
    # How far the two estimates' disagreement could move the mean, in sds of the step.
    doubt = (np.abs(bend - wider_bend) + np.abs(slope - wider_slope) / step) * sd * dt
    if np.any(doubt > 0.01):
        share = 1 / (1 + (0.3 / doubt) ** 6)
        felt_slope, felt_bend = differences(np.minimum(sd, 4 * room))
        usable = np.isfinite(felt_bend)
        slope = np.where(usable, slope + share * (felt_slope - slope), slope)
        bend = np.where(usable, bend + share * (felt_bend - bend), bend)
    return here, slope, bend


@dataclass(frozen=True)
class BridgeSampler:
    """Estimate a transition density by importance sampling the path between the two values.

    Pass one as the `method` of `loglik` or `fit`. The proposal is Durham and Gallant's modified
    diffusion bridge. Every call reuses the same normals, so the estimate is a smooth function of
    the parameters, as a maximiser needs.

    Parameters
    ----------
    substeps : int
        Euler steps across each gap. The bias falls as 1 / substeps.
    samples : int
        Paths across each gap. The Monte Carlo error falls as 1 / √samples.
    seed : int
        Change it to measure the Monte Carlo error.

    Examples
    --------
    >>> from sdelab import Brownian, loglik
    >>> round(loglik(Brownian(), [0, 1], [0, 1], method=BridgeSampler(substeps=8)), 6)
    -1.418939
    """

    substeps: int = 16
    samples: int = 100
    seed: int = 0

    def __post_init__(self) -> None:
        for name, least in ("substeps", 1), ("samples", 1), ("seed", 0):
            store(self, **{name: count(getattr(self, name), name, least)})
        require_room(8 * self.samples, "The bridges", "Ask for fewer samples.")

    def log_transition(self, model: Any, x: Array, x_next: Array, dt: Values) -> Array:
        """Estimate the log density of each step from `x` to `x_next`, begun at time 0."""
        return self.estimate(Dynamics(model), x, x_next, 0.0, dt)[0]

    @np.errstate(all="ignore")
    def estimate(self, dynamics: Dynamics, x: Array, end: Array, t: Values, dt: Values) -> Array:
        """Return two rows: each step's log density, and the Monte Carlo variance of that."""
        width, result = 2**14 // self.samples + 1, np.empty((2, len(x)))
        few = self.substeps * self.samples * len(x) < 2**23  # then keep them: 64 MB at most
        normals = iter((_kept if few else _normals)(self, len(x), width))
        for steps, _ in progress(blocks(len(x), width), "bridging"):
            here, goal, now = x[steps], end[steps], part(t, steps)
            h, logs = part(dt, steps) / self.substeps, np.zeros((self.samples, len(here)))
            for left, z in zip(range(self.substeps, 1, -1), normals):
                mean, var = euler_moments(dynamics, here, now, h)
                here, now = here + (goal - here) / left + np.sqrt(var - var / left) * z, now + h
                logs += z * z - (here - mean) ** 2 / var  # twice the log of model over proposal
            mean, var = euler_moments(dynamics, here, now, h)
            # The two laws' variances differ by factors that multiply to the number of substeps.
            logs = (logs - np.log(self.substeps)) / 2 + normal_logpdf(goal - mean, var)
            logs[np.isnan(logs)] = -np.inf  # the path left the model's domain
            total = scipy.special.logsumexp(logs, axis=0)
            variance = np.exp(2 * (logs - total)).sum(axis=0) - 1 / self.samples
            result[:, steps] = total - np.log(self.samples), variance
        return result


def _normals(sampler: BridgeSampler, gaps: int, width: int) -> Iterator[Array]:
    """Yield the normals for each substep of each block of `width` gaps."""
    rng = np.random.default_rng(sampler.seed)
    for first in range(0, gaps, width):
        for _ in range(sampler.substeps - 1):
            yield rng.standard_normal((sampler.samples, min(width, gaps - first)))


@functools.lru_cache(1)
def _kept(sampler: BridgeSampler, gaps: int, width: int) -> list[Array]:
    return list(_normals(sampler, gaps, width))
