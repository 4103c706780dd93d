import functools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, stats
from statsmodels.tools.numdiff import approx_hess3
from statsmodels.tsa.ar_model import AutoReg

import sdelab
from sdelab import CIR, OU, SDE, Brownian, fit, loglik

from .references import MODEL, quick, series

pytestmark = pytest.mark.filterwarnings("ignore::sdelab.NoMeanReversion")


def test_an_even_grid_matches_autoreg():
    t, y = series(20_000, even=True)
    result, peer = fit(OU, t, y), AutoReg(y, 1).fit()
    constant, slope = peer.params
    assert result.params["rate"] == pytest.approx(-np.log(slope) / 0.3)
    assert result.params["mean"] == pytest.approx(constant / (1 - slope))
    assert result.stderr["rate"] == pytest.approx(peer.bse[1] / slope / 0.3, rel=1e-3)
    assert (result.loglik, result.aic) == pytest.approx((peer.llf, peer.aic))
    assert_allclose(result.residuals, peer.resid / peer.sigma2**0.5, atol=1e-8)


def test_the_published_nile_figures():
    nile = sdelab.datasets.nile()
    result = fit(Brownian, nile.t, nile.y, "fit", fixed={"trend": 0})
    assert result.params["sigma"] ** 2 == pytest.approx(1469.1, abs=0.2)
    assert result.params["noise_sd"] ** 2 == pytest.approx(15099, abs=1)
    assert result.loglik == pytest.approx(-632.5456, abs=5e-5)


def well(theta, sigma):
    return SDE(lambda x: theta * (x - x * x * x), sigma)


CASES = {
    "even": (OU, series(200, even=True), {}),
    "uneven": (OU, series(200), {}),
    "long": (OU, series(12_000), {}),
    "stationary": (OU, series(200, even=True), {"start": "stationary"}),
    "known start": (OU, series(200, 0.2), {"start": 2.0, "noise_sd": "fit"}),
    "known noise": (OU, series(200, 0.2), {"noise_sd": 0.2}),
    "error bars": (OU, series(200, 0.2), {"noise_sd": np.linspace(0, 0.3, 200)}),
    "noise": (OU, series(400, 0.2), {"noise_sd": "fit"}),
    "long noise": (OU, series(12_000, 0.5, even=True), {"noise_sd": "fit", "start": "stationary"}),
    "fixed mean": (OU, series(200), {"fixed": {"mean": 1.5}}),
    "fixed rate": (OU, series(200, 0.2), {"fixed": {"rate": 1.0}, "noise_sd": "fit"}),
    "fixed sigma": (OU, series(200, 0.2), {"fixed": {"sigma": 0.4}, "noise_sd": "fit"}),
    "brownian": (Brownian, series(200, model=Brownian(1, 2)), {}),
    "noisy brownian": (Brownian, series(200, 1, model=Brownian(1, 2)), {"noise_sd": "fit"}),
    "euler": (OU, series(200), {"method": "euler"}),
    "cir": (CIR, series(300, model=CIR(1, 1, 0.5)), {}),
    "feller broken": (CIR, series(300, model=CIR(1, 0.2, 1)), {}),
    "cir stationary": (CIR, series(300, model=CIR(1, 1, 0.5)), {"start": "stationary"}),
    "own": (well, series(200, model=OU(1, 0, 1)), {"method": "linearised"}),
    "own bridge": (well, series(40, model=OU(1, 0, 1)), {"method": sdelab.BridgeSampler(4, 20)}),
    "own noise": (lambda a, s: OU(a, 2, s), series(300, 0.2), {"noise_sd": "fit"}),
}


