"""Maximum likelihood for OU and Brownian motion.

Exact OU values on an even grid have a closed form. Otherwise we search the concentrated likelihood:
scan it coarsely, climb from the promising points, and check that no edge does as well as the best
peak.
"""

import math
from collections.abc import Callable, Iterable

import numpy as np

from ...numerics.newton import Peak, climb
from ...types import Array, Params
from ..even_ou import NO_MEAN, NO_RANDOMNESS, even_ou, is_rounding
from ..objective import NO_CORRELATION, TIE, Estimate, Likelihood, lost
from ..parameters import Roles
from .concentrated import Concentrated

_NO_SIGNAL = (
    "The likelihood is highest at sigma = 0: the data look like pure noise around a smooth curve, "
    "with no sign of a diffusion. Use a longer record, check noise_sd, or hold sigma with fixed=."
)


def fit_linear(likelihood: Likelihood, guess: Params) -> Estimate:
    """Maximise the likelihood of a family whose parameters all have plain roles."""
    roles = likelihood.roles
    if roles.held.get("rate") == 0 and "mean" in roles.name:
        raise ValueError("With the rate held at 0 the mean has no effect. Fit sdelab.Brownian.")
    best = _fit(roles, guess.get(roles.name.get("rate", "")))
    order = [str(roles.of(name)) for name in likelihood.free]
    params = {name: best.params.get(role, math.nan) for name, role in zip(likelihood.free, order)}
    cov = best.cov if order == ["rate", "mean", "sigma"] else None
    return Estimate(params, best.loglik, best.failure, cov)


def _fit(roles: Roles, guess: float | None) -> Estimate:
    """Return the estimate of each role."""
    free, problem, record = roles.name, roles.example, roles.example.record.observed
    exact = problem.exact or roles.held.get("noise_sd") == 0
    simple = exact and problem.start.diffuse and len(record.first) == 1
    if simple and len(free) == 3 and isinstance(record.dt, float):
        whole = record is problem.record
        return even_ou(problem.values if whole else problem.values[problem.record.seen], record.dt)
    if exact and roles.held.get("sigma") == 0:
        return Estimate({}, -math.inf, "With exact observations, sigma must be above 0.")
    profile = Concentrated(roles)
    peak = _highest(profile, _peaks(profile), guess)
    noisy = profile.find_noise and _clear_of(peak, math.sin) and abs(math.sin(peak.x[-1])) > 0.3
    if profile.find_noise and not noisy and np.all(profile.steps.dt):
        # No noise at all is a legitimate answer, and a good place to set out from again.
        clean = _fit(roles.fix(free["noise_sd"], 0.0), guess)
        if not peak.value > clean.loglik + TIE and not clean.failure:
            peak = _highest(profile, [peak], clean.params.get("rate"))
        if not peak.value > clean.loglik + TIE:
            return Estimate(clean.params | {"noise_sd": 0.0}, clean.loglik, clean.failure)
    loglik, rate, intercept, sigma2, noise_var = profile.solve(peak.x)
    failure = _edge(profile, peak)
    if profile.find_scale and is_rounding(sigma2 * profile.dt + noise_var, record.y):
        failure = NO_RANDOMNESS
    elif rate == 0 and "mean" in free:
        failure = NO_MEAN
    values = {"rate": rate, "mean": profile.centre + np.divide(intercept, rate), "trend": intercept}
    values |= {"sigma": np.sqrt(sigma2), "noise_sd": np.sqrt(noise_var)}
    params = {role: float(values[role]) for role in free}
    return Estimate(params, loglik, failure or ("" if peak.converged else lost(params)))


def _clear_of(peak: Peak, part: Callable[[float], float]) -> bool:
    """Tell whether the noise (sin) or the signal (cos) is many standard errors from nothing."""
    return peak.converged and abs(part(peak.x[-1])) > 5 * math.hypot(*peak.axes[:, -1])


def _highest(profile: Concentrated, peaks: list[Peak], rate: float | None) -> Peak:
    """Return the highest peak. It must at least equal the fit with this rate and little noise."""
    if profile.find_rate and rate is not None:
        x = profile.points(rate, 0.001)
        if profile(x) > max(peak.value for peak in peaks) - 0.01:
            peaks = peaks + _climb(profile, [x])
    return max(peaks, key=_height)


def _height(peak: Peak) -> float:
    return peak.value + TIE * peak.converged


