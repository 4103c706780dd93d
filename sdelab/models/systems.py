"""Processes with several components. A state has them on its first axis, so it unpacks."""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike

from ..data.checks import finite_floats
from ..numerics.lapack import solve, spectrum
from ..types import Array, Values
from .functions import Function, require_elementwise, stack, states_near, with_time
from .processes import store


@dataclass(frozen=True, init=False, eq=False)
class LinearSystem:
    """The system dX = (offset + drift @ X) dt + diffusion dW, whose transitions are normal.

    Parameters
    ----------
    drift : array_like
        A (d, d) matrix. It may be singular.
    diffusion : array_like
        d entries, for independent noises, or d rows of m. Entries may be zero.
    offset : float or array_like
        The drift at X = 0.

    Examples
    --------
    >>> coasting = LinearSystem([[0, 1], [0, 0]], [0, 1])  # a position, and its velocity
    >>> coasting.coefficients(3.0)[2].round(6)
    array([[9. , 4.5],
           [4.5, 3. ]])
    """

    drift: Array
    diffusion: Array
    offset: Array

    def __init__(self, drift: ArrayLike, diffusion: ArrayLike, offset: ArrayLike = 0.0) -> None:
        a = finite_floats(drift, "drift").copy()
        g, c = finite_floats(diffusion, "diffusion").copy(), finite_floats(offset, "offset")
        if a.ndim != 2 or a.shape[0] != a.shape[1]:
            raise ValueError(f"drift has shape {a.shape}; it must be a square matrix.")
        d = len(a)
        if g.ndim not in (1, 2) or len(g) != d:
            raise ValueError(f"diffusion has shape {g.shape}; give {d} entries, or {d} rows.")
        if c.shape not in ((), (d,)):
            raise ValueError(f"offset has shape {c.shape}; give one number, or {d}.")
        store(self, drift=a, diffusion=np.diag(g) if g.ndim == 1 else g, offset=c + np.zeros(d))

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the components."""
        return tuple(f"x[{i}]" for i in range(len(self.drift)))

    @functools.cached_property
    def _rates(self) -> list[complex]:
        return (-spectrum(self.drift)).tolist()

    @property
    def stationary(self) -> bool:
        """Whether the process has a stationary law."""
        return min(rate.real for rate in self._rates) > 1e-13 * max(map(abs, self._rates))

    @property
    def frequency(self) -> float:
        """The angular frequency of the fastest swing, or 0 if there is none."""
        return max(rate.imag for rate in self._rates)

    @functools.cached_property
    def _generator(self) -> Array:
        """The matrix M such that u = [A, Q, c, 1], flattened, solves u′ = M u.

        With B for the drift and G for the diffusion, that is A′ = B A, Q′ = B Q + Q Bᵀ + G Gᵀ and
        c′ = B c + offset.
        """
        B, G, d = self.drift, self.diffusion, len(self.drift)
        A, Q, c = slice(d * d), slice(d * d, 2 * d * d), slice(2 * d * d, -1)  # their places in u
        left = B[:, None, :, None] * np.eye(d)[:, None]  # multiplies a flattened matrix by B
        M = np.zeros((2 * d * d + d + 1,) * 2)
        M[A, A] = left.reshape(d * d, -1)
        M[Q, Q], M[Q, -1] = (left + left.transpose(1, 0, 3, 2)).reshape(d * d, -1), (G @ G.T).flat
        M[c, c], M[c, -1] = B, self.offset
        return M

    def coefficients(self, dt: Values) -> tuple[Array, Array, Array]:
        """Return (A, c, Q) for each gap: X(t + dt) given X(t) = x is N(A x + c, Q).

        A Taylor series takes a short step, and doubling takes it across the gap. Unlike
        eigenvectors, that holds at critical damping and for a singular drift. An infinite `dt`
        gives the stationary law.
        """
        M, d, gaps = self._generator, len(self.drift), np.atleast_1d(dt)
        if gaps is not dt and gaps[0] == math.inf:  # u has stopped changing
            u = solve(M[:-1, :-1], -M[:-1, -1])
            return np.zeros((d, d)), u[-d:], u[d * d : -d].reshape(d, d)
        doublings = np.frexp(np.maximum(max(map(abs, self._rates)) * gaps, 0.5))[1]
        u = _taylor(M, d, np.ldexp(gaps, -doublings))
        for done in range(doublings.max(initial=0)):
            more = (doublings > done).nonzero()[0]
            A, c, Q = _unpack(half := u.take(more, 1), d)
            Q += np.einsum("ikn,jkn->ijn", np.einsum("ikn,kjn->ijn", A, Q), A)  # Q + A Q Aᵀ
            c += np.einsum("ikn,kn->in", A, c)  # c + A c
            A[...] = np.einsum("ikn,kjn->ijn", A, A)
            u[:, more] = half
        A, c, Q = _unpack(u, d)
        A, c, Q = A.transpose(2, 0, 1), c.T, Q.transpose(2, 0, 1)
        return (A, c, Q) if np.ndim(dt) else (A[0], c[0], Q[0])


def _taylor(M: Array, d: int, gaps: Array) -> Array:
    """Return exp(M·gap) u, from u = [I, 0, 0, 1], in a column for each short gap."""
    size, unit = 21 + 2 * d, gaps.max(initial=0) or 1.0  # enough terms for double precision
    terms, powers, M = np.zeros((size, len(M))), np.ones((size, len(gaps))), M * unit
    terms[0, : d * d : d + 1] = terms[0, -1] = 1
    for before, after in itertools.pairwise(terms):
        M.dot(before, after)
    x, k = gaps / unit, 1
    while k < size:  # powers[j] = (gaps / unit) ** j, twice as many of them each time
        np.multiply(powers[: min(k, size - k)], x, powers[k : 2 * k])
        x, k = x * x, 2 * k
    return (terms.T[:-1] / scipy.special.gamma(np.arange(1, size + 1))) @ powers


def _unpack(u: Array, d: int) -> tuple[Array, Array, Array]:
    return u[: d * d].reshape(d, d, -1), u[-d:], u[d * d : -d].reshape(d, d, -1)


@dataclass(frozen=True, init=False, eq=False)
class System:
    """Any system dX = drift dt + diffusion dW.

    Parameters
    ----------
    drift : callable
        From x, which unpacks into its components, to one entry for each. A function of two
        required parameters, one named ``t``, is given the time too.
    diffusion : callable or array_like
        Likewise, to d entries (independent noises) or d rows of m.
    names : sequence of str
        The components' names.

    Examples
    --------
    >>> def pendulum(x):
    ...     angle, speed = x
    ...     return speed, -np.sin(angle)
    >>> System(pendulum, [0, 0.1], names=("angle", "speed")).names
    ('angle', 'speed')
    """

    drift: Function
    diffusion: Any
    names: tuple[str, ...]

    def __init__(self, drift: Function, diffusion: Any, names: Sequence[str]) -> None:
        if isinstance(names, str) or not len(names) or not callable(drift):
            raise TypeError('A System needs a function for its drift, and names like ("S", "I").')
        store(self, drift=drift, diffusion=diffusion, names=tuple(map(str, names)))


class SystemDynamics:
    """A system as b(x, t), of shape (d, ...), and G(x, t), of shape (d, m, ...).

    Parameters
    ----------
    process : System or LinearSystem
        The system.
    x, t
        One state and time, at which the shape of the diffusion is found.
    """

    def __init__(self, process: Any, x: Array, t: float) -> None:
        drift, diffusion, self.d = process.drift, process.diffusion, len(process.names)
        b = drift if callable(drift) else lambda x: (x.T @ drift.T + process.offset).T
        g = diffusion if callable(diffusion) else lambda x: diffusion
        self._drift, self._diffusion = with_time(b, "drift")[0], with_time(g, "diffusion")[0]
        with np.errstate(all="ignore"):
            rates, noise = (_shape(f(x.copy(), t)) for f in (self._drift, self._diffusion))
        if rates != (self.d,) or noise[:1] != (self.d,) or len(noise) > 2:
            raise ValueError(
                f"For the components {process.names}, the drift must give {self.d} entries and "
                f"the diffusion {self.d} entries or rows. They gave shapes {rates} and {noise}."
            )
        self.independent, self.noises = len(noise) == 1, noise[-1]

    def drift(self, x: Array, t: Values) -> Array:
        """Return b."""
        return stack(self._drift(x, t), x.shape[1:])

    def diffusion(self, x: Array, t: Values) -> Array:
        """Return G, or its diagonal if the noises are independent."""
        rows = self._diffusion(x, t)
        if self.independent:
            return stack(rows, x.shape[1:])
        return np.array([stack(row, x.shape[1:]) for row in rows])

    def covariance(self, x: Array, t: Values) -> Array:
        """Return G Gᵀ for states of shape (d, n), as (n, d, d)."""
        g = self.diffusion(x, t)
        if self.independent:
            return (g * g).T[:, None] * np.eye(self.d)
        return np.einsum("imn,jmn->nij", g, g)

    def step(self, x: Array, t: float, h: float, rng: np.random.Generator) -> Array:
        """Take an Euler step."""
        g = self.diffusion(x, t)
        dw = math.sqrt(h) * rng.standard_normal((self.noises, *x.shape[1:]))
        return x + self.drift(x, t) * h + (g * dw if self.independent else (g * dw).sum(axis=1))

    def require_elementwise(self, x: Array, t: float) -> None:
        """Try the two functions on several states like `x`."""
        require_elementwise(self.drift, "drift", states_near(x), t)
        require_elementwise(self.diffusion, "diffusion", states_near(x), t)


def _shape(entries: Any) -> tuple[int, ...]:
    return np.array(entries, dtype=object).shape
