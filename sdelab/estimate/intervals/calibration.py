"""The limits between which the signed root r of a likelihood ratio lies, found by simulation.

On a long record r is standard normal. On a short one it is not, so we draw records like the data
from the model under test. Refitting each in full would be slow. Instead we take each prediction
error, and the log of its variance, to be linear in the parameters. The slopes for all the records
come from p + 1 passes, and what is left to fit is a small regression.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy

from ...data.record import Record
from ...filters.engine import Engine
from ...filters.kalman import Kalman
from ...filters.tridiagonal import Tridiagonal
from ...models.approximations import tangent_step
from ...models.dynamics import has_law, is_linear
from ...models.problem import Problem
from ...numerics.arrays import apply, diagonals, part
from ...numerics.lapack import pseudo_inverse, solve
from ...types import Array, Params, Values
from ..objective import Likelihood

_ROWS = 125  # in each simulated record
# From parameters to the prediction errors and their log variances, stacked: (2, records, readings).
Errors = Callable[[Params], Array]


class Calibration:
    """The simulated limits for one fit.

    A long record is simulated on fewer rows: thinned as far as its memory allows, and then cut
    short. What r's law gains from the rest of the record is known: its distance from the normal
    law falls as the square root of the length.
    """

    def __init__(self, likelihood: Likelihood, params: Params, engine: Engine, cov: Array) -> None:
        self.estimate, self.engine, problem = params, engine, engine.problem
        design, self.share = _design(problem.record.sparse)
        self.likelihood = replace(likelihood, record=design)
        self.needed = self.share > 0.002  # below that, the limits are the normal ones
        # Each parameter's standard error, if the others were known.
        self.spread = dict(zip(params, diagonals(pseudo_inverse(cov)) ** -0.5))
        self.filtered = isinstance(engine, Kalman | Tridiagonal)

    def limits(self, params: Params, name: str, level: float) -> tuple[float, float] | None:
        """Return the limits of r for this parameter under `params`; None if none can be drawn."""
        records, z = max(799, round(10 / (1 - level))), scipy.special.ndtri((1 + level) / 2)
        try:
            problem = self.likelihood.problem(params)
            draw = self._readings if self.filtered else self._steps
            errors = draw(problem, records, np.random.default_rng(0))
            base = errors(params)
            slopes = np.stack([errors(self._nudged(params, other)) - base for other in params], 2)
        except (ValueError, ArithmeticError):
            return None
        sd = np.exp(base[1] / 2)
        slopes[0] /= sd[:, None]
        usable = np.isfinite(slopes).all(axis=(0, 2, 3))
        if usable.sum() < records / 2:
            return None
        e, slopes, i = (base[0] / sd)[usable], slopes[:, usable], list(params).index(name)
        if not slopes[:, :, i].any():  # a parameter of the observation, which a path cannot show
            return -z, z
        if problem.start.stationary and self.filtered:
            # Those first terms are far from linear, and hide how little a short record says.
            later = ~problem.record.opens[np.nonzero(problem.counted)[0]]
            e, slopes = e[:, later], slopes[..., later]
        low, high = np.quantile(_roots(e, slopes, i), [(1 - level) / 2, (1 + level) / 2])
        if problem.start.stationary:
            # They pull a lopsided law towards the normal one, but widen one that is wide on both
            # sides, as a mean's is. Full refits of OU put that at up to half its excess again.
            extra = max(min(-low, high) - z, 0) / 2
            low, high = min(low, -z) - extra, max(high, z) + extra
        shrink = math.sqrt(self.share)
        return -z + (low + z) * shrink, z + (high - z) * shrink

    def _nudged(self, params: Params, name: str) -> Params:
        """Step a parameter up. At 0 that gives the slope by its square, if only that matters."""
        size, spread = abs(params[name]), self.spread[name]
        moved = abs(params[name] - self.estimate[name])
        if max(size, moved) < 0.01 * spread and self.likelihood.roles.of(name) != "rate":
            return params | {name: size + 1e-3 * spread}
        step = 1e-3 if self.engine.kind == "extended" else 1e-6
        return params | {name: params[name] + step * min(size, max(spread, moved))}

    def _readings(self, problem: Problem, records: int, rng: np.random.Generator) -> Errors:
        """Draw whole records from a Kalman filter's own predictions.

        They share the data's times, and so its gains. An extended filter stays linearised about
        its path through the data.
        """
        kind = type(self.engine) if isinstance(self.engine, Kalman) else Kalman
        normals = _normals(problem.counted.reshape(len(problem.values), -1), records, rng)
        changes = _replay(kind(problem), normals, drawing=True) * problem.weight

        def errors(params: Params) -> Array:
            other = self.likelihood.problem(params)
            found = _replay(kind(other), changes / other.weight, drawing=False)
            return np.array([found[0] * other.weight, found[1] - 2 * other.log_scale])

        return errors

    def _steps(self, problem: Problem, records: int, rng: np.random.Generator) -> Errors:
        """Draw the state's own steps, from its locally linearised law.

        Where the likelihood needs quadrature these stand in for the readings, since it is the
        state's memory, and not the noise, that makes r other than normal.
        """
        record, dynamics = problem.record, problem.dynamics
        x, x_next = np.empty((2, len(record.t), records))
        normals = _normals(record.gaps > 0, records, rng)
        for row, (time, gap) in enumerate(zip(record.t - record.gaps, record.gaps.tolist())):
            if record.opens[row]:
                state = _first_states(problem, row, records, rng)
            x[row] = state
            if gap:
                mean, var = _moments(problem, state, time, gap)
                x_next[row] = new = mean + np.sqrt(var) * normals[row]
                if dynamics.bounded or not dynamics.additive:  # a step out counts, but is not kept
                    alive = dynamics.diffusion(new, time) * dynamics.diffusion(state, time) > 0
                    new = np.where(alive & (dynamics.inside(new) == new), new, state)
                state = new
        moves = record.gaps > 0
        x, x_next, dt = x[moves].T.copy(), x_next[moves].T.copy(), record.gaps[moves]

        def errors(params: Params) -> Array:
            other = self.likelihood.problem(params)
            mean, var = _moments(other, x, record.t[moves] - dt, dt)
            return np.array(np.broadcast_arrays(x_next - mean, np.log(var)))

        return errors


def _normals(used: Values, records: int, rng: np.random.Generator) -> Array:
    """Draw standard normals where `used` holds, for each record along a new last axis.

    The records' sums of squares are evenly spread quantiles of their law. That takes nearly all the
    Monte Carlo error out of the limits for a scale.
    """
    drawn, table = rng.standard_normal((used.sum(), records)), np.zeros((*used.shape, records))
    squares = scipy.special.chdtri(len(drawn), (np.arange(records) + 0.5) / records)
    table[used] = drawn * np.sqrt(squares / np.sum(drawn * drawn, axis=0))
    return table


def _replay(engine: Kalman, table: Array, drawing: bool) -> Array:
    """Run a filter's means for many records at once, on a (rows, columns, records) table.

    If `drawing`, turn standard normals into readings, as changes from the data's own. Otherwise
    turn such changes into `Errors`.
    """
    run, (H, y, _, use), opens = engine.run(), engine.readings, engine.problem.record.opens
    starts, errors, m = iter(engine.opening()[0]), np.zeros(table.shape), np.empty(0)
    changes = np.zeros(table.shape) if drawing else table
    for i, first in enumerate(opens.tolist()):
        m = next(starts)[:, None] if first else run.A[i].dot(m) + run.c[i, :, None]
        for j in use[i].nonzero()[0].tolist():
            surprise = y[i, j] - H[j].dot(m)
            if drawing:
                changes[i, j] = math.sqrt(run.S[i, j]) * table[i, j] - surprise
            errors[i, j] = error = surprise + changes[i, j]
            m = m + run.K[i, j, :, None] * error
    return changes if drawing else np.array(np.broadcast_arrays(errors[use].T, np.log(run.S[use])))


def _first_states(problem: Problem, row: int, records: int, rng: np.random.Generator) -> Array:
    start = problem.start
    if start.value is not None or (has_law(problem.process) and not start.diffuse):
        return start.draw(problem.process, (records,), rng)
    if not start.diffuse:
        return problem.start_law.ppf(rng.random(records))
    sd = math.sqrt(part(problem.noise_var, row))
    x = problem.values[row] + sd * rng.standard_normal(records)
    return problem.dynamics.interior(x, sd / 4)


def _moments(problem: Problem, x: Array, t: Values, dt: Values) -> tuple[Array, Values]:
    if is_linear(problem.process):
        return problem.process.moments(x, dt)
    slope, shift, var, _ = tangent_step(problem.dynamics, x, t, dt)
    return slope * x + shift, var


def _roots(e: Array, slopes: Array, i: int) -> Array:
    """Return each record's r for parameter `i`, by Fisher scoring with it free and with it held.

    `e` holds the standardised errors, (records, readings). `slopes` holds their slopes and those of
    their log variances, (2, records, parameters, readings).
    """
    size = np.sqrt(np.einsum("krpn,krpn->rp", slopes, slopes))[:, :, None]
    of_error, of_log = slopes / (size + 1e-300)
    from_errors, from_logs = of_error @ of_error.mT, of_log @ of_log.mT / 2

    def fit(free: Values) -> tuple[Array, Array]:
        step, error, weights = np.zeros(size.shape[:2]), e, np.ones(e.shape)
        for _ in range(4):
            pull = error * weights
            score = apply(of_log, error * pull - 1) / 2 - apply(of_error, pull)
            information = from_errors * weights.mean(axis=1)[:, None, None] + from_logs
            information = information * np.outer(free, free) + 1e-11 * np.eye(len(free))
            step += solve(information, (score * free)[:, :, None])[:, :, 0]
            error, logs = e + (step[:, None] @ of_error)[:, 0], (step[:, None] @ of_log)[:, 0]
            weights = np.exp(-logs.clip(-30, 30))
        return step[:, i], np.sum(error * error * weights + logs, axis=1)

    (step, best), (_, held) = fit(np.ones(size.shape[1])), fit(np.arange(size.shape[1]) != i)
    return np.sign(step) * np.sqrt(np.fmax(held - best, 0))


def _design(record: Record) -> tuple[Record, float]:
    """Return the rows to simulate, and the share of the record's length that they span."""
    n = len(record.t)
    if n <= 1.2 * _ROWS:
        return record, 1.0
    position = np.arange(n) - record.first[record.group]
    y = record.y.reshape(n, -1)[:, 0]

    def change(lag: int) -> float:
        return float(np.nanmean((y[lag:] - y[:-lag])[position[lag:] >= lag] ** 2))

    stride, independent = math.ceil((position.max() + 1) / _ROWS), 2 * np.nanvar(y)
    lag = 1  # lengthen it while neighbours keep over half of their correlation
    while lag < stride and change(min(2 * lag, stride)) < (independent + change(1)) / 2:
        lag = min(2 * lag, stride)
    rows = np.flatnonzero(position % lag == 0)
    kept = rows[: _ROWS if len(record.first) == 1 else 2 * _ROWS]
    kept = kept[:-1] if record.opens[kept[-1]] else kept
    return record.rows(kept), len(kept) / len(rows)
