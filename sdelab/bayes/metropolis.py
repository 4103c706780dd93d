"""Random-walk Metropolis."""

import math
from collections.abc import Callable, Collection, Mapping

import numpy as np

from ..data.checks import choose, count, number, require_room
from ..progress import progress
from ..types import Array, Params, Seed
from .chain import Chain, warn_if_poor


def metropolis(
    log_density: Callable[..., float],
    guess: Mapping[str, float],
    step_sd: Mapping[str, float] | float,
    iterations: int,
    burn_in: int = 0,
    log_scale: Collection[str] = (),
    rng: Seed = None,
) -> Chain:
    """Sample a posterior by random-walk Metropolis.

    The density at the current point is remembered and never recomputed, so the chain is still
    exact if `log_density` is the log of an unbiased random estimate.

    Parameters
    ----------
    log_density : callable
        The log of prior × likelihood, as a function of keyword parameters. It may return −∞.
    guess : dict
        The parameters' starting values.
    step_sd : dict or float
        The standard deviation of each parameter's normal step.
    iterations : int
        The number of steps, burn-in included.
    burn_in : int
        How many of the first draws to discard.
    log_scale : collection of str
        Positive parameters whose log takes the step. The target stays the same.
    rng : int or numpy.random.Generator, optional
        The seed or source of the random numbers.

    Warns
    -----
    PoorMixing
        If a parameter's draws are worth fewer than 30 independent ones.

    Examples
    --------
    >>> chain = metropolis(lambda a: -((a - 3) ** 2) / 2, {"a": 0}, 2.4, 20000, 100, rng=0)
    >>> round(float(chain["a"].mean()), 1)
    3.0
    """
    chain = random_walk(log_density, guess, step_sd, iterations, burn_in, log_scale, rng)
    warn_if_poor(chain, "Shorten step_sd.")
    return chain


def random_walk(
    log_density: Callable[..., float],
    guess: Mapping[str, float],
    step_sd: Mapping[str, float] | float,
    iterations: int,
    burn_in: int,
    log_scale: Collection[str],
    rng: Seed,
) -> Chain:
    """Run the chain that `metropolis` describes."""
    names = list(guess)
    steps = step_sd if isinstance(step_sd, Mapping) else dict.fromkeys(names, step_sd)
    if not names or set(steps) != set(names):
        raise ValueError(f"guess names {names} and step_sd names {list(steps)}; they must match.")
    logged = [log_scale] if isinstance(log_scale, str) else log_scale
    for name in logged:
        choose(name, "Each name in log_scale", names)
        number(guess[name], f"guess[{name!r}], which is on a log scale,", 0, strict=True)
    burn_in = count(burn_in, "burn_in", 0)
    iterations = count(iterations, "iterations (burn-in included)", burn_in + 4)
    require_room(iterations * (5 * len(names) + 10), "The chain", "Ask for fewer iterations.")

    def evaluate(x: Array) -> float:
        return log_density_at(log_density, dict(zip(names, x.tolist())))

    x = np.array([number(guess[name], f"guess[{name!r}]") for name in names])
    current = evaluate(x)
    if current == -math.inf:
        raise ValueError(f"The density is zero at the guess {dict(guess)}. Start somewhere else.")
    generator, on_logs = np.random.default_rng(rng), np.array([name in logged for name in names])
    sizes = [number(steps[name], f"step_sd[{name!r}]", 0, strict=True) for name in names]
    moves = generator.standard_normal((iterations, len(names))) * sizes
    log_moves, shifts = np.where(on_logs, moves, 0), np.where(on_logs, 0, moves)
    # A step on the log scale is not symmetric: Hastings' correction is the step itself.
    factors, corrections = np.exp(log_moves), log_moves.sum(axis=1)
    log_uniforms = -generator.standard_exponential(iterations)
    draws, accepted = np.empty((len(names), iterations)), 0
    for i in progress(range(iterations), "sampling"):
        proposal = x * factors[i] + shifts[i]
        proposed = evaluate(proposal)
        if log_uniforms[i] < proposed - current + corrections[i]:  # with chance min(1, the ratio)
            x, current = proposal, proposed
            accepted += i >= burn_in
        draws[:, i] = x
    return Chain(dict(zip(names, draws[:, burn_in:])), accepted / (iterations - burn_in))


def log_density_at(log_density: Callable[..., float], params: Params) -> float:
    """Call a user's log density, and refuse NaN and +∞, which would pass for a rejection."""
    value = float(log_density(**params))
    if not value < math.inf:
        raise ValueError(f"The log density is {value} at {params}; if impossible, return -inf.")
    return value
