import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import sdelab
from sdelab import CIR, OU, SDE, Brownian, System, simulate
from sdelab.numerics.lapack import recurse

from .references import MODEL, assert_mean

GBM = SDE(lambda x: 0.3 * x, lambda x: 0.8 * x)


def test_exact_ou_has_the_right_means_and_covariances():
    t = np.array([0, 0.1, 0.1, 1.5, 4])
    x = simulate(MODEL, t, 5.0, paths=40_000, rng=0).T
    errors = x - (2 + 3 * np.exp(-0.7 * t))
    cov = 0.25 / 1.4 * (np.exp(-0.7 * abs(t[:, None] - t)) - np.exp(-0.7 * (t[:, None] + t)))
    assert_mean(errors, 0)
    assert_mean(errors[:, :, None] * errors[:, None, :], cov)


@pytest.mark.parametrize("paths", [None, 3, 100])
def test_exact_paths_equal_the_plain_loop_across_blocks(paths):
    t = np.cumsum(np.random.default_rng(0).random(40_000 if paths is None else 12_000))
    x = simulate(MODEL, t, 1.0, paths, rng=1).reshape(len(t), -1)
    a = np.exp(-0.7 * np.diff(t))[:, None]
    normals = np.random.default_rng(1).standard_normal(x[1:].shape)
    assert_allclose(
        x[1:], 2 + a * (x[:-1] - 2) + np.sqrt(0.25 * (1 - a * a) / 1.4) * normals, atol=1e-9
    )


@pytest.mark.parametrize(
    "model, law",
    [(MODEL, stats.norm(2, 0.5 / 1.4**0.5)), (CIR(1, 0.5, 2), stats.gamma(0.25, scale=2))],
)
def test_a_stationary_start_stays_stationary(model, law):
    for values in simulate(model, [0, 0.3, 5], "stationary", paths=5000, rng=0):
        assert stats.kstest(values, law.cdf).pvalue > 1e-3


def test_cir_with_fellers_condition_broken_is_exact_and_never_negative():
    x = simulate(CIR(1, 0.1, 1), np.linspace(0, 1, 21), 0.3, paths=40_000, rng=0)
    a = np.exp(-1)
    assert x.min() >= 0
    assert_mean(x[-1], 0.1 + 0.2 * a)
    assert_mean((x[-1] - 0.1 - 0.2 * a) ** 2, 0.3 * (a - a * a) + 0.05 * (1 - a) ** 2)


def test_cir_over_a_tiny_step_barely_moves():
    assert_allclose(simulate(CIR(1, 0.1, 1), [0, 1e-20], 1.0, paths=5, rng=0), 1, atol=1e-8)


@pytest.mark.parametrize("method, order", [("euler", 0.5), ("milstein", 1.0)])
def test_strong_order_on_geometric_brownian_motion(method, order):
    def error(steps):
        t = np.linspace(0, 1, steps + 1)
        w = simulate(Brownian(), t, 0, paths=4000, rng=2)  # the same normals drive both
        x = simulate(GBM, t, 1, paths=4000, method=method, rng=2)
        return np.mean(abs(x[-1] - np.exp(0.3 - 0.32 + 0.8 * w[-1])))

    assert np.log(error(16) / error(256)) / np.log(16) == pytest.approx(order, abs=0.08)


@pytest.mark.parametrize("paths", [None, 3])
@pytest.mark.parametrize("centre", [0, 1e4])
def test_milstein_equals_the_formula_with_the_true_derivative(centre, paths):
    t, model = np.array([0, 0.1, 0.1, 0.3, 0.35]), SDE(-0.5, lambda x: np.sin(x - centre) - 2)
    x = simulate(model, t, centre + 1, paths, "milstein", rng=0).T - centre
    h, w = np.diff(t), np.diff(simulate(Brownian(), t, 0, paths, rng=0).T)
    sigma, slope = np.sin(x[..., :-1]) - 2, np.cos(x[..., :-1])
    assert_allclose(np.diff(x), -h / 2 + sigma * w + sigma * slope * (w * w - h) / 2, atol=1e-5)


@pytest.mark.parametrize("paths", [None, 2])
def test_max_step_equals_thinning_a_fine_path(paths):
    well = SDE(lambda x: x - x * x * x, 0.7)
    fine = simulate(well, np.arange(70_001) * 0.01, 0, paths, "euler", rng=0)
    coarse = simulate(well, np.arange(101) * 7.0, 0, paths, "euler", max_step=0.01, rng=0)
    assert_allclose(coarse, fine[::700], atol=1e-6)


def test_one_start_for_each_path():
    x = simulate(OU(1, 0, 0), [0, np.log(2)], [2, 4, 6])
    assert_allclose(x, [[2, 4, 6], [1, 2, 3]])


