"""Particle filters: a `Swarm`, moved by one of the `proposals` from each reading to the next."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..data.checks import choose, count, number, require_room
from ..data.record import read
from ..models.functions import Function
from ..models.problem import Problem
from ..models.schemes import lost_path, substeps
from ..models.statespace import parts_of
from ..numerics.arrays import dot
from ..progress import progress
from ..types import Seed, Values
from .particle_run import ParticleRun
from .proposals import PROPOSALS
from .swarm import Cloud, Swarm

_WORKING_ARRAYS = 16  # of the size of the cloud, that one step holds at once


class ParticleCollapse(UserWarning):
    """Nearly all the weight fell on one or two particles, so the results are unreliable."""


@dataclass
class Scheme:
    """The settings of a particle filter; `particle_filter` describes them."""

    method: str
    particles: int
    max_step: float | None

    def __post_init__(self) -> None:
        choose(self.method, "method", PROPOSALS)
        self.particles = count(self.particles, "particles")
        if self.max_step is not None:
            number(self.max_step, "max_step", 0, strict=True)

    def require_room(self, problem: Problem, kept: int = 0) -> None:
        """Refuse a cloud that is too large, with `kept` earlier ones."""
        size = self.particles * max(len(problem.names), 1)
        require_room((_WORKING_ARRAYS + 3 * kept) * size, "The particles", "Ask for fewer.")

    def advice(self, problem: Problem) -> str:
        """Return words that recommend the guided filter, if it could take over."""
        steerable = problem.normal and not problem.names and self.method != "guided"
        return 'try method="guided", ' if steerable else ""


def _clouds(problem: Problem, scheme: Scheme, rng: np.random.Generator) -> Iterator[Cloud]:
    """Run the filter, and yield the particles at each row."""
    record = problem.record
    proposal = PROPOSALS[scheme.method](problem, scheme.particles, rng)
    if not proposal.exact and scheme.max_step is None:
        raise ValueError(
            f'The "{scheme.method}" filter must move this {type(problem.process).__name__} by '
            "Euler steps. Pass max_step, the longest step allowed."
        )
    counts = substeps(record.gaps, scheme.max_step if proposal.split else None, scheme.particles)
    given = record.seen[0] and not problem.counted[0].any()  # the first row then takes no step
    x, log_weights, lead = proposal.begin(int(counts.sum()) - given)
    swarm = Swarm(proposal, x, log_weights)
    gaps = [lead, *record.gaps[1:].tolist()]
    rows = list(zip(record.t.tolist(), gaps, counts.tolist(), record.seen.tolist()))
    for row, (time, gap, steps, seen) in enumerate(progress(rows, "filtering")):
        if gap is not None:
            swarm.advance(time, gap, steps, row if seen else None)
        if swarm.broken:
            step = None if proposal.exact else scheme.max_step
            raise ValueError(lost_path(f"t = {time:g}", step))
        yield swarm.cloud()


@np.errstate(all="ignore")
def particle_loglik(problem: Problem, scheme: Scheme, rng: np.random.Generator) -> float:
    """Return the log of the filter's likelihood estimate, and −∞ if that estimate is zero."""
    for cloud in _clouds(problem, scheme, rng):
        if not cloud.total:
            break
    return cloud.loglik


