"""Any scalar model, written as an SDE so that the engine cannot know its closed form."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, stats

import sdelab
from sdelab import CIR, OU, SDE, Brownian, Normal, StateSpace, loglik, simulate, smooth
from sdelab.data.record import read
from sdelab.filters.quadrature import Quadrature
from sdelab.models.problem import Problem
from sdelab.models.statespace import parts_of
from sdelab.numerics.tables import cubic_matrix, times_power

from .references import MODEL, assert_mean, grid_filter, quick, series

HIDDEN_OU = SDE(lambda x: 0.7 * (2 - x), 0.5)
WELL = SDE(lambda x: x - x * x * x, 0.7)
TOLERANCE = 0.01


def hidden_cir(model, **domain):
    return SDE(model.drift, lambda x: model.sigma * np.sqrt(x), **domain)


def poisson_times(n, gap, seed=0):
    return gap * np.random.default_rng(seed).exponential(1, n).cumsum()


@settings(quick, max_examples=40)
@given(
    st.integers(0, 10**6),
    st.floats(-3, 0.7),
    st.sampled_from([0, 1e-7, 0.01, 0.3, 3]),
    st.sampled_from(["diffuse", "stationary", 1.5, stats.norm(2, 0.1)]),
    st.booleans(),
)
def test_ou_across_gaps_noises_and_starts(seed, log_gap, noise, start, even):
    t, sd = poisson_times(25, 10**log_gap / 0.7, seed), noise * MODEL.stationary_sd
    t = np.linspace(0, t[-1], 25) if even else t
    x0 = 2.0 if start == "diffuse" else start
    y = simulate(StateSpace(MODEL, Normal(sd), x0), t, rng=seed)
    expected = loglik(MODEL, t, y, sd, start)
    assert loglik(HIDDEN_OU, t, y, sd, start) == pytest.approx(expected, abs=TOLERANCE)


@pytest.mark.parametrize("feller", [0.5, 1, 4])
@pytest.mark.parametrize("gap", [1e-3, 0.1, 3])
@pytest.mark.parametrize("domain", [{}, {"domain": (0, np.inf)}])
def test_exact_cir(feller, gap, domain):
    model, t = CIR(1, 1, (2 / feller) ** 0.5), poisson_times(40, gap)
    y = simulate(model, t, 0.05, rng=1)
    found = loglik(hidden_cir(model, **domain), t, y, start="stationary")
    assert found == pytest.approx(loglik(model, t, y, start="stationary"), abs=TOLERANCE)


@pytest.mark.parametrize("hidden", [False, True])
def test_noisy_cir_that_touches_zero_against_a_plain_grid(hidden):
    model, t = CIR(1, 0.5, 2**0.5), np.arange(15) * 0.4
    y = simulate(StateSpace(model, Normal(0.2), "stationary"), t, rng=0)
    assert y.min() < 0
    root, scale = (np.arange(500) + 0.5) * 0.007, 2 * -np.expm1(-0.4) / 4
    x, weights = root**2, 2 * root * 0.007  # smooth in √x, where the density is singular in x
    step = stats.ncx2.pdf(x, 1, x[:, None] * np.exp(-0.4) / scale, scale=scale) * weights
    expected, mean = grid_filter(x, stats.gamma.pdf(x, 0.5) * weights, step, stats.norm(x, 0.2), y)
    post = smooth(hidden_cir(model) if hidden else model, t, y, 0.2, "stationary")
    assert post.loglik == pytest.approx(expected, abs=TOLERANCE)
    assert post.mean[-1] == pytest.approx(mean, abs=1e-3)


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_geometric_brownian_motion_in_any_units(scale):
    t = poisson_times(60, 0.5)
    logs = simulate(Brownian(0.3 - 0.32, 0.8), t, np.log(scale), rng=0)
    expected = loglik(Brownian(0.3 - 0.32, 0.8), t, logs) - logs[1:].sum()
    found = loglik(SDE(lambda x: 0.3 * x, lambda x: 0.8 * x), t, np.exp(logs))
    assert found == pytest.approx(expected, abs=TOLERANCE)


@pytest.mark.parametrize("scale, clock, shift", [(1e-9, 1e9, 0), (1e9, 1e-9, 0), (1, 1, 4e5)])
@pytest.mark.parametrize("noise", [0, 0.2])
def test_units_do_not_matter(scale, clock, shift, noise):
    t, y = series(40, noise)
    model = SDE(lambda x: 0.7 / clock * (2 * scale + shift - x), 0.5 * scale / clock**0.5)
    found = loglik(model, t * clock, y * scale + shift, noise * scale, "stationary")
    expected = loglik(MODEL, t, y, noise, "stationary") - 40 * np.log(scale)
    assert found == pytest.approx(expected, abs=TOLERANCE)


@pytest.mark.parametrize("noise", [0, 0.1, 1.2])
@pytest.mark.parametrize("gap", [0.01, 0.3, 2])
def test_a_seasonal_drift_is_ou_about_its_periodic_solution(noise, gap):
    def season(t):
        return 1.5 * (0.7 * np.sin(3 * t) - 3 * np.cos(3 * t)) / (0.49 + 9)

    t = poisson_times(12, gap)
    shifted = StateSpace(MODEL, Normal(noise, offset=season))
    y = simulate(shifted, t, 2.0, rng=0)
    forced = SDE(lambda t, x: 0.7 * (2 - x) + 1.5 * np.sin(3 * t), 0.5)
    assert loglik(forced, t, y, noise) == pytest.approx(loglik(shifted, t, y), abs=TOLERANCE)


@pytest.mark.parametrize("noise", [0, 0.3])
def test_a_diffusion_that_depends_on_time_is_a_change_of_clock(noise):
    t = poisson_times(30, 0.4)
    clock = np.array([integrate.quad(lambda s: (1 + 0.6 * np.sin(s)) ** 2, 0, u)[0] for u in t])
    y = simulate(StateSpace(Brownian(), Normal(noise), 0), clock, rng=0)
    found = loglik(SDE(0, lambda x, t: 1 + 0.6 * np.sin(t)), t, y, noise)
    assert found == pytest.approx(loglik(Brownian(), clock, y, noise), abs=TOLERANCE)


def test_a_diffusion_in_which_state_and_time_do_not_separate():
    t = poisson_times(30, 0.3)  # X = sinh(W + t) + sin t
    w = simulate(Brownian(1, 1), t, 0, rng=0) - t / 1.1
    model = SDE(
        lambda x, t: np.cos(t) + np.hypot(1, x - np.sin(t)) + (x - np.sin(t)) / 2,
        lambda x, t: np.hypot(1, x - np.sin(t)),
    )
    expected = loglik(Brownian(1, 1), t, w) - np.log(np.cosh(w[1:])).sum()
    assert loglik(model, t, np.sinh(w) + np.sin(t)) == pytest.approx(expected, abs=TOLERANCE)


def test_a_wall_reflects_brownian_motion_with_a_drift():
    def density(x, y, c=-0.8, dt=0.5):
        images = stats.norm.pdf(y, x + c * dt, dt**0.5)
        images += np.exp(2 * c * y) * stats.norm.pdf(y, -x - c * dt, dt**0.5)
        return images - 2 * c * np.exp(2 * c * y) * stats.norm.sf(y, -x - c * dt, dt**0.5)

    y = np.array([0.4, 0.02, 0.7, 1.5, 0.3, 0.01, 0.1])
    found = loglik(SDE(-0.8, 1, domain=(0, np.inf)), np.arange(7) * 0.5, y)
    assert found == pytest.approx(np.log(density(y[:-1], y[1:])).sum(), abs=TOLERANCE)


@pytest.mark.parametrize("noise", [0.05, 0.3, 2.7])
@pytest.mark.parametrize("gap", [0.05, 2.5])
def test_the_double_well_against_its_generator(noise, gap):
    x = np.linspace(-3, 3, 601)
    prior = np.exp((x**2 - x**4 / 2) / 0.49)
    rates = 0.245 / 0.01**2 * np.sqrt(prior[1:] / prior[:-1])
    generator = np.diag(rates, 1) + np.diag((0.245 / 0.01**2) ** 2 / rates, -1)
    values, vectors = np.linalg.eigh(np.sqrt(generator * generator.T) - np.diag(generator.sum(1)))
    step = (vectors * np.exp(values * gap)) @ vectors.T * np.sqrt(prior / prior[:, None])
    t, inner = np.arange(20) * gap, np.abs(x) < 2.3
    y = simulate(StateSpace(WELL, Normal(noise), 1), t, method="euler", max_step=0.01, rng=0)
    tables = (
        x[inner],
        prior[inner] / prior.sum(),
        step[inner][:, inner],
        stats.norm(x[inner], noise),
    )
    expected = grid_filter(*tables, y)[0]
    assert loglik(WELL, t, y, noise, "stationary") == pytest.approx(expected, abs=TOLERANCE)


OBSERVATIONS = {
    "few counts": lambda x: stats.poisson(np.exp(x - 3)),
    "many counts": lambda x: stats.poisson(np.exp(x + 4)),
    "overdispersed": lambda x: stats.nbinom(3, 3 / (3 + np.exp(x))),
    "yes or no": lambda x: stats.bernoulli(1 / (1 + np.exp(4 - 2 * x))),
    "heavy tails": lambda x: stats.t(3, x, 0.1),
    "volatility": lambda x: stats.norm(0, np.exp(x)),
    "two peaks": lambda x: stats.norm((x - 2) ** 2, 0.05),
}


@pytest.mark.parametrize("law", OBSERVATIONS.values(), ids=OBSERVATIONS)
@pytest.mark.parametrize("process", [MODEL, HIDDEN_OU])
@pytest.mark.parametrize("start", ["stationary", 1.5])
def test_any_observation_against_a_plain_grid(process, law, start):
    t, x, a = np.arange(30) * 0.3, np.linspace(-1, 5, 1201), np.exp(-0.21)
    y = simulate(StateSpace(MODEL, law, start), t, rng=0)
    step = stats.norm.pdf(x, 2 + a * (x[:, None] - 2), np.sqrt(0.25 * (1 - a * a) / 1.4)) * 0.005
    prior = stats.norm.pdf(x, 2, np.sqrt(0.25 / 1.4)) * 0.005
    prior = prior if start == "stationary" else np.isclose(x, start) * 1.0
    expected, mean = grid_filter(x, prior, step, law(x), y)
    post = smooth(StateSpace(process, law, start), t, y)
    assert post.loglik == pytest.approx(expected, abs=TOLERANCE)
    assert post.mean[-1] == pytest.approx(mean, abs=0.003)


def test_a_start_that_is_not_normal():
    law = stats.uniform(1, 0.5)
    expected = integrate.quad(lambda x: 2 * np.exp(loglik(MODEL, [0, 1], [1.4, 2], 0.3, x)), 1, 1.5)
    found = loglik(MODEL, [0, 1], [1.4, 2], 0.3, law)
    assert found == pytest.approx(np.log(expected[0]), abs=TOLERANCE)


@pytest.mark.parametrize("noise", [0, 0.2, np.tile([0.1, 0, 0.5], 5)])
@pytest.mark.parametrize("start", ["diffuse", "stationary"])
def test_smoothing_and_residuals_match_kalman_on_awkward_rows(noise, start):
    t, y = series(15, 0.2)
    y[[3, 14]] = np.nan
    if np.ndim(noise) or noise:
        t[6], t[9] = t[5], t[8] + 1e-9
    at = np.append(np.linspace(t[0], t[-1] + 2, 12), [t[2], t[7] - 1e-7, t[7] + 1e-12])
    found, expected = (smooth(m, t, y, noise, start, at) for m in (HIDDEN_OU, MODEL))
    assert found.loglik == pytest.approx(expected.loglik, abs=TOLERANCE)
    assert_allclose([found.mean, found.sd], [expected.mean, expected.sd], atol=1e-3)
    fits = [sdelab.fit(lambda m=m: m, t, y, noise, start) for m in (HIDDEN_OU, MODEL)]
    assert_allclose(fits[0].residuals, fits[1].residuals, atol=0.02)


def test_sampled_paths_have_the_regression_covariance():
    t, y = series(4, 0.2)
    at = np.linspace(t[0], t[-1] + 1, 5)
    paths = smooth(HIDDEN_OU, t, y, 0.2, at=at).sample(5000, rng=0).T
    dense = sdelab.gp_regression(MODEL, t, y, 0.2, at=at)
    errors = paths - dense.mean
    assert_mean(errors, 0)
    assert_mean(errors[:, :, None] * errors[:, None, :], dense.cov)
    assert stats.kstest(errors[:, 2] / dense.sd[2], "norm").pvalue > 1e-3


@pytest.mark.parametrize("noise", [0, 0.15])
def test_outliers_are_followed(noise):
    t, y = series(30, noise, even=True)
    y[12] += 4  # over ten sds of a prediction
    assert loglik(HIDDEN_OU, t, y, noise) == pytest.approx(loglik(MODEL, t, y, noise), abs=0.01)


def test_the_likelihood_is_smooth_in_the_parameters():
    t, y = series(60, 0.2)
    rates = np.linspace(0.68, 0.72, 9)
    found = [loglik(SDE(lambda x, a=a: a * (2 - x), 0.5), t, y, 0.2) for a in rates]
    expected = [loglik(OU(a, 2, 0.5), t, y, 0.2) for a in rates]
    assert_allclose(np.diff(found, 2), np.diff(expected, 2), rtol=0.05)


def test_a_forecast_of_a_rate_that_comes_close_to_zero():
    model = SDE(lambda x: 0.1 * (3 - x), lambda x: 0.9 * x**0.55, (0, np.inf))
    post = smooth(model, [0, 0.25], [0.2, 0.1], at=[3])
    assert post.mean[0] == pytest.approx(3 - 2.9 * np.exp(-0.275), rel=0.005)


COUNTS = StateSpace(MODEL, lambda x: stats.poisson(np.exp(x)), "stationary")


@pytest.mark.parametrize(
    "call, cause",
    [
        (lambda: loglik(COUNTS, [0, 1, 2], [3, 2.5, 1]), r"2.5 at t = 1 \(row 1\).*support"),
        (lambda: loglik(COUNTS, [2, 1, 0], [-1, 2, 1]), r"-1 at t = 2 \(row 0\).*support"),
        (lambda: loglik(StateSpace(MODEL, COUNTS.observation), [0, 1], [1, 2]), "diffuse"),
        (lambda: loglik(SDE(0, 1, (0, 1)), [0, 1], [0.5, 1.2]), "below 1, but y = 1.2 at t = 1"),
        (lambda: loglik(SDE(0, np.sqrt), [0, 1, 2], [1, -1, 2]), "vanishes.*t = 1"),
        (lambda: loglik(HIDDEN_OU, [0, 1, 2], [2, 90, 2]), "t = .* too far.*linearised"),
        (lambda: loglik(SDE(0.1, 1), [0, 1], [0, 1], start="stationary"), "has none"),
        (lambda: loglik(SDE(lambda x, t: -x, 1), [0, 1], [0, 1], start="stationary"), "time"),
        (lambda: loglik(SDE(lambda x, s: -x, 1), [0, 1], [0, 1]), "named t"),
        (lambda: loglik(WELL, np.arange(2e6), np.zeros(2 * 10**6)), "at most 1,000,000"),
        (lambda: loglik(StateSpace(MODEL, np.exp, 0), [0, 1], [0, 1]), "scipy.stats"),
        (
            lambda: loglik(StateSpace(MODEL, lambda x: stats.norm(x, [1, 2]), 0), [0, 1], [0, 1]),
            "states and times, not rows",
        ),
    ],
)
def test_refusals(call, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        call()


def test_a_sharp_dose_in_several_groups():
    t, groups = np.tile([0, 0.25, 0.5, 1, 2, 5, 12, 24], 3), np.repeat([1, 2, 3], 8)
    level = lambda t: 15 / 1.42 * (np.exp(-0.08 * t) - np.exp(-1.5 * t))
    shifted = StateSpace(OU(0.08, 0, 0.3), Normal(0.5, offset=level), 0)
    y = simulate(shifted, t[:8], paths=3, rng=0).T.ravel()
    dosed = SDE(lambda x, t: 15 * np.exp(-1.5 * t) - 0.08 * x, 0.3)
    expected = loglik(shifted, t, y, groups=groups)
    assert loglik(dosed, t, y, 0.5, 0, groups=groups) == pytest.approx(expected, abs=TOLERANCE)


def test_a_diffuse_start_is_flat_on_the_domain_only():
    def reflected(x, x_next):
        return stats.norm.pdf(x_next, x) + stats.norm.pdf(x_next, -x)

    x = np.arange(0.0025, 8, 0.005)
    first = stats.norm.pdf(0.1, x, 0.5)
    expected = first @ reflected(x[:, None], x) @ stats.norm.pdf(1.2, x, 0.5) * 0.005 / first.sum()
    found = sdelab.loglik(SDE(0, 1, (0, np.inf)), [0, 1], [0.1, 1.2], 0.5)
    assert found == pytest.approx(np.log(expected), abs=TOLERANCE)


def test_a_search_on_a_coarse_level_ends_at_the_converged_peak():
    def well(depth, sigma):
        return SDE(lambda x: depth * (x - x * x * x), sigma)

    t = 0.5 * np.arange(300)
    y = sdelab.simulate(WELL, t, 1, method="euler", max_step=0.01, rng=0)
    found = sdelab.fit(well, t, y)
    for name in found.names:
        moved = (found.params[name] + k * found.stderr[name] / 5 for k in (1, -1))
        up, down = (sdelab.loglik(well(**found.params | {name: value}), t, y) for value in moved)
        assert abs(up - down) / 0.4 < 0.05  # the slope, per standard error


@pytest.mark.parametrize("gap", [1e-9, 1e-5, 1e-3, 0.3])
@pytest.mark.parametrize("start", ["stationary", "diffuse"])
def test_gaps_far_shorter_than_the_nodes_are_apart(gap, start):
    t = poisson_times(300, gap)
    y = simulate(StateSpace(MODEL, Normal(0.5), 2.0), t, rng=0)
    found, expected = (smooth(model, t, y, 0.5, start) for model in (HIDDEN_OU, MODEL))
    assert found.loglik == pytest.approx(expected.loglik, abs=TOLERANCE)
    assert_allclose((found.mean - expected.mean) / expected.sd, 0, atol=0.01)
    assert_allclose(found.sd, expected.sd, rtol=0.01)


def test_residuals_and_paths_across_such_gaps():
    t = poisson_times(60, 0.01)
    y = simulate(StateSpace(MODEL, Normal(1.0), 2.0), t, rng=0)
    fits = [sdelab.fit(lambda m=m: m, t, y, 1.0, "stationary") for m in (HIDDEN_OU, MODEL)]
    assert_allclose(fits[0].residuals, fits[1].residuals, atol=0.005)
    steps = np.diff(fits[0].smooth().sample(500, rng=0), axis=0)
    cov = sdelab.gp_regression(MODEL, t, y, 1.0, "stationary").cov
    expected = np.diff(np.diff(cov, axis=0), axis=1).diagonal()
    apart = np.diff(t) > 2e-4  # closer readings are one moment
    assert_allclose((steps.var(axis=1) / expected)[apart], 1, atol=0.3)


def test_a_burst_of_readings_is_not_one_moment():
    t = np.concatenate([np.arange(10.0), 10 + 1e-5 * np.arange(200), [300.0]])
    y = simulate(StateSpace(MODEL, Normal(0.1), 2.0), t, rng=0)
    assert loglik(HIDDEN_OU, t, y, 0.1) == pytest.approx(loglik(MODEL, t, y, 0.1), abs=TOLERANCE)


@pytest.mark.parametrize("start", ["stationary", 1.0])
def test_noise_that_puts_most_readings_below_an_undeclared_end(start):
    model, t, y = CIR(1, 1, 1), np.arange(5.0), [-1.0, 2.0, -0.5, -2.0, 0.4]
    expected = loglik(model, t, y, 2.0, start)
    assert loglik(hidden_cir(model), t, y, 2.0, start) == pytest.approx(expected, abs=TOLERANCE)


@pytest.mark.parametrize("seed", range(4))
def test_an_outlying_count_drags_its_neighbours_out_of_their_windows(seed):
    t, x = np.arange(20) * 0.01, np.linspace(0, 6, 1201)
    model = StateSpace(OU(1, 2, 0.8), COUNTS.observation, "stationary")
    y = simulate(model, t, rng=seed)
    y[12], a = 100, np.exp(-0.01)
    step = stats.norm.pdf(x, 2 + a * (x[:, None] - 2), np.sqrt(0.32 * (1 - a * a))) * 0.005
    prior = stats.norm.pdf(x, 2, 0.32**0.5) * 0.005
    expected = grid_filter(x, prior, step, COUNTS.observation(x), y)[0]
    assert loglik(model, t, y) == pytest.approx(expected, abs=TOLERANCE)


def following(made_for, t, y, noise=None):
    """Return the log-likelihood of any model, under the plan that was made for one."""

    def engine(model, plan=None):
        start = None if isinstance(model, StateSpace) else "stationary"
        return Quadrature(Problem(parts_of(model, noise, start), read(t, y)), plan)

    (first := engine(made_for)).loglik()
    return lambda model: engine(model, first.plan).loglik()


@pytest.mark.parametrize("rate, sigma", [(0.02, 0.5), (20, 2.5), (0.7, 0.2), (0.7, 5)])
@pytest.mark.parametrize("noise", [0, 0.2])
@pytest.mark.parametrize("even", [False, True])
def test_a_plan_is_not_badly_wrong_far_from_where_it_was_made(rate, sigma, noise, even):
    t, y = series(100, noise, even=even)
    found = following(HIDDEN_OU, t, y, noise)(SDE(lambda x: rate * (2 - x), sigma))
    assert found == pytest.approx(loglik(OU(rate, 2, sigma), t, y, noise, "stationary"), abs=1)


@pytest.mark.parametrize("t", [0.5 * np.arange(100), poisson_times(100, 0.5)])
def test_the_likelihood_is_smooth_under_a_plan_that_was_made_elsewhere(t):
    def well(depth):
        return SDE(lambda x: depth * (x - x * x * x), 0.7)

    y = simulate(StateSpace(WELL, Normal(0.3), 1), t, method="euler", max_step=0.01, rng=0)
    planned, depths = following(well(0.3), t, y, 0.3), np.linspace(1.1, 1.2, 11)
    values = [planned(well(depth)) for depth in depths]
    assert_allclose(values, np.polyval(np.polyfit(depths, values, 3), depths), rtol=0, atol=1e-4)


@pytest.mark.parametrize("df", [1, 3])
@pytest.mark.parametrize("scale", [1, 7])
def test_the_likelihood_of_heavy_tailed_readings_is_smooth_under_a_plan(df, scale):
    def robust(sigma):
        return StateSpace(OU(0.2, 500, sigma), lambda x: stats.t(df, x, scale), "stationary")

    t, sigmas = np.arange(80.0), np.linspace(12, 13, 11)
    planned = following(robust(12), t, simulate(robust(12), t, rng=0))
    values = [planned(robust(sigma)) for sigma in sigmas]
    assert_allclose(values, np.polyval(np.polyfit(sigmas, values, 4), sigmas), rtol=0, atol=3e-4)


@quick
@given(st.integers(0, 10**6), st.integers(4, 30), st.integers(0, 70))
def test_tables_interpolate_cubics_and_raise_matrices(seed, size, power):
    rng = np.random.default_rng(seed)
    cubic, places = np.polynomial.Polynomial(rng.random(4)), rng.uniform(-1, size, 9)
    assert_allclose(cubic_matrix(places, size) @ cubic(np.arange(size)), cubic(places), atol=1e-8)
    rows, matrices = rng.random((2, 3, size)), rng.dirichlet(np.ones(size), (2, size))
    expected = rows @ np.linalg.matrix_power(matrices, power)
    assert_allclose(times_power(rows, matrices, power), expected)
