"""The extended Kalman filter: between readings, the drift is linearised about the moving mean."""

import functools

import numpy as np
import scipy

from ..models.systems import System, SystemDynamics
from ..numerics.arrays import apply, diagonals
from ..types import Array, Values
from .kalman import Kalman, Step

_TOLERANCE = 1e-6
_MAX_CALLS = 20_000  # of the drift, in one gap


class Extended(Kalman):
    """Any process with normal noise, on the pretence that the state's law stays normal."""

    kind = "extended"
    closed_form = False
    probe = 0.04

    @functools.cached_property
    def dynamics(self) -> SystemDynamics:
        """The process as a system, of one component if it is scalar."""
        given = self.problem.dynamics
        if self.problem.names:
            return given
        drift = lambda x, t: [given.drift(given.inside(x[0]), t)]
        diffusion = lambda x, t: [given.diffusion(given.inside(x[0]), t)]
        near = np.array([self.problem.first_guess()])
        return SystemDynamics(System(drift, diffusion, ["x"]), near, self.problem.record.t[0])

    def _start_moments(self) -> tuple[Values, Values]:
        if self.problem.names or not self.problem.start.stationary:
            return super()._start_moments()
        x = self.problem.start_law.ppf((np.arange(20_000) + 0.5) / 20_000)  # even quantiles
        return x.mean(), x.var()

    def _linearise(self, m: Array, t: Array, delta: Array) -> tuple[Array, Array]:
        """Return the drift at each mean, and its Jacobian B by central differences."""
        d = m.shape[1]
        states = m.T[:, None] + self._stencil[:, :, None] * delta.T[:, None]
        drift = self.dynamics.drift(states, t)
        jacobian = (drift[:, 1 : d + 1] - drift[:, d + 1 :]) / (2 * delta.T)
        return drift[:, 0].T, jacobian.transpose(2, 0, 1)

    @functools.cached_property
    def _stencil(self) -> Array:
        d = self.dynamics.d
        return np.hstack([np.zeros((d, 1)), np.eye(d), -np.eye(d)])

    def step(self, rows: Values, m: Array, P: Array) -> Step:
        """Integrate m′ = b(m), A′ = B A and Q′ = B Q + Q Bᵀ + G Gᵀ across the gaps."""
        record, (n, d) = self.problem.record, m.shape
        began, gap = record.t[rows] - record.gaps[rows], record.gaps[rows]
        # The errors are measured against each component's spread, wherever that comes from.
        unit = np.sqrt(diagonals(P + self.dynamics.covariance(m.T, began) * gap[:, None, None]))
        drift, B = self._linearise(m, began, 1e-3 * unit + 1e-7 * np.abs(m) + 1e-100)
        for _ in range(d - 1):  # one with no noise of its own gets it from another
            unit = np.where(unit > 0, unit, apply(np.abs(B), unit) * gap[:, None])
        unit = np.where(unit > 0, unit, np.abs(m) + np.abs(drift) * gap[:, None] + 1e-100)
        delta, calls = 1e-3 * unit + 1e-7 * np.abs(m), iter(range(_MAX_CALLS))

        def slopes(s: float, packed: Array) -> Array:
            """Differentiate [m − its first value, A, Q] by the share `s` of the gap."""
            table, t = packed.reshape(n, d, -1), began + s * gap
            here = m + table[:, :, 0]
            drift, B = self._linearise(here, t, delta)
            rates = B @ table
            rates[:, :, 0] = drift
            rates[:, :, d + 1 :] += rates[:, :, d + 1 :].mT + self.dynamics.covariance(here.T, t)
            if next(calls, None) is None or (s == 0 and not np.isfinite(rates).all()):
                raise self._lost(rows)
            return (rates * gap[:, None, None]).ravel()

        first = np.zeros((n, d, 2 * d + 1))
        first[:, :, 1 : d + 1] = np.eye(d)
        sizes = unit[:, :, None] * np.hstack([np.ones((n, 1)), 1 / unit, unit])[:, None]
        solver = scipy.integrate.DOP853(
            slopes, 0, first.ravel(), 1, rtol=1e-8, atol=_TOLERANCE * sizes.ravel(), first_step=1
        )
        while solver.status == "running":
            solver.step()
        if solver.status == "failed":
            raise self._lost(rows)
        table = solver.y.reshape(n, d, -1)
        A = table[:, :, 1 : d + 1]
        return A, m + table[:, :, 0] - apply(A, m), table[:, :, d + 1 :]

    def _lost(self, rows: Values) -> ValueError:
        row = np.arange(len(self.problem.values))[rows][0]
        return ValueError(
            f"The extended filter cannot follow its mean to {self.problem.record.place(row)}: it "
            "explodes, moves too fast, or leaves the model's domain. Under a root or a log, use "
            "np.maximum to bound x; or use sdelab.particle_filter."
        )