@np.errstate(all="ignore")
def particle_filter(
    model: Any,
    t: ArrayLike,
    y: ArrayLike,
    noise_sd: ArrayLike | None = None,
    start: Any = None,
    particles: int = 1000,
    method: str = "bootstrap",
    max_step: float | None = None,
    rng: Seed = None,
    *,
    log_density: Function | None = None,
    history: bool = False,
    at: ArrayLike | None = None,
) -> ParticleRun:
    """Follow the state with a cloud of weighted particles.

    Resampling is systematic, whenever the effective sample size falls below half.

    Parameters
    ----------
    model, t, y, noise_sd, start, at
        As for `smooth`. Only ``"guided"`` and ``"bridge"`` can take exact observations.
    particles : int
        The number of particles.
    method : {"bootstrap", "guided", "bridge", "sqmc"}
        ``"bootstrap"`` moves the particles by the model alone. ``"guided"`` steers them towards
        the next observation. ``"bridge"`` moves them by the model, and at each step on the way
        reweights them by their chance of reaching it. ``"sqmc"`` is the bootstrap filter with
        quasi-random numbers, resampling at every step. No method steers past a missing value,
        since the moments at that time must not depend on later data. A system needs
        ``"bootstrap"``.
    max_step : float, optional
        The longest Euler step. An `SDE` or `System` needs it, and so does `CIR` outside the
        bootstrap filter. Linear processes move exactly; for them it only spaces the bridge
        filter's reweightings.
    rng : int or numpy.random.Generator, optional
        The seed or source of the random numbers.
    log_density : callable, optional
        In place of `noise_sd`: ``log_density(y, x)``, the log density of one observation given
        each of an array of states. It needs a start that is not diffuse.
    history : bool
        Keep the particles at every time, so that paths can be drawn from the result.

    Returns
    -------
    ParticleRun
        The filter's moments at each time, and its estimate of the likelihood.

    Warns
    -----
    ParticleCollapse
        If the effective sample size falls below 3.

    Examples
    --------
    >>> from sdelab import OU, datasets
    >>> data = datasets.ou_bridge()
    >>> model = OU(rate=0.261, mean=0.0187 / 0.261, sigma=0.0224)
    >>> run = particle_filter(model, data.t, data.y, data.noise_sd, particles=10**5, rng=0)
    >>> round(run.loglik, 1)
    24.4
    """
    scheme, data = Scheme(method, particles, max_step), read(t, y)
    require_observation(model, noise_sd, log_density)
    problem = Problem(parts_of(model, noise_sd, start, log_density), data)
    problem.require_sound()
    problem, times = problem.with_times(data, at)
    record = problem.record
    scheme.require_room(problem, len(record.t) if history else 0)

    moments, ess, kept = [], np.empty(len(record.t)), []
    for row, cloud in enumerate(_clouds(problem, scheme, np.random.default_rng(rng))):
        if not cloud.total:
            raise ValueError(
                f"The observation at {record.place(row)} is impossible from every particle. Check "
                "that it is in the support of its distribution, or use more particles."
            )
        moments.append(_moments(cloud))
        ess[row] = cloud.ess
        if history:
            kept.append((record.t[row], cloud))
    collapsed = ess < min(3, scheme.particles / 2)
    if collapsed.any():
        warnings.warn(
            f"The particles collapsed at t = {record.t[collapsed][0]:g} (effective size "
            f"{ess[collapsed][0]:.1f}), so the results are unreliable. Check that observation, "
            f"{scheme.advice(problem)}or use more particles.",
            ParticleCollapse,
            stacklevel=3,
        )
    rows = record.locate(times)
    mean, sd = np.array(moments)[rows].swapaxes(0, 1)
    law = times.copy(), mean, sd, float(cloud.loglik), problem.names, None
    weights = cloud.weights / cloud.total
    return ParticleRun(*law, ess[rows], cloud.x, weights, problem.process, kept, rows)


def require_observation(model: Any, noise_sd: Any, log_density: Function | None) -> None:
    """Refuse to take it for granted that readings are exact, which few particle filters can use."""
    if noise_sd is None and log_density is None and getattr(model, "observation", None) is None:
        raise ValueError(
            "Describe the observations in a StateSpace, by noise_sd or by log_density."
        )


def _moments(cloud: Cloud) -> tuple[Values, Values]:
    inner: Any = dot if cloud.x.ndim == 1 else np.dot
    mean = inner(cloud.weights, cloud.x) / cloud.total
    spread = cloud.x - mean
    spread *= spread
    return mean, (inner(cloud.weights, spread) / cloud.total) ** 0.5
