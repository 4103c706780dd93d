"""Posteriors on a grid."""

import math
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..data.checks import choose, column, confidence, require_finite, require_room
from ..progress import progress
from ..results import Report, Table, digits, summary_row
from ..types import Array, Params, Values

_HIDDEN = 0.05  # the mass beyond an edge, as a share of the grid's, that spoils a summary
_COARSE = 0.53  # the sum of the points' squared masses, when under two of them hold the posterior


class UnresolvedGrid(UserWarning):
    """A grid is too narrow or too coarse for the summary that was asked of it."""


def _trapezoid_weights(axis: Array) -> Array:
    half = np.diff(axis) / 2
    return np.append(half, 0) + np.append(0, half)


def _highest(axes: dict[str, Array], table: Array) -> Params:
    return _point(axes, np.unravel_index(table.argmax(), table.shape))


def _point(axes: dict[str, Array], place: Iterable[Any]) -> Params:
    return {name: float(axis[i]) for (name, axis), i in zip(axes.items(), place)}


@dataclass(frozen=True, repr=False, eq=False)
class GridPosterior(Report):
    """A posterior density on a grid, normalised by the trapezoid rule.

    Attributes
    ----------
    axes : dict
        The grid of each parameter.
    density : ndarray
        The density, with one axis for each parameter, in the order of `axes`.
    log_evidence : float
        The log of the normalising constant: the integral of prior × likelihood over the grid.
    cut_off : dict
        For each parameter whose posterior runs on past an end of its grid, that end. The summaries
        are then NaN, with a warning, as the spread is if the grid is too coarse to show it.
    """

    axes: dict[str, Array]
    density: Array
    log_evidence: float
    cut_off: dict[str, float]

    @property
    def map(self) -> dict[str, float]:
        """The grid point of highest density."""
        return _highest(self.axes, self.density)

    def marginal(self, name: str) -> Array:
        """Return one parameter's density on ``axes[name]``, with the others integrated out."""
        choose(name, "name", self.axes)
        density = np.moveaxis(self.density, list(self.axes).index(name), 0)
        for other in reversed(self.axes):
            if other != name:
                density = density @ _trapezoid_weights(self.axes[other])
        return density

    def _trouble(self, name: str | None) -> str:
        """Say why the grid cannot give any summary or, if a parameter is named, its spread."""
        for other, end in self.cut_off.items():
            return f"The posterior runs past the edge at {other} = {end:g}: widen that grid."
        if name is not None:
            masses = self.marginal(name) * _trapezoid_weights(self.axes[name])
            if masses @ masses > _COARSE:
                around = f"use a finer one around {self.map[name]:g}"
                return f"The posterior of {name} is narrower than the grid's step: {around}."
        return ""

    def _resolves(self, name: str | None) -> bool:
        if trouble := self._trouble(name):
            warnings.warn(trouble, UnresolvedGrid, stacklevel=3)
        return not trouble

    def mean(self, name: str) -> float:
        """Return one parameter's posterior mean."""
        mean = float(np.trapezoid(self.marginal(name) * self.axes[name], self.axes[name]))
        return mean if self._resolves(None) else math.nan

    def sd(self, name: str) -> float:
        """Return one parameter's posterior standard deviation."""
        if not self._resolves(name):
            return math.nan
        squares = (self.mean(name) - self.axes[name]) ** 2
        return math.sqrt(np.trapezoid(self.marginal(name) * squares, self.axes[name]))

    def interval(self, name: str, level: float = 0.95) -> tuple[float, float]:
        """Return the credible interval that leaves the same probability in each tail."""
        density, axis, tail = self.marginal(name), self.axes[name], (1 - confidence(level)) / 2
        below = np.append(0, np.cumsum(np.diff(axis) * (density[1:] + density[:-1]) / 2))
        low, high = np.interp([tail, 1 - tail], below, axis)
        return (float(low), float(high)) if self._resolves(name) else (math.nan, math.nan)

    def _table(self) -> Table:
        rows = [
            [name, f"peak at {digits(self.map[name])}", "", "unresolved"]
            if self._trouble(name)
            else summary_row(name, self.mean(name), self.sd(name), self.interval(name))
            for name in self.axes
        ]
        size = " x ".join(map(str, self.density.shape))
        title = f"Posterior on a grid of {size}; log evidence {self.log_evidence:.2f}"
        troubles = dict.fromkeys(filter(None, map(self._trouble, self.axes)))
        if troubles:
            title += ". " + " ".join(troubles)
        return title, ["", "mean", "sd", "95% interval"], rows


