"""`fit` with no guess, on families whose parameters come in many units."""

import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, stats

from sdelab import OU, SDE, LinearSystem, Normal, StateSpace, fit, loglik, simulate
from sdelab.estimate.search.units import powers
from sdelab.models.family import Family

from .references import quick


def well(a, b, sigma):
    return SDE(lambda x: a * x - b * x * x * x, sigma)


def logistic(growth, capacity, sigma, error):
    process = SDE(lambda x: growth * x * (1 - x / capacity), lambda x: sigma * x)
    return StateSpace(process, Normal(error))


def swing(period, damping, sigma):
    process = LinearSystem([[0, 1], [-((2 * np.pi / period) ** 2), -damping]], [0, sigma])
    return StateSpace(process, Normal(0.1, [1, 0]), "stationary")


def in_logs(log_rate, mean, log_sigma, log_noise):
    process = OU(np.exp(log_rate), mean, np.exp(log_sigma))
    return StateSpace(process, Normal(np.exp(log_noise)), "stationary")


def season(rate, sigma, a, b, period):
    def offset(t):
        return a * np.sin(2 * np.pi * t / period) + b * np.cos(2 * np.pi * t / period)

    return StateSpace(OU(rate, 0, sigma), Normal(0.0, offset=offset), "stationary")


@pytest.mark.parametrize(
    "family, read, by_hand",
    [
        (well, [True], [[0, -1], [-2, -1], [1, -0.5]]),
        (logistic, [True], [[0, -1], [1, 0], [0, -0.5], [1, 0]]),
        (swing, [True, False], [[0, 1], [0, -1], [1, -1.5]]),
    ],
)
def test_the_units_of_parameters_are_those_found_by_hand(family, read, by_hand):
    bound = Family.bind(family, None, None, None, {})
    found = powers(bound, np.linspace(0.6, 1.1, len(by_hand)), np.array(read))
    assert_allclose(found, by_hand, atol=1e-4)


UNITS = st.integers(0, 10**6), st.integers(-5, 5), st.integers(-4, 5)


@settings(quick, max_examples=15)
@given(*UNITS)
def test_a_double_well_is_a_regression_in_any_units(seed, power, time_power):
    t = np.arange(400) / 10
    y = simulate(well(1, 1, 0.7), t, 1, method="euler", rng=seed) * 10.0**power
    basis = np.column_stack([y[:-1] / y.std(), -((y[:-1] / y.std()) ** 3)])
    squares = np.linalg.lstsq(basis, np.diff(y))[1][0]
    best = -399 / 2 * (np.log(2 * np.pi * squares / 399) + 1)
    assert fit(well, t * 10.0**time_power, y, method="euler").loglik == pytest.approx(
        best, abs=1e-3
    )


@settings(quick, max_examples=15)
@given(*UNITS)
def test_parameters_may_be_logs_in_any_units(seed, power, time_power):
    t = np.arange(400) / 8
    y = simulate(in_logs(0, 5, 0, -1), t, rng=seed) * 10.0**power
    t = t * 10.0**time_power
    assert fit(in_logs, t, y).loglik == pytest.approx(
        fit(OU, t, y, "fit", "stationary").loglik, abs=1e-3
    )


@settings(quick, max_examples=10)
@given(*UNITS)
def test_a_season_is_found_in_any_units(seed, power, time_power):
    t = np.arange(500) / 5
    y = simulate(season(1, 1, 1.5, -1, 4), t, rng=seed)
    found = fit(season, t * 10.0**time_power, y * 10.0**power)
    assert abs(found.params["period"]) / 10.0**time_power == pytest.approx(4, rel=0.01)


@pytest.mark.parametrize("size, time", [(300, 600), (1e-3, 1e-2)])
def test_quadrature_reaches_the_same_peak_in_other_units(size, time):
    t = np.arange(60) / 2
    y = simulate(logistic(1, 50, 0.2, 4), t, 10, method="euler", max_step=0.01, rng=0)
    plain, scaled = fit(logistic, t, y), fit(logistic, t * time, y * size)
    assert scaled.loglik + 59 * np.log(size) == pytest.approx(plain.loglik, abs=0.02)


def test_a_cycle_timed_from_a_distant_origin_is_refused_with_the_remedy():
    t = np.arange(360) / 12
    y = simulate(season(2, 1, 1, -0.5, 3), t, rng=0)
    assert abs(fit(season, t, y).params["period"]) == pytest.approx(3, abs=0.05)
    with pytest.raises(ValueError, match="Measure t from the first reading"):
        fit(season, t + 1990, y)


@pytest.mark.parametrize("level", [0, -300])
@pytest.mark.parametrize("seed", range(12))
def test_a_rate_of_either_sign_is_found_on_a_random_walk(seed, level):
    t = np.arange(200) / 200
    y = simulate(OU(0.1, level, 1), t, level + 1, rng=seed)
    found = fit(lambda a, m, s: SDE(lambda x: a * (m - x), s), t, y, method="euler")
    slope = np.polyfit(y[:-1] - level, np.diff(y) * 200, 1)[0]
    assert found.params["a"] == pytest.approx(-slope, abs=0.01)


@pytest.mark.parametrize("n", [400, 12_000])
@pytest.mark.parametrize("cycles", [2.2, 3.4])
@pytest.mark.parametrize("seed", range(3))
def test_a_season_that_comes_round_only_a_few_times(seed, cycles, n):
    t = np.arange(n) * 1.0
    y = simulate(season(0.2, 1, 3, -2, n / cycles), t, rng=seed)
    assert abs(fit(season, t, y).params["period"]) == pytest.approx(n / cycles, rel=0.15)


