"""A survey of a likelihood's peaks, made on a cheap form of it."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, combinations
from typing import NamedTuple

import numpy as np

from ...filters.engine import Engine
from ...filters.quadrature import SCOUT
from ...numerics.newton import PROBE, Peak, climb, confirm
from ...types import Array, Params
from ..objective import Coordinates, Likelihood
from .cycles import tuned
from .scouts import Scout, has_tangent
from .starts import natural_scales, rival_starts, sweep
from .units import filled_in, in_natural_units


class Lead(NamedTuple):
    """A place from which to polish, and the axes of the peak that a scout saw there."""

    params: Params
    axes: Array | None = None


def explore(likelihood: Likelihood, start: Params, known: set[str], engine: Engine) -> list[Lead]:
    """Return the best peak, and any close rival. The `known` values in `start` mean something."""
    survey = _Survey(likelihood, engine)
    settled = survey.set_out(start, known)
    if not survey.ranked():
        return [Lead(start)]
    if not settled:
        survey.visit_rivals()
        survey.try_swaps()
    if has_tangent(engine):
        survey.judge(replace(likelihood, plan=SCOUT))
    top, *rest = survey.ranked()
    # A stand-in can misjudge two peaks that are nearly level, or miss one that is there.
    ceiling = top.value - 0.03 * top.converged
    rivals = [peak for peak in rest if peak.converged and top.value - 3 < peak.value < ceiling]
    best = [top] if settled else [top, *rivals[:1]]
    return [Lead(survey.f.params(peak.x), peak.axes if peak.converged else None) for peak in best]


class _Survey:
    """The ends of the climbs so far. A `cheap` scout can afford thousands of evaluations."""

    def __init__(self, likelihood: Likelihood, engine: Engine) -> None:
        self.scout, self.problem = Scout.like(likelihood), engine.problem
        self.f, self.cheap = Coordinates(self.scout), engine.closed_form or has_tangent(engine)
        self.probe, self.enough = (PROBE, 1e-3) if self.cheap else (engine.probe, 0.02)
        self.natural = in_natural_units(likelihood, self.problem)
        self.scales = natural_scales(likelihood)
        self.peaks: list[Peak] = []
        self.tried: list[Params] = []

    def ascend(self, params: Params) -> None:
        """Climb from one start, and note where it leads."""
        if params not in self.tried:
            self.tried.append(params)
            peak = climb(self.f, self.f.vector(params), None, self.probe, self.enough, self.peaks)
            old = any(peak is other for other in self.peaks)
            self.peaks.append(peak if old else confirm(self.f, peak, self.probe))

    def ranked(self) -> list[Peak]:
        """Return the ends, best first. Ties go to a true peak, and then to the earliest."""
        ends = [(i, peak) for i, peak in enumerate(self.peaks) if peak.value > -math.inf]
        ends.sort(key=lambda end: 1e-3 * end[0] / len(self.peaks) - _merit(end[1]))
        return [peak for _, peak in ends]

    def set_out(self, start: Params, known: set[str]) -> bool:
        """Climb from starts of several kinds; tell whether that has settled it."""
        first = filled_in(start, known, self.natural)
        cycle = tuned(self.scout, first, known, self.problem)
        # Aliases tie, and the earliest wins: a guessed period, or else the periodogram's.
        guessed = known - set(self.scout.roles.name.values())
        leaders = [first, *cycle] if guessed else [*cycle, first]
        dated = self.problem.seasonal and self.cheap and not cycle
        for params in chain(leaders, self._more_starts(start, known, first, dated)):
            self.ascend(params)
            # Systems are slow to evaluate, so stop when a second start confirms the best peak.
            best = self.ranked()[:2] if self.problem.names else []
            if len(best) == 2 and best[0].converged and best[0].value - best[1].value < 0.01:
                # Two components hold one swing. If the periodogram led there, seek no other.
                led = cycle and self.peaks[self.tried.index(cycle[0])].value > best[0].value - 0.01
                return bool(led) and len(self.problem.names) == 2
        return False

    def _more_starts(
        self, start: Params, known: set[str], first: Params, dated: bool
    ) -> Iterator[Params]:
        unknown = [name for name in start if name not in known]
        for params in self.natural if self.cheap or unknown else []:
            yield params
            yield self._around(params, {})
        if dated:  # any parameter may be the time of an event
            middle = float(np.median(self.scout.record.t))
            yield from (self._around(first, {name: middle}) for name in unknown)
        # Numbers that are built into the family can mislead the analysis of its units.
        yield sweep(self.scout, start, unknown or list(start), self.scales, self.cheap)

    def _around(self, params: Params, held: Params) -> Params:
        """Set some parameters, and find better sizes for the rest."""
        rest = [name for name in params if name not in held]
        return sweep(self.scout, params | held, rest, self.scales, False)

    def visit_rivals(self) -> None:
        """Climb the other peaks that lie along each parameter's line through the best."""
        others = self.natural[1:2]
        for _ in range(3 * self.cheap):
            top = self.ranked()[0]
            for centre in [self.f.params(top.x), *others]:
                for params in rival_starts(self.scout, centre, self.problem.seasonal):
                    self.ascend(params)
                    if self.peaks[-1].value < top.value - 50:  # the rest are less promising still
                        break
            others = []
            if self.ranked()[0].value < top.value + 0.1:
                break

    def try_swaps(self) -> None:
        """Exchange two parameters that have the same units, as a rise and a decay often allow."""
        if not (self.natural and self.cheap):
            return
        top, (one, other, *_) = self.f.params(self.ranked()[0].x), self.natural
        for a, b in combinations(top, 2):
            if math.isclose(one[a] * other[b], one[b] * other[a], rel_tol=1e-3):
                self.ascend(self._around(top, {a: top[b], b: top[a]}))

    def judge(self, likelihood: Likelihood) -> None:
        """Measure the best ends again. A tangent can fit well where it is a poor likeness."""
        f = Coordinates(likelihood)
        distinct = list({round(peak.value, 1): peak for peak in self.ranked()[::-1]}.values())
        judged = [peak._replace(value=f(peak.x)) for peak in distinct[-6:]]
        if max(peak.value for peak in judged) > -math.inf:
            self.peaks = judged


def _merit(peak: Peak) -> float:
    return peak.value + 0.01 * peak.converged