@pytest.mark.parametrize("paths", [None, 2])
@pytest.mark.parametrize("model", [OU(30, 0, 1), SDE(lambda x: -(x**3), 5.0)])
def test_overflow_names_the_step_size(model, paths):
    with pytest.raises(ValueError, match="step size of 0.5"):
        simulate(model, np.arange(1000) / 2, 3.0, paths, "euler", rng=0)


@pytest.mark.parametrize(
    "call, cause",
    [
        (lambda: simulate(GBM, [0, 1], 1), 'method="euler"'),
        (lambda: simulate(SDE(math.sin, 1), [0, 1], 1, 2, "euler"), "np.sin"),
        (lambda: simulate(SDE(-9, math.sqrt), [0, 1, 2], 1, None, "euler", rng=0), "np.maximum"),
        (lambda: simulate(MODEL, [0, 2, 1], 1), "backwards at row 2"),
        (lambda: simulate(MODEL, [0, 1], [1, 2], paths=3), "one for each path"),
        (lambda: simulate(MODEL, [0, 1], np.nan), "x0 is missing"),
        (lambda: simulate(MODEL, [0, 1], 0, paths=2**30), r"2\*\*30"),
        (lambda: simulate(GBM, [0, 1], 1, method="euler", max_step=1e-12), "larger max_step"),
        (lambda: simulate(Brownian(), [0, 1], "stationary"), "positive rate"),
        (lambda: simulate(CIR(1, 1, 1), [0, 1], -1), "at least 0"),
        (lambda: simulate(OU(-1, 0, 1), [0, 1000, 1001], 1), "overflows"),
        (lambda: simulate(sdelab.OU, [0, 1], 1), "values for its parameters"),
        (lambda: OU(1, 0, -1), "sigma must be at least 0"),
        (lambda: OU("1", 0, 1), "rate must be a single number"),
        (lambda: CIR(1, -1, 1), "drift at zero"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        call()


@pytest.mark.parametrize("n", [2, 3000, 10_001, 10_002, 23_456])
@pytest.mark.parametrize("shape", [(), (2,), (5,)])
@pytest.mark.parametrize("constant", [True, False])
def test_the_recursion_equals_a_loop_at_every_length(n, shape, constant):
    rng = np.random.default_rng(n)
    x, slope = rng.normal(size=(n, *shape)), 0.9 if constant else rng.uniform(-1, 1, n - 1)
    found = recurse(slope, x[::-1].copy()[::-1])
    for i, a in enumerate(np.full(n - 1, slope)):
        x[i + 1] += a * x[i]
    assert_allclose(found, x, atol=1e-12)


@pytest.mark.parametrize("paths", [None, 5000])
def test_a_default_step_that_overshoots_is_refused_and_a_chosen_one_obeyed(paths):
    fast, t = SDE(lambda x: -2 * x, 1), np.linspace(0, 10, 6)
    with pytest.raises(ValueError, match="overshoots.*max_step"):
        simulate(fast, t, 0, paths, "euler", rng=0)
    assert simulate(fast, t, 0, 5000, "euler", 2, rng=0)[-1].std() > 100
    assert simulate(fast, t, 0, 5000, "euler", 0.02, rng=0)[-1].std() == pytest.approx(
        0.5, abs=0.03
    )


@pytest.mark.parametrize("paths", [None, 3])
def test_a_system_overshoots_if_its_fastest_component_does(paths):
    system = System(lambda x: (-x[0], x[0] - 30 * x[1]), [1, 1], ("slow", "fast"))
    with pytest.raises(ValueError, match="overshoots.*such as 0.002"):
        simulate(system, 0.05 * np.arange(9), [1, 1], paths, "euler", rng=0)
    assert np.isfinite(simulate(system, 0.03 * np.arange(9), [1, 1], paths, "euler", rng=0)).all()


def test_an_sde_stays_in_its_domain():
    model = SDE(lambda x: 0.1 - x, np.sqrt, domain=(0, np.inf))
    x = simulate(model, [0, 0.5, 1], 0.3, 20_000, "euler", 0.002, rng=0)
    assert x.min() == 0 and simulate(model, np.arange(50), 0.3, None, "euler", 0.1, 0).min() == 0
    assert_mean(x[-1], 0.1 + 0.2 * np.exp(-1))


@pytest.mark.parametrize("paths, max_step", [(None, 1e-9), (10**4, 1e-6)])
def test_too_many_substeps_are_refused(paths, max_step):
    with pytest.raises(ValueError, match="larger max_step"):
        simulate(GBM, [0, 1], 1, paths, "euler", max_step)