@pytest.mark.parametrize("family, data, options", CASES.values(), ids=CASES)
def test_the_estimate_is_the_maximum_and_its_errors_the_curvature(family, data, options):
    result = fit(family, *data, **options)
    fixed = options.get("fixed", {})
    names = [name for name in result.params if name not in fixed]
    chosen = {key: value for key, value in options.items() if key != "fixed"}
    best, errors = (np.array([d[name] for name in names]) for d in (result.params, result.stderr))

    def cost(z):
        params = dict(zip(names, best + z * errors)) | fixed
        noise = {"noise_sd": params.pop("noise_sd")} if "noise_sd" in params else {}
        return -loglik(family(**params), *data, **(chosen | noise))

    zero = np.zeros(len(names))
    assert -cost(zero) == pytest.approx(result.loglik, abs=1e-7)
    polished = optimize.minimize(cost, zero + 0.3, method="Nelder-Mead", options={"fatol": 1e-8})
    assert -polished.fun < result.loglik + 1e-6
    assert_allclose(np.diag(np.linalg.inv(approx_hess3(zero, cost, 0.003))), 1, rtol=5e-3)
    assert result.aic == pytest.approx(2 * len(names) - 2 * result.loglik)
    assert len(result.residuals) == len(result.residual_times)
    assert all(name in repr(result) and name in result._repr_html_() for name in result.params)


@pytest.mark.parametrize("family, noise", [(OU, 0), (OU, "fit"), (CIR, 0)])
@pytest.mark.parametrize("even", [True, False])
@quick
@given(power=st.integers(-9, 9), time_power=st.integers(-6, 9), shifted=st.booleans())
def test_units_do_not_matter(family, noise, even, power, time_power, shifted):
    t, y = series(150, 0.2 * bool(noise), even=even, model=family(0.7, 2, 0.5))
    scale, clock = 10.0**power, 10.0**time_power
    offset = 1e6 * y.std() * (shifted and family is OU)
    base = fit(family, t, y, noise)
    other = fit(family, (t + 1e9 * shifted) * clock, (y + offset) * scale, noise)
    sigma_scale = (scale if family is OU else scale**0.5) / clock**0.5
    units = {"rate": 1 / clock, "mean": scale, "sigma": sigma_scale, "noise_sd": scale}
    for name, value in base.params.items():
        found = other.params[name] / units[name] - offset * (name == "mean")
        assert found == pytest.approx(value, abs=1e-3 * base.stderr[name])
        assert other.stderr[name] / units[name] == pytest.approx(base.stderr[name], rel=0.01)
    assert other.loglik + 149 * np.log(scale) == pytest.approx(base.loglik, abs=1e-3)


@quick
@given(st.integers(0, 10**6), st.floats(0.2, 2), st.sampled_from([OU, CIR]), st.booleans())
def test_simulate_then_fit(seed, rate, family, even):
    model = family(rate, 1.0, 0.8)
    result = fit(family, *series(2000, seed=seed, model=model, even=even))
    for name, value in result.params.items():
        assert abs(value - getattr(model, name)) < 5 * result.stderr[name]
    assert stats.kstest(result.residuals, "norm").pvalue > 1e-4


@pytest.mark.parametrize("even", [True, False])
def test_no_mean_reversion_gives_a_negative_rate_and_warns(even):
    t, y = series(100, model=OU(-0.2, 0, 1), even=even)
    with pytest.warns(sdelab.NoMeanReversion):
        result = fit(OU, t, y)
    assert result.params["rate"] == pytest.approx(-0.2, abs=0.05)
    assert result.loglik >= loglik(OU(-0.2, 0, 1), t, y)
    low, high = result.interval("rate")
    assert low < result.params["rate"] < high < 0


@pytest.mark.parametrize("family", [OU, CIR])
@pytest.mark.parametrize("even", [True, False])
def test_no_positive_correlation_is_refused(family, even):
    t, y = series(50, even=even)
    with pytest.raises(ValueError, match="no positive correlation"):
        fit(family, t, 5 + y / 5 + (-1.0) ** np.arange(50))


def test_fitting_noise_to_clean_data_never_loses_likelihood():
    zeros = 0
    for seed in range(20):
        t, y = series(150, seed=seed, even=seed % 2)
        clean, noisy = fit(OU, t, y), fit(OU, t, y, "fit")
        assert noisy.loglik >= clean.loglik
        if noisy.params["noise_sd"] == 0:
            zeros += 1
            assert noisy.interval("noise_sd")[0] == 0 < noisy.stderr["noise_sd"] < np.inf
    assert 3 <= zeros <= 17  # about half


