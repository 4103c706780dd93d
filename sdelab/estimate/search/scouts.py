"""Cheap stand-ins for a slow likelihood. They are crude, and only show a search where to go."""

import math
from typing import Any

import numpy as np

from ...data.record import read
from ...filters.engine import Engine
from ...filters.innovations import Steps, innovations, loglik
from ...filters.quadrature import SCOUT
from ...likelihood import choose_engine
from ...models.approximations import tangent_step
from ...models.dynamics import domain_of
from ...models.family import Family
from ...models.lamperti import spread_out
from ...models.problem import Problem
from ...numerics.arrays import part
from ...types import Params, Values
from ..objective import Likelihood
from ..parameters import find_roles

_STEEPEST = 10  # rate × gap


class Tangent(Engine):
    """Any scalar process with normal noise, linearised about its own readings, given the first."""

    def loglik(self) -> float:
        """Return the log-likelihood, less a charge for a drift too steep for a tangent to follow.

        A very steep drift's tangent takes a step of Newton's method, which can fit well by chance.
        """
        problem, dynamics, charges = self.problem, self.problem.dynamics, []
        record, seen = problem.record.observed, problem.record.seen
        noise_var = part(problem.noise_var, seen)

        def transition(steps: Steps) -> tuple[Values, ...]:
            x = steps.before
            if dynamics.bounded and not problem.exact:
                x = dynamics.interior(x, math.sqrt(np.mean(noise_var)) / 2)
            *step, gradient = tangent_step(dynamics, x, steps.began, steps.dt)
            steepness = gradient * (np.minimum(steps.dt, record.mean_gap) / -_STEEPEST)
            charges.append(np.add.reduce(np.log(np.maximum(steepness, 1))))
            return tuple(step)

        steps = Steps.between(record, problem.values[seen], noise_var)
        return loglik(innovations(steps, transition)) - sum(charges)


class Scout(Likelihood):
    """A likelihood by a closed form, or else by the tangent, or else by the roughest plan."""

    def engine(self, params: Params) -> Engine:
        """Return the cheapest engine at these parameters."""
        engine = choose_engine(self.problem(params), self.method, SCOUT)
        return Tangent(engine.problem) if has_tangent(engine) else engine


def has_tangent(engine: Engine) -> bool:
    """Tell whether a `Tangent` would scout for this engine."""
    return not engine.closed_form and engine.problem.normal and not engine.problem.names


def as_states(
    likelihood: Likelihood, start: Params, problem: Problem, share: float
) -> Likelihood | None:
    """Return a likelihood of the process alone, for the states that a scalar's readings suggest.

    Their noise is each reading's own width, but at most this `share` of the sd of their steps.
    """
    record, domain = problem.record.observed, domain_of(problem.process)
    if problem.names or len(record.t) < 10:
        return None
    record = record.rows(slice(600))
    centre = float(problem.dynamics.interior(1.0, 0.5))
    x = spread_out(domain, centre, 0.1)[0][::2]
    logs = np.fmax(problem.on(record).log_density(np.arange(len(record.t))[:, None], x), -np.inf)
    likely = logs >= logs.max(axis=1, keepdims=True) - 0.5
    low, high = x[likely.argmax(axis=1)], x[-1 - likely[:, ::-1].argmax(axis=1)]
    open_below, open_above = likely[:, 20], likely[:, -20]  # as for a count of zero
    states = np.where(open_below, high, np.where(open_above, low, x[logs.argmax(axis=1)]))
    scatter = np.std(np.diff(states))
    if not 0 < scatter < math.inf or np.any(open_below & open_above):
        return None

    def process(**params: float) -> Any:
        return likelihood.family.parts(start | params).process

    noise = np.minimum(np.where(open_below | open_above, np.inf, high - low) / 2, share * scatter)
    pseudo = read(record.t, states, record.group)
    family = Family.bind(process, noise, None, None, start)
    whole = Scout(family, pseudo, "exact", find_roles(family, pseudo))
    for name, value in start.items():  # hold those that belong to the observation or the start
        if whole(start) == whole(start | {name: 1.1 * value + 0.01}) > -math.inf:
            family = family.fix(name, value)
    return Likelihood(family, pseudo, "exact", find_roles(family, pseudo))
