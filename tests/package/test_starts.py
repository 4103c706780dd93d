"""Starts, of a model and of a search, that could mislead a fit."""

import numpy as np
import pytest
from scipy import optimize, stats

from sdelab import OU, SDE, Brownian, Normal, StateSpace, fit, loglik, simulate

T = 0.1 * np.arange(6)


def table(model, x0, records, noise=0.3):
    rng = np.random.default_rng(0)
    y = simulate(model, T, x0, records, rng=rng) + rng.normal(0, noise, (len(T), records))
    return {"t": np.tile(T, records), "y": y.T.ravel(), "groups": np.arange(records).repeat(len(T))}


def noisy(rate, mean, sigma):
    return StateSpace(OU(rate, mean, sigma), Normal(0.3))


@pytest.mark.parametrize("x0", ["stationary", 0.0])
@pytest.mark.parametrize("family, options", [(OU, {"noise_sd": "fit"}), (noisy, {})])
def test_a_default_start_that_would_bias_the_rate_is_refused(family, options, x0):
    data = table(OU(1, 0, 1), x0, 5000) | options
    with pytest.raises(ValueError, match="default diffuse start would bias"):
        fit(family, **data)
    for start, right in ("diffuse", False), (x0, True):
        found = fit(family, start=start, **data)
        assert (abs(found.params["rate"] - 1) < 4 * found.stderr["rate"]) == right


@pytest.mark.parametrize("x0", ["stationary", 0.0])
def test_the_start_can_be_fitted_as_the_refusal_says(x0):
    def family(rate, mean, sigma, first_mean, first_sd):
        return StateSpace(OU(rate, mean, sigma), start=stats.norm(first_mean, first_sd))

    found = fit(family, noise_sd="fit", **table(OU(1, 0, 1), x0, 1000))
    assert abs(found.params["rate"] - 1) < 4 * found.stderr["rate"]


def test_a_diffuse_start_stands_where_it_does_no_harm():
    tracks = table(Brownian(0, 1), 0.0, 5000)
    tracks["y"] -= tracks["y"][:: len(T)].repeat(len(T))  # each is moved to begin at 0
    found = fit(Brownian, noise_sd="fit", **tracks)
    assert abs(found.params["sigma"] - 1) < 4 * found.stderr["sigma"]
    found = fit(OU, noise_sd=0.03, **table(OU(1, 0, 1), "stationary", 5000, noise=0.03))
    assert abs(found.params["rate"] - 1) < 4 * found.stderr["rate"]


@pytest.mark.parametrize("model", [OU(1, 0, 1), SDE(lambda x: -x, 1)])
def test_only_the_square_of_a_normal_starts_scale_matters(model):
    def given(start):
        return loglik(model, T, T, 0.1, start=start)

    assert given(stats.norm(0.1, 0)) == given(0.1)
    assert given(stats.norm(0.1, -2)) == given(stats.norm(0.1, 2))
    with pytest.raises(ValueError, match="start's distribution"):
        given(stats.gamma(-1))


def counts(rate, mean, sigma):
    return StateSpace(OU(rate, mean, sigma), lambda x: stats.poisson(np.exp(x)), "stationary")


def test_a_plateau_at_a_huge_rate_does_not_hide_a_faint_peak():
    rng = np.random.default_rng(0)
    for even in np.arange(9) % 2:  # the last of these records shows little correlation
        t = np.linspace(0, 1, 100) if even else np.sort(rng.random(100))
        y = simulate(counts(1, 3, 1), t, paths=1, rng=rng)
    z, weights = np.polynomial.hermite_e.hermegauss(60)

    def independent(p):
        chances = stats.poisson.pmf(y, np.exp(p[0] + p[1] * z)) @ weights / weights.sum()
        return -np.log(chances).sum()

    plateau = -optimize.minimize(independent, [3, 0.2]).fun
    found = fit(counts, t, y, guess={"rate": 1, "mean": 3, "sigma": 1})
    assert found.loglik > plateau + 1 and found.params["rate"] < 100


@pytest.mark.parametrize("even", [True, False])
def test_counts_that_alternate_have_no_finite_rate(even):
    rng = np.random.default_rng(0)
    t = np.cumsum(np.ones(100) if even else rng.uniform(0.2, 1.8, 100))
    y = rng.poisson(np.exp(3 + 0.3 * (-1) ** np.arange(100) + rng.normal(0, 0.2, 100)))
    with pytest.raises(ValueError, match="no positive correlation"):
        fit(counts, t, y)


def test_an_infinite_default_is_no_place_to_start_a_search():
    t = np.arange(300.0)
    y = simulate(OU(0.2, 0, 1), t, 0, rng=0)
    found = fit(lambda timescale=np.inf, sigma=1: OU(1 / timescale, 0, sigma), t, y)
    assert found.loglik == pytest.approx(fit(OU, t, y, fixed={"mean": 0}).loglik, abs=1e-5)