def _climb(profile: Concentrated, starts: Iterable[Array], enough: float = 0.0) -> list[Peak]:
    """Climb from each start, expecting the standard errors of a typical record."""
    peaks: list[Peak] = []
    for x in starts:
        pull = [math.sqrt(2 / math.cosh(x[0]))] if profile.find_rate else []
        axes = np.diag(pull + [2 / math.sqrt(profile.n)] * profile.find_mix)
        peak = climb(profile, x, axes, enough=enough, found=peaks)
        peaks += [peak] * all(peak is not other for other in peaks)
    return peaks


def _peaks(profile: Concentrated) -> list[Peak]:
    """Climb from the promising points of a scan: of part of the record, if that is clear enough."""
    clear = profile.n > 2 * profile.enough
    if not (profile.find_rate or profile.find_mix):
        return _climb(profile, [np.empty(0)])
    if clear and not profile.find_mix and profile.gaps.min() > profile.dt / 10:  # one time scale
        return _climb(profile, [profile.points(-math.log(profile.correlation) / profile.dt, 0)])
    # A part would give a known start too much weight, if sigma cannot stretch to reach it.
    tied = profile.roles.example.start.value is not None and not profile.find_sigma
    if clear and profile.find_mix and not tied:
        thin = profile.thinned()
        rough = _climb(thin, _promising(thin), 0.3)
        # The whole may show a little noise that the part does not.
        peaks = _climb(profile, [np.append(p.x[:-1], max(abs(p.x[-1]), 0.1)) for p in rough])
        # The part is a fair sample if its best point suits the whole about as well.
        x, top = max(rough, key=_height).x, max(peaks, key=_height)
        rise, misfit = top.value - profile(x), thin(x) / thin.n - profile(x) / profile.n
        fair = rise < 10 * profile.n / thin.n and abs(misfit) < 2.5 / math.sqrt(thin.n)
        if fair and _clear_of(top, math.cos):
            return peaks
    return _climb(profile, _promising(profile))


def _promising(profile: Concentrated) -> Array:
    """Scan a grid of rates and shares of noise, and return its highest few local maxima."""
    # The stronger the correlation, the more close pairs it takes to raise a rival peak.
    few = int(len(profile.gaps) * max(profile.correlation, 0) ** 2 / 10)
    close, rates, shares = np.partition(profile.gaps, few)[few], [0.0], [0.0]
    if profile.find_rate:
        # Two explosive rates, then a ladder from 1 / duration to 2 / gap, in steps of about three.
        rungs = int(math.log(n := profile.duration / profile.dt, 3)) + 1
        ladder = [(2 * n) ** (k / rungs) for k in range(rungs + 1)]
        rates = [rate / profile.duration for rate in [-4, -1] * (not profile.stationary) + ladder]
        while rates[-1] * close < 3:  # on until even close values are independent
            rates.append(3.5 * rates[-1])
    if profile.find_mix:  # close values can show the slightest noise
        fine = close < profile.dt / 100 or not np.all(profile.steps.dt)
        shares = [1e-4] * bool(fine) + [0.01, 0.3, 0.7, 0.95, 0.998]
    grid = profile.points(np.array(rates)[:, None], np.array(shares))
    framed = np.full((len(rates) + 2, len(shares) + 2), -math.inf)
    framed[1:-1, 1:-1] = values = profile.scan(grid)
    around = [framed[:-2, 1:-1], framed[2:, 1:-1], framed[1:-1, :-2], framed[1:-1, 2:]]
    # More noise goes with a lower rate, so points on that diagonal's steep ridge are not peaks.
    around += [framed[:-2, 2:] - 6, framed[2:, :-2] - 6]
    # The scan can miss the top of a peak by about a tenth of a unit for each observation.
    tops = values >= np.maximum(np.max(around, axis=0), values.max() - 1 - profile.n / 10)
    return grid[tops][np.argsort(-values[tops], kind="stable")[:4]]


def _edge(profile: Concentrated, peak: Peak) -> str:
    """Return the reason, if an edge of the parameter space does as well as the peak."""
    suspect = not peak.converged or profile.n < profile.enough  # else look only if the edge is near
    if profile.find_rate and (suspect or np.sinh(peak.x[0]) > profile.n):
        white = profile.points(50 / profile.gaps.min(), 0)[0]
        if profile(np.append(white, peak.x[1:])) > peak.value - TIE:
            return NO_CORRELATION
    if profile.find_mix and profile.find_sigma and (suspect or abs(math.cos(peak.x[-1])) < 0.3):
        silent = np.append(peak.x[:-1], math.pi / 2)
        if profile(silent) > peak.value - TIE:
            return _NO_SIGNAL
    return ""