@pytest.mark.parametrize("seed", range(12))
def test_short_noisy_records_reach_the_global_maximum(seed):
    t, y = series(40, 0.3, seed)
    rng = np.random.default_rng(seed)

    def cost(p):
        return -loglik(OU(np.clip(p[0], -1, 99), p[1], abs(p[2])), t, y, abs(p[3]) + 1e-9)

    starts = rng.uniform([0, 1, 0.05, 0.01], [5, 3, 2, 0.6], (5, 4))
    best = min((optimize.minimize(cost, p) for p in starts), key=lambda r: r.fun)
    try:
        assert fit(OU, t, y, "fit").loglik > -best.fun - 1e-5
    except ValueError:  # then no point in the interior may stand clear of the edges
        white = -stats.norm(*stats.norm.fit(y[1:])).logpdf(y[1:]).sum()
        flat = min(cost([*best.x[:2], 0, best.x[3]]), white)
        assert flat < best.fun + 1e-2


def test_a_likelihood_with_no_maximum_names_the_row():
    t, y = series(50, 0.2)
    with pytest.raises(ValueError, match="no maximum.*row 7 .* row 50"):
        fit(OU, np.append(t, t[7]), np.append(y, y[7]), "fit")
    with pytest.raises(ValueError, match="no maximum.*row 0 .* start"):
        fit(OU, t, y, "fit", start=y[0])
    assert fit(OU, np.append(t, t[7]), np.append(y, y[7] + 0.1), "fit").params["noise_sd"] > 0


def test_a_partial_holds_its_keywords_fixed():
    t, y = series()
    assert (
        fit(functools.partial(OU, mean=2), t, y).params == fit(OU, t, y, fixed={"mean": 2}).params
    )


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_an_own_family_climbs_from_far_away(scale):
    t, y = series(200)
    own = fit(lambda a, s: OU(a, 2 * scale, s), t, y * scale)
    assert own.loglik == pytest.approx(fit(OU, t, y * scale, fixed={"mean": 2 * scale}).loglik)


@pytest.mark.parametrize("truth", np.linspace(0.5, 0.7, 9))
def test_a_diffusion_coefficient_never_comes_out_negative(truth):
    t, y = series(2000, model=OU(1, 0, truth), dt=0.01)
    result = fit(lambda a, s: SDE(lambda x: -a * x, lambda x: s), t, y, method="euler")
    assert result.params["s"] == pytest.approx(truth, rel=0.1)


@pytest.mark.parametrize("pairs", [100, 700, 6000])
def test_clumped_times_with_two_peaks_give_the_higher(pairs):
    t = np.cumsum(np.tile([1, 1e-3], pairs))
    y = sdelab.simulate(OU(0.05, 0, 0.1**0.5), t, 0, rng=0)
    y += sdelab.simulate(OU(500, 0, 0.3 * 1000**0.5), t, 0, rng=9)
    for noise in 0, 0.1:
        held = [fit(OU, t, y, noise, fixed={"rate": r}).loglik for r in np.geomspace(0.1, 3000, 12)]
        assert fit(OU, t, y, noise).loglik >= max(held)


@pytest.mark.parametrize("seed", range(4))
def test_outliers_that_a_sample_of_the_record_misses_still_count(seed):
    rng = np.random.default_rng(seed)
    t = np.cumsum(rng.lognormal(0, 2, 4000))
    y = sdelab.simulate(OU(0.005, 0, 0.1), t, "stationary", rng=rng) + rng.normal(0, 0.01, 4000)
    y[rng.integers(0, 4000, 3)] += 8
    held = [fit(OU, t, y, sd).loglik for sd in np.geomspace(0.003, 0.3, 9)]
    assert fit(OU, t, y, "fit").loglik >= max(held)


@pytest.mark.parametrize("start", [None, "stationary", 2.0])
def test_a_faint_signal_is_scanned_over_the_whole_of_several_blocks(start):
    t, y = series(23_000, 3.0)
    found = fit(OU, t, y, "fit", start)
    assert found.loglik == pytest.approx(loglik(found.model, t, y, found.params["noise_sd"], start))
    assert 0 < found.loglik - loglik(MODEL, t, y, 3.0, start) < stats.chi2.ppf(0.9999, 4) / 2


