"""A linear system's Kalman likelihood, from one banded solve and with no Python loop.

The likeliest path x solves, with a multiplier λ for each step and ν for each reading,

    x[i] − A x[i − 1] − Q λ[i] = c,    H x[i] + R ν[i] = y[i],    λ[i] − Aᵀ λ[i + 1] = Hᵀ ν[i].

That matrix has the same determinant as the covariance of the readings, up to sign, and the
likelihood's quadratic form is Σ λᵀQλ + R ν². Nothing is inverted, so Q and R may be singular.
"""

import math

import numpy as np

from ..data.checks import require_room
from ..numerics.arrays import diagonals, dot
from ..numerics.densities import LOG_2PI
from ..numerics.lapack import empty_band, solve_banded
from ..types import Array
from .kalman import Kalman, Pass, predict

_PASSES = 12  # after which stretches that have not met are filtered in one piece


class Banded(Kalman):
    """The Kalman filter, with quicker ways to its likelihood and through its two loops."""

    def loglik(self) -> float:
        """Return the log-likelihood."""
        (H, y, R, use), first = self.readings, self.problem.record.first
        (n, p), d = y.shape, H.shape[1]
        size, width = 2 * d + p, max(2 * d - 1, d + p)
        require_room(n * size * (3 * width + 8), "The likelihood", "Use fewer readings.")
        A, c, Q = (table.T.copy() for table in self.steps)  # transposed: time runs along each row
        unit = np.sqrt(Q.sum(axis=2).diagonal() / n)
        m, P = self.opening()
        A[..., first], c[:, first], Q[..., first] = 0, m.T, P.T

        # Pivoting compares entries, so measure states and readings in their own typical spreads.
        if not unit.all():
            unit = np.where(unit > 0, unit, np.sqrt(P[0].diagonal() + m[0] ** 2))
            unit[unit == 0] = 1
        reading_unit = np.sqrt((H * H).dot(unit * unit) + R.min(axis=0))[:, None] + 1e-150
        A *= (unit[:, None] / -unit)[..., None]
        Q /= (unit[:, None] * -unit)[..., None]
        H = (H * unit / -reading_unit)[..., None] * use.T[:, None]
        R = np.where(use.T, R.T / -(reading_unit**2), -1)

        band, M = empty_band(n, size, width)  # the unknowns of each row: λ, ν, x
        lam, nu, x = slice(d), slice(d, d + p), slice(d + p, size)
        for i in range(d):
            M[i, d + p + i] = M[d + p + i, i] = 1
        for j in range(p):
            M[d + j, d + j] = R[j]
        M[lam, lam], M[nu, x], M[x, nu] = Q, H, H.swapaxes(0, 1)
        after = slice(size, size + d)
        M[x, after, :-1], M[after, x, :-1] = A[..., 1:], A[..., 1:].swapaxes(0, 1)
        right = np.zeros((n, size))
        right[:, lam], right[:, nu] = c.T / unit, np.where(use, y / -reading_unit.T, 0)
        found, log_det = solve_banded(band, width, right.ravel())
        steps, noise = found.reshape(n, size).T[lam], found.reshape(n, size).T[nu]
        squares = (Q * steps * steps[:, None]).sum() + (R * noise * noise).sum()
        constants = use.sum(axis=0).dot(LOG_2PI + 2 * np.log(reading_unit[:, 0]))
        # The same sum, found another way, differs only if the matrix is singular.
        if squares > 1 or not math.isclose(
            squares, dot(right.ravel(), found), rel_tol=0.5, abs_tol=n
        ):
            return -math.inf
        return -0.5 * float(log_det + constants - squares)

    @np.errstate(all="ignore")
    def run(self) -> Pass:
        """Cut the records into stretches, and filter those side by side until their ends meet.

        A filter soon forgets where it began, so the second pass is usually right.
        """
        record = self.problem.record
        first = np.union1d(record.first, range(0, len(record.t), 50 + len(record.t) // 50))
        cut = ~record.opens[first]
        rows = first[cut]
        if len(rows) <= 3 * len(record.first):  # too few cuts to pay for a second pass
            return super().run()
        m, P = (moment[record.group[first]] for moment in self.opening())
        step = self.step(rows, m, P)
        ends = predict(m[cut], P[cut], *step)
        for _ in range(_PASSES):
            m[cut], P[cut] = ends
            run = self.filter(first, m, P)
            ends = predict(run.m[rows - 1], run.P[rows - 1], *step)
            slack = 1e-6 * np.sqrt(diagonals(ends[1]))
            means_meet = abs(ends[0] - m[cut]) <= 1e-5 * slack + 1e-14 * abs(m[cut])
            spreads_meet = abs(ends[1] - P[cut]) <= slack[..., None] * slack[:, None]
            if means_meet.all() and spreads_meet.all():
                run.A[rows], run.c[rows], run.Q[rows] = step
                return run
        return super().run()

    def unwind(self, G: Array, g: Array, V: Array) -> tuple[Array, Array]:
        """Two backward steps make one, so find every other law first, and then those between."""
        m, P = g.copy(), V.copy()
        if len(G):
            m[:-1:2], P[:-1:2] = predict(g[1::2], V[1::2], G[::2], g[:-1:2], V[:-1:2])
            m[::2], P[::2] = self.unwind(G[:-1:2] @ G[1::2], m[::2], P[::2])
            m[1:-1:2], P[1:-1:2] = predict(m[2::2], P[2::2], G[1::2], g[1:-1:2], V[1:-1:2])
        return m, P
