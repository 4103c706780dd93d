"""Starts for a model with a frequency, whose likelihood has many narrow peaks."""

import math
from typing import Any

import numpy as np

from ...data.record import Record
from ...models.problem import Problem
from ...types import Array, Params
from ..objective import Likelihood
from .starts import natural_scales, sweep

_LONGEST = 200_000  # readings in a periodogram


def periodogram(record: Record) -> tuple[Array, Array, Any]:
    """Return angular frequencies, the power at each, and whether that stands clear of the rest."""
    y, gaps = record.y.reshape(len(record.t), -1)[:_LONGEST, 0], record.gaps[:_LONGEST]
    short, usual = np.quantile(gaps[gaps > 0] if gaps.any() else 1.0, [0.25, 0.5])
    t = np.minimum(gaps, len(y) * usual).cumsum() + usual  # the groups lie end to end
    step = max(short, t[-1] / len(y) / 10) / 4
    # Rounding the times to a fine grid, with zeros between them, lets an FFT do the sums.
    binned = np.bincount(np.rint(t / step).astype(int), np.nan_to_num(y - np.nanmean(y)))
    unit = 2 ** max(
        len(binned).bit_length() - 3, 6
    )  # an FFT is quick if its length has small factors
    size = unit * math.ceil(4 * len(binned) / unit)
    power = np.abs(np.fft.rfft(binned, size)) ** 2
    # Hold each value against the octave on either side, less its own lobe: an F test.
    k, below = np.arange(6, size // 8), power.cumsum()
    around = below[2 * k] - below[k + 4] + below[k - 4] - below[k // 2 - 1]
    clear = (1.5 * k - 7) / 4 * np.log1p(4 * power[k] / around) > math.log(len(k)) + 1
    return 2 * math.pi * k / (size * step), power[k], clear


def _resonance(likelihood: Likelihood, params: Params, frequency: float) -> float:
    """Say how well a system's swing, or a scalar model's season, keeps this time: 1 at best."""
    try:
        problem = likelihood.problem(params)
        if problem.names:
            return 1 - 10 * abs(getattr(problem.process, "frequency", 0.0) / frequency - 1)
        turns = np.arange(257) / 8
        t = problem.record.t[0] + 2 * math.pi / frequency * turns
        if problem.normal:
            x = problem.dynamics.interior(np.nanmean(problem.values), 0.5) + 0 * t
            reading = problem.observation.offsets(t, ())
        else:
            x = problem.first_guess() + 0 * t
            reading = problem.observation.law(x, t).mean()
        signal = np.diff(problem.dynamics.drift(x, t) + reading + 0 * t)
    except (ValueError, ArithmeticError):
        return 0.0
    share = abs(np.mean(signal * np.exp(2j * math.pi * turns[1:]))) / (signal.std() or math.inf)
    return float(np.nan_to_num(share * math.sqrt(2)))


def tuned(
    likelihood: Likelihood, start: Params, known: set[str], problem: Problem, searched: float = 0.0
) -> list[Params]:
    """Return starts at which the model has the record's cycle, if a parameter can give it that.

    If an opening of duration `searched` has been tried, return only what it could have missed.
    """
    if not start or not (problem.seasonal or hasattr(problem.process, "frequency")):
        return []
    w, power, clear = periodogram(likelihood.record.observed)
    if problem.seasonal:
        # A season may be far lower than the process's own wandering, or too slow to stand clear.
        tops = sorted({np.argmax(power * np.where(clear, 1e12, 1)), power.argmax()})
        return [params for top in tops for params in _season(likelihood, start, w.item(top))]
    top = np.argmax(power * (1 + clear))
    fresh, missed = problem.process.frequency and not searched, w[top] * searched <= 30
    return _swing(likelihood, start, known, w.item(top)) if fresh or (clear[top] and missed) else []


def _tuning(likelihood: Likelihood, base: Params, w: float) -> Params:
    """Return the one parameter, with its value, that gives a model the frequency w; or nothing."""
    forms = [w, w / (2 * math.pi), 2 * math.pi / w, w**2, -(w**2)]
    tries = [{name: form} for name in base for form in forms]
    best = max(tries, key=lambda change: _resonance(likelihood, base | change, w))
    return best if _resonance(likelihood, base | best, w) > 0.3 else {}


def _season(likelihood: Likelihood, start: Params, w: float) -> list[Params]:
    """Return the start with this frequency, and the same with its other sizes improved."""
    tuning = _tuning(likelihood, dict.fromkeys(start, 1.0), w)
    if not tuning:
        return []
    start, others = start | tuning, [name for name in start if name not in tuning]
    return [start, sweep(likelihood, start, others, natural_scales(likelihood), False)]


def _swing(likelihood: Likelihood, start: Params, known: set[str], w: float) -> list[Params]:
    """Return a start at which a system swings freely at this frequency."""
    # That takes light damping, which may be a rate, a time, a ratio or its inverse.
    for light in w / 10, 10 / w, 0.1, 10.0:
        base = dict.fromkeys(start, light)
        if tuning := _tuning(likelihood, base, w):
            break
    else:
        return []
    base |= tuning
    # Hold the damping too, or the sweep would raise it to make up for a noise of the wrong size.
    score = _resonance(likelihood, base, w)
    others = [n for n in start if _resonance(likelihood, base | {n: 2 * base[n]}, w) == score]
    size = float(np.nanstd(likelihood.record.y)) / 2
    base |= {name: start[name] if name in known else size for name in others}
    scales = [*natural_scales(likelihood), size * w**1.5]  # the force that keeps up such a swing
    for _ in range(2):
        base = sweep(likelihood, base, others, scales, False)
    return [base]


def alias(likelihood: Likelihood, params: Params, guess: Params) -> Params | None:
    """Return a start for the slowest swing that looks the same at the readings, if it is another.

    On regular times, whole extra cycles between readings go unseen. If the parameter that sets the
    frequency has a `guess`, return the alias nearest to that instead.
    """

    def frequency(change: Params) -> float:
        try:
            return getattr(likelihood.problem(params | change).process, "frequency", 0.0)
        except (ValueError, ArithmeticError):
            return 0.0

    if not (found := frequency({})):
        return None
    gaps = likelihood.record.observed.gaps
    cycle = 2 * math.pi / np.median(gaps[gaps > 0])
    # The frequency goes as some power of a parameter: a period, say, or a stiffness.
    powers = {n: math.log2(frequency({n: 2 * v}) / found or 1) for n, v in params.items()}
    name = max(powers, key=lambda name: abs(powers[name]))
    wanted = frequency({name: guess[name]}) if name in guess else 0.0
    target = min(
        (abs(wanted + math.remainder(swing - wanted, cycle)) for swing in (found, -found)),
        key=lambda swing: abs(swing - wanted),
    )
    regular = np.mean(np.cos(cycle * gaps)) > 0.9
    if not (regular and powers[name]) or math.isclose(target, found):
        return None
    power = round(2 * powers[name]) / 2 or powers[name]
    start = params | {name: params[name] * (max(target, cycle / 1000) / found) ** (1 / power)}
    return sweep(likelihood, start, [other for other in params if other != name], [], True)
