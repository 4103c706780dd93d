"""Chapter 8's filter on a grid. The state's law is a row of masses, one for each node.

    predict    mass ← mass @ link           link[a, b] is the chance of going from node a to node b
    update     mass ← mass × likelihood     of the reading, at each node
    rescale    mass ← mass / total          and log(total) is that reading's term

A *moment* is a time with its readings. A `Layout` chooses the nodes, and makes the links.
"""

import math
from collections.abc import Iterable
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import scipy

from ..data.checks import require_room
from ..models.lamperti import Lamperti
from ..numerics.arrays import part
from ..numerics.tables import refine
from ..progress import progress
from ..types import Array
from .nodes.layout import Layout
from .nodes.mesh import Nodes

_NOTHING = np.zeros(1), np.ones(1)  # the nodes and masses before the first moment


class Laws(NamedTuple):
    """The law of the state at a run of moments: a row of nodes for each, and a row of masses."""

    moments: Any
    nodes: Nodes
    masses: Array

    @property
    def last(self) -> tuple[Array, Array]:
        """The nodes and masses at the last of the moments."""
        return self.nodes.z[-1], self.masses[-1]

    def mean_and_sd(self, scale: Lamperti) -> Array:
        """Return the mean of x at each of the moments, and its sd."""
        x = scale.x(self.nodes.z)
        mean = x[:, 0] + np.vecdot(self.masses, x - x[:, :1])
        return np.array([mean, np.vecdot(self.masses, (x - mean[:, None]) ** 2).clip(0) ** 0.5])