def test_many_groups_that_straddle_blocks_are_fitted_at_the_maximum():
    (t, y), groups = series(12_000, 0.2), np.arange(12_000) // 7
    found = fit(OU, t, y, "fit", "stationary", groups=groups)
    records = zip(np.split(t, range(7, 12_000, 7)), np.split(y, range(7, 12_000, 7)))
    options = found.params["noise_sd"], "stationary"
    apart = sum(loglik(found.model, *record, *options) for record in records)
    assert found.loglik == pytest.approx(apart, abs=1e-6)
    assert found.loglik > loglik(MODEL, t, y, 0.2, "stationary", groups=groups)


@pytest.mark.parametrize("mean", [1e3, 1e5])
def test_cir_far_from_zero_is_nearly_ou(mean):
    t, y = series(200, model=OU(1, mean, 0.5))
    assert fit(CIR, t, y).loglik == pytest.approx(fit(OU, t, y).loglik, abs=0.05)


def test_times_that_differ_by_rounding_are_the_same_time():
    t, y = series(200, 0.2, even=True, dt=0.1)
    assert t[3] != 0.3
    again = np.append(t, 0.3), np.append(y, y[3])
    assert fit(OU, *again).loglik == pytest.approx(fit(OU, t, y).loglik)
    with pytest.raises(ValueError, match="no maximum.*row 3 .* row 200"):
        fit(OU, *again, "fit")


def test_a_flag_in_an_own_family_is_not_a_parameter():
    t, y = series()
    assert list(fit(lambda a, flag=False, s=1: OU(a, 2, s), t, y).params) == ["a", "s"]


T, Y = series()


