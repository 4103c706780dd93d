"""Lamperti's transform z = ∫ dx / σ(x), in a table. On that scale the diffusion is 1."""

import functools
import math

import numpy as np

from ..numerics.tables import Hermite, running_integral
from ..types import Array, Values
from .dynamics import Dynamics

_STEP = 0.0125
_U = _STEP * np.arange(-1440, 1441)
_SINH, _COSH = np.sinh(_U), np.cosh(_U) * _STEP


@functools.cache
def _gauss(size: int) -> list[tuple[float, float]]:
    """Return Gauss's nodes and weights for a mean over (0, 1)."""
    return [((x + 1) / 2, w / 2) for x, w in zip(*np.polynomial.legendre.leggauss(size))]


def spread_out(domain: tuple[float, float], centre: float, width: float) -> tuple[Array, Array]:
    """Return states that crowd within `width` of `centre` and reach far out, and their spacing.

    They approach an end of the domain geometrically, so that powers of the distance stay smooth.
    """
    low, high = domain
    if (low, high) == (-math.inf, math.inf):
        return centre + width * _SINH, width * _COSH
    below, above = centre - low, high - centre
    unit = min(width / min(below, above), 0.5)
    # The log odds of the distances to the two ends. Rounding blurs the way to any end but 0.
    least, most = -70 if low in (0, -math.inf) else -24, 70 if above == math.inf else 24
    odds = (unit * _SINH).clip(least, most)
    if math.inf in (below, above):
        end, sign = (low, 1) if above == math.inf else (high, -1)
        distance = min(below, above) * np.exp(sign * odds)
        return end + sign * distance, distance * unit * _COSH
    share = 1 / (1 + above / below * np.exp(-odds))
    return low + (high - low) * share, (high - low) * share * (1 - share) * unit * _COSH