class Grid:
    """One pass of the filter, and of the smoother, over the nodes of a layout."""

    def __init__(self, layout: Layout) -> None:
        self.layout, self.windows = layout, layout.windows
        self.problem, self.scale = self.windows.problem, self.windows.scale
        self.laws: list[Laws] = []

    def filter(self, keep: bool = False) -> Array:
        """Return the log density of each moment's readings; if `keep`, store `laws` too."""
        terms, (z, mass), stored = np.empty(len(self.windows.t)), _NOTHING, 0
        for run in progress(self.layout.runs(), "filtering"):
            nodes = self.layout.nodes(run, z)
            masses, scales = self._likelihood(run, nodes)
            terms[run] = scales + np.log(_forward(mass, *self._links(run, z, nodes), masses))
            if not np.isfinite(terms[run]).all():
                row = self.windows.leaders[run[np.isfinite(terms[run]).argmin()]]
                raise FloatingPointError(
                    f"the reading at {self.problem.record.place(row)} is too far from what the "
                    "model predicts, or the coefficients are not finite on the way there"
                )
            laws = self._trimmed(Laws(run, nodes, masses))
            z, mass = laws.last
            if keep:
                require_room(stored := stored + 4 * masses.size, "The smoother", "Use fewer times.")
                self.laws.append(laws)
        if abs(terms[np.flatnonzero(self.windows.seen)[-1] + 1 :].sum()) > 0.1:
            raise FloatingPointError("the forecast runs out of every window")
        return terms

    def smooth(self) -> list[Laws]:
        """Return the laws given all the readings, from the filter's `laws` of one group.

        The links are made again, as they would take far more room than the masses.
        """
        smoothed, gain = [], np.ones(1)  # what the later readings multiply each node's mass by
        starts = [_NOTHING, *(laws.last for laws in self.laws)]
        for (z, mass), laws in progress([*zip(starts, self.laws)][::-1], "smoothing"):
            first, within = self._links(laws.moments, z, laws.nodes)
            links, before, masses = [first, *within], [mass, *laws.masses], laws.masses.copy()
            for k in reversed(range(len(masses))):
                masses[k] *= gain
                gain = links[k].dot(masses[k] / (before[k].dot(links[k]) + 1e-300))
            smoothed.append(laws._replace(masses=masses))
        return smoothed[::-1]

    def by_moment(self) -> list[tuple[Array, Array]]:
        """Return the filter's nodes and masses at each moment."""
        return [law for laws in self.laws for law in zip(laws.nodes.z, laws.masses)]

    def resolved(self, z: Array, mass: Array, gap: Array) -> tuple[Array, Array]:
        """Spread laws over nodes that are close enough for a link across a short `gap`."""
        factor = np.max(np.diff(z) / np.sqrt(gap), initial=0) / self.layout.mesh.spacing
        return refine(z, mass, math.ceil(factor * z.shape[-1])) if factor > 1 else (z, mass)

    @np.errstate(all="ignore")
    def sample(self, paths: int, rng: np.random.Generator) -> Array:
        """Draw the last state from its law, and each earlier one given the one after."""
        laws = self.by_moment()
        require_room(paths * (len(laws) + 2000), "The paths", "Ask for fewer times or paths.")
        drawn = np.empty((len(laws), paths))
        for i in progress(range(len(laws) - 1, -1, -1), "sampling"):
            z, mass = laws[i]
            if i < len(laws) - 1 and z[0] < z[-1]:
                z, mass = self.resolved(z, mass, self.windows.gap[i + 1])
                target = Nodes(drawn[None, i + 1], np.ones((1, paths)))
                mass = mass * self.layout.kernel.cross(np.array([i + 1]), z[None], target)[0].T
            z, mass = refine(z, mass, 6 * len(z))
            below = (mass.cumsum(axis=-1) < rng.random((paths, 1))).sum(axis=1)
            drawn[i] = np.interp(below + rng.random(paths) - 0.5, np.arange(len(z)), z)
        return self.scale.x(drawn)[self.windows.moment]

    def _links(self, run: Any, z: Array, nodes: Nodes) -> tuple[Array, Iterable[Array]]:
        """Return the link that leads into a run from the nodes `z`, and those within it."""
        (first,) = self.layout.links(run[:1], z[None], nodes.rows(slice(1)))
        return first, self.layout.links(run[1:], nodes.z[:-1], nodes.rows(slice(1, None)))

    def _trimmed(self, laws: Laws) -> Laws:
        """Drop the empty nodes at the ends of a wide moment, so that the next can be narrowed."""
        if not self.layout.wide[laws.moments[0]]:
            return laws
        least = laws.masses.max() * math.exp(-((self.layout.mesh.reach + 0.5) ** 2) / 2)
        held = np.flatnonzero(laws.masses >= least)
        kept = np.s_[:, held[0] : held[-1] + 1]
        return Laws(laws.moments, laws.nodes.rows(kept), laws.masses[kept])

    def _likelihood(self, run: Any, nodes: Nodes) -> tuple[Array, Array]:
        """Return the readings' likelihood at the nodes, scaled to peak at 1, and the log scale.

        At a moment that begins a group, it is multiplied by the masses of the start.
        """
        windows, record = self.windows, self.problem.record
        rows = np.arange(*windows.moment.searchsorted([run[0], run[-1] + 1]))
        x = self.scale.x(nodes.z)[windows.moment[rows] - run[0]]
        logs, sharp = np.zeros(x.shape), windows.readings.sharp[rows]
        noisy = record.seen[rows] & ~sharp
        if noisy.any():
            logs[noisy] = np.fmax(self.problem.log_density(rows[noisy, None], x[noisy]), -np.inf)
        if self.problem.start.value is not None:  # an exact reading of it adds nothing
            sharp = sharp & ~record.opens[rows]
        logs[sharp] = -np.log(self.scale.sigma(x[sharp]))  # from a density in z to one in x
        if len(rows) > len(run):
            logs = np.add.reduceat(logs, windows.leaders[run] - rows[0])
        top, opens = logs.max(axis=1), windows.opens[run]
        likelihood = np.exp(logs - top[:, None])
        if opens.any():
            likelihood[opens] *= self._start(run[opens], nodes.rows(opens))
        return likelihood, top

    def _start(self, moments: Any, nodes: Nodes) -> Array:
        """Return the masses of the start on the nodes of moments that begin a group."""
        problem, start = self.problem, self.problem.start
        if start.value is not None:
            return nodes.weights
        x = self.scale.x(nodes.z)
        flat = nodes.weights * self.scale.sigma(x)
        if not start.diffuse:
            return flat * np.exp(problem.start_law.logpdf(x))
        # A flat prior, scaled so that the first reading has likelihood 1.
        rows = self.windows.leaders[moments]
        y, sd = problem.values[rows], np.sqrt(part(problem.noise_var, rows))
        beyond_low, beyond_high = (scipy.special.ndtr((y - end) / sd) for end in self.scale.domain)
        return flat / (beyond_low - beyond_high)[:, None]


def _forward(mass: Array, first: Array, links: Any, masses: Array) -> Array:
    """Turn each row of `masses` from a likelihood into the filter's law; return the totals."""
    if masses.shape[1] == 1:  # the state is known each time, so there is nothing to carry
        totals = masses[:, 0] * np.append(mass.dot(first), links)
        masses[:] = 1
        return totals
    totals, ones = [], np.ones(masses.shape[1])
    for link, row in zip(chain([first], links), masses):
        row *= mass.dot(link)
        totals.append(total := row.dot(ones))
        row /= total
        mass = row
    return np.array(totals)
