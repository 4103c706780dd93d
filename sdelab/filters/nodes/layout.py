"""The nodes at each moment and the links between them, arranged to cost as little as can be."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ...types import Array
from .kernel import CALL, Kernel
from .mesh import MAX_NODES, Mesh, Nodes
from .shared import SharedGrid
from .windows import Windows

_RUN = 2**21  # the most entries that a run's links may hold
_LEAST_REPULSION = (
    -0.3
)  # CIR's at a Feller ratio of 0.2; below it, mass hides between wall and node
_WIDE = 128  # a moment that needs more nodes is worth the cost of narrowing it by itself


class Layout:
    """Nodes for every moment of a problem, at one level of fineness.

    The nodes fill each moment's own window, or else are `shared`, whichever costs less. Moments are
    taken in *runs* that have equally many nodes, so that their links are made together.

    Attributes
    ----------
    shared, wide : ndarray of bool
        Whether each moment is on the shared grid; and whether its own window is so wide that it is
        narrowed, on the way, to where the mass can go.
    cost : float
        About how much work a pass of the filter is, in the units of `CALL`.
    """

    def __init__(self, windows: Windows, pace: float, level: int) -> None:
        self.windows, self.mesh = windows, Mesh(level, windows.scale)
        self.kernel = kernel = Kernel(windows, pace, self.mesh)
        self.ends = windows.ends(self.mesh.reach, kernel.span)
        clings = (windows.motion.repulsion or 0) < _LEAST_REPULSION
        if clings and self.mesh.touches(self.ends[0]).any():
            raise ValueError("the process clings too closely to the end of its domain")
        self.sd = windows.finest(self.ends, pace)
        self.sizes = self.mesh.needed(self.ends, self.sd)
        # The nodes between steps are a few more than these, and grow as the root of the steps.
        entries = 2 * (self.sizes + 8.0) ** 2 * (1 if kernel.exact else kernel.steps)
        self.cost = float(np.minimum(entries, CALL + entries / 8).sum())  # narrowing saves the rest
        self.shared = np.zeros(len(windows.t), dtype=bool)
        self.can_share = not (kernel.timed or windows.readings.sharp.any() or windows.opens.all())
        if self.can_share:
            self.grid = grid = SharedGrid(kernel, self.ends)
            if grid.cost < self.cost:
                self.cost, self.shared = grid.cost, grid.members
                self.sizes[self.shared] = grid.size
        self.wide = ~self.shared & (self.sizes > _WIDE)

    def runs(self) -> list[Any]:
        """Split the moments into runs. One that needs unusually many nodes is a run by itself."""
        sizes, shared, moments = self.sizes, self.shared, np.arange(len(self.sizes))
        # Either every moment is padded to a size, or the larger ones each pay for calls.
        limits = np.sort(np.minimum(sizes * ~shared, _WIDE))
        limit = limits[np.argmin(len(sizes) * limits**2 + CALL / 2 * moments[::-1])]
        batch = (np.where(shared, sizes // 2, limit) ** 2 + 400).cumsum() // _RUN
        kind = np.where(~shared & (sizes > limit), -1 - moments, 2 * batch + shared)
        return np.split(moments, np.flatnonzero(kind[1:] != kind[:-1]) + 1)

    def nodes(self, run: Any, held: Array) -> Nodes:
        """Return the nodes of a run. The mass before it is on the nodes `held`."""
        windows, ends, size = self.windows, self.ends[:, run], self.sizes[run].max()
        if self.shared[run[0]]:  # one row stands for them all
            rows = self.mesh.lay(self.grid.window, size)
            return Nodes(*(np.broadcast_to(row, (len(run), size)) for row in rows))
        if self.wide[run[0]] and not windows.opens[run[0]]:
            reached = windows.motion.widen(held[:1], held[-1:], windows.gap[run], self.mesh.reach)
            if np.ptp(reached.clip(*ends)) > 0:
                ends = reached.clip(*ends)
                size = self.mesh.needed(ends, self.sd[run])[0]
        if size > MAX_NODES:
            raise ValueError("a reading needs too many nodes")
        return self.mesh.lay(ends, size)

    def links(self, moments: Any, source: Array, target: Nodes) -> Iterable[Array]:
        """Return the link to each of these moments; to one that opens a group, it is all ones."""
        linked = ~self.windows.opens[moments]
        if linked.any() and self.shared[moments[0]] and self.shared[moments[0] - 1]:
            return self.grid.links(moments)
        links = np.ones((*source.shape, target.z.shape[1]))
        if linked.any():
            links[linked] = self.kernel.cross(moments[linked], source[linked], target.rows(linked))
        return links
