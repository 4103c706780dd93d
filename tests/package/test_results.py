"""What a fit goes on to do."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.stats.diagnostic import acorr_ljungbox
from statsmodels.tools.numdiff import approx_hess3
from statsmodels.tsa.ar_model import AutoReg

import sdelab
from sdelab import CIR, OU, SDE, Brownian, LinearSystem, Normal, StateSpace, compare, fit, simulate

from .references import MODEL, series

T, Y = series(150, even=True)
FIT, PEER = fit(OU, T, Y), AutoReg(Y, 1).fit()


def counts(rate=0.7, mean=2.0, sigma=0.5):
    return StateSpace(OU(rate, mean, sigma), lambda x: stats.poisson(np.exp(x)), "stationary")


def test_the_summaries():
    assert (FIT.names, FIT.nobs) == (("rate", "mean", "sigma"), 149)
    assert FIT.bic == pytest.approx(PEER.bic)
    hessian = approx_hess3(
        np.array(list(FIT.params.values())), lambda p: sdelab.loglik(OU(*p), T, Y)
    )
    assert_allclose(FIT.cov, -np.linalg.inv(hessian), rtol=1e-3, atol=1e-7)
    held = fit(OU, T, Y, fixed={"mean": 2})
    table = held.to_frame()
    assert table.estimate.to_dict() == held.params and table.kind["mean"] == "fixed"
    assert (table.low["rate"], table.high["rate"]) == held.interval("rate")


def test_a_forecast_matches_autoreg():
    ahead, peer = FIT.forecast(T[-1] + 0.3 * np.array([3, 1, 2])), PEER.get_prediction(150, 152)
    assert_allclose([ahead.mean, ahead.sd], [peer.predicted_mean, peer.se_mean])
    assert_allclose(np.transpose(ahead.interval(0.8)), peer.conf_int(0.2))


def test_a_forecast_adds_the_noise_and_the_offset():
    sd = np.linspace(0.1, 0.2, 150)
    result = fit(lambda: StateSpace(MODEL, Normal(sd, 2, np.sin)), T, 2 * Y + np.sin(T))
    state, ahead = result.smooth([50, 60]), result.forecast([60, 50], noise_sd=[0.3, 0.4])
    assert_allclose(ahead.mean, 2 * state.mean + np.sin([50, 60]))
    assert_allclose(ahead.sd, np.hypot(2 * state.sd, [0.4, 0.3]))
    with pytest.raises(ValueError, match="error bar each"):
        result.forecast([50])


def test_a_forecast_of_cir_is_a_noncentral_chi_square():
    result = fit(lambda: CIR(1, 1, 1.2), [0, 1], [1, 0.2])
    scale = 1.44 * -np.expm1(-0.5) / 4
    law, ahead = stats.ncx2(4 / 1.44, 0.2 * np.exp(-0.5) / scale, scale=scale), result.forecast(1.5)
    found = [ahead.mean, ahead.sd, *ahead.interval()]
    assert_allclose(np.ravel(found), [law.mean(), law.std(), *law.interval(0.95)], rtol=0.01)


def test_a_far_forecast_of_counts_is_their_stationary_law():
    ahead = fit(lambda: counts(), [0, 1], [3, 9]).forecast([30])
    x = stats.norm(2, MODEL.stationary_sd).ppf((np.arange(2000) + 0.5) / 2000)
    below = stats.poisson(np.exp(x)).cdf(np.arange(60)[:, None]).mean(axis=1)
    assert_allclose(np.ravel(ahead.interval(0.9)), np.searchsorted(below, [0.05, 0.95]))
    assert ahead.mean[0] == pytest.approx(np.exp(2 + 0.125 / 1.4), rel=1e-3)


def test_the_residuals_of_counts_are_standard_normal():
    t = np.arange(3000) * 0.3
    r = fit(lambda: counts(mean=0.5), t, simulate(counts(mean=0.5), t, rng=0)).residuals
    assert stats.kstest(r, "norm").pvalue > 1e-3 and abs(np.corrcoef(r[1:], r[:-1])[0, 1]) < 0.07


@pytest.mark.parametrize("method", ["euler", "linearised", "bridge", "exact", "extended"])
def test_approximate_residuals_are_close_to_the_exact_ones(method):
    t, y = series(40, dt=0.02)
    found = fit(lambda: SDE(MODEL.drift, 0.5), t, y, start="stationary", method=method).residuals
    assert_allclose(found, fit(lambda: MODEL, t, y, start="stationary").residuals, atol=0.04)


@pytest.mark.parametrize("sigma", [1e-4, 0.01, 0.1])
def test_cir_residuals_far_from_zero_are_those_of_ou(sigma):
    t = np.arange(300) / 252
    y = simulate(CIR(1, 5, sigma), t, 5, rng=0)
    errors = (y[1:] - 5 - np.exp(-1 / 252) * (y[:-1] - 5)) / (sigma * np.sqrt(y[:-1] / 252))
    assert_allclose(fit(lambda: CIR(1, 5, sigma), t, y).residuals, errors, atol=0.02)


def test_the_diagnosis_matches_statsmodels_and_scipy():
    found, r = FIT.diagnose(), FIT.residuals
    assert found.ljung_box == pytest.approx(acorr_ljungbox(r, [12]).lb_stat.item())
    low, high = stats.chi2.sf(found.ljung_box, [10.5, 11.5])
    assert low < found.ljung_box_p < high  # the rate costs about one degree of freedom
    assert found.squares_p == pytest.approx(acorr_ljungbox(r * r, [12]).lb_pvalue.item())
    assert found.kurtosis == pytest.approx(stats.kurtosis(r, fisher=False))
    assert found.normality_p == pytest.approx(stats.jarque_bera(r).pvalue)
    assert found.largest_p == pytest.approx(1 - (1 - 2 * stats.norm.sf(abs(r).max())) ** 149)
    walk = fit(Brownian, T, Y)  # whose parameters take nothing from the autocorrelations
    expected = acorr_ljungbox(walk.residuals, [12]).lb_pvalue.item()
    assert walk.diagnose().ljung_box_p == pytest.approx(expected, abs=1e-3) and "Ljung" in repr(
        found
    )


def test_each_group_is_smoothed_and_forecast_by_itself():
    groups = np.repeat(["left", "right"], 75)
    pooled = fit(OU, np.tile(T[:75], 2), Y, 0.1, groups=groups)
    alone = sdelab.smooth(pooled.model, T[:75], Y[75:], 0.1, at=[1, 30])
    assert_allclose(pooled.smooth([1, 30], "right").mean, alone.mean)
    assert pooled.forecast([30], "right").mean[0] == pytest.approx(alone.mean[1])
    assert pooled.nobs == len(pooled.residuals) == 148
    with pytest.raises(ValueError, match="group must be one of .'left', 'right'."):
        pooled.smooth()


SWING = StateSpace(LinearSystem([[0, 1], [-1, -1]], [0, 1]), Normal(0.1), "stationary")


@pytest.mark.parametrize("model", [StateSpace(MODEL, Normal(0.3), 2), counts(), SWING])
def test_the_plot_shows_the_readings_and_the_residuals(model):
    y = simulate(model, T[:40], rng=0)
    result = fit(lambda: model, T[:40], y)
    data, residuals, quantiles, lags = result.plot().axes
    assert_allclose(data.lines[1].get_ydata(), y.reshape(40, -1)[:, 0])
    assert (
        np.corrcoef(np.interp(T[:40], *data.lines[0].get_data()), y.reshape(40, -1)[:, 0])[0, 1]
        > 0.5
    )
    assert_allclose(residuals.lines[0].get_ydata(), result.residuals)
    assert_allclose(quantiles.lines[1].get_ydata(), np.sort(result.residuals))
    assert lags.patches[1].get_height() == pytest.approx(result.diagnose().autocorrelation[0])
    plt.close("all")


def test_sample_agrees_with_a_grid():
    def log_prior(rate, sigma):
        return -rate - sigma if rate > 0 else -np.inf

    t, y = T[:30], Y[:30]
    chain = fit(OU, t, y, fixed={"mean": 2}).sample(log_prior, rng=0)
    grid = sdelab.grid_posterior(
        lambda rate, sigma: log_prior(rate, sigma) + sdelab.loglik(OU(rate, 2, sigma), t, y),
        rate=np.linspace(1e-6, 6, 90),
        sigma=np.linspace(0.2, 1.2, 50),
    )
    for name in chain:
        assert chain.ess(name) >= 400 and chain.r_hat(name) < 1.01
        assert abs(chain[name].mean() - grid.mean(name)) < 4 * chain.mcse(name)
        assert chain[name].std() == pytest.approx(grid.sd(name), rel=0.12)


@pytest.mark.parametrize(
    "family, options",
    [
        (OU, {"start": "stationary"}),
        (OU, {"noise_sd": "fit", "start": 1.5, "groups": np.arange(len(T)) % 3}),
        (OU, {"noise_sd": np.linspace(0, 0.2, len(T)), "fixed": {"rate": 0.7, "sigma": 0.5}}),
        (Brownian, {}),
    ],
)
def test_sample_draws_the_same_whether_or_not_it_filters_many_models_at_once(family, options):
    def wrapped(**params):
        return family(**params)

    together = fit(family, T, Y, **options)
    apart = fit(wrapped, T, Y, guess={n: together.params[n] for n in together.names}, **options)
    one, other = (
        each.sample(lambda **p: -sum(map(abs, p.values())), 0) for each in (together, apart)
    )
    for name in one:
        assert_allclose(one[name][:50], other[name][:50], atol=together.stderr[name] / 20)


def test_sample_keeps_a_noise_that_may_be_zero_above_zero():
    chain = fit(OU, T, Y, "fit", fixed={"rate": 0.7, "mean": 2}).sample(lambda **_: 0, rng=0)
    assert 0 <= chain["noise_sd"].min() < 0.01


def test_compare_conditions_every_fit_on_the_first_reading_if_one_does():
    walk, whole = fit(Brownian, T, Y, fixed={"trend": 0}), fit(OU, T, Y, start="stationary")
    table = compare(walk=walk, whole=whole, ou=FIT)
    assert table.aic["whole"] == pytest.approx(FIT.aic, abs=1e-4) != whole.aic
    assert (table.bic["walk"], table.nobs, list(table.aic)[-1]) == (walk.bic, 149, "walk")
    other = fit(CIR, T, Y, start="stationary")
    assert compare(a=whole, b=other).aic == {"a": whole.aic, "b": other.aic}


@pytest.mark.parametrize(
    "call, cause",
    [
        (lambda: compare(a=FIT, b=fit(OU, T, np.log(Y))), "different times, readings"),
        (lambda: compare(a=FIT, b=fit(OU, T, Y, groups=T > 20)), "or groups"),
        (lambda: compare(a=FIT), "two or more"),
        (lambda: FIT.forecast([1, 2]), "before the last reading"),
        (lambda: FIT.smooth(group=1), "no groups"),
        (lambda: FIT.sample(lambda **_: -np.inf), "prior is zero"),
        (lambda: FIT.sample(lambda **_: np.nan), "return -inf"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        call()
