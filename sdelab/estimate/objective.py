"""The log-likelihood of a family of models, as a function of its free parameters."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from ..data.record import Record
from ..filters.engine import Engine
from ..likelihood import Method, choose_engine, evaluate
from ..models.family import Family
from ..models.problem import Problem
from ..types import Array, Params
from .parameters import Roles

TIE = 1e-7  # log-likelihoods that differ by less are equal

NO_CORRELATION = (
    "Successive values show no positive correlation, so the rate has no finite estimate at this "
    "spacing: the likelihood keeps rising as it grows. Sample more often, or treat the values "
    "as independent."
)


class Estimate(NamedTuple):
    """The result of a search. If `failure` gives a reason, `loglik` is only the best value seen."""

    params: Params
    loglik: float
    failure: str = ""
    cov: Array | None = None  # where it comes for free
    plan: Any = None  # the engine's, at the estimate
    axes: Array | None = None  # of the peak, in `Coordinates`


def lost(params: Params) -> str:
    """Return the message for a search that found no maximum."""
    place = ", ".join(f"{name} = {value:.4g}" for name, value in params.items())
    return (
        f"The likelihood has no maximum near {place}, where the search ended: it is flat there, or "
        "still rising towards the edge of a parameter's range. Hold a parameter with fixed=, or "
        "start elsewhere with guess=."
    )


@dataclass(frozen=True)
class Likelihood:
    """A family beside its readings. Calling it gives −∞ where the parameters make no model.

    Attributes
    ----------
    plan : object
        The plan that the engine must follow, if any.
    """

    family: Family
    record: Record
    method: Method
    roles: Roles
    plan: Any = None

    @classmethod
    def like(cls, other: "Likelihood") -> Self:
        """Return this kind of likelihood for another's family and readings."""
        return cls(other.family, other.record, other.method, other.roles)

    @property
    def free(self) -> tuple[str, ...]:
        """The names of the parameters that vary."""
        return self.family.free

    @property
    def reduces(self) -> bool:
        """Whether this is the exact likelihood of OU or Brownian motion, under any names."""
        return self.roles.plain and self.method == "exact"

    def problem(self, params: Params) -> Problem:
        """Return the model at these parameters, beside the readings."""
        return Problem(self.family.parts(params), self.record)

    def engine(self, params: Params) -> Engine:
        """Return the engine at these parameters."""
        return choose_engine(self.problem(params), self.method, self.plan)

    def by(self, engine: Engine) -> float:
        """Return the log-likelihood by this engine, or refuse with the reason why there is none."""
        return evaluate(engine)

    def __call__(self, params: Params) -> float:
        """Return the log-likelihood."""
        try:
            return self.by(self.engine(params))
        except (ValueError, ArithmeticError):
            return -math.inf

    def fix(self, name: str, value: float) -> "Likelihood":
        """Return the likelihood with one more parameter held."""
        return replace(self, family=self.family.fix(name, value), roles=self.roles.fix(name, value))


class Coordinates:
    """The free parameters as a vector, with the drift at the data's centre in place of a mean.

    As a rate passes through zero the mean jumps from +∞ to −∞, while that drift stays finite.
    """

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood, self.names, roles = likelihood, likelihood.free, likelihood.roles
        self.rate, self.mean = roles.name.get("rate"), roles.name.get("mean")
        self.held = roles.held.get("rate", 0.0)
        # A rate that is not a parameter itself may still depend on some.
        known = self.rate or self.held in likelihood.family.fixed.values() and self.held
        self.swap = bool(self.mean and known and roles.example.normal)
        if self.swap:
            self.centre, self.slot = (
                float(np.nanmean(roles.example.values)),
                self.names.index(str(self.mean)),
            )

    def _rate(self, params: Params) -> float:
        return params[self.rate] if self.rate else self.held

    def vector(self, params: Params) -> Array:
        """Return the coordinates of these parameters."""
        x = np.array([params[name] for name in self.names])
        if self.swap:
            x[self.slot] = self._rate(params) * (x[self.slot] - self.centre)
        return x

    def params(self, x: Array) -> Params:
        """Return the parameters at these coordinates."""
        params = dict(zip(self.names, x.tolist()))
        if self.swap:
            params[str(self.mean)] = float(self.centre + x[self.slot] / self._rate(params))
        return params

    def jacobian(self, params: Params) -> Array:
        """Return the derivatives of the parameters by the coordinates."""
        jacobian = np.eye(len(self.names))
        if self.swap:
            jacobian[self.slot, self.slot] = 1 / self._rate(params)
        if self.swap and self.rate:
            pull = (self.centre - params[str(self.mean)]) / self._rate(params)
            jacobian[self.slot, self.names.index(self.rate)] = pull
        return jacobian

    def __call__(self, x: Array) -> float:
        """Return the log-likelihood."""
        return self.likelihood(self.params(x))
