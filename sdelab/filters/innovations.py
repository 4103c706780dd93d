"""The scalar Kalman filter's prediction errors, in O(N) and with no Python loop.

The differences z[i] = y[i] − slope[i]·y[i − 1] − shift[i] have mean zero, and each shares noise
with its neighbours alone, so their covariance is tridiagonal. Factorise it as L D Lᵀ. Then D holds
the innovation variances of the filter in `kalman`, and L⁻¹z is its innovations.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..data.record import Record
from ..models.problem import Problem
from ..numerics.arrays import BLOCK, blocks, least, most, part
from ..numerics.densities import LOG_2PI
from ..numerics.lapack import factor_tridiagonal, unroll
from ..types import Array, Values


class Steps(NamedTuple):
    """The step that leads to each reading that counts. One number stands for a whole column.

    A step leaves from the reading before it, or from the start, which is a reading of a kind.
    """

    y: Array
    noise_var: Values
    before: Array
    before_var: Values
    dt: Values
    linked: Values = True  # False where `before` is not the row above, and so shares no noise
    began: Values = 0.0  # the time of `before`, if that is always a reading

    @classmethod
    def of(cls, problem: Problem) -> "Steps":
        """Return the steps of a scalar problem with normal noise and a normal start."""
        whole, start = problem.record, problem.start
        record, y, var = whole.observed, problem.values, problem.noise_var
        if record is not whole:
            y, var = y[whole.seen], part(var, whole.seen)
        if start.diffuse:
            return cls.between(record, y, var)
        first, before, dt = record.first, np.zeros(len(y)), np.empty(len(y))
        before[1:], dt[1:] = y[:-1], record.dt
        before_var: Values = var if isinstance(var, float) else np.concatenate([var[:1], var[:-1]])
        if start.stationary:  # after an infinite step, it does not matter where it began
            dt[first] = math.inf
            return cls(y, var, before, before_var, dt)
        before_var = np.full(len(y), before_var)
        before[first], before_var[first] = start.moments(problem.process)
        dt[first] = record.t[first] - whole.t[whole.first]
        steps = cls(y, var, before, before_var if before_var.any() else 0.0, dt, ~record.opens)
        return steps.rows(problem.counted[whole.seen])

    @classmethod
    def between(cls, record: Record, y: Array, var: Values) -> "Steps":
        """Return the steps from each reading of a complete record to the next in its group."""
        bars = (var, var) if isinstance(var, float) else (var[1:], var[:-1])
        steps = cls(y[1:], bars[0], y[:-1], bars[1], record.dt, True, record.t[:-1])
        if len(record.first) == 1:
            return steps
        return steps._replace(linked=~record.opens[:-1]).rows(~record.opens[1:])

    def rows(self, keep: Any) -> "Steps":
        """Return some of the steps. They run along each column's last axis, after any batch."""
        by_step = [np.shape(column)[-1:] == self.y.shape for column in self]
        return Steps(*(c[..., keep] if varies else c for c, varies in zip(self, by_step)))

    def with_noise(self, var: Values) -> "Steps":
        """Return noisy steps with another variance for the noise."""
        before_var = 0.0 if type(var) is float and var == 0 else var * (self.before_var > 0)
        return Steps(self.y, var, self.before, before_var, self.dt, self.linked)

    @property
    def exact(self) -> bool:
        """Whether both ends of every step are known exactly."""
        return type(self.noise_var) is type(self.before_var) is float and not self.noise_var


# From steps to (slope, shift, var): given the state x, the next is N(slope·x + shift, var).
Transition = Callable[[Steps], tuple[Values, Values, Values]]


def innovations(
    steps: Steps, transition: Transition, split: bool = False, batch: tuple[int, ...] = ()
) -> Iterator[tuple[Array, Values]]:
    """Yield, block by block, the prediction errors and their variances.

    The errors are ``errors[0]``. If `split`, then with the transition's shifts multiplied by any c
    they are ``errors[0] - c * errors[1]``. A `batch` of models, whose coefficients and noise come
    as columns, is filtered as one long series in which each model forgets the one before.
    """
    n, bars = len(steps.y), steps.noise_var
    lopsided = n > 1 and getattr(bars, "ndim", 0) == 1 and _dwarfs(steps.before_var, bars)
    pieces = [steps] * bool(n)
    if n > BLOCK and not lopsided:
        pieces = [steps.rows(rows) for rows, _ in blocks(n)]
    last = None
    for piece in pieces:
        y, noise_var, before, before_var, _, linked, _ = piece
        slope, shift, step_var = transition(piece)
        table = np.empty((3 + split, *batch, len(y)))
        errors, z = table[2:], np.subtract(y, slope * before, table[2])
        if split:
            table[3] = shift
        else:
            z -= shift
        if piece.exact:
            yield errors, step_var
            continue

        shared = np.multiply(slope, before_var, table[0])  # minus z's covariance with the one above
        var = np.multiply(slope, shared, table[1])
        var += step_var
        var += noise_var
        if linked is not True:
            shared *= linked
        if last:  # one step of the factorisation joins this block to the one before
            gain = shared[..., 0] / last[1]
            errors[..., 0] += gain * last[0]
            var[..., 0] -= gain * shared[..., 0]
        if batch:
            shared[..., 0] = 0
        if lopsided and _dwarfs(before_var, step_var + noise_var):
            _textbook_variances(piece, slope, step_var, var)
            gains = shared.ravel()[1:] / var.ravel()[:-1]
        else:
            gains = factor_tridiagonal(var.ravel(), shared.ravel()[1:])
        unroll(gains, errors.reshape(1 + split, -1).T)
        last = n > BLOCK and (errors[..., -1], var[..., -1])
        yield errors, var


def _dwarfs(one: Values, other: Array) -> bool:
    """Tell whether some variance is so far above another that a subtraction would lose it."""
    return type(one) is not float and most(one) > 1e7 * least(other)


def _textbook_variances(steps: Steps, slope: Values, step_var: Values, out: Array) -> None:
    """Fill `out` with the innovation variances by the filter's own loop, which never subtracts."""
    columns = slope, step_var, steps.noise_var, steps.before_var, steps.linked
    state = 0.0
    for i, (a, q, r, before_var, linked) in enumerate(np.broadcast(*columns)):
        predicted = a * a * (state if linked and i % len(steps.y) else before_var) + q
        out.flat[i], state = predicted + r, predicted * r / (predicted + r)


def loglik(found: Iterator[tuple[Array, Values]], variances: Array | None = None) -> float:
    """Return the log-likelihood of some `innovations`, and copy their `variances` if asked."""
    total, done = 0.0, 0
    for table, var in found:
        errors = table[0]
        total += (errors / var).dot(errors) + log_determinant(var, len(errors))
        if variances is not None:
            variances[done : done + len(errors)] = var
        done += len(errors)
    return -0.5 * float(total + done * LOG_2PI)


def log_determinant(var: Values, size: int) -> Values:
    """Return the sum of the logs of `size` variances; one number stands for all of them."""
    if isinstance(var, np.ndarray):
        return np.add.reduce(np.log(var), -1) * (size if var.shape[-1] == 1 else 1)
    return size * np.log(var)
