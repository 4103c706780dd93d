"""The last climb, on the likelihood itself, and the curvature at its top."""

import math
from dataclasses import replace

import numpy as np

from ...filters.engine import Engine
from ...filters.quadrature import SLACK
from ...numerics.newton import Peak, climb, confirm, covariance
from ...types import Array, Params
from ..objective import NO_CORRELATION, TIE, Coordinates, Estimate, Likelihood, lost
from .scouts import Scout


def polish(likelihood: Likelihood, params: Params, axes: Array | None = None) -> Estimate:
    """Climb to the nearest peak, whose `axes` may be roughly known.

    An engine that makes a plan follows it for a whole climb. At the top it plans afresh, and if
    that changes the height it climbs again.
    """
    peak, change = Peak(np.empty(0), -math.inf, False, np.empty(0)), math.inf
    for turn in range(5):
        engine = likelihood.engine(params)
        if engine.plan_first:
            try:
                height = likelihood.by(engine)
            except ValueError as error:
                return Estimate(params, -math.inf, f"{lost(params)} " * bool(turn) + str(error))
            change, peak = abs(height - peak.value), peak._replace(value=height)
            if change < 1.2 * SLACK:
                break
        f = Coordinates(replace(likelihood, plan=engine.plan))
        if peak.converged and change < 0.3:  # the same peak, a little moved
            peak = climb(f, peak.x, axes, engine.probe, enough=1e-3)
        else:
            peak = confirm(f, climb(f, f.vector(params), axes, engine.probe), engine.probe)
        if peak.value == -math.inf:
            likelihood.by(engine)  # raises, with the reason
        params, axes = f.params(peak.x), peak.axes if peak.converged else None
        if not engine.plan_first or (turn and not peak.converged):
            break

    if _is_white(likelihood, params, peak, engine):
        return Estimate(params, peak.value, NO_CORRELATION)
    if not peak.converged or _is_plateau(likelihood, peak):
        return Estimate(params, peak.value, lost(params))
    estimate = Estimate(params, peak.value, plan=engine.plan, axes=axes)
    return _from_zero_up(replace(likelihood, plan=engine.plan), estimate)


def _is_white(likelihood: Likelihood, params: Params, peak: Peak, engine: Engine) -> bool:
    """Tell whether a state that forgets within every gap, so only σ²/rate counts, fits as well."""
    rate, sigma = (likelihood.roles.name.get(role, "") for role in ("rate", "sigma"))
    gaps = likelihood.record.gaps[likelihood.record.gaps > 0]
    if params.get(rate, 0) * np.median(gaps) < 2:
        return False
    if not peak.converged and params[rate] * np.quantile(gaps, 0.1) > 8:
        return True
    if not sigma or engine.closed_form:  # a closed form's peak is no error of the engine's
        return False
    factor = max(20 / (params[rate] * gaps.min()), 1)
    white = params | {rate: params[rate] * factor, sigma: params[sigma] * math.sqrt(factor)}
    return likelihood(white) > peak.value - SLACK


def _is_plateau(likelihood: Likelihood, peak: Peak) -> bool:
    """Tell whether a parameter could be infinite at no cost. Rounding can fake a peak out there."""
    f, spreads = Coordinates(Scout.like(likelihood)), _spreads(peak.axes)
    steps = np.diag(np.copysign(spreads, peak.x))[np.abs(peak.x) < spreads]
    return any(all(abs(f(peak.x + k * d) - f(peak.x)) < 1e-3 for k in (1e3, 1e6)) for d in steps)


def _spreads(axes: Array) -> Array:
    """Return each coordinate's standard error, from a peak's axes."""
    return np.sqrt(np.sum(axes**2, axis=0))


def is_even(likelihood: Likelihood, params: Params, name: str) -> bool:
    """Tell whether only the square of a parameter matters."""
    size = 1.1 * abs(params[name]) or 0.1 * math.sqrt(np.nanvar(likelihood.record.y))
    plus, minus = (likelihood(params | {name: value}) for value in (size, -size))
    return plus > -math.inf and abs(plus - minus) <= 1e-12 * abs(plus)


def _from_zero_up(likelihood: Likelihood, estimate: Estimate) -> Estimate:
    """Report a parameter of which only the square matters from 0 up; as 0 if that is as good."""
    params, axes = dict(estimate.params), np.array(estimate.axes)
    spreads = _spreads(axes)
    for i, (name, value) in enumerate(estimate.params.items()):
        small = abs(value) < 0.05 * spreads[i]
        aside = params | {name: abs(value) + spreads[i] / 10}
        if (value < 0 or small) and is_even(likelihood, aside, name):
            params[name], axes[:, i] = abs(value), axes[:, i] * (np.sign(value) or 1)
            if small and likelihood(params | {name: 0.0}) > likelihood(params) - 10 * TIE:
                params[name] = 0.0
    return estimate._replace(params=params, axes=axes)


@np.errstate(all="ignore")
def curvature_covariance(likelihood: Likelihood, estimate: Estimate, probe: float) -> Array:
    """Return the covariance that the curvature of the likelihood at its maximum implies."""
    if not estimate.params:
        return np.empty((0, 0))
    f = Coordinates(likelihood)
    jacobian = f.jacobian(estimate.params)
    return jacobian @ covariance(f, f.vector(estimate.params), estimate.axes, probe) @ jacobian.T
