"""Find the highest peak of a likelihood, by the shortest way that the family allows.

1. OU and Brownian motion, however they are written, reduce to two dimensions: see `linear`.
2. A process that can estimate itself roughly, as CIR can, only needs that estimate polished.
3. Of any other family not even the units are known. So `explore` climbs one of the cheap `scouts`
   from many `starts`, and from any `cycles` in the data, and `polish` finishes the best.
"""

import math
from dataclasses import replace

import numpy as np

from ...filters.engine import Engine
from ...types import Params
from ..objective import TIE, Coordinates, Estimate, Likelihood
from ..parameters import explains
from .cycles import alias, tuned
from .explore import explore
from .linear import fit_linear
from .polish import polish
from .scouts import Scout, as_states, has_tangent
from .starts import along_ridge, first_engine, first_guess
from .units import filled_in, in_natural_units

_OPENING = 3000  # readings, on which the starts of a long record are tried


def maximise(likelihood: Likelihood, guess: Params) -> Estimate:
    """Find the maximum, or the reason why there is none."""
    roles, family, record = likelihood.roles, likelihood.family, likelihood.record
    if likelihood.reduces:
        estimate = fit_linear(likelihood, guess)
        if estimate.failure or family.transparent or explains(roles, family, estimate.params):
            return estimate
        likelihood = replace(likelihood, roles=replace(roles, plain=False))

    start, known = first_guess(likelihood, guess)
    engine, start = first_engine(likelihood, start)
    one_time_scale = np.min(record.dt) > record.mean_gap / 10
    if len(roles.name) == len(start) and engine.closed_form and one_time_scale:
        estimate = polish(likelihood, start)
        if not estimate.failure:
            return estimate

    found = {} if engine.problem.normal else _by_states(likelihood, start, known, engine)
    estimate = _search(likelihood, start | found, known | set(found), engine)
    if estimate.loglik == -math.inf:  # a scout may have led to where this engine cannot go
        estimate = _best([estimate, polish(likelihood, start)])
    elif estimate.failure:
        estimate = _escape(likelihood, estimate, start, known, engine)
    return estimate if estimate.failure else _unaliased(likelihood, estimate, guess)


def _by_states(likelihood: Likelihood, start: Params, known: set[str], engine: Engine) -> Params:
    """Distributions are slow to search with, so first fit the states that the readings suggest."""
    found = []
    for share in 1 / 3, 2 / 3:  # noise alone would make up 0.71 of the steps
        if stand_in := as_states(likelihood, start, engine.problem, share):
            own = {name: start[name] for name in stand_in.free}
            found.append(explore(stand_in, own, known & set(own), stand_in.engine(own))[0].params)
    scout = Scout.like(likelihood)
    return max(found, key=lambda params: scout(start | params), default={})


def _search(likelihood: Likelihood, start: Params, known: set[str], engine: Engine) -> Estimate:
    """Explore and polish. A long record is explored on its opening, and first on a glance at it."""
    record, n = likelihood.record, len(likelihood.record.t)
    opening = _OPENING // (1 if engine.closed_form and not engine.problem.names else 5)
    glance = opening // 3 if engine.closed_form else 0
    sizes = [size for size in (glance, opening) if 0 < 3 * size < n]
    natural = in_natural_units(likelihood, engine.problem) if sizes else []
    sized = filled_in(start, known, natural)
    for size in sizes:
        part = replace(likelihood, record=record.rows(slice(size)))
        # A cycle can be too slow or too faint to show in a part.
        starts = tuned(Scout.like(likelihood), sized, known, engine.problem, part.record.duration)
        starts += [lead.params for lead in explore(part, start, known, engine)]
        estimate = _best([polish(likelihood, params) for params in starts])
        if not estimate.failure and (size == opening or _shows(part, estimate, n / size)):
            return estimate
    return _best([polish(likelihood, *lead) for lead in explore(likelihood, start, known, engine)])


def _escape(
    likelihood: Likelihood, stuck: Estimate, start: Params, known: set[str], engine: Engine
) -> Estimate:
    """A climb has run off to an edge. Try what lies beyond it, and calling back what strayed."""
    home = filled_in(start, known, in_natural_units(likelihood, engine.problem))
    strays = {n: v for n, v in home.items() if not 1e-3 < abs(stuck.params[n] / (v or 1)) < 1e3}
    starts = [stuck.params | strays] if strays else []
    if engine.closed_form or has_tangent(engine):
        starts += along_ridge(Scout.like(likelihood), stuck.params)
    return _best([stuck, *(polish(likelihood, p) for p in starts if likelihood(p) > -math.inf)])


def _shows(part: Likelihood, estimate: Estimate, ratio: float) -> bool:
    """Tell whether a part of the record, `ratio` times shorter, has the whole's peak too."""
    f = Coordinates(part)
    x, steps = f.vector(estimate.params), 1.5 * math.sqrt(ratio) * np.array(estimate.axes)
    top = f(x)
    return all(0.5 < 2 * top - f(x + step) - f(x - step) < 20 for step in steps)


def _unaliased(likelihood: Likelihood, estimate: Estimate, guess: Params) -> Estimate:
    """Prefer the slowest alias of a swing, or the one guessed, unless it fits clearly worse."""
    start = alias(likelihood, estimate.params, guess)
    other = start and polish(likelihood, start)
    return other if other and not other.failure and other.loglik > estimate.loglik - 3 else estimate


def _best(estimates: list[Estimate]) -> Estimate:
    """Return the highest. Ties go to a true peak, and then to the earliest."""
    heights = [e.loglik + 1e-3 * (not e.failure) - i * TIE for i, e in enumerate(estimates)]
    return estimates[int(np.argmax(heights))]