@pytest.mark.parametrize(
    "call, cause",
    [
        (lambda: fit(OU, T, np.ones(60)), "constant"),
        (lambda: fit(OU, T[:3], Y[:3]), "too few points"),
        (lambda: fit(Brownian, T, 3 * T + 1), "smooth curve"),
        (lambda: fit(OU, np.arange(20), 0.9 ** np.arange(20)), "smooth curve"),
        (lambda: fit(OU, T, Y, noise_sd=5), "sigma = 0|no positive correlation"),
        (lambda: fit(OU, T, Y, "fit", fixed={"noise_sd": -1}), "at least 0"),
        (lambda: fit(OU, T, Y, fixed={"rate": 0}), "held at 0"),
        (lambda: fit(lambda a: SDE(math.sin, a), T, Y, method="euler"), "np.sin"),
        (lambda: fit(CIR, T, Y - 2), "above zero"),
        (lambda: fit(CIR, T, Y, "fit", method="euler"), "exact readings"),
        (lambda: fit(MODEL, T, Y), "no brackets"),
        (lambda: fit(OU, T, Y, fixed={"alpha": 1}), "'rate', 'mean', 'sigma', not 'alpha'"),
        (lambda: fit(Brownian, T, Y, start="stationary"), "positive rate"),
        (lambda: fit(lambda a, unused: OU(a, 2, 0.5), T, Y), "no maximum"),
        (lambda: fit(lambda a, b: OU(a + b, 2, 0.5), T, Y), "no maximum"),
        (lambda: fit(lambda a: OU(0.2 - np.exp(-a), 2, 0.5), T, Y), "no maximum"),
        (lambda: fit(OU, T, Y).interval("rate", 95), "between 0 and 1"),
        (lambda: fit(OU, T, Y).interval("sigma", method="exact"), "'wald', 'profile'"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        call()


def reverting(a, m, s):
    return SDE(lambda x: a * (m - x), s)


@pytest.mark.parametrize("seed", [24, *range(12)])
def test_an_own_family_does_not_stop_on_a_ridge(seed):
    t = np.arange(500) / 252
    y = sdelab.simulate(OU(5, 100, 10), t, "stationary", rng=seed)
    slope, intercept = np.polyfit(y[:-1], np.diff(y) * 252, 1)
    found = fit(reverting, t, y, method="euler").params
    assert_allclose([found["a"], found["m"]], [-slope, -intercept / slope], rtol=1e-3)


@settings(quick, max_examples=20)
@given(
    st.integers(0, 10**6), st.integers(-9, 9), st.integers(-6, 9), st.sampled_from([0, 30, -1e4])
)
def test_an_own_family_needs_no_guess_in_any_units(seed, power, time_power, shift):
    t, y = series(60, seed=seed, dt=0.1)
    t, y = t * 10.0**time_power, (y + shift) * 10.0**power
    found = fit(reverting, t, y, method="linearised")
    assert found.loglik == pytest.approx(fit(OU, t, y).loglik, abs=1e-3)


@pytest.mark.parametrize("seed", range(6))
def test_a_sine_drift_finds_the_highest_of_its_peaks(seed):
    def wavy(height, k, sigma):
        return SDE(lambda x: height * np.sin(k * x), sigma)

    t = np.arange(1500) * 0.02
    y = sdelab.simulate(wavy(3, 2 + seed, 1.5), t, 0, method="euler", rng=seed)
    sines = np.sin(np.linspace(0.05, 15, 1500)[:, None] * y[:-1])
    explained = (sines @ np.diff(y)) ** 2 / np.sum(sines**2, axis=1)
    best = -1499 / 2 * (np.log(2 * np.pi * (np.sum(np.diff(y) ** 2) - explained.max()) / 1499) + 1)
    assert fit(wavy, t, y, method="euler").loglik > best - 1e-3


def test_a_kink_in_the_drift_does_not_mislead_linearisation():
    def kinked(a, s):
        return SDE(lambda x: np.where(x > 0, -a * x, -3 * a * x), s)

    t = np.arange(4000) * 0.05
    y = sdelab.simulate(kinked(1, 1), t, 0, method="euler", max_step=0.002, rng=0).round(2)
    found = fit(kinked, t, y, method="linearised")
    assert abs(found.params["a"] - 1) < 3 * found.stderr["a"] < 0.3


def test_linearisation_takes_a_level_of_a_million_sds():
    t, y = series(200)
    found = fit(reverting, t, y + 4e5, method="linearised")
    assert found.loglik == pytest.approx(fit(OU, t, y).loglik, abs=1e-3)


@pytest.mark.parametrize("noise, start", [(None, None), (0.2, "stationary"), ("fit", None)])
def test_quadrature_finds_the_closed_forms_fit(noise, start):
    t, y = series(80, 0.2 * bool(noise), even=True)
    found, expected = fit(reverting, t, y, noise, start), fit(OU, t, y, noise, start)
    errors = np.array(list(expected.stderr.values()))
    assert_allclose(
        np.subtract(*(list(f.params.values()) for f in (found, expected))) / errors, 0, atol=0.02
    )
    assert_allclose(list(found.stderr.values()), errors, rtol=0.03)
    assert found.loglik == pytest.approx(expected.loglik, abs=0.01)


def test_jitter_is_reported_from_zero_up():
    def jittery(rate, sigma, jitter=-0.3):
        return sdelab.StateSpace(OU(rate, 2, sigma), sdelab.Normal(np.hypot(0.2, jitter)))

    assert fit(jittery, *series(300, 0.4)).params["jitter"] == pytest.approx(0.35, abs=0.1)
    quiet = fit(jittery, *series(300, 0.05))
    assert quiet.params["jitter"] == quiet.interval("jitter")[0] == 0


def test_the_default_bridges_refuse_when_chance_swamps_them():
    t, y = series(50, model=OU(8, 0, 1), dt=1.0, even=True)
    with pytest.raises(ValueError, match="Monte Carlo error"):
        loglik(OU(8, 0, 1), t, y, method="bridge")


@pytest.mark.parametrize("relative", [False, True])
def test_a_noisy_population_needs_no_guess(relative):
    def logistic(growth, capacity, sigma, error):
        process = SDE(lambda x: growth * x * (1 - x / capacity), lambda x: sigma * x)
        if relative:
            return sdelab.StateSpace(process, lambda x: stats.lognorm(abs(error), scale=x), 10)
        return sdelab.StateSpace(process, sdelab.Normal(error), 10)

    t, truth = np.arange(60) * 0.5, logistic(1, 500, 0.2, 0.15 if relative else 40)
    y = sdelab.simulate(truth, t, method="euler", max_step=0.002, rng=0)
    assert 0 < fit(logistic, t, y).loglik - loglik(truth, t, y) < stats.chi2.ppf(0.9999, 4) / 2
