"""Where the state can be at each reading, on Lamperti's scale, and how sharp its law is there.

A window is the part of the process's own range that the reading allows. It is only a forecast:
the quadrature checks it by trying wider ones.
"""

import math
from typing import Any

import numpy as np
import scipy

from ...models.lamperti import Lamperti
from ...models.problem import Problem
from ...types import Array
from .mesh import LEVELS
from .motion import Motion
from .readings import normal_readings, other_readings

_GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples sample the times without keeping to any season
_STEPS_PER_RELAXATION = 1.5  # at level 0
_NOTHING = 1e-4  # a gap whose variance is this share of the noise's can be left out


class Windows:
    """The windows of a scalar problem, at its moments: sets of rows at practically one time.

    Attributes
    ----------
    leaders, moment : ndarray of int
        The first row of each moment, and the moment of each row.
    t, gap, opens, seen : ndarray
        For each moment: its time, the gap before it, whether it begins a group, and has a reading.
    precision : ndarray
        For each moment, one over the variance of its readings on the scale.
    readings, motion
        What the readings allow, and what the process does.
    pace, pull : float
        The number of steps per unit time that the drift calls for, and its size at the readings.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem, record, dynamics = problem, problem.record, problem.dynamics
        shares = (np.arange(16 if dynamics.timed else 1) * _GOLDEN + 0.5) % 1
        times = record.t.min() + shares * np.ptp(record.t)
        self.scale = scale = Lamperti(dynamics, *self._centre(times[0]), times[0])
        self.motion = motion = Motion(scale, problem, times)
        self._visited = scale.middle, scale.middle
        if problem.normal:
            self.readings = normal_readings(problem, scale, motion.fastest)
        else:
            self.readings = other_readings(problem, scale, self.span(LEVELS[-1][0]))

        # The least that the readings ask of the state: the nearest points of their cores.
        low, high = self.readings.core[:, record.seen]
        asked = np.clip(scale.middle, low, high)
        self._visited = asked.min(initial=scale.middle), asked.max(initial=scale.middle)
        bulk = self.span(1.0)
        typical = (asked + ((low + high) / 2).clip(*bulk)) / 2
        self.pace = _STEPS_PER_RELAXATION * math.sqrt(np.mean(motion.stiffness(typical) ** 2))
        self.pull = motion.pull(typical).max()

        new = self._begins_moment(np.minimum(self.readings.sd, (bulk[1] - bulk[0]) / 6))
        self.leaders, self.moment = np.flatnonzero(new), new.cumsum() - 1
        self.t, self.opens = record.t[new], record.opens[new]
        self.gap = record.gaps if new.all() else np.diff(self.t, prepend=0) * ~self.opens
        self.seen = np.logical_or.reduceat(record.seen, self.leaders)
        self.precision = np.add.reduceat(self.readings.sd**-2.0, self.leaders)
        if problem.start.law is not None:
            sds = 2 if problem.start.normal else 6  # any other law may have finer features
            self.precision[self.opens] += (sds / np.ptp(self._start(1.0))) ** 2

    def _centre(self, t: float) -> tuple[float, float]:
        """Return a typical state, and the size of a typical change."""
        problem, dynamics = self.problem, self.problem.dynamics
        if problem.normal:
            seen = problem.values[problem.record.seen]
            centre, width = np.median(seen), seen.std() / 4
            visited = np.array([centre, problem.start.value or centre])
            if dynamics.bounded:
                centre = dynamics.interior(centre, 0.01 * width or 0.01)
            elif not np.prod(np.sign(dynamics.diffusion(visited, t) * np.ones(2))) > 0:
                centre = problem.start.value or np.abs(seen).mean()  # noise hid the state's side
        else:
            centre, width = problem.first_guess(), 0.0
            centre = dynamics.interior(centre, 0.1 * (centre in dynamics.domain))
        sigma = abs(float(np.mean(dynamics.diffusion(np.array([centre]), t))))
        return float(centre), float(width) or sigma * math.sqrt(problem.record.mean_gap)

    def _begins_moment(self, blur: Array) -> Any:
        """Tell which rows do. A gap that is nothing beside the `blur` would only cost nodes."""
        record = self.problem.record
        gaps, blur = record.gaps[1:], np.minimum(blur[1:], blur[:-1]) / self.motion.fastest
        nothing = np.minimum(_NOTHING * blur**2, record.mean_gap / 50)
        tiny = (gaps <= nothing) & ~record.opens[1:]
        # Many such gaps in a row add up to something, so a new moment begins whenever they do.
        total = np.cumsum(np.where(tiny & (nothing > 0), gaps / nothing, 0))
        total -= np.maximum.accumulate(np.where(tiny, 0, total))
        return np.append(True, ~tiny | (np.diff(np.floor(total), prepend=0) > 0))

    def _start(self, reach: float) -> Array:
        """Return the window of the start."""
        problem, scale, law = self.problem, self.scale, self.problem.start.law
        if law is not None:
            tail = scipy.special.ndtr(-reach)
            return scale.z(np.array([law.ppf(tail), law.isf(tail)]))
        if not problem.start.diffuse:
            return scale.z(np.full(2, problem.first_guess()))
        low, high = self.readings.allowed(reach)[:, problem.record.first]
        end = scale.domain[0]
        if not scale.walled and end > -math.inf:
            # That end is infinitely far away, but a flat prior has next to no mass near it.
            near = end + (scale.x(high).min() - end) * math.exp(-1.8 * reach)
            low = np.maximum(low, scale.z(np.array([near])))
        return np.array([low.min(), high.max()])

    def span(self, reach: float) -> tuple[float, float]:
        """Return the whole path's range, which holds the start and what the readings ask."""
        low, high = self._start(reach)
        return self.motion.span(min(low, self._visited[0]), max(high, self._visited[1]), reach)

    def ends(self, reach: float, span: tuple[float, float]) -> Array:
        """Return each moment's window."""
        start, seen = self.problem.start, self.problem.record.seen
        low, high = np.where(seen, self.readings.allowed(reach), [[-math.inf], [math.inf]])
        low, high = np.maximum.reduceat(low, self.leaders), np.minimum.reduceat(high, self.leaders)
        ends = np.array([np.minimum(low, high), np.maximum(low, high)]).clip(*span)
        if start.value is not None:
            ends[:, self.opens] = self._start(reach)[:, None]
        elif start.law is not None:
            cut = ends[:, self.opens].clip(*self._start(reach))
            ends[:, self.opens] = np.where(cut[0] < cut[1], cut, ends[:, self.opens])
        ends = ends if self.problem.normal else self._reachable(ends, reach)
        return self._bridged(ends, reach).clip(*span)

    def _reachable(self, ends: Array, reach: float) -> Array:
        """Cut each window to what the one before can reach. A low count allows any lower state."""
        margin = self.motion.widen(ends[0], ends[1], self.gap, reach)[1] - ends[1]
        total = np.where(self.opens, np.ptp(ends), margin).cumsum()
        low = np.maximum.accumulate(ends[0] + total) - total
        high = np.minimum.accumulate(ends[1] - total) + total
        cut = np.clip([low, high], *ends)
        return np.where((cut[0] + margin < cut[1]) & (np.abs(cut - ends) > margin), cut, ends)

    def _bridged(self, ends: Array, reach: float) -> Array:
        """Narrow the window of each missing reading to a bridge between its neighbours."""
        known, index = self.seen | self.opens, np.arange(len(self.t))
        if known.all():
            return ends
        before = np.maximum.accumulate(np.where(known, index, 0))
        after = np.minimum.accumulate(np.where(self.seen, index, len(index))[::-1])[::-1]
        inner = ~known & (after < len(index))
        before, after = before[inner], after[inner]
        early, late = self.t[inner] - self.t[before], self.t[after] - self.t[inner]
        low, high = (late * ends[:, before] + early * ends[:, after]) / (early + late)
        ends[:, inner] = self.motion.widen(low, high, early * late / (early + late), reach)
        return ends

    def finest(self, ends: Array, pace: float) -> Array:
        """Return the sd of the finest feature in each window, from its readings and its gaps."""
        of_gap = np.where(self.opens, 0, np.maximum(1 / self.gap, pace))
        of_gaps = np.where(self.opens, pace, of_gap) + np.append(of_gap[1:], 0)
        return (self.precision + of_gaps / self.motion.speeds(*ends)[0] ** 2) ** -0.5
