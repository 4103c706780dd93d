"""The steps of Euler's and Milstein's schemes."""

from typing import Any

import numpy as np

from ..data.checks import number
from ..numerics.lapack import spectrum
from ..types import Array, Values
from .functions import Function
from .systems import SystemDynamics

MAX_STEPS = 10**8  # of one path: about a minute
MAX_MOVES = 5 * 10**9  # of all paths or particles together


def substeps(dt: Array, max_step: float | None, paths: int) -> Any:
    """Return the number of equal steps, none longer than `max_step`, that cross each gap."""
    if max_step is None:
        return np.ones(len(dt), dtype=int)
    # The margin keeps a gap of 0.30000000000000004 to three steps of 0.1.
    counts = np.maximum(np.ceil(dt / number(max_step, "max_step", 0, strict=True) - 1e-6), 1)
    total = counts.sum()
    if total > max(MAX_STEPS, len(dt)) or total * paths > max(MAX_MOVES, len(dt) * paths):
        raise ValueError(
            f"That takes {total:.3g} steps of {max_step:g}, for each of {paths} paths; the limits "
            "are 1e8 a path and 5e9 in all. Use a larger max_step."
        )
    return counts.astype(int)


def lost_path(place: str, step: float | None) -> str:
    """Return the message for a path that has stopped being a finite number."""
    if step is None:
        return f"The path overflows by {place}: a negative rate makes it explode. Shorten t."
    return (
        f"The path overflows or leaves the model's domain by {place}, with a step size of "
        f"{step:g}. Pass a smaller max_step; under a root or a log, use np.maximum to bound x."
    )


def walk(dynamics: Any, x: Values, t: Array, h: Array, method: str, rng: Any) -> list[Values]:
    """Return the states after each step; the steps have lengths `h` and begin at the times `t`."""
    if isinstance(dynamics, SystemDynamics):
        return [x := dynamics.step(x.T, s, size, rng).T for s, size in zip(t.tolist(), h.tolist())]
    dw = (rng.standard_normal((len(h), *np.shape(x))).T * np.sqrt(h)).T
    if dynamics.additive and not (dynamics.timed or dynamics.bounded):
        b, sigma = dynamics.of_x_alone
        return _walk_additive(b, sigma, x, h, dw)

    b, sigma = dynamics.drift, dynamics.diffusion
    if dynamics.bounded:  # a step may leave the domain: use the coefficients at its end
        low, high = dynamics.domain
        inside = dynamics.inside if dw.ndim > 1 else lambda x: min(max(x, low), high)
        b, sigma = (lambda x, s, f=f: f(inside(x), s) for f in (b, sigma))
    states = []
    if method == "euler":
        for s, dt, w in zip(t.tolist(), h.tolist(), _rows(dw)):
            x = x + b(x, s) * dt + sigma(x, s) * w
            states.append(x)
        return states

    # Milstein adds ½σσ′(w² − h). A small nudge to x, in proportion to σ, gives σσ′.
    nudges = 1e-6 * np.sqrt(h) + 1e-300
    factors = _rows(((dw.T * dw.T - h) * (0.5 / nudges)).T)
    for s, dt, w, nudge, factor in zip(t.tolist(), h.tolist(), _rows(dw), nudges.tolist(), factors):
        here = sigma(x, s)
        x = x + b(x, s) * dt + here * w + (sigma(x + nudge * here, s) - here) * factor
        states.append(x)
    return states


def _walk_additive(b: Function, sigma: Function, x: Values, h: Array, dw: Array) -> list[Values]:
    """Take the same steps with fewer calls, when σ is a constant and b a function of x alone."""
    dw *= sigma(x)
    return [x := x + b(x) * dt + noise for dt, noise in zip(h.tolist(), _rows(dw))]


def _rows(dw: Array) -> Any:
    return dw if dw.ndim > 1 else dw.tolist()


def require_stable(dynamics: Any, x: Array, t: Array, dt: Array) -> None:
    """Refuse paths of one step a gap, if many of those steps were too long for the drift."""
    # Try the longest step, and seven that are evenly spread.
    rows = sorted({int(dt.argmax()), *[k * (len(dt) - 1) // 6 for k in range(7)]})
    many = x.ndim > 1 + isinstance(dynamics, SystemDynamics)
    ends = [x[i : i + 2, k % x.shape[1]] if many else x[i : i + 2] for k, i in enumerate(rows)]
    overshoots = sorted([_pull(dynamics, e, t.item(i)) * dt.item(i) for i, e in zip(rows, ends)])
    # Rate × step above 1 carries x past its rest point, and above 2 further off than it began.
    if overshoots[-1 - len(rows) // 4] > 1.001 or overshoots[-1] > 2:
        longest = dt.max()
        raise ValueError(
            f"With one step a gap, a step size of {longest:g}, the drift overshoots and the paths "
            f"spread too far. Pass a max_step, such as {longest / max(overshoots) / 20:.1g}."
        )


def _pull(dynamics: Any, ends: Array, t: float) -> float:
    """Return the fastest rate at which the drift restores, at the first of a step's two `ends`."""
    x, after = ends.tolist() if ends.ndim == 1 else ends
    delta = 1e-4 * abs(after - x) + 1e-9 * abs(x) + 1e-150
    if ends.ndim == 1:
        return (dynamics.drift(x, t) - dynamics.drift(x + delta, t)) / delta
    changes = dynamics.drift(x[:, None] + np.diag(delta), t) - dynamics.drift(x, t)[:, None]
    rates = spectrum(np.nan_to_num(changes / delta))
    return np.abs(rates[rates.real <= 0]).max(initial=0)
