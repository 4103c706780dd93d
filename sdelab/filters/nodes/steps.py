"""One short step of any scalar process, as a matrix between two sets of nodes.

On Lamperti's scale the process is dz = r dt + dW. A step h is the trapezoid rule,
z₁ − d(z₁) = z₀ + d(z₀) + √h ξ with d ≈ h r / 2, whose error falls as h². Beside a wall where
r ≈ c/z, that part is taken out of r, and a Bessel process's exact step takes the place of √h ξ.
Arrays have a first axis over the gaps.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ...models.lamperti import Lamperti
from ...numerics.densities import noncentral_logpdf
from ...types import Array, Values
from .mesh import Nodes

_THREE = np.reshape([-1, 0, 1], (3, 1, 1))


class Gaps(NamedTuple):
    """Gaps that are to be crossed, each with a row of nodes on either side."""

    t: Array  # when it begins
    length: Array
    steps: Any
    source: Array
    target: Array
    weights: Array  # of the targets
    low: Array  # the two ends of a window that the paths stay in
    high: Array
    speed: Array  # the least diffusion of z in that window

    def rows(self, i: Any) -> "Gaps":
        """Return some of the gaps."""
        return Gaps(*(field[i] for field in self))


class Ends(NamedTuple):
    """Nodes as a step's start, z + d, and as its end, z − d, with their weights; all over √h."""

    leave: Array
    arrive: Array
    weights: Array


def repulsion(scale: Lamperti, times: Array) -> float | None:
    """Return c if, at all these times, the drift near a wall is c/z + kz, as CIR's is."""
    if not scale.walled:
        return None
    z, t = 0.005 * scale.middle * np.array([1, 2, 4]), times[:, None]
    one, two, four = np.atleast_2d(scale.frozen(z, t) * scale.drift(z, t, 1e-3 * z)).T
    c, misfit = one - (two - one) / 3, np.abs(four - 5 * two + 4 * one)
    fits = np.all(misfit < 0.1 * np.abs(four - two) + 1e-6) and np.ptp(c) < 1e-4
    return float(c[0]) if fits and -0.5 < c[0] < 10 else None  # a stronger push keeps paths away


class Step:
    """Steps of length `h`, a column; `c` is the repulsion to take out of the drift, if any."""

    def __init__(self, scale: Lamperti, h: Array, c: float | None) -> None:
        self.scale, self.h, self.root, self.c = scale, h, np.sqrt(h), c

    def ends(self, nodes: Nodes, t: Values) -> Ends:
        """Shift the nodes by half a step's drift, with the time frozen at `t`."""
        scale, z, speed = self.scale, nodes.z, self.scale.speed(nodes.z, t)
        sd = self.root * speed
        # What is left of r without c/z is odd in z. It cancels near 0, so is scaled from outside.
        safe = z if self.c is None else np.maximum(z, 0.03 * sd)
        delta = np.minimum(0.02 * sd, safe / 8) if scale.walled else 0.02 * sd
        three = safe + _THREE * delta
        r = scale.drift(three, t, delta, self.h)
        if self.c is not None:
            r -= self.c / scale.frozen(three, t)
        below, d, above = self.h / 2 * r
        unit = delta / speed
        tilt, bend = (above - below) / (2 * unit), (above - 2 * d + below) / (unit * unit)
        damping = 1 / np.sqrt(1 + tilt * tilt)  # keeps z ± d increasing where the drift is steep
        slope = damping * tilt * (1 - d * bend * damping * damping)
        d = d * damping if self.c is None else d * damping * z / safe
        # Where the drift is too rough for a step, the Jacobian must at least stay positive.
        w, jacobian = scale.frozen(z, t), np.maximum(1 - slope, 0.02) / speed
        return Ends((w + d) / self.root, (w - d) / self.root, nodes.weights * jacobian / self.root)

    def matrix(self, start: Ends, end: Ends) -> Array:
        """Return the probability of a step from each node of `start` to each of `end`."""
        a, b = start.leave[:, :, None], end.arrive[:, None]
        if self.c is not None:
            logs = noncentral_logpdf(b * b, 2 * self.c + 1, a * a)
            return np.exp(logs) * (2 * np.abs(b) * end.weights[:, None])
        density = b - a  # most of the time goes here, so it works in place
        density *= density
        density *= -0.5
        np.exp(density, density)
        density *= end.weights[:, None] / math.sqrt(2 * math.pi)
        return density
