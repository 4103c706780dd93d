import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, stats

import sdelab
from sdelab import OU, Brownian
from sdelab.data.record import read
from sdelab.filters.kalman import Kalman
from sdelab.filters.tridiagonal import Tridiagonal
from sdelab.models.problem import Problem
from sdelab.models.statespace import parts_of

from .references import FED_FUNDS, MODEL, assert_mean, kalman_50_digits, quick, series


def agrees_with_50_digits(model, t, y, noise, start):
    loglik, filtered, smoothed = kalman_50_digits(model, t, y, noise, start)
    assert sdelab.loglik(model, t, y, noise, start) == pytest.approx(loglik, rel=1e-9, abs=1e-8)
    last = np.searchsorted(t, t, side="right") - 1
    for method, (mean, sd) in (sdelab.kalman_filter, filtered), (sdelab.smooth, smoothed):
        post = method(model, t, y, noise, start)
        assert post.loglik == pytest.approx(loglik, rel=1e-9, abs=1e-8)
        assert_allclose(post.sd, sd[last], rtol=1e-8, atol=1e-15 * sd.max())
        assert np.all(abs(post.mean - mean[last]) <= 1e-8 * sd[last] + 1e-12 * abs(y[0]) + 1e-12)


@pytest.mark.parametrize("start", ["diffuse", "stationary", 1.0])
@pytest.mark.parametrize("noise", [0, 1e-9, 1e-3, 1, 1e3])
@pytest.mark.parametrize("rate", [1e-17, 1e-8, 0.5, 30, 1e3])
def test_extreme_rates_and_noise_match_a_50_digit_filter(rate, noise, start):
    model = OU(rate, 2.0, 0.5)
    t, y = series(25, noise, model=model, dt=1.0)
    y[[3, 4, 24]] = np.nan
    y[0] = 1.0 if noise == 0 else y[0]
    agrees_with_50_digits(model, t, y, noise, start)


@pytest.mark.parametrize("model", [OU(-0.2, 1, 0.5), OU(0, 1, 0.5), Brownian(0.3, 2)])
def test_models_that_do_not_revert(model):
    agrees_with_50_digits(model, *series(30, 0.2), 0.2, "diffuse")


@pytest.mark.parametrize("huge", [1e3, 1e6, 1e10])
def test_one_huge_error_bar_beside_exact_values(huge):
    t, y = series(20)
    noise = np.tile([0, huge, 0.1, 0], 5)
    agrees_with_50_digits(MODEL, t, y, noise, "stationary")


def test_a_repeated_time_with_noise_is_two_measurements():
    t, y = series(12, 0.3)
    t[[1, 6, 7]] = t[[0, 5, 5]]
    agrees_with_50_digits(MODEL, t, y, 0.3, "stationary")


@pytest.mark.parametrize("method", [sdelab.smooth, sdelab.gp_regression])
def test_chapter_6_to_eleven_digits(method):
    data = sdelab.datasets.ou_bridge()
    post = method(FED_FUNDS, data.t, data.y, data.noise_sd)
    expected = 0.04290846886466264, 0.009025242808127828, 24.403960661952652
    assert_allclose([post.mean[-1], post.sd[-1], post.loglik], expected, rtol=1e-12)


@pytest.mark.parametrize("start", [None, "stationary", 1.5, stats.norm(1, 2)])
@pytest.mark.parametrize("noise", ["none", "one", "bars", "huge bars"])
def test_the_fast_form_matches_the_loop_on_groups_that_straddle_blocks(start, noise):
    rng, n = np.random.default_rng(0), 23_000
    t, y, groups = rng.uniform(0, 50, n), rng.normal(2, 1, n), rng.integers(0, 300, n)
    y[rng.random(n) < 0.1] = np.nan
    bars = rng.uniform(0.1, 1, n)
    sd = {"none": None, "one": 0.3, "bars": bars, "huge bars": np.where(bars > 0.9, 1e7, bars)}
    if noise == "none" and start == 1.5:  # exact first readings would contradict the start
        y[[np.flatnonzero(groups == g)[t[groups == g].argmin()] for g in range(300)]] = np.nan
    problem = Problem(parts_of(MODEL, sd[noise], start), read(t, y, groups))
    assert_allclose(Tridiagonal(problem).terms(), Kalman(problem).terms(), rtol=1e-8, atol=1e-9)


