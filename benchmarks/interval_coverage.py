"""Measure how often the default 95% intervals hold the truth, and how wide they are.

    python benchmarks/interval_coverage.py [FAMILY ...] [--records N] [--whole N] [--lengths T ...]

Half of the records are on even times and half on uniform random ones. Each begins in the stationary
law, and has 100 readings, or five for each relaxation time if that is more.

An interval spans the values that a test accepts, and costs ten times as much as one test. So only
the first `--whole` records get every interval, for the widths. In the rest an interval is found
unless the test clearly accepts the truth. The first ones also check that this changes nothing.
"""

import argparse
import warnings

import numpy as np
from scipy import stats

import sdelab
from sdelab import CIR, OU, SDE, LinearSystem, Normal, StateSpace


def own(timescale, mean, sigma):
    return SDE(lambda x: (mean - x) / timescale, sigma)


def counts(rate, mean, sigma):
    return StateSpace(OU(rate, mean, sigma), lambda x: stats.poisson(np.exp(x)), "stationary")


def oscillator(frequency, damping, sigma):
    swing = LinearSystem([[0, 1], [-(frequency**2), -damping]], [0, sigma])
    return StateSpace(swing, Normal(0.1, weights=[1, 0]), "stationary")


def noisy(rate, mean, sigma, noise_sd):
    return StateSpace(OU(rate, mean, sigma), Normal(noise_sd))


USUAL = {"rate": 1.0, "mean": 3.0, "sigma": 1.0}
# The family, the truth (whose relaxation time is 1), and the options of the fit.
FAMILIES = {
    "OU": (OU, USUAL, {}),
    "stationary": (OU, USUAL, {"start": "stationary"}),
    "noisy": (noisy, USUAL | {"noise_sd": 0.15}, {}),
    "stationary-noisy": (OU, USUAL, {"start": "stationary", "noise_sd": 0.2}),
    "groups": (OU, USUAL, {"groups": 10}),
    "CIR": (CIR, USUAL, {}),
    "own": (own, {"timescale": 1.0, "mean": 3.0, "sigma": 1.0}, {"method": "linearised"}),
    "counts": (counts, USUAL, {"guess": USUAL}),
    "oscillator": (oscillator, {"frequency": 3.0, "damping": 2.0, "sigma": 6.0}, {}),
}


def one_fit(name, length, even, rng):
    family, truth, options = FAMILIES[name]
    groups = options.get("groups", 1)
    n = max(100, int(5 * length)) // groups
    t = length / groups * (np.linspace(0, 1, n) if even else np.sort(rng.random(n)))
    model = OU(**USUAL) if name == "own" else family(**truth)
    x0 = None if getattr(model, "start", None) else "stationary"
    y = sdelab.simulate(model, t, x0, groups, rng=rng).T.ravel()
    if "noise_sd" in options:
        y = rng.normal(y, options["noise_sd"])
    labels = {"groups": np.repeat(np.arange(groups), n)} if groups > 1 else {}
    return sdelab.fit(family, np.tile(t, groups), y, **options | labels)


def clearly_accepted(fit, parameter, value):
    intervals = fit._intervals
    with np.errstate(all="ignore"):
        point = intervals.profile(parameter).at(value, tight=False)
        low, high = intervals.calibration.limits(point.params, parameter, 0.95) or (0, 0)
    return low + 0.2 < np.sign(fit.params[parameter] - value) * point.root < high - 0.2


def judge(fit, parameter, value, whole):
    """Return: covered, covered by Wald's, the width over Wald's, accepted but left out."""
    wald, clear = fit.interval(parameter, method="wald"), clearly_accepted(fit, parameter, value)
    low, high = (value, value) if clear and not whole else fit.interval(parameter)
    width = (high - low) / (3.92 * fit.stderr[parameter]) if whole else np.nan
    covered = low <= value <= high
    return covered, wald[0] <= value <= wald[1], width, clear and not covered


def study(name, length, records, whole):
    truth, rows, rng = FAMILIES[name][1], [], np.random.default_rng(0)
    for record in range(records):
        try:
            fit = one_fit(name, length, record % 2, rng)
            rows.append([judge(fit, *item, len(rows) < whole) for item in truth.items()])
        except ValueError:  # no maximum, so no interval
            continue
    return np.array(rows).transpose(1, 2, 0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", default=list(FAMILIES))
    parser.add_argument("--records", type=int, default=200)
    parser.add_argument("--whole", type=int, default=20)
    parser.add_argument("--lengths", type=float, nargs="+", default=[1, 3, 10, 30, 100])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", sdelab.NoMeanReversion)
    print("| family | αT | fits | parameter | covers | Wald covers | width | infinite | missed |")
    for name in arguments.families:
        for length in arguments.lengths:
            found = study(name, length, arguments.records, arguments.whole)
            for parameter, (hit, wald, width, missed) in zip(FAMILIES[name][1], found):
                width = width[: arguments.whole]
                print(
                    f"| {name} | {length:g} | {len(hit)} | {parameter} | {hit.mean():.1%} | "
                    f"{wald.mean():.1%} | {np.median(width):.2f} | {np.isinf(width).mean():.0%} | "
                    f"{missed.sum():.0f} |",
                    flush=True,
                )
