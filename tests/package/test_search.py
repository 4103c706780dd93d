"""`fit` with no guess, on families whose parameters come in many units."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from sdelab import OU, SDE, LinearSystem, Normal, StateSpace, fit, simulate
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
