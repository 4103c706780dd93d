"""Confidence intervals: Wald's, the profile likelihood's, and the profile's with simulated limits.

The last two are the hull of the values that a test accepts. The test's statistic is the signed root
r of twice the drop in log-likelihood when the parameter is held at the value.
"""

import math
from typing import NamedTuple

import numpy as np
import scipy

from ...filters.engine import Engine
from ...types import Array, Params
from ..objective import Likelihood
from ..search.polish import is_even
from .calibration import Calibration
from .exact_test import RateTest
from .hull import Side
from .profile import Profile


class Interval(NamedTuple):
    """The two ends, and the kind of interval that they really are."""

    low: float
    high: float
    kind: str


class Intervals:
    """The intervals of one fit, whose `engine` is the one at the estimate `params`."""

    def __init__(self, likelihood: Likelihood, params: Params, engine: Engine, cov: Array) -> None:
        self.likelihood, self.params, self.engine, self.cov = likelihood, params, engine, cov
        self.stderr = dict(zip(likelihood.free, np.sqrt(cov.diagonal()).tolist()))
        self.calibration = Calibration(likelihood, params, engine, cov)

    @np.errstate(all="ignore")
    def find(self, name: str, level: float, method: str) -> Interval:
        """Return an interval by this method, or by the nearest one that the fit allows."""
        value, least = self.params[name], self.least(name)
        z = float(scipy.special.ndtri((1 + level) / 2))
        if method == "wald":
            margin = z * self.stderr[name]
            return Interval(max(value - margin, least), value + margin, "Wald")
        profile = self.profile(name)
        if method == "profile" or not self.calibration.needed:
            low, high = (Side(profile, bound, z, None).end() for bound in (least, math.inf))
            return Interval(low, high, "profile")
        if level > 0.999:
            raise ValueError(
                'The simulated test reaches level 0.999 at most. Use method="profile".'
            )

        is_rate = self.likelihood.roles.of(name) == "rate"
        ends, kind = self._exact(level) if is_rate else None, "inversion"
        if ends is None:
            limits = lambda point: self.calibration.limits(point.params, name, level)
            bounds = 0.0 if is_rate and value > 0 else least, math.inf
            down, up = (Side(profile, bound, z, limits) for bound in bounds)
            ends = down.end(), up.end()
            kind = kind if down.simulated and up.simulated else "profile"
        low, high = min(ends[0], value), max(ends[1], value)
        return Interval(max(low, 0.0) if is_rate and high > 0 else low, high, kind)

    def profile(self, name: str) -> Profile:
        """Return one parameter's profile likelihood."""
        return Profile(self.likelihood, self.params, self.engine, self.cov, name)

    def least(self, name: str) -> float:
        """Return 0 if negative values make no model, or no other one; and otherwise −∞."""
        likelihood, value, role = self.likelihood, self.params[name], self.likelihood.roles.of(name)
        if value < 0 or (role == "rate" and not self.engine.problem.start.stationary):
            return -math.inf
        size = min(value, self.stderr[name]) or self.stderr[name] / 10
        try:
            problem = likelihood.problem(negative := self.params | {name: -size})
            if problem.start.stationary and not self.engine.closed_form:
                problem.start_law  # noqa: B018 (it refuses if there is none)
            elif self.engine.closed_form and role != "mean":
                likelihood.by(likelihood.engine(negative))
        except (ValueError, ArithmeticError):
            return 0.0
        return 0.0 if is_even(likelihood, self.params | {name: value or size}, name) else -math.inf

    def _exact(self, level: float) -> tuple[float, float] | None:
        """Return the interval of chapter 4's exact test, where that tests the fitted likelihood."""
        problem, roles = self.engine.problem, self.likelihood.roles
        record, name = problem.record.observed, roles.name["rate"]
        simple = problem.start.diffuse and len(record.first) == 1 and problem.nobs > 3
        exact = self.likelihood.reduces and problem.exact
        if not (simple and exact and "sigma" in roles.name and "noise_sd" not in roles.name):
            return None
        rate = self.params[name]
        test = RateTest(record.t, problem.values[problem.record.seen], roles.held.get("mean"))
        return test.interval(rate, self.stderr[name], level) if test.suits(rate) else None
