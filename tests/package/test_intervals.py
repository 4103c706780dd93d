import contextlib

import numpy as np
import pytest
from scipy import optimize, stats

import sdelab
from sdelab import OU, fit, rate_test

from .references import assert_mean, series

pytestmark = pytest.mark.filterwarnings("ignore::sdelab.NoMeanReversion")


def records(rate, n, even, count, seed=0):
    rng = np.random.default_rng(seed)
    t = np.linspace(0, 1, n) if even else np.sort(rng.random(n))
    return t, sdelab.simulate(OU(rate, 3, 2), t, "stationary", paths=count, rng=rng).T


@pytest.mark.parametrize("rate, n, even", [(1, 50, True), (3, 1000, False), (10, 50, False)])
def test_the_rate_test_keeps_its_level(rate, n, even):
    t, paths = records(rate, n, even, 1500)
    assert 0.93 < np.mean([rate_test(t, y, rate) > 0.05 for y in paths]) < 0.97


@pytest.mark.parametrize("n", [50, 200])
def test_the_rate_test_keeps_its_level_across_one_long_gap(n):
    t = np.append(np.linspace(0, 0.1, n), np.linspace(0.9, 1, n))
    paths = sdelab.simulate(OU(1, 0, 1), t, "stationary", paths=1500, rng=0).T
    assert_mean([rate_test(t, y, 1) > 0.05 for y in paths], 0.95)
    assert all(np.less(*fit(OU, t, y).interval("rate")) for y in paths[:60])


@pytest.mark.parametrize("fixed", [{}, {"mean": 3.0}])
@pytest.mark.parametrize("even", [True, False])
def test_the_interval_ends_where_the_test_starts_to_reject(even, fixed):
    t, paths = records(25, 100, even, 5)
    for y in paths:
        result = fit(OU, t, y, fixed=fixed)
        low, high = result.interval("rate")
        margin = 0.01 * result.stderr["rate"]
        for end, inwards in [(low, margin)] * (low > 0) + [(high, -margin)]:
            assert rate_test(t, y, end + inwards, **fixed) > 0.048  # it moves in steps of 0.001
            assert rate_test(t, y, end - inwards, **fixed) <= 0.05


def covers(result, name, value, level=0.95):
    low, high = result.interval(name, level)
    return low <= value <= high


def test_the_default_intervals_cover_on_a_short_record_and_not_always():
    t, paths = records(3, 40, True, 60)
    hits = [[covers(fit(OU, t, y), *p, 0.6) for p in [("mean", 3), ("sigma", 2)]] for y in paths]
    assert 0.5 < np.mean(hits, axis=0)[0] < 0.92
    assert_mean(np.array(hits)[:, 1] * 1.0, 0.6, 3)


@pytest.mark.parametrize("noise", [0, 1e-9, "fit"])
def test_the_simulated_limits_are_those_of_refitted_records(noise):
    """At rate × duration = 2 the signed root is far from normal: its mean is about 1.3."""
    t, truth = np.linspace(0, 2, 60), {"rate": 1.0, "mean": 3.0, "sigma": 1.0}
    paths = sdelab.simulate(OU(**truth), t, 3.0, paths=1000, rng=0).T
    roots = [
        np.sign(free.params["rate"] - 1) * np.sqrt(2 * max(free.loglik - held.loglik, 0))
        for free, held in ((fit(OU, t, y), fit(OU, t, y, fixed={"rate": 1})) for y in paths)
    ]
    calibration = fit(OU, t, paths[0], noise)._intervals.calibration
    limits = calibration.limits(truth | ({"noise_sd": 0.0} if noise == "fit" else {}), "rate", 0.8)
    assert limits == pytest.approx(tuple(np.quantile(roots, [0.1, 0.9])), abs=0.25)


def test_a_long_record_has_intervals_near_walds_but_shifted_against_the_bias():
    t, paths = records(150, 1000, False, 6)
    shifts = []
    for y in paths:
        result = fit(OU, t, y)
        for name in result.names:
            ratio = np.ptp(result.interval(name)) / np.ptp(result.interval(name, method="wald"))
            assert 0.9 < ratio < 1.25
        shifts.append(np.mean(result.interval("rate")) - result.params["rate"])
    assert -7 < np.mean(shifts) < -1  # the bias is 4 / duration


def test_a_printed_fit_names_the_kind_that_it_used():
    result = fit(OU, *series(400_000, even=True))
    assert set(result.to_frame().kind) == {"profile"} and "inversion" not in repr(result)
    assert result.interval("mean") == result.interval("mean", method="profile")


def test_the_interval_is_the_hull_of_every_accepted_piece():
    t = np.linspace(0, 10, 2500)
    y = np.round(2 * (8 + 6 * np.cos(0.2 * np.pi * t))) / 2
    result = fit(OU, t, y)
    low, high = result.interval("rate")
    accepted = [rate for rate in np.linspace(0, 1, 41) if rate_test(t, y, rate) > 0.05]
    assert low <= min(*accepted, result.params["rate"]) and high >= max(accepted) > 0


def test_a_stationary_fit_has_its_own_interval():
    t = np.arange(200.0)
    y = sdelab.simulate(OU(0.1, 0, 1), t, 20.0, rng=0)
    result = fit(OU, t, y, start="stationary")
    low, high = result.interval("rate")
    assert low <= result.params["rate"] <= high < fit(OU, t, y).interval("rate")[0]


