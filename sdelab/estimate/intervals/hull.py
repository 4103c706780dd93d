"""One end of an interval: the furthest value on one side of the estimate that a test accepts.

The test accepts a value if the profile's root r lies between two limits. The accepted values can
come in pieces, so we walk outwards until none could be, and then work back to the last that is.
"""

import math
from collections.abc import Callable

from .profile import Point, Profile

# The limits of r under some parameters, or None if they cannot be found.
Limits = Callable[[Point], tuple[float, float] | None]
_LADDER = (2.0, 3.3, 6.0, 15.0, 60.0, 1000.0)  # in standard errors; the last stands for infinity
_HOPELESS = 1.9  # no limit is this far beyond the normal one


class Side:
    """The search for the end between the estimate and a `bound`: −∞, 0 or ∞.

    Attributes
    ----------
    simulated : bool
        Whether `limits` has answered every time. Where it does not, they are ±z.
    """

    def __init__(self, profile: Profile, bound: float, z: float, limits: Limits | None) -> None:
        self.profile, self.bound, self.z, self.limits = profile, bound, z, limits
        self.direction, self.stderr = 1 if bound > 0 else -1, profile.stderr
        self.tight, self.simulated = limits is None and profile.engine.closed_form, True
        self._found: dict[float, tuple[float, float]] = {}

    def end(self) -> float:
        """Return the outermost accepted value."""
        (centre, *points), ran_out = self._walk()
        rejected, rejected_limit = None, None
        if not ran_out and points[-1].value not in self._found:  # too far out to need testing
            rejected = points.pop()
        for before, point in reversed(list(zip([centre, *points], points))):
            limit = self._limit(point, flat=point.root < before.root + 0.15)
            if point.root <= limit and rejected:
                return self._refine(point, limit, rejected, rejected_limit)
            if point.root <= limit:  # accepted as far out as we can look
                return self.bound
            rejected, rejected_limit = point, limit
        limit = self.z if rejected_limit is None else rejected_limit
        if rejected is None or limit < 0:  # a short record can reject its own estimate
            return centre.value
        return self._refine(centre, limit, rejected, rejected_limit)

    def _walk(self) -> tuple[list[Point], bool]:
        """Step outwards until no value could be accepted; tell whether the range ran out first."""
        centre = self.profile.centre
        points = [centre]
        for k in _LADDER if centre.value != self.bound else ():
            value = centre.value + self.direction * k * self.stderr
            last = self.bound == 0 and k * self.stderr > 5 * centre.value
            if self.bound == 0:  # approach it in ratios, as a model seldom exists at 0 itself
                value = centre.value * (1e-3 if last else math.exp(-k * self.stderr / centre.value))
            points.append(point := self.profile.at(value, self.tight))
            if point.root > self.z + _HOPELESS:
                return points, False
            if point.root > 0.88 * k and (k > self.z + 1 or 1.4 < self._limit(point) < point.root):
                return points, False  # the profile is still a parabola, and r will keep growing
            if last:
                break
        return points, True

    def _limit(self, point: Point, flat: bool = False) -> float:
        """Return the largest |r| that is accepted on this side; reuse a nearby simulation."""
        near = [value for value in self._found if abs(value - point.value) < 0.3 * self.stderr]
        if not near or self.bound == 0 and not 0.8 < point.value / near[-1] < 1.25:
            found = self.limits(point) if self.limits else None
            self._found[point.value], near = found or (-self.z, self.z), [point.value]
            self.simulated &= bool(found)
        low, high = self._found[near[-1]]
        # Where the profile has levelled off or turned, the sign of r no longer means anything.
        if flat:
            return max(-low, high)
        return high if self.direction < 0 else -low

    def _refine(self, inner: Point, limit: float, outer: Point, outer_limit: float | None) -> float:
        """Close in on the value at which |r| meets its limit, by false position."""
        below, above, side = inner.root - limit, outer.root - (outer_limit or limit), 0
        tolerance = 1e-6 if self.tight else 0.03 if self.profile.engine.closed_form else 0.2
        for _ in range(60 if self.tight else 8):
            share = below / (below - above) if 0 < above < 1e3 else 0.5
            value = inner.value + share * (outer.value - inner.value)
            slope = (outer.root - inner.root) * self.stderr / abs(outer.value - inner.value)
            straight = 0.6 < slope < 1.6 and self._found
            if above < math.inf and min(-below, above) < tolerance * (3 if straight else 0.3):
                break
            point = self.profile.at(value, self.tight)
            excess = point.root - (self._limit(point) if point.root < self.z + _HOPELESS else limit)
            if excess <= 0:  # halving the stale end stops a curve from pinning it
                inner, below, above, side = point, excess, above / (2 if side < 0 else 1), -1
            else:
                outer, above, below, side = point, excess, below / (2 if side > 0 else 1), 1
        return value
