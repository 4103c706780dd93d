"""How far the process can move, on Lamperti's scale, judged from a table of its drift."""

import math

import numpy as np

from ...models.lamperti import Lamperti
from ...models.problem import Problem
from ...types import Array
from .steps import repulsion


class Motion:
    """A process's drift and diffusion, tabulated over z and bounded over a sample of `times`.

    Attributes
    ----------
    repulsion : float or None
        The c of a wall whose push is c/z.
    fastest : float
        The greatest diffusion of z at a typical state; 1 unless σ depends on the time.
    """

    def __init__(self, scale: Lamperti, problem: Problem, times: Array) -> None:
        record = problem.record
        self.scale, self.repulsion = scale, repulsion(scale, times)
        longest = np.add.reduceat(record.gaps, record.first).max() or 1.0
        self._duration = math.inf if problem.start.stationary else longest
        z = self._z = scale.table[::2]
        t, root = times[:, None], math.sqrt(record.mean_gap)
        speed = scale.speed(z, t) + np.zeros((len(t), len(z)))
        drift = scale.drift(z + 0 * t, t, 0.01 * root) * speed
        drift = np.where(np.isnan(drift), 0, drift.clip(-1e100, 1e100))
        middle = np.searchsorted(z[:-1], scale.middle)
        self.fastest = float(speed[:, middle].max())
        self._stride = self.fastest * root  # how far noise takes it in a typical gap
        self._speeds, self._drifts = _bounds(speed), _bounds(drift)
        if scale.walled:  # within a step of the wall, its push is spent at once: leave it out
            drift = drift - (self.repulsion or 0) * speed**2 / z
            edge = min(np.searchsorted(z, 0.3 * self._stride), middle)
            drift[:, :edge] = drift[:, edge, None]
        self._lasting = _bounds(drift)

    def stiffness(self, z: Array) -> Array:
        """Return the steepest slope of the drift at `z`."""
        slopes = np.abs(np.diff(self._lasting)).max(axis=0) / np.diff(self._z)
        return np.interp(z, self._z[1:], slopes)

    def pull(self, z: Array) -> Array:
        """Return the greatest size of the drift at `z`."""
        return np.interp(z, self._z, np.maximum(-self._lasting[0], self._lasting[1]))

    def span(self, low: float, high: float, reach: float) -> tuple[float, float]:
        """Return the range of a whole path that visits `low` and `high`."""
        z, (least, most) = self._z, self._drifts
        low = -self._limit(-low, -z[::-1], -least[::-1], reach)
        if self.scale.walled and low < self._stride / 2:
            low = z[0]
        return low, self._limit(high, z, most, reach)

    def _limit(self, origin: float, z: Array, drift: Array, reach: float) -> float:
        """Go up from `origin` until the climb is too steep, or too long, to be likely."""
        beyond = z[z.searchsorted(origin, "right") :]
        if len(beyond) < 2:
            return z[-1]
        path = np.concatenate([[origin], beyond])
        dz = path[1:] - path[:-1]
        drift = np.interp(path[:-1] + dz / 2, z, drift)
        # The log of the stationary density, and the time that the fastest likely path takes.
        height = np.concatenate([[0], (drift * dz).cumsum() * (2 / self.fastest**2)])
        pace = np.maximum(drift, 0) + reach * self.fastest / math.sqrt(self._duration)
        used = (np.maximum.accumulate(height) - height) / (reach * reach / 2 + 3)
        used[1:] = np.fmax(used[1:], (dz / pace).cumsum() / self._duration)
        return float(np.interp(1, np.maximum.accumulate(used), path))

    def speeds(self, low: Array, high: Array) -> tuple[Array, Array]:
        """Return the least and greatest diffusion of z in windows."""
        if not self.scale.dynamics.timed_diffusion:
            return np.ones(len(low)), np.ones(len(low))
        least, most = (np.interp([low, (low + high) / 2, high], self._z, s) for s in self._speeds)
        return least.min(axis=0), most.max(axis=0)

    def widen(self, low: Array, high: Array, time: Array, reach: float) -> Array:
        """Widen windows by as far as the noise and the drift can take the state in a `time`."""
        margin = reach * self.speeds(low, high)[1] * np.sqrt(time)
        margin += self.pull((low + high) / 2) * time
        return np.array([low - margin, high + margin])


def _bounds(table: Array) -> Array:
    """Return the least and greatest over the times, which run down a table."""
    return np.array([table.min(axis=0), table.max(axis=0)])
