"""The four pictures of a fit."""

import itertools
from typing import Any

import numpy as np
import scipy

from ..models.problem import Problem
from ..smoothing import posterior
from ..types import Array
from .diagnostics import autocorrelation
from .forecast import forecast


def plot_fit(problems: list[Problem], method: str, t: Array, r: Array) -> Any:
    """Draw these groups' readings and bands, above the residuals `r` at the times `t`."""
    import matplotlib.pyplot as plt

    layout: Any = [["data", "data"], ["residuals", "residuals"], ["quantiles", "lags"]]
    figure, axes = plt.subplot_mosaic(
        layout, figsize=(6.4, 6.8), layout="constrained", height_ratios=[1.5, 1, 1.3]
    )
    size = 5 if len(r) < 300 else 2.5
    dots: Any = {"marker": ".", "ls": "", "ms": size, "rasterized": len(r) > 5000}
    _draw_readings(axes["data"], problems, method, dots)

    axes["residuals"].axhspan(-1.96, 1.96, color="C1", alpha=0.2, lw=0)
    axes["residuals"].plot(t, r, **dots)
    axes["residuals"].set(xlabel="time", ylabel="residual")
    axes["residuals"].sharex(axes["data"])

    expected = scipy.special.ndtri((np.arange(len(r)) + 0.5) / len(r))
    axes["quantiles"].axline((0, 0), slope=1, color="C1")
    axes["quantiles"].plot(expected, np.sort(r), **dots)
    axes["quantiles"].set(xlabel="normal quantile", ylabel="sorted residual")

    lags, chance = np.arange(1, min(24, len(r) // 2) + 1), 1.96 / np.sqrt(len(r))
    axes["lags"].axhspan(-chance, chance, color="C1", alpha=0.2, lw=0)
    axes["lags"].bar(lags, autocorrelation(r, len(lags)), width=0.5)
    axes["lags"].set(xlabel="lag, in readings", ylabel="autocorrelation")
    axes["lags"].locator_params(axis="x", integer=True)
    return figure


def _draw_readings(ax: Any, problems: list[Problem], method: str, dots: Any) -> None:
    """Draw each column of each group in a colour of its own, with its band."""
    colours = (f"C{i % 10}" for i in itertools.count())
    for problem in problems:
        record, (at, *bands) = problem.record, _band(problem, method)
        columns = record.y.reshape(len(record.t), -1).T
        for j, (y, colour) in enumerate(zip(columns, colours)):
            low, middle, high = (band.reshape(len(at), -1)[:, j] for band in bands)
            shade = ax.fill_between(at, low, high, color=colour, alpha=0.25, lw=0)
            words = [f"y[{j}]", *record.labels] if len(columns) > 1 else record.labels
            (line,) = ax.plot(at, middle, color=colour, lw=1, label=" ".join(map(str, words)))
            (points,) = ax.plot(record.t, y, color=colour, **dots)
    if len(problems) == len(columns) == 1:
        shade.set(label="95% band")
        line.set(label="fit")
        points.set(label="readings", color="black")
    ax.set(ylabel="reading")
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=6, frameon=False)


def _band(problem: Problem, method: str) -> tuple[Array, ...]:
    """Return times, and the 2.5%, middle and 97.5% points of a reading's mean at each."""
    t = np.unique(problem.record.t)
    # Fill in the longer gaps, so that the band can be seen to widen there.
    wanted = np.minimum(np.round(np.diff(t) / (np.ptp(t) or 1) * 200), 40).astype(int)
    between = [np.linspace(t[i], t[i + 1], wanted[i] + 1)[1:-1] for i in np.flatnonzero(wanted > 1)]
    at = np.sort(np.concatenate([t, *between]))
    if problem.normal:
        signal = forecast(problem, at, 0.0, method)
        low, high = signal.interval()
        return at, low, signal.mean, high
    state = posterior(problem, problem.record, at, method)[0]
    x = problem.dynamics.inside(state.mean + np.array([[-1.96], [0], [1.96]]) * state.sd)
    return at, *problem.observation.law(x, at).mean()