def grid_posterior(
    log_density: Callable[..., Values], /, vectorised: bool = False, **axes: ArrayLike
) -> GridPosterior:
    """Evaluate a posterior on a grid and normalise it. The grid must hold the posterior.

    Parameters
    ----------
    log_density : callable
        The log of prior × likelihood, as a function of keyword parameters. It may return −∞. It is
        also tried past any edge of the grid where it is high, to see if the posterior runs on.
    vectorised : bool
        Call the function once, with arrays that broadcast to the whole grid. By default it is
        called at each point with floats.
    **axes : array_like
        The increasing grid of each parameter.

    Examples
    --------
    >>> posterior = grid_posterior(lambda a: -((a - 1) ** 2) / 8, a=np.linspace(-20, 20, 201))
    >>> round(posterior.mean("a"), 6), round(posterior.sd("a"), 6)
    (1.0, 2.0)
    """
    grids = {name: column(values, name).copy() for name, values in axes.items()}
    if not grids:
        raise ValueError("Give each parameter's grid by name, as in rate=np.linspace(0, 2, 100).")
    for name, grid in grids.items():
        require_finite(grid, name)
        if len(grid) < 2 or np.diff(grid).min() <= 0:
            raise ValueError(f"The grid of {name} must increase, and have at least two points.")
    shape = tuple(map(len, grids.values()))
    require_room(4 * math.prod(shape), "The grid", "Use fewer points, or sdelab.metropolis.")
    if vectorised:
        mesh = np.meshgrid(*grids.values(), indexing="ij", sparse=True)
        logs = np.broadcast_to(log_density(**dict(zip(grids, mesh))), shape)
    else:
        logs = np.empty(shape)
        for flat in progress(range(logs.size), "grid"):
            place = np.unravel_index(flat, shape)
            logs[place] = log_density(**_point(grids, place))

    top = logs.max()
    if not math.isfinite(top):
        raise ValueError(
            f"The log density is {top} at {_highest(grids, logs)}. It must be finite somewhere on "
            "the grid, and -inf wherever the parameters are impossible."
        )
    mass = density = np.exp(logs - top)  # subtracting the maximum first avoids underflow
    for grid in reversed(grids.values()):
        mass = mass @ _trapezoid_weights(grid)
    posterior = GridPosterior(grids, density / mass, float(top + np.log(mass)), {})
    _find_cuts(posterior, log_density, vectorised)
    return posterior


def _find_cuts(posterior: GridPosterior, log_density: Callable[..., Values], arrays: bool) -> None:
    """Note each edge that hides a large share of the posterior, judged along one line past it."""

    def height(point: dict[str, float]) -> float:
        try:
            with np.errstate(all="ignore"):
                value = log_density(**{n: np.array([v]) if arrays else v for n, v in point.items()})
        except (ValueError, ArithmeticError, LookupError):  # there is no model there
            return -math.inf
        return float(np.fmax(value, -math.inf).item()) if np.size(value) == 1 else math.nan

    for k, (name, axis) in enumerate(posterior.axes.items()):
        marginal = posterior.marginal(name)
        for end, inner in (0, 1), (-1, -2):
            # A grid that starts from zero is taken to be a prior's range, unless the peak is there.
            if marginal[end] < (1 if axis[end] == 0 else 0.1) * marginal.max():
                continue
            point = _highest(posterior.axes, posterior.density.take([end], axis=k))
            distances = np.append(0, np.geomspace(0.01, 0.5, 10)) * np.ptp(axis)
            outwards = axis[end] + np.sign(axis[end] - axis[inner]) * distances
            logs = np.array([height(point | {name: value}) for value in outwards.tolist()])
            line = np.exp(np.minimum(logs - logs[0], 50))
            hidden = marginal[end] * (np.diff(distances) @ line[1:])
            # A table of values cannot be asked, so then only a peak on the edge shows a cut.
            if hidden > _HIDDEN or (math.isnan(hidden) and marginal[end] == marginal.max()):
                posterior.cut_off[name] = float(axis[end])
