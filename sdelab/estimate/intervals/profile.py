"""The profile likelihood: hold one parameter at a value, and fit the others again."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...filters.engine import Engine
from ...filters.quadrature import SCOUT
from ...numerics.lapack import solve, square_root
from ...numerics.newton import climb
from ...types import Array, Params
from ..objective import Coordinates, Likelihood
from ..search.linear import fit_linear


class Point(NamedTuple):
    """The best fit with one parameter held at `value`."""

    value: float
    params: Params
    root: float  # |r|: the square root of twice the drop in log-likelihood
    axes: Array | None = None


class Profile:
    """One parameter's profile, about the `params` at the maximum, whose covariance is `cov`."""

    def __init__(
        self, likelihood: Likelihood, params: Params, engine: Engine, cov: Array, name: str
    ) -> None:
        self.likelihood, self.engine, self.name = likelihood, engine, name
        self.height, self.centre = likelihood(params), Point(params[name], params, 0.0)
        self.points = [self.centre]
        # If the likelihood were normal, the others would follow by regression on this parameter.
        i = likelihood.free.index(name)
        self.stderr, self.slopes = math.sqrt(cov[i, i]), np.delete(cov[i], i) / cov[i, i]
        self.cov = np.delete(np.delete(cov - np.outer(cov[i], cov[i]) / cov[i, i], i, 0), i, 1)

    def at(self, value: float, tight: bool) -> Point:
        """Return the profile at a value: to many digits if `tight`, and else to about two."""
        held, axes = self.likelihood.fix(self.name, value), None
        near = min(self.points, key=lambda p: (math.isinf(p.root), abs(p.value - value)))
        try:
            if held.reduces:
                self.likelihood.problem(near.params | {self.name: value})  # is there such a model?
                params, height = fit_linear(held, near.params)[:2]
            else:
                params, height, axes = self._climb(held, value, near, tight)
        except (ValueError, ArithmeticError):
            params, height = near.params, -math.inf
        drop = math.inf if math.isnan(height) else max(self.height - height, 0)
        self.points.append(Point(value, params | {self.name: value}, math.sqrt(2 * drop), axes))
        return self.points[-1]

    def _climb(
        self, held: Likelihood, value: float, near: Point, tight: bool
    ) -> tuple[Params, float, Array | None]:
        f, start, axes = Coordinates(held), self._start(held, value, near), near.axes
        if axes is None and start:
            axes = solve(f.jacobian(start), square_root(self.cov)).T
        enough = 0.0 if tight else 0.003 if self.engine.closed_form else 0.05
        peak = climb(f, f.vector(start), axes, self.engine.probe, enough)
        return f.params(peak.x), peak.value, peak.axes if peak.converged else None

    def _start(self, held: Likelihood, value: float, near: Point) -> Params:
        """Return the likeliest of a few extrapolations from the nearest point."""
        others, slopes = {name: near.params[name] for name in held.free}, self.slopes
        if near is not self.centre:
            rises = np.array([others[name] - self.centre.params[name] for name in others])
            slopes = rises / (near.value - self.centre.value)
        line = {name: others[name] + s * (value - near.value) for name, s in zip(others, slopes)}
        starts = [others, line]
        if near.value and value and not 0.5 < value / near.value < 2:  # a product or ratio may hold
            ratios = value / near.value, near.value / value
            wild = [others | {name: others[name] * ratio} for name in others for ratio in ratios]
            # Quadrature can spend seconds on an absurd model, so its roughest form sifts them.
            starts.append(max([others, *wild], key=replace(held, plan=SCOUT)))
        return max(starts, key=held)
