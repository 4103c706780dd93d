"""The rule that turns a window of states into nodes and weights, at each level of fineness."""

import math
from typing import Any, NamedTuple

import numpy as np

from ...models.lamperti import Lamperti
from ...types import Array, Values

# At each level windows reach so many sds, and nodes are so many sds apart. The midpoint rule is so
# good on a normal curve that the first level already has five digits.
LEVELS = [(6, 1.25), (6.8, 1.15), (7.6, 1.05), (8.6, 0.9), (10, 0.75), (12, 0.6), (15, 0.45)]
MAX_NODES = 2500  # a matrix between two such sets takes 50 MB


class Nodes(NamedTuple):
    """A row of nodes on Lamperti's scale for each window, and the length that each stands for."""

    z: Array
    weights: Array

    def rows(self, i: Any) -> "Nodes":
        """Return some of the rows."""
        return Nodes(self.z[i], self.weights[i])


class Mesh:
    """The midpoint rule at one level. A window is a pair of arrays: the low ends and the high."""

    def __init__(self, level: int, scale: Lamperti) -> None:
        self.level, (self.reach, self.spacing) = level, LEVELS[level]
        self._wall = scale.table[0] if scale.walled else -math.inf
        # A density may be singular at a wall, so extra nodes crowd towards it. They are evenly
        # spaced in a variable u, and the nearest is exp(−reach²/2) away.
        self._du = self.spacing / 3
        self._extra = math.ceil(math.log(self.reach**2 / 2) / self._du)

    def touches(self, low: Array) -> Any:
        """Tell which windows reach the wall."""
        return low <= self._wall

    def needed(self, window: Any, sd: Values) -> Any:
        """Return the number of nodes that resolve features of size `sd` in each window."""
        low, high = window
        sds = np.maximum((high - low) / sd, self.reach)  # a narrow window is itself a feature
        size = sds / self.spacing + self._extra * self.touches(low)
        return np.where(high > low, np.ceil(np.fmin(size, 1e6)) + 1, 1).astype(int)

    def lay(self, window: Any, size: int) -> Nodes:
        """Return `size` nodes in each window. If it is a point, their weights add up to 1."""
        low, high = window
        width, middles = (high - low)[:, None], np.arange(size) + 0.5
        z = low[:, None] + width / size * middles
        weights = (np.where(width, width, 1) / size).repeat(size, axis=1)
        touching = self.touches(low) & (high > low)
        if touching.any():
            u = (middles - self._extra) * self._du
            top = max(size - self._extra, 1) * self._du
            unit = high[touching, None] / np.logaddexp(0, top - math.exp(-top))
            bent = u - np.exp(-u)
            z[touching] = unit * np.logaddexp(0, bent)
            weights[touching] = unit * self._du * (1 + np.exp(-u)) / (1 + np.exp(-bent))
        return Nodes(z, weights)
