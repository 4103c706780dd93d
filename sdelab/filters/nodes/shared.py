"""One grid for the whole record, on which every link is a power of one matrix.

If the coefficients do not depend on the time, the link across k units of time is the kth power of
the link across one. A fraction of a unit is interpolated, by a cubic through four whole powers.
So the nodes need only resolve the state's law, however short a gap is.
"""

import functools
import math
from collections.abc import Iterable
from itertools import accumulate
from typing import Any

import numpy as np

from ...numerics.tables import cubic_weights, times_power
from ...types import Array
from .kernel import CALL, Kernel
from .mesh import MAX_NODES
from .windows import Windows

_MAX_TABLE = 2**24  # entries of all the powers together
_LAST_LEVEL = 3  # if interpolated powers have not converged by then, they may be the cause


class SharedGrid:
    """The grid for moments whose own windows have these `ends`.

    Attributes
    ----------
    members : ndarray of bool
        The moments that it suits. A sharp start does not, until it has had time to spread.
    cost : float
        The work of a pass, in the units of `CALL`; infinite if the grid will not do.
    """

    def __init__(self, kernel: Kernel, ends: Array) -> None:
        self.kernel, windows, mesh = kernel, kernel.windows, kernel.mesh
        gaps, opens, start = windows.gap, windows.opens, windows.problem.start
        # Interpolation is accurate if a unit of time hardly spreads or shifts the narrowest law.
        var = 1 / max(_greatest_precision(windows), kernel.pace)
        self._measure(gaps, opens, min(var, math.sqrt(var) / windows.pull) / 2 ** (1 + mesh.level))

        sharp_start = start.value is not None or not start.normal
        age = windows.t - windows.t[opens][opens.cumsum() - 1]
        self.members = ~(sharp_start & (age < (self._unit / 2 if self._whole else var)))
        self.cost = math.inf
        if self.members.any() and (self._whole or mesh.level <= _LAST_LEVEL):
            low, high = ends[:, self.members]
            inside = (gaps.max(keepdims=True) - self._unit).clip(0)  # the time spent on the grid
            self.window = kernel.between(low.min(keepdims=True), high.max(keepdims=True), inside)
            precision = 2 * max(1 / self._unit, kernel.pace) + windows.precision.max()
            self.size = mesh.needed(self.window, precision**-0.5)[0]
            self.cost = self._cost(self.size) + 2 * CALL * sharp_start * (opens.sum() - 1)

    def _measure(self, gaps: Array, opens: Any, longest: float) -> None:
        """Take the shortest gap as the unit if it divides the others, and otherwise `longest`."""
        self._unit = gaps[~opens].min()
        counts = np.round(gaps / self._unit)
        self._whole = self._unit >= longest and np.abs(gaps / self._unit - counts).max() < 1e-7
        if self._whole:
            self._powers = np.unique(counts[~opens])
        else:
            self._unit, (counts, self._weights) = longest, cubic_weights(gaps / longest, 2**60)
            self._powers = np.unique(counts[:, None] + np.arange(4))
        self._places = np.where(opens, len(self._powers), self._powers.searchsorted(counts))

    def _cost(self, size: float) -> float:
        """Add up the work of the table and of the filter. Products are cheap beside new entries."""
        table = len(self._powers) * size**2
        if size > MAX_NODES or table > _MAX_TABLE:
            return math.inf
        each = size**2 / (50 if self._whole else 10) + 4 * size
        return 2 * size**2 + table * size / 120 + each * len(self.members)

    @functools.cached_property
    def _table(self) -> Array:
        """The powers that are needed; and then matrices of ones, which lead into a new group."""
        link = self.kernel.across(self._unit, self.kernel.mesh.lay(self.window, self.size))
        table = np.ones((len(self._powers) + 4, self.size, self.size))
        last, power = 0, np.eye(self.size)[None]
        for k, count in enumerate(self._powers.astype(int).tolist()):
            power = link if count == 1 else times_power(power, link, count - last)
            last, table[k] = count, power[0]
        return table

    def links(self, moments: Any) -> Iterable[Array]:
        """Return the link that leads to each of these members from the member before."""
        table, places = self._table, self._places[moments].tolist()
        if self._whole:
            return [table[k] for k in places]
        flat, weights = table.reshape(len(table), -1), self._weights[moments]
        return (w.dot(flat[k : k + 4]).reshape(table.shape[1:]) for k, w in zip(places, weights))


def _greatest_precision(windows: Windows) -> float:
    """Return about one over the least variance of the state, by Kalman's filter with no drift."""
    gaps = np.where(windows.opens, math.inf, windows.gap).tolist()
    moments = zip(gaps, windows.precision.clip(1e-300, 1e300).tolist())
    return max(accumulate(moments, lambda p, new: 1 / (1 / p + new[0]) + new[1], initial=1e-300))
