"""Particle marginal Metropolis–Hastings."""

import math
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..data.checks import named_numbers
from ..data.record import read
from ..filters.particles import Scheme, particle_loglik, require_observation
from ..models.family import Family
from ..models.functions import Function
from ..models.problem import Problem
from ..types import Seed
from .chain import Chain, warn_if_poor
from .metropolis import random_walk


def particle_mcmc(
    family: Callable[..., Any],
    t: ArrayLike,
    y: ArrayLike,
    noise_sd: ArrayLike | str | None,
    log_prior: Callable[..., float],
    guess: Mapping[str, float],
    step_sd: Mapping[str, float] | float,
    iterations: int,
    *,
    burn_in: int = 0,
    log_scale: Collection[str] = (),
    start: Any = None,
    particles: int = 100,
    method: str = "bootstrap",
    max_step: float | None = None,
    log_density: Function | None = None,
    fixed: Mapping[str, float] | None = None,
    rng: Seed = None,
) -> Chain:
    """Sample the parameters' posterior by Metropolis, with a particle filter's likelihood.

    The chain has the right target for any number of particles; with too few it sticks.

    Parameters
    ----------
    family : callable
        Makes a model from keyword parameters.
    t, y, start, particles, method, max_step, log_density
        As for `particle_filter`.
    noise_sd : float, array_like, "fit" or None
        As for `particle_filter`; None if the family gives the observation. With ``"fit"`` it is
        sampled too, as ``noise_sd``.
    log_prior : callable
        The log prior density of the keyword parameters: −∞ wherever they make no model.
    fixed : dict, optional
        Parameters to hold at given values. The prior is not given them.
    guess, step_sd, iterations, burn_in, log_scale, rng
        As for `metropolis`.

    Examples
    --------
    >>> from sdelab import Brownian
    >>> chain = particle_mcmc(
    ...     Brownian, [0, 1, 2], [0.1, 0.9, 2.2], 0.3, lambda trend: -(trend**2) / 2,
    ...     guess={"trend": 0}, step_sd=1.0, iterations=500, rng=0,
    ... )
    >>> chain["trend"].shape
    (500,)
    """
    first = named_numbers(guess, "guess")
    bound = Family.bind(family, noise_sd, start, fixed, first, log_density).sampling(first)
    scheme, record = Scheme(method, particles, max_step), read(t, y)
    require_observation(bound.model(first), noise_sd, log_density)
    problem = Problem(bound.parts(first), record)
    problem.require_sound()
    scheme.require_room(problem)
    generator = np.random.default_rng(rng)

    def log_posterior(**params: float) -> float:
        prior = log_prior(**params)
        if prior == -math.inf or (bound.fits_noise and params.get("noise_sd", 1) <= 0):
            return -math.inf
        try:
            return prior + particle_loglik(Problem(bound.parts(params), record), scheme, generator)
        except ValueError as error:
            raise ValueError(f"At {params}, which the prior allows: {error}") from None

    chain = random_walk(log_posterior, first, step_sd, iterations, burn_in, log_scale, generator)
    warn_if_poor(chain, f"Use more particles, {scheme.advice(problem)}or shorten step_sd.")
    return chain
