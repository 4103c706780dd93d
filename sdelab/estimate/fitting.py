"""Fit a family of models by maximum likelihood."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..data.checks import named_numbers
from ..data.record import read, require_variation
from ..likelihood import Method, evaluate, require_readings
from ..models.dynamics import has_straight_drift
from ..models.family import Family
from ..models.problem import Problem
from .objective import Likelihood
from .parameters import find_roles
from .pooling import require_harmless_start
from .result import Fit
from .search.starts import first_engine, first_guess
from .search.strategy import maximise

_FAR_ORIGIN = (
    " Also, t = 0 lies far from the record, so a small change of period swings a cycle's phase "
    "right round. Measure t from the first reading."
)


class NoMeanReversion(UserWarning):
    """The fitted rate is negative: the series moves away from its mean rather than towards it."""


@np.errstate(all="ignore")
def fit(
    family: Callable[..., Any],
    t: ArrayLike,
    y: ArrayLike,
    noise_sd: ArrayLike | str | None = None,
    start: Any = None,
    method: Method = "exact",
    fixed: Mapping[str, float] | None = None,
    guess: Mapping[str, float] | None = None,
    *,
    groups: ArrayLike | None = None,
) -> Fit:
    """Find the parameters under which the observations are most likely.

    Parameters
    ----------
    family : callable
        `OU`, `Brownian`, `CIR`, or any function from keyword parameters to a process or a
        `StateSpace`.
    t, y : array_like
        The times, in any order, and the values. NaN marks a missing value.
    noise_sd : float, array_like or "fit"
        The standard deviation of the observation noise; ``"fit"`` estimates it too.
    start, method, groups
        As for `loglik`.
    fixed : dict, optional
        Parameters to hold at given values.
    guess : dict, optional
        Where to start the search. It also starts from the function's default values and from
        sizes that the data suggest, and keeps the highest peak, so a guess is seldom needed.
        The periodogram gives one period, for a `LinearSystem`'s swing or a scalar model's season.
        Guess a second period, or one that is faint or shorter than two gaps. On regular times a
        swing's slowest alias is returned, or the one nearest the guess, unless another is over 3
        higher in log-likelihood.

    Returns
    -------
    Fit
        The estimates, with their errors and intervals; it can smooth, forecast and check itself.

    Raises
    ------
    ValueError
        If the likelihood has no maximum, or many noisy groups need a start. The message says why.

    Warns
    -----
    NoMeanReversion
        If the fitted rate is negative.

    Examples
    --------
    >>> from sdelab import Brownian, datasets
    >>> nile = datasets.nile()
    >>> result = fit(Brownian, nile.t, nile.y, noise_sd="fit", fixed={"trend": 0})
    >>> round(result.params["sigma"] ** 2), round(result.params["noise_sd"] ** 2, -1)
    (1469, 15100.0)
    """
    first = named_numbers(guess, "guess")
    bound, record = Family.bind(family, noise_sd, start, fixed, first), read(t, y, groups).owned()
    require_variation(record)
    likelihood = Likelihood(bound, record, method, find_roles(bound, record))
    example = (
        likelihood.roles.example
        or first_engine(likelihood, first_guess(likelihood, first)[0])[0].problem
    )
    require_readings(example, max(len(bound.free), 1))
    if "noise_sd" in likelihood.roles.name:
        _require_bounded(example)

    estimate = maximise(likelihood, first)
    if estimate.failure:
        far = example.seasonal and np.abs(record.t).min() > 3 * np.ptp(record.t)
        raise ValueError(estimate.failure + _FAR_ORIGIN * bool(far))
    result = Fit(likelihood, estimate, example.nobs)
    if not (likelihood.reduces and bound.transparent):
        engine = result._engine
        engine.problem.require_sound()
        if engine.kind == "bridge":
            evaluate(engine)
            engine.require_accurate()
    if groups is not None and start is None and getattr(result.model, "start", None) is None:
        require_harmless_start(result, likelihood, result._engine.problem)
    process = getattr(result.model, "process", result.model)
    rate = process.rate if has_straight_drift(process) else 0.0
    if rate < 0 and rate != likelihood.roles.held.get("rate"):
        warnings.warn(
            f"The series shows no mean reversion: the fitted rate is {rate:.3g}, so "
            "the fitted mean is not a level that it returns to. Short records often do this.",
            NoMeanReversion,
            stacklevel=3,
        )
    return result


def _require_bounded(problem: Problem) -> None:
    """Refuse to fit the noise if all that could show it agrees: less is then always likelier."""
    record, start = problem.record.observed, problem.start.value
    if problem.names or not record.repeats and start is None:
        return
    y, rows = problem.values[problem.record.seen], record.numbers
    again = np.flatnonzero((record.gaps == 0) & ~record.opens)
    twins = [(y[i - 1] == y[i], i, *sorted(rows[i - 1 : i + 1])) for i in again]
    twins = [(same, i, a, f"row {b}. Drop one") for same, i, a, b in twins]
    if start is not None:
        at_once = record.first[record.t[record.first] == problem.record.t[problem.record.first]]
        twins += [(y[i] == start, i, rows[i], 'start. Use start="diffuse"') for i in at_once]
    if twins and all(twin[0] for twin in twins):
        _, i, row, twin = twins[0]
        raise ValueError(
            "The likelihood has no maximum: it grows without limit as the noise shrinks, because "
            f"row {row} (t = {record.t[i]:g}) has exactly the value of {twin}."
        )