def natural_domain(
    dynamics: Dynamics, centre: float, width: float, t: float
) -> tuple[float, float]:
    """Return the interval around `centre` on which the diffusion is a number other than zero."""
    low, high = dynamics.domain
    if dynamics.additive:
        return low, high
    sign = np.sign(dynamics.diffusion(np.array([centre]), t))

    def alive(x: Array) -> Array:
        return np.broadcast_to(dynamics.diffusion(x, t) * sign > 0, x.shape)

    if low < 0 < high and centre and not alive(np.zeros(1))[0]:
        low, high = (0.0, high) if centre > 0 else (low, 0.0)
    x, ends = spread_out((low, high), centre, width)[0], [low, high]
    for side, outwards in enumerate([x[len(x) // 2 :: -1], x[len(x) // 2 :]]):
        for _ in range(9):  # close in on the first place where it is not
            last = int(np.argmin(alive(outwards)))
            if not last:
                break
            ends[side] = outwards[last]
            outwards = np.linspace(outwards[last - 1], outwards[last], 64)
    return ends[0], ends[1]


def usable(x: Array, *tables: Array) -> tuple[slice, int]:
    """Return the odd run of `spread_out` states on which the tables are finite, and its origin."""
    good: Values = np.isfinite(np.array(tables)).all(axis=0)
    middle = len(x) // 2
    good[:middle] &= x[:middle] > x[0]
    good[middle:] &= x[middle:] < x[-1]
    below, above = (int(np.argmin(side) - 1) // 2 for side in (good[middle::-1], good[middle:]))
    if min(below, above) < 2:
        raise ValueError(
            f"The diffusion is zero, or a coefficient is not finite, at {x[middle]:g}."
        )
    return slice(middle - 2 * below, middle + 2 * above + 1), below


def potential(dynamics: Dynamics, states: tuple[Array, Array], t: float) -> tuple[Hermite, Array]:
    """Return ∫ 2b/σ² dx at the time t, and dx/σ² at its knots, from `spread_out` states."""
    x, dx = states
    sigma2 = np.broadcast_to(dynamics.diffusion(x, t) ** 2, x.shape)
    slope = 2 * dynamics.drift(x, t) / sigma2
    run, origin = usable(x, slope * dx, np.log(sigma2))
    integral = running_integral((slope * dx)[run], origin)
    return Hermite(x[run][::2], integral, slope[run][::2]), 2 * (dx / sigma2)[run][::2]


class Lamperti:
    """The map between x and z for the diffusion at the time `t`, most accurate around `centre`.

    Attributes
    ----------
    table : ndarray
        Increasing values of z that span its range.
    middle : float
        The z of `centre`.
    walled : bool
        Whether the lower end of the domain is a finite distance away. It is then at z = 0.
    """

    def __init__(self, dynamics: Dynamics, centre: float, width: float, t: float) -> None:
        self.dynamics, self.t, self.centre = dynamics, t, centre
        self.domain = natural_domain(dynamics, centre, width, t)
        x, dx = self._states = spread_out(self.domain, centre, width)
        sigma = np.broadcast_to(self.sigma(x), x.shape)
        run, origin = usable(x, dx / sigma, sigma)
        x, sigma, dz = x[run][::2], sigma[run][::2], (dx / sigma)[run]
        z, self.walled, self.base = running_integral(dz, origin), False, centre
        if self.domain[0] > -math.inf:
            distance = x[:2] - self.domain[0]  # there σ is a power of it, and z the complement
            power = 1 - math.log(sigma[1] / sigma[0]) / math.log(distance[1] / distance[0])
            self.walled = power > 0.1
        if self.walled:
            z = running_integral(dz, 0) + distance[0] / (sigma[0] * power)
            self.base = self.domain[0]
        # Where the end is a finite distance away, z stops growing long before x does.
        grows = np.diff(z) > 1e-11 * np.abs(z[1:])
        keep = np.append(grows, True) & np.append(True, grows)
        self.table, x, sigma = z[keep], x[keep], sigma[keep]
        self._x, self._z = Hermite(self.table, x, sigma), Hermite(x, self.table, 1 / sigma)
        self.middle = z[origin]

    def sigma(self, x: Array) -> Values:
        """Return dx/dz."""
        return np.abs(self.dynamics.diffusion(x, self.t))

    def x(self, z: Array) -> Array:
        """Return the states at `z`."""
        if self.dynamics.additive:
            return self.base + self.sigma(z) * z
        return self._x(z.clip(self.table[0], self.table[-1]))

    def z(self, x: Array) -> Array:
        """Return the places of the states `x`; those beyond the table go to its ends."""
        if self.dynamics.additive:
            return ((x - self.base) / self.sigma(x)).clip(self.table[0], self.table[-1])
        x = np.clip(x, self._z.knots[0], self._z.knots[-1])
        z = self._z(x)
        return z + (x - self.x(z)) / self.sigma(x)  # a Newton step, to undo `self.x` exactly

    def speed(self, z: Array, t: Values) -> Values:
        """Return the diffusion of z, which is 1 unless σ depends on the time."""
        if not self.dynamics.timed_diffusion:
            return 1.0
        x = self.x(z)
        return np.abs(self.dynamics.diffusion(x, t)) / self.sigma(x)

    def frozen(self, z: Array, t: Values) -> Array:
        """Return the places of `z` on the scale of the diffusion frozen at another time."""
        if not self.dynamics.timed_diffusion:
            return z
        return z * sum(weight / self.speed(share * z, t) for share, weight in _gauss(12))

    def densities(self, z: Array, t: float) -> tuple[Array, Array]:
        """Return the logs of the speed and scale densities of z, with time frozen at t."""
        x = self.x(z)
        integral, stretch = potential(self.dynamics, self._states, t)[0](x), np.log(self.sigma(x))
        return stretch + integral - np.log(self.dynamics.diffusion(x, t) ** 2), stretch - integral

    def drift(self, z: Array, t: Values, step: Values, span: Values = None) -> Array:
        """Return b/σ − σ′/2, the drift on Lamperti's scale, differencing over `step` in z.

        With a `span`, b is averaged over that length of time around t.
        """
        dynamics, x = self.dynamics, self.x(z)
        sigma = np.abs(dynamics.diffusion(x, t))
        if dynamics.timed and span is not None:
            b = sum(w * dynamics.drift(x, t + span * (share - 0.5)) for share, w in _gauss(3))
        else:
            b = dynamics.drift(x, t)
        pull = (b + np.zeros(x.shape)) / sigma  # b may be one number
        if dynamics.additive:
            return pull
        room = np.minimum(x - self.domain[0], self.domain[1] - x)
        delta = np.minimum(step * sigma, 1e-3 * room)
        above, below = x + delta, x - delta
        rise = dynamics.diffusion(above, t) ** 2 - dynamics.diffusion(below, t) ** 2
        return pull - rise / (4 * sigma * (above - below))
