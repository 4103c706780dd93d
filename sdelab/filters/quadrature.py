"""The filter of chapter 8 on a grid, for any scalar model, refined until it has converged.

The state's law at each reading is a set of masses on nodes. A matrix carries them to the next
reading's nodes, and the reading's likelihood reweights them. Each level halves the time steps
and widens and tightens the nodes, and the change from one level to the next estimates the error.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..models.problem import Problem
from ..numerics.tables import refine
from ..types import Array
from .engine import Engine, States
from .grid import Grid
from .grid_residuals import residuals
from .nodes.layout import Layout
from .nodes.mesh import LEVELS
from .nodes.windows import Windows

MAX_READINGS = 10**6
TOLERANCE = 0.01  # in the log-likelihood, for every 1,000 readings
_SD_TOLERANCE = 0.003  # in a state's mean and sd, as a share of that sd; it grows likewise
# A search follows the coarsest level that is this close to the converged log-likelihood. An error
# so small, and smooth, moves the peak by a few hundredths of a standard error.
SLACK = 0.03
# A search strays into absurd models, on which one pass could take minutes. It is refused any that
# costs so many times more than the model that it planned for, and so much for each moment.
_MAX_GROWTH, _THRIFT = 100, 20_000

Job = Callable[[Grid], tuple[Array, ...]]  # it returns log densities, and perhaps means and sds


class Plan(NamedTuple):
    """The steps per unit time at level 0, the level to use, and what that cost."""

    pace: float
    level: int
    cost: float

    def pace_for(self, windows: Windows) -> float:
        """Keep the pace, since a change makes the likelihood jump, unless it is far too slow."""
        if self.pace > windows.pace / 2:
            return self.pace
        gap = windows.problem.record.mean_gap
        return float(np.exp2(np.round(np.log2(windows.pace * gap))) / gap)


SCOUT = Plan(0.0, 0, 0.0)  # the roughest form, for sifting models that may be absurd


class Quadrature(Engine):
    """Any scalar process, observation and start."""

    kind = "quadrature"
    closed_form = False
    probe = 0.04
    plan_first = True

    def __init__(self, problem: Problem, plan: Plan | None = None) -> None:
        super().__init__(problem, plan)
        if not problem.normal and not hasattr(problem.observation, "law"):
            raise ValueError("Quadrature needs the observation as a distribution, in a StateSpace.")
        if len(problem.values) > MAX_READINGS:
            raise ValueError(
                f"Quadrature takes at most {MAX_READINGS:,} readings, not {len(problem.values):,}. "
                'Use part of the record, or method="linearised" if the readings are exact.'
            )
        self.follow = plan

    def _converge(self, problem: Problem, run: Job) -> tuple[Any, Grid]:
        """Return what `run` finds once two levels agree, or at the level planned; and the grid."""
        plan, windows = self.follow, Windows(problem)
        pace = plan.pace_for(windows) if plan else windows.pace
        budget = max(_MAX_GROWTH * plan.cost, _THRIFT * len(windows.t)) if plan else math.inf
        lowest, allowed = plan.level if plan else 0, TOLERANCE * max(1, problem.nobs / 1000)
        found: dict[int, tuple[Array, ...]] = {}
        for level in range(lowest, 1 if plan is SCOUT else len(LEVELS)):
            layout = Layout(windows, pace, level)
            if layout.cost > budget:
                raise ValueError("it needs too many nodes")
            try:
                found[level] = best = run(grid := Grid(layout))
            except FloatingPointError as failure:  # wider windows may yet reach that reading
                trouble = str(failure)
                if level >= lowest + (4 if found else 2):
                    break
                continue
            error = _change(best, found[level - 1], level) if level - 1 in found else math.inf
            if level == 1 and not layout.kernel.exact:
                # Level 0 is not extrapolated, and its steps have four times the error of these.
                # A shared grid's may be finer than that, so there it is trusted less.
                error /= 2 if layout.can_share else 4
            if plan or error < allowed:
                near = min(k for k in found if _change(found[k], best, level) < SLACK)
                self.plan = Plan(pace, near, layout.cost)
                return best, grid
            trouble = f"its error is still about {error:.2g}"
        raise ValueError(trouble)

    def _refined(self, problem: Problem, run: Job) -> tuple[Any, Grid]:
        try:
            with np.errstate(all="ignore"):
                return self._converge(problem, run)
        except ValueError as cause:
            plain = problem.exact and problem.record.complete
            other = 'Pass method="linearised"' if plain else "Use sdelab.particle_filter"
            raise ValueError(
                f"Quadrature cannot reach a converged answer: {str(cause).rstrip('.')}. Check the "
                f"data, and that the coefficients are smooth. {other} for an approximate one."
            ) from None

    def loglik(self) -> float:
        """Return the log-likelihood."""
        sparse = self.problem.on(self.problem.record.sparse)
        return float(self._refined(sparse, lambda grid: (grid.filter(),))[0][0].sum())

    def states(self, smoothed: bool) -> States:
        """Return the moments of the masses, after a backward pass if `smoothed`."""

        def run(grid: Grid) -> tuple[Array, ...]:
            total = grid.filter(keep=True).sum(keepdims=True)
            runs = grid.smooth() if smoothed else grid.laws
            return total, *np.hstack([laws.mean_and_sd(grid.scale) for laws in runs])

        ((total,), mean, sd), self.grid = self._refined(self.problem, run)
        rows, sampler = self.grid.windows.moment, self.grid.sample if smoothed else None
        return States(mean[rows], sd[rows], float(total), sampler)

    def mixtures(self, rows: Any) -> tuple[Array, Array]:
        """Return close states and their probabilities, for these rows of the last `states`."""
        laws = self.grid.by_moment()
        wanted = (laws[moment] for moment in self.grid.windows.moment[rows])
        z, mass = np.transpose([refine(z, mass, 300) for z, mass in wanted], (1, 0, 2))
        return self.grid.scale.x(z), mass

    def residuals(self) -> Array:
        """Return the normal score of each reading under its prediction."""
        sparse = self.problem.on(self.problem.record.sparse)
        return residuals(self._refined(sparse, lambda grid: (grid.filter(keep=True),))[1])


def _change(new: tuple[Array, ...], old: tuple[Array, ...], level: int) -> float:
    """Return the change in the log-likelihood, or in a mean or sd if that counts for more."""
    terms = new[0] - old[0]
    changes = [abs(terms.sum())]
    # Large changes can cancel by chance. But high levels are reached mostly for outliers, where a
    # window's edge moves weight from one term to the next without changing the total.
    if level <= 2:
        changes.append(math.sqrt(terms @ terms))
    if len(new) > 1:
        _, mean, sd = new
        negligible = _SD_TOLERANCE * sd + 1e-9 * np.abs(mean) + 1e-300
        changes.append(TOLERANCE * np.max(np.abs(np.subtract(new[1:], old[1:])) / negligible))
    return max(changes)