def test_a_guessed_period_shorter_than_two_gaps_is_not_swapped_for_its_alias():
    t = np.arange(300) * 1.0
    y = simulate(season(0.5, 1, 3, -2, 1.3), t, rng=0)
    assert fit(season, t, y, guess={"period": 1.301}).params["period"] == pytest.approx(1.3, 1e-3)
    assert abs(fit(season, t, y).params["period"]) == pytest.approx(1 / (1 - 1 / 1.3), 1e-2)


def oral(absorption, clearance, volume, sigma, error):
    def drift(x, t):
        return absorption * 320 / volume * np.exp(-absorption * t) - clearance * x

    return StateSpace(SDE(drift, sigma), Normal(error), 0.0)


def step(rate, level, jump, when, sigma):
    process = SDE(lambda x, t: rate * (level + jump / (1 + np.exp(when - t)) - x), sigma)
    return StateSpace(process, start=1100.0)


def flare(rate, level, sigma, height, when, width):
    light = Normal(0.02, offset=lambda t: height * np.exp(-0.5 * ((t - when) / width) ** 2))
    return StateSpace(OU(rate, level, sigma), light, "stationary")


def inhibited(supply, loss, most, half, sigma):
    def drift(x, t):
        drug = 200 * np.exp(-0.08 * t)
        return supply * (1 - most * drug / (half + drug)) - loss * x

    return StateSpace(SDE(drift, sigma), start=100.0)


def two_decays(rate, sigma, a, fast, b, slow):
    curve = Normal(0.5, offset=lambda t: a * np.exp(-fast * t) + b * np.exp(-slow * t))
    return StateSpace(OU(rate, 0, sigma), curve, "stationary")


def correlated(a, b, s1, s2, rho):
    noise = [[s1, 0], [rho * s2, s2 * np.sqrt(1 - rho**2)]]
    return StateSpace(LinearSystem([[-a, 0], [0, -b]], noise), start=[0, 0])


def fenced(timescale, mean, sigma):
    if not (10 < timescale < 1000 and 15 < mean < 25):
        raise ValueError("outside the prior")
    return StateSpace(OU(1 / timescale, mean, sigma), start=19.0)


def seasonal_counts(rate, mean, sigma, a, b, period):
    def cases(x, t):
        angle = 2 * np.pi * t / period
        return stats.poisson(np.exp(x + a * np.sin(angle) + b * np.cos(angle)))

    return StateSpace(OU(rate, mean, sigma), cases, "stationary")


DOSES = np.array([0, 0.25, 0.5, 1, 2, 3.5, 5, 7, 9, 12, 24])


@pytest.mark.parametrize(
    "family, truth, t, records, method",
    [
        (oral, (1.5, 0.08, 32, 0.3, 0.4), DOSES, 12, "extended"),
        (step, (0.5, 1100, -250, 1930, 100), 1871 + np.arange(100.0), 1, "euler"),
        (inhibited, (30, 0.3, 0.8, 15, 2), np.arange(0, 96, 0.5), 1, "euler"),
        (flare, (0.1, 18, 0.02, -1, 210, 12), np.arange(0, 400, 2.0), 1, "exact"),
        (two_decays, (0.2, 0.3, 100, 0.1, 30, 0.005), np.arange(0, 400, 2.0), 1, "exact"),
        (correlated, (0.5, 3, 20, 0.01, -0.8), np.arange(300) / 10, 1, "exact"),
        (fenced, (100, 19, 0.02), np.arange(300) * 10.0, 1, "exact"),
        (seasonal_counts, (0.4, 2, 0.3, 0.8, -0.5, 12), np.arange(100.0), 1, "exact"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_no_guess_is_as_good_as_an_optimiser_that_starts_from_the_truth(
    family, truth, t, records, method
):
    scheme = {} if method == "exact" else {"method": "euler", "max_step": 0.01}
    y = np.concatenate([simulate(family(*truth), t, rng=k, **scheme) for k in range(records)])
    t, options = np.tile(t, records), {"groups": np.arange(len(y)) // len(t), "method": method}

    def cost(logs):
        with contextlib.suppress(ValueError), np.errstate(invalid="ignore"):
            return -loglik(family(*np.exp(logs) * truth), t, y, **options)
        return np.inf

    limits = {"maxfev": 150, "initial_simplex": np.eye(len(truth) + 1, len(truth), -1) / 20}
    best = optimize.minimize(cost, np.zeros(len(truth)), method="Nelder-Mead", options=limits)
    assert fit(family, t, y, **options).loglik > -best.fun - 0.01


@pytest.mark.parametrize("seed", range(8))
def test_a_capacity_that_is_best_at_infinity_is_refused(seed):
    def growth(rate, capacity, sigma):
        return SDE(lambda x: rate * x * (1 - (x / capacity) ** 2), lambda x: sigma * x)

    t = np.arange(200) / 100  # the true growth speeds up, so no finite capacity helps
    y = simulate(SDE(lambda x: x**1.2, lambda x: 0.03 * x), t, 1, method="euler", rng=seed)
    with pytest.raises(ValueError, match="no maximum"):
        fit(growth, t, y, method="euler", guess={"capacity": 1e7})


def test_a_system_with_a_singular_likelihood_is_refused_or_hopeless():
    t = np.arange(300) / 10
    y = simulate(correlated(0.5, 3, 20, 0.01, -0.8), t, rng=0)
    for s1, s2 in (1e-16, 90), (2e-7, 1e-9), (1, 1), (3e-26, 5e7):
        with contextlib.suppress(ValueError):
            assert loglik(correlated(1, 1, s1, s2, 1), t, y) < -1e6