def test_a_series_of_several_blocks_matches_statsmodels():
    t, y = series(25_000, 0.3, even=True, model=OU(0.7, 0, 0.5))
    y[100:120] = np.nan
    a = np.exp(-0.7 * 0.3)
    peer = sm.tsa.SARIMAX(y, order=(1, 0, 0), measurement_error=True, tolerance=0)
    peer = peer.smooth([a, 0.09, 0.25 * (1 - a * a) / 1.4])
    post = sdelab.smooth(OU(0.7, 0, 0.5), t, y, 0.3, "stationary")
    assert post.loglik == pytest.approx(peer.llf, abs=1e-4)
    assert_allclose(post.mean, peer.smoothed_state[0], atol=1e-7)
    assert_allclose(post.sd**2, peer.smoothed_state_cov[0, 0], rtol=1e-6)


@quick
@given(st.integers(0, 10**6), st.floats(0.01, 5), st.sampled_from(["diffuse", "stationary", 0.5]))
def test_smoother_equals_regression(seed, rate, start):
    rng, model = np.random.default_rng(seed), OU(rate, 1.0, 0.8)
    t, y = series(15, 0.2, seed)
    noise = rng.choice([0, 0.05, 1.0], 15)
    noise[0] = 0.1
    y[rng.integers(1, 15, 3)] = np.nan
    at = np.append(rng.uniform(t[0], t[-1] + 2, 9), t[[0, 4, 4]])
    fast, dense = (f(model, t, y, noise, start, at) for f in (sdelab.smooth, sdelab.gp_regression))
    assert_allclose(fast.t, np.sort(at))
    assert_allclose(fast.mean, dense.mean, atol=1e-9)
    assert_allclose(fast.sd**2, dense.sd**2, atol=1e-9)
    assert fast.loglik == pytest.approx(dense.loglik)


@pytest.mark.parametrize("batch", [20, 20_000])
def test_sampled_paths_have_the_regression_covariance(batch):
    t, y = series(6, 0.2)
    at, rng = np.linspace(t[0], t[-1] + 1, 5), np.random.default_rng(1)
    post = sdelab.smooth(MODEL, t, y, 0.2, at=at)
    paths = np.hstack([post.sample(batch, rng) for _ in range(20_000 // batch)]).T
    dense = sdelab.gp_regression(MODEL, t, y, 0.2, at=at)
    errors = paths - dense.mean
    assert_mean(errors, 0)
    assert_mean(errors[:, :, None] * errors[:, None, :], dense.cov)


def test_bridges_pass_through_exact_values():
    paths = sdelab.smooth(Brownian(5, 1), [0, 1], [0, 2], at=[0, 0.25, 1]).sample(20_000, rng=0)
    assert np.all(paths[0] == 0) and np.all(paths[2] == 2)
    assert_mean((paths[1] - 0.5) ** 2, 0.25 * 0.75)


def test_one_value_gives_a_forecast():
    post = sdelab.smooth(OU(1, 0, 2**0.5), [0], [1], at=[np.log(2)])
    assert_allclose([post.mean[0], post.sd[0] ** 2, post.loglik], [0.5, 0.75, 0])


@pytest.mark.parametrize("rate", [-1.7, -100])
def test_regression_refuses_when_it_would_lose_its_digits(rate):
    with pytest.raises(ValueError, match="Use sdelab.smooth"):
        sdelab.gp_regression(OU(rate, 0, 1), *series(50, even=True, dt=0.2), 0.1)


def test_normal_kl_against_quadrature():
    p, q = stats.norm(0.3, 0.7), stats.norm(-1, 2)
    expected = integrate.quad(lambda x: p.pdf(x) * (p.logpdf(x) - q.logpdf(x)), -10, 10)[0]
    assert sdelab.normal_kl(0.3, 0.7, -1, 2) == pytest.approx(expected)
