"""The law of the hidden state, given the readings so far or all of them."""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .data.checks import choose
from .data.record import Record, read
from .filters.engine import Engine
from .likelihood import choose_engine
from .models.problem import Problem
from .models.statespace import parts_of
from .numerics.arrays import dot
from .results import Posterior, Sampler
from .types import Array


def kalman_filter(
    model: Any,
    t: ArrayLike,
    y: ArrayLike,
    noise_sd: ArrayLike | None = None,
    start: Any = None,
    at: ArrayLike | None = None,
    method: str = "exact",
) -> Posterior:
    """Find the law of the state at each time, given the observations up to that time.

    The arguments are those of `smooth`. The model must be linear, with normal noise, unless
    ``method="extended"``.

    Examples
    --------
    >>> from sdelab import Brownian
    >>> kalman_filter(Brownian(), [0, 1], [0.0, 3.0], noise_sd=1.0).mean.round(6)
    array([0., 2.])
    """
    data = read(t, y)
    problem = Problem(parts_of(model, noise_sd, start), data)
    if method == "exact" and not problem.linear_normal:
        raise ValueError(
            "The Kalman filter is exact only for a linear process with normal noise and a normal "
            'start. Pass method="extended", or use sdelab.smooth or sdelab.particle_filter.'
        )
    return posterior(problem, data, at, method, smoothed=False)[0]


def smooth(
    model: Any,
    t: ArrayLike,
    y: ArrayLike,
    noise_sd: ArrayLike | None = None,
    start: Any = None,
    at: ArrayLike | None = None,
    method: str = "exact",
) -> Posterior:
    """Find the law of the state at each time, given all the observations.

    Parameters
    ----------
    model, t, y, noise_sd, start
        As for `loglik`.
    at : array_like, optional
        The times wanted; by default `t`. Later times give forecasts. Earlier ones need a
        stationary start.
    method : {"exact", "extended"}
        A closed form or converged quadrature; or the extended Kalman smoother, which a nonlinear
        system needs.

    Returns
    -------
    Posterior
        Its ``sample`` draws whole paths, which are bridges when there is no noise.

    Examples
    --------
    >>> from sdelab import Brownian
    >>> smooth(Brownian(), [0, 1], [0.0, 3.0], at=[0.5, 2])
    State at 2 times; log-likelihood -5.419
    t    mean   sd
    0.5   1.5  0.5
    2       3    1
    """
    data = read(t, y)
    return posterior(Problem(parts_of(model, noise_sd, start), data), data, at, method)[0]


@np.errstate(all="ignore")
def posterior(
    problem: Problem, data: Record, at: ArrayLike | None, method: str, smoothed: bool = True
) -> tuple[Posterior, Engine, Any]:
    """Return the law of the state at the times wanted, the engine that found it, and their rows."""
    choose(method, "method", ("exact", "extended"))
    problem.require_sound()
    problem, times = problem.with_times(data, at)
    engine = choose_engine(problem, method).for_states()
    mean, sd, loglik, sampler = engine.states(smoothed)
    if not math.isfinite(loglik + dot(mean.ravel(), sd.ravel())):
        raise ValueError(
            f"The posterior under {problem.process!r:.80} is not finite: the diffusion is zero "
            "with exact observations, or the drift explodes over these times."
        )
    rows = problem.record.locate(times)
    sampler = sampler and functools.partial(_at_rows, sampler, rows)
    loglik += problem.log_scale * problem.nobs
    law = Posterior(times.copy(), mean[rows], sd[rows], loglik, problem.names, sampler)
    return law, engine, rows


def _at_rows(sampler: Sampler, rows: Any, paths: int, rng: np.random.Generator) -> Array:
    return sampler(paths, rng)[rows]
