"""The Kalman filter and smoother as chapters 7 and 12 derive them, in any dimension.

This is the plain form. `tridiagonal` and `banded` reach the same numbers without a Python loop,
and the tests hold them to it. Every array here has a first axis that runs over independent records.

The letters are chapter 12's, with R for the noise's variance ε², and `error` for the innovation r.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from ..data.checks import require_room
from ..numerics.arrays import apply, diagonals
from ..numerics.densities import normal_logpdf
from ..numerics.lapack import pseudo_inverse, solve, square_root
from ..progress import progress
from ..types import Array, Values
from .engine import Engine, States

Step = tuple[Array, Array, Array]  # A, c, Q: the next state given x is N(A x + c, Q)


def predict(m: Array, P: Array, A: Array, c: Array, Q: Array) -> tuple[Array, Array]:
    """Carry the law N(m, P) across a gap."""
    return apply(A, m) + c, A @ P @ A.mT + Q


def update(m: Array, P: Array, h: Array, y: Array, R: Array, skip: Array) -> tuple[Array, ...]:
    """Condition N(m, P) on y = h·x + noise of variance R; `skip` is 0, or ∞ to leave a record be.

    Returns the new m and P, the prediction error, its variance and the gain.
    """
    Ph = P.dot(h)
    error, S = y - m.dot(h), Ph.dot(h) + R
    K = Ph / (S + skip)[:, None]
    keep = np.eye(len(h)) - K[:, :, None] * h
    # Joseph's form: a sum of squares, so rounding cannot make a variance negative.
    P = keep @ P @ keep.mT + (R[:, None] * K)[:, :, None] * K[:, None]
    return m + K * error[:, None], P, error, S, K


def backward(m: Array, P: Array, A: Array, c: Array, Q: Array) -> Step:
    """Return (G, g, V): given the next state x′ too, a filtered state is N(G x′ + g, V)."""
    m_next, P_next = predict(m, P, A, c, Q)
    G = P @ A.mT @ pseudo_inverse(P_next)
    keep = np.eye(m.shape[1]) - G @ A
    return G, m - apply(G, m_next), keep @ P @ keep.mT + G @ Q @ G.mT


class Pass(NamedTuple):
    """The filter at each row: its law, the step that led there, and its prediction errors."""

    m: Array
    P: Array
    A: Array
    c: Array
    Q: Array
    error: Array
    S: Array
    K: Array


class Kalman(Engine):
    """A linear process, with normal noise and a normal start."""

    @functools.cached_property
    def readings(self) -> tuple[Array, Array, Array, Values]:
        """The weights, and then the values, noise variances and whether each counts, by column."""
        problem, n = self.problem, len(self.problem.values)
        tables = problem.values, np.full(problem.values.shape, problem.noise_var), problem.counted
        y, R, use = (table.reshape(n, -1) for table in tables)
        return problem.weights if problem.names else np.ones((1, 1)), y, R, use

    def opening(self) -> tuple[Array, Array]:
        """Return the law of each record's first state, before any reading that counts."""
        (H, y, R, _), first = self.readings, self.problem.record.first
        if self.problem.start.diffuse:
            return solve(H, y[first].T).T, R[first][:, None] * np.eye(len(H))
        (m, P), d = self._start_moments(), H.shape[1]
        return np.full((len(first), d), m), np.full((len(first), d, d), P)

    def _start_moments(self) -> tuple[Values, Values]:
        return self.problem.start.moments(self.problem.process)

    @functools.cached_property
    def steps(self) -> Step:
        """The step that leads to each row; a first row's is not used."""
        gaps, d = self.problem.record.gaps, self.readings[0].shape[1]
        even = not np.ndim(self.problem.record.dt)
        A, c, Q = self.problem.process.coefficients(gaps.max(keepdims=True) if even else gaps)
        A = A if self.problem.names else A + np.zeros_like(Q)  # Brownian motion has just one slope
        A, c, Q = A.reshape(-1, d, d), c.reshape(-1, d), Q.reshape(-1, d, d)
        return tuple(table.repeat(len(gaps), 0) for table in (A, c, Q)) if even else (A, c, Q)

    def step(self, rows: Values, m: Array, P: Array) -> Step:
        """Return the step that leads to `rows`, from the law N(m, P) at the rows before."""
        A, c, Q = self.steps
        return A[rows], c[rows], Q[rows]

    def run(self) -> Pass:
        """Filter every record."""
        return self.filter(self.problem.record.first, *self.opening())

    def filter(self, first: Any, m: Array, P: Array) -> Pass:
        """Filter the records side by side, from the law N(m, P) at each one's `first` row."""
        H, y, R, use = self.readings
        (n, p), d = y.shape, H.shape[1]
        require_room(6 * n * (d + p) ** 2, "The filter", "Use fewer readings.")
        shapes = [d], [d, d], [d, d], [d], [d, d], [p], [p], [p, d]
        out = Pass(*(np.zeros((n, *shape)) for shape in shapes))
        y, skip = np.where(use, y, 0), np.where(use, 0, np.inf)
        lengths = np.diff(first, append=n)
        order = np.argsort(-lengths, kind="stable")  # the longest first, so that the rest drop off
        first, m, P = first[order], m[order], P[order]
        unfinished = np.searchsorted(-lengths[order], -np.arange(lengths.max()))
        for k, size in enumerate(progress(unfinished.tolist(), "filtering")):
            rows = slice(k, k + 1) if len(first) == 1 else first[:size] + k
            if k:
                out.A[rows], out.c[rows], out.Q[rows] = step = self.step(rows, m[:size], P[:size])
                m, P = predict(m[:size], P[:size], *step)
            for j, h in enumerate(H):  # independent noises let the columns come one at a time
                found = update(m, P, h, y[rows, j], R[rows, j], skip[rows, j])
                m, P, out.error[rows, j], out.S[rows, j], out.K[rows, j] = found
            out.m[rows], out.P[rows] = m, P
        return out

    def _terms(self, run: Pass) -> Array:
        use = self.readings[3]
        terms: Array = normal_logpdf(run.error, np.where(use, run.S, 1))
        return terms.sum(axis=1, where=use)

    def terms(self) -> Array:
        """Return each row's log density given the earlier rows."""
        return self._terms(self.run())

    def residuals(self) -> Array:
        """Return the standardised prediction errors, row by row and then column by column."""
        run = self.run()
        return run.error[self.readings[3]] / np.sqrt(run.S[self.readings[3]])

    def states(self, smoothed: bool) -> States:
        """Run the filter and then, if asked, Rauch, Tung and Striebel's smoother."""
        run, sampler = self.run(), None
        m, P = run.m, run.P
        shape = m.shape if self.problem.names else (len(m),)
        if smoothed:
            G, g, V = backward(m[:-1], P[:-1], run.A[1:], run.c[1:], run.Q[1:])
            chain = G, np.vstack([g, m[-1:]]), np.vstack([V, P[-1:]])
            sampler = functools.partial(_paths, chain, shape[1:])
            m, P = self.unwind(*chain)
        self.covariances = P
        sd = np.sqrt(diagonals(P).clip(0))
        return States(m.reshape(shape), sd.reshape(shape), float(self._terms(run).sum()), sampler)

    def unwind(self, G: Array, g: Array, V: Array) -> tuple[Array, Array]:
        """Return each state's law from the `backward` steps; `g` and `V` end with the last law."""
        m, P = g.copy(), V.copy()
        for i in range(len(G) - 1, -1, -1):
            m[i], P[i] = predict(m[i + 1], P[i + 1], G[i], g[i], V[i])
        return m, P


def _paths(chain: Step, shape: tuple[int, ...], paths: int, rng: np.random.Generator) -> Array:
    G, g, V = chain
    require_room(2 * g.size * paths, "The paths", "Ask for fewer times or paths.")
    x = rng.standard_normal((len(g), paths, g.shape[1])) @ square_root(V).mT + g[:, None]
    for i in range(len(g) - 2, -1, -1):
        x[i] += x[i + 1] @ G[i].T
    return x.reshape(len(g), paths, *shape)
