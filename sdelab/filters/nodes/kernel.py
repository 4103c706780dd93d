"""The links of the grid filter: the chance of crossing a gap, from one set of nodes to another.

A gap is several short steps, and the states between them are summed out on nodes of their own.
From level 1 on, a link is extrapolated from two, one of them with half as many steps.
"""

import math
from typing import Any

import numpy as np

from ...models.dynamics import has_law
from ...numerics.arrays import alike, blocks
from ...numerics.tables import times_power
from ...types import Array
from .cells import cross_cells, need_cells
from .mesh import MAX_NODES, Mesh, Nodes
from .steps import Gaps, Step
from .windows import Windows

CALL = 60_000  # making any links at all, however few, costs as much as so many of their entries
_CACHE = 2**17  # entries of the matrices that are made together
_MAX_STEPS, _MAX_TIMED_STEPS = 2**14, 2**10  # equal steps are squared; timed ones are each made
_MAX_COMMON = 600  # nodes that many gaps have in common; squaring a larger matrix costs too much


class Kernel:
    """The transitions of a problem's process, at `pace` steps a unit of time on level 0.

    Attributes
    ----------
    span : pair of float
        The range of the whole path.
    steps : ndarray of int
        The number of steps across the gap before each moment.
    """

    def __init__(self, windows: Windows, pace: float, mesh: Mesh) -> None:
        self.windows, self.pace, self.mesh, self.scale = windows, pace, mesh, windows.scale
        self.exact, self.timed = has_law(windows.problem.process), self.scale.dynamics.timed
        self.span = windows.span(mesh.reach)
        earlier = np.append(0, windows.precision[:-1])
        self.steps = self._steps(windows.gap, np.maximum(earlier, windows.precision))

    def _steps(self, gap: Array, precision: Array) -> Any:
        """Return the number of steps across gaps, between readings of this `precision`."""
        steps, windows = np.maximum(gap * self.pace, 1), self.windows
        # Where the noise is over five times a gap's spread, a step need not be halved if it is a
        # hundredth of the usual one and, for timed coefficients, a quarter of the mean gap.
        hidden = gap * windows.motion.fastest**2 * precision < 1 / 25
        ample = max(100 * self.pace, self.timed * 4 / windows.problem.record.mean_gap)
        steps = np.where(hidden, np.minimum(gap * ample, steps), steps) * 2**self.mesh.level
        return 2 ** np.ceil(np.log2(steps.clip(1, 1e9))).astype(int)

    def between(self, low: Array, high: Array, gap: Array) -> Array:
        """Return the windows that paths stay in, if they are in these before and after a gap."""
        return self.windows.motion.widen(low, high, gap / 4, self.mesh.reach).clip(*self.span)

    def cross(self, moments: Any, source: Array, target: Nodes) -> Array:
        """Return the links from any nodes at the moments before these, to any nodes at these."""
        t, gap = self.windows.t[moments - 1], self.windows.gap[moments]
        return self._links(t, gap, self.steps[moments], source, target)

    def across(self, length: float, grid: Nodes) -> Array:
        """Return the link from a grid to itself, across a gap of any length."""
        gap = np.array([length])
        steps = self._steps(gap, self.windows.precision.max())
        return self._links(0 * gap, gap, steps, grid.z, grid)

    def _links(self, t: Array, gap: Array, steps: Any, source: Array, target: Nodes) -> Array:
        if self.exact:
            x, x_next = self.scale.x(source)[:, :, None], self.scale.x(target.z)[:, None]
            logs = self.windows.problem.process.log_transition(x, x_next, gap[:, None, None])
            return np.exp(logs) * (self.scale.sigma(x_next) * target.weights[:, None])
        both = np.hstack([source, target.z])
        low, high = self.between(both.min(axis=1), both.max(axis=1), gap)
        speed = self.windows.motion.speeds(low, high)[0]
        gaps, level = Gaps(t, gap, steps, source, *target, low, high, speed), self.mesh.level
        links, several = self._stepped(gaps, level), steps > 1
        if level and several.any():
            coarse = self._stepped(gaps._replace(steps=steps // 2).rows(several), level - 1)
            links[several] = _extrapolated(links[several], coarse, level)
        return links

    def _stepped(self, gaps: Gaps, level: int) -> Array:
        """Sort the gaps into batches that need like work, and cross each."""
        sd = gaps.speed * np.sqrt(gaps.length / gaps.steps / 2)  # of a state between two steps
        sizes = self.mesh.needed((gaps.low, gaps.high), sd) * (gaps.steps > 1)
        if sizes.max() > MAX_NODES or gaps.steps.max() > (
            _MAX_TIMED_STEPS if self.timed else _MAX_STEPS
        ):
            raise ValueError(
                f"the gap after t = {gaps.t[sizes.argmax()]:g} needs too many steps or nodes, as "
                "it does if a reading is too far from what the model predicts"
            )
        links = np.empty((*gaps.source.shape, gaps.target.shape[1]))
        touching = self.mesh.touches(gaps.low)
        c = self.windows.motion.repulsion
        cells = touching & (c is None and touching.any() and need_cells(gaps, level))
        # Sizes within a factor of two go together: padding them costs less than another batch.
        for rows in alike(gaps.steps, touching, cells, np.ceil(np.log2(sizes + 16))):
            if cells[rows[0]]:
                links[rows] = cross_cells(self.scale, gaps.rows(rows), level)
            else:
                push = c if touching[rows[0]] else None
                links[rows] = self._batch(gaps.rows(rows), sizes[rows].max(), push)
        return links

    def _batch(self, gaps: Gaps, size: int, c: float | None) -> Array:
        """Cross gaps of equally many steps, on `size` nodes between them."""
        steps, sources, targets = gaps.steps[0], gaps.source.shape[1], gaps.target.shape[1]
        inner, h = size if steps > 2 else 1, gaps.length[:, None] / steps
        common = None
        if steps > 1 and len(h) > 1 and not self.timed and np.ptp(h) <= 1e-10 * h[0]:
            # Gaps of one length can have the same nodes between, and so one matrix for a step.
            hull = gaps.low.min(keepdims=True), gaps.high.max(keepdims=True)
            needed = self.mesh.needed(hull, math.sqrt(h[0, 0] / 2))[0]
            if needed <= min(size * steps, _MAX_COMMON):
                common, size, inner = self.mesh.lay(hull, needed), needed, 1
        entries = max(size * max(sources, inner), sources * targets)
        links = []
        for some, _ in blocks(len(h), _CACHE // entries + 1):
            step, few = Step(self.scale, h[:1] if common else h[some], c), gaps.rows(some)
            between = common or self.mesh.lay((few.low, few.high), size) if steps > 1 else None
            links.append(self._chain(step, few, between))
        return np.concatenate(links)

    def _chain(self, step: Step, gaps: Gaps, between: Nodes | None) -> Array:
        """Multiply the matrices of the steps. Each freezes the time at its own middle."""
        steps = int(gaps.steps[0])

        def ends(nodes: Nodes, k: int) -> Any:
            return step.ends(nodes, gaps.t[:, None] + (k + 0.5) * step.h if self.timed else 0.0)

        start = ends(Nodes(gaps.source, np.ones(1)), 0)
        end = ends(Nodes(gaps.target, gaps.weights), steps - 1)
        if between is None:
            return step.matrix(start, end)
        inner = ends(between, 0)
        product = step.matrix(start, inner)
        if self.timed:
            for k in range(1, steps - 1):
                inner = ends(between, k)
                product = product @ step.matrix(inner, inner)
            inner = ends(between, steps - 1)
        elif steps > 2:
            product = times_power(product, step.matrix(inner, inner), steps - 2)
        return product @ step.matrix(inner, end)


def _extrapolated(fine: Array, coarse: Array, level: int) -> Array:
    """Cancel the error in h² by Richardson's rule.

    Applied to the probabilities it keeps their total, though a few in the tails turn negative. It
    is applied to their logs for exact readings, and at the high levels that outliers call for.
    """
    if level <= 2 and fine.shape[-1] > 1:
        return fine + (fine - coarse) / 3
    return fine * np.cbrt((fine / (coarse + 1e-300)).clip(1e-9, 1e9))