def test_cirs_profile_crosses_zero_and_its_mean_stays_positive():
    bill = sdelab.datasets.treasury_bill()
    result = fit(sdelab.CIR, bill.t, bill.y)
    low = result.interval("rate", method="profile")[0]
    cost = lambda p: -sdelab.loglik(sdelab.CIR(low, np.exp(p[0]) / low, p[1]), bill.t, bill.y)
    held = -optimize.minimize(cost, [-3, 0.6], method="Nelder-Mead").fun
    assert low < -0.01 and 2 * (result.loglik - held) == pytest.approx(3.8415, abs=0.05)
    assert result.interval("mean")[0] >= 0 == result.interval("rate")[0]


def test_a_trace_of_noise_changes_no_interval():
    t, y = series(50, dt=0.02)
    assert fit(OU, t, y, 1e-9).interval("mean") == (-np.inf, np.inf)


@pytest.mark.parametrize("dt", [0.02, 0.5])
def test_a_time_scales_interval_is_the_reciprocal_of_the_rates(dt):
    t, y = series(100, 0.1, dt=dt)
    by_rate = fit(OU, t, y, 0.1, "stationary")
    by_time = fit(lambda tau, mean, sigma: OU(1 / tau, mean, sigma), t, y, 0.1, "stationary")
    found = 1 / np.array(by_time.interval("tau")[::-1])
    assert found == pytest.approx(by_rate.interval("rate"), abs=0.15 * by_rate.stderr["rate"])


@pytest.mark.parametrize("gaps, rate", [([1, 1e-3] * 50, 4), (([1] + [0.01] * 9) * 40, 10)])
def test_on_clumped_times_the_interval_covers_and_is_as_narrow_as_the_profile(gaps, rate):
    t = np.cumsum(gaps)
    paths = sdelab.simulate(OU(rate, 0, 1), t, "stationary", paths=1500, rng=0).T
    assert_mean([rate_test(t, y, rate) > 0.05 for y in paths], 0.95)
    fits = [fit(OU, t, y) for y in paths[:15]]
    widths = [[np.ptp(f.interval("rate", method=m)) for m in (None, "profile")] for f in fits]
    assert np.median(np.divide(*np.transpose(widths))) < 1.15


def test_a_violently_explosive_series_still_gets_an_interval():
    low, high = fit(OU, *series(200, model=OU(-1.2, 0, 1), even=True, dt=0.1)).interval("rate")
    assert -1.2001 < low < high < -1.1999


def test_a_short_record_says_nothing_about_the_mean():
    result = fit(OU, *series(50, dt=0.02))
    assert result.interval("rate")[0] == 0
    assert result.interval("mean") == (-np.inf, np.inf)
    assert repr(result).count("inversion") == 3


def test_nearly_independent_values_leave_the_rate_unbounded():
    y = np.tile([0.0, 1, 2, 0.4, 1.2, 1.4, 1.9, 1.1, 0.5], 3)
    assert fit(OU, np.arange(27), y).interval("rate")[1] == np.inf


def test_with_a_known_rate_the_means_interval_is_nearly_students():
    t, y = series(30, even=True)
    a = np.exp(-0.7 * 0.3)
    expected = stats.ttest_1samp((y[1:] - a * y[:-1]) / (1 - a), 0).confidence_interval()
    assert fit(OU, t, y, fixed={"rate": 0.7}).interval("mean") == pytest.approx(
        tuple(expected), abs=0.06 * np.ptp(expected)
    )


@pytest.mark.parametrize(
    "family, noise, name",
    [
        (OU, 0, "rate"),
        (OU, 0, "mean"),
        (OU, 0, "sigma"),
        (OU, "fit", "noise_sd"),
        (sdelab.CIR, 0, "rate"),
    ],
)
def test_the_profile_drops_by_the_chi_square_quantile(family, noise, name):
    t, y = series(300, 0.2 * bool(noise), model=family(0.7, 2, 0.5))
    result = fit(family, t, y, noise)
    low, high = result.interval(name, 0.9, "profile")
    assert low < result.params[name] < high
    for end in low, high:
        drop = result.loglik - fit(family, t, y, noise, fixed={name: end}).loglik
        assert 2 * drop == pytest.approx(stats.chi2(1).ppf(0.9), abs=1e-4)


def test_a_stationary_mean_is_covered_on_a_short_noisy_record():
    (t, paths), covered = records(1, 100, True, 500), []
    for y in np.random.default_rng(1).normal(paths, 0.4):
        with contextlib.suppress(ValueError), np.errstate(all="ignore"):  # a few have no maximum
            intervals = fit(OU, t, y, 0.4, "stationary")._intervals
            point = intervals.profile("mean").at(3.0, tight=False)
            covered.append(
                point.root < 1.96
                or point.root
                < np.abs(intervals.calibration.limits(point.params, "mean", 0.95)).mean()
            )
    assert len(covered) > 480 and 0.92 < np.mean(covered) < 0.98


@pytest.mark.parametrize("name", ["rate", "mean", "sigma"])
def test_a_stationary_fits_interval_holds_the_profiles(name):
    t = np.linspace(0, 4, 100)
    result = fit(OU, t, sdelab.simulate(OU(1, 0, 1), t, "stationary", rng=0), start="stationary")
    (low, high), (inner_low, inner_high) = (
        result.interval(name, 0.95, m) for m in (None, "profile")
    )
    slack = 0.05 * result.stderr[name]
    assert low < inner_low + slack and high > inner_high - slack
