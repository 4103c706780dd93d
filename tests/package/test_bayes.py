import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal, stats

import sdelab
from sdelab import OU
from sdelab.bayes import adaptive

from .references import assert_mean, series


def log_density(a, b):
    return stats.norm.logpdf(a, 1, 2) + stats.gamma.logpdf(b, 5) - 2000


@pytest.mark.parametrize("vectorised", [True, False])
def test_a_grid_recovers_known_laws_where_the_density_underflows(vectorised):
    axes = {"a": np.linspace(-11, 13, 49), "b": np.linspace(0, 5.5, 120) ** 2}
    post = sdelab.grid_posterior(log_density, vectorised, **axes)
    assert post.log_evidence == pytest.approx(-2000, abs=1e-3)
    found = [post.mean("a"), post.sd("a"), post.mean("b"), post.sd("b"), *post.interval("b")]
    assert_allclose(found, [1, 2, 5, 5**0.5, *stats.gamma(5).interval(0.95)], rtol=6e-3)
    assert post.map == pytest.approx({"a": 1, "b": 4}, abs=0.2)
    assert "95% interval" in repr(post)


@pytest.mark.parametrize("log_scale", [(), ("b",)])
def test_metropolis_finds_known_moments(log_scale):
    def target(a, b):
        return -((a - 1) ** 2) / 8 + 4 * np.log(b) - b if b > 0 else -np.inf

    steps = {"a": 3, "b": 0.7 if log_scale else 3}
    chain = sdelab.metropolis(target, {"a": 0, "b": 1}, steps, 40_000, 500, log_scale, rng=0)
    for name, mean, sd in ("a", 1, 2), ("b", 5, 5**0.5):
        assert abs(chain[name].mean() - mean) < 4 * chain.mcse(name) < 0.2
        assert chain[name].std() == pytest.approx(sd, rel=0.06)
    assert chain.acceptance == pytest.approx(np.mean(np.diff(chain["a"]) != 0), abs=1e-3)


SHAPES = {  # the log density of a, its law, and whether it is positive
    "piled against zero": (lambda a: -a, stats.expon(), True),
    "spread over decades": (lambda a: -(np.log(a) ** 2) / 8 - np.log(a), stats.lognorm(2), True),
    "heavy tails": (lambda a: -2 * np.log(3 + a * a), stats.t(3), False),
    "far from the guess": (lambda a: -50 * (a - 12) ** 2, stats.norm(12, 0.1), False),
}


def by_row(log_density):
    return lambda table: (log_density(*row) for row in table.tolist())


@pytest.mark.parametrize("shape", SHAPES)
def test_the_self_tuned_chains_find_known_laws_on_a_curved_ridge(shape):
    log_a, law, positive = SHAPES[shape]

    @by_row
    def target(a, b):
        return -np.inf if positive and a <= 0 else log_a(a) - (b - 3 * np.tanh(a)) ** 2 / 2

    found, levels = [], np.array([0.025, 0.5, 0.975])
    for rng in np.random.default_rng(0).spawn(12):
        chain = adaptive.sample(target, {"a": 0.5, "b": 1}, np.eye(2), [positive, False], rng)
        errors = chain["b"] - 3 * np.tanh(chain["a"])
        found.append([*np.mean(chain["a"][:, None] < law.ppf(levels), axis=0), errors.var()])
    assert_mean(np.array(found), [*levels, 1])
    assert np.std(found, axis=0)[1] < 2 * 0.5 / 400**0.5


def test_the_self_tuned_chains_weigh_a_second_peak_eight_sds_away():
    @by_row
    def target(a, b):
        return np.logaddexp(-a * a / 2, np.log(2) - (a - 8) ** 2 / 2) - b * b / 2

    for rng in np.random.default_rng(0).spawn(10):
        chain = adaptive.sample(target, {"a": 0, "b": 0}, np.eye(2), [False, False], rng)
        assert np.mean(chain["a"] > 4) == pytest.approx(2 / 3, abs=0.1)


def test_a_chain_prints_the_digits_that_its_effective_size_bears():
    x = np.repeat(np.random.default_rng(0).normal(5, 1, 400), 5)  # an error of about 0.05
    rows = repr(sdelab.Chain({"a": x, "b": 1000 * x, "c": 1e-20 * x}, 0.2)).splitlines()[2:]
    assert [row.split()[1] for row in rows] == [
        f"{x.mean():.2f}", f"{100 * x.mean():.0f}0", f"{x.mean():.2f}e-20"
    ]  # fmt: skip


@pytest.mark.parametrize("a", [0, 0.5, 0.9])
def test_the_effective_size_of_an_autoregression(a):
    x = signal.lfilter([1], [1, -a], np.random.default_rng(0).normal(size=200_000))
    assert sdelab.effective_sample_size(x) == pytest.approx(len(x) * (1 - a) / (1 + a), rel=0.1)


def test_r_hat_sees_a_trend_within_one_chain():
    noise = np.random.default_rng(0).normal(size=2000)
    assert sdelab.r_hat(noise) < 1.01 < 1.3 < sdelab.r_hat(noise + np.linspace(0, 4, 2000))


def test_particle_mcmc_agrees_with_the_exact_posterior():
    t, y = series(15, 0.3)

    def log_prior(sigma, noise_sd):
        return 0.0 if 0.05 < sigma < 1.5 and 0.15 < noise_sd < 1 else -np.inf

    exact = sdelab.grid_posterior(
        lambda sigma, noise_sd: sdelab.loglik(OU(0.7, 2, sigma), t, y, noise_sd),
        sigma=np.linspace(0.05, 1.5, 50),
        noise_sd=np.linspace(0.15, 1, 50),
    )
    guess = {"sigma": 0.5, "noise_sd": 0.3}
    chain = sdelab.particle_mcmc(
        lambda sigma: OU(0.7, 2, sigma), t, y, "fit", log_prior, guess,
        {"sigma": 0.3, "noise_sd": 0.1}, 10_000, burn_in=200, particles=30, rng=0,
    )  # fmt: skip
    for name in guess:
        assert (
            abs(chain[name].mean() - exact.mean(name)) < 4 * chain.mcse(name) < exact.sd(name) / 3
        )
        assert chain[name].std() == pytest.approx(exact.sd(name), rel=0.12)


@pytest.mark.parametrize(
    "call, cause",
    [
        (
            lambda: sdelab.grid_posterior(lambda a: np.nan if a else 0, a=[0, 1]),
            "nan at {'a': 1.0}",
        ),
        (lambda: sdelab.grid_posterior(lambda a: -np.inf, a=[0, 1]), "finite somewhere"),
        (lambda: sdelab.grid_posterior(lambda a: 0, a=[1, 0]), "must increase"),
        (lambda: sdelab.metropolis(lambda a: -np.inf, {"a": 0}, 1, 10), "zero at the guess"),
        (lambda: sdelab.metropolis(lambda a: np.nan, {"a": 0}, 1, 10), "nan at"),
        (lambda: sdelab.metropolis(lambda a: 0, {"a": 0}, {"b": 1}, 10), "must match"),
        (lambda: sdelab.r_hat(np.ones((4, 100))), "down axis 0"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_r_hat_sees_stuck_and_narrow_chains():
    chains = np.random.default_rng(0).normal(size=(2000, 4))
    assert sdelab.r_hat(np.full((2000, 4), 0.3)) == np.inf
    assert sdelab.r_hat(chains * [1, 1, 1, 0] + 0.001) > 1.4
    assert sdelab.r_hat(chains * [1, 1, 1, 0.1]) == pytest.approx(1.3, abs=0.1)


def test_a_chain_that_moves_four_times_is_worth_at_most_five_draws():
    assert sdelab.effective_sample_size(np.repeat([0, 5, -5, 3, 0], [1500, 9, 9, 9, 473])) < 2


@pytest.mark.parametrize("step, advice", [(0.01, "Lengthen"), (1000, "Shorten")])
def test_a_poor_chain_warns_and_gives_no_interval(step, advice):
    with pytest.warns(sdelab.PoorMixing, match=advice) as caught:
        chain = sdelab.metropolis(lambda a: -a * a / 2, {"a": 0}, step, 5000, rng=0)
    assert caught[0].filename == __file__ and "too few draws" in repr(chain)
    assert "a" in chain and "b" not in chain
    for summary in chain.interval, chain.mcse:
        with pytest.raises(ValueError, match="independent ones"):
            summary("a")


def test_particle_mcmc_with_too_few_particles_says_so():
    with pytest.warns(sdelab.PoorMixing, match="more particles"):
        sdelab.particle_mcmc(
            OU, *series(200, 0.02), 0.02, lambda rate: 0, {"rate": 0.7}, 0.2, 60,
            fixed={"mean": 2, "sigma": 0.5}, rng=0,
        )  # fmt: skip


def test_particle_mcmc_refuses_lost_particles_as_the_filter_does():
    def family(sigma):
        return sdelab.SDE(lambda x: 0.1 - x, lambda x: sigma * np.sqrt(x))

    t, y = series(30, 0.03, model=sdelab.CIR(1, 0.1, 0.6))
    with pytest.raises(ValueError, match="sigma.*leaves the model's domain"):
        sdelab.particle_mcmc(
            family, t, y, 0.03, lambda sigma: 0, {"sigma": 0.6}, 0.1, 50, max_step=0.1, rng=0
        )


@pytest.mark.parametrize(
    "sd, axis, cause",
    [(1, np.linspace(-2, 2, 41), "edge at a = 2"), (0.01, np.linspace(0, 6, 61), "narrower")],
)
def test_a_grid_gives_no_spread_that_it_cannot_resolve(sd, axis, cause):
    post = sdelab.grid_posterior(lambda a: -(((a - 3) / sd) ** 2) / 2, a=axis)
    assert cause in repr(post) and cause in post._repr_html_()
    for summary in post.sd, post.interval:
        with pytest.warns(sdelab.UnresolvedGrid, match=cause):
            assert np.isnan(summary("a")).all()


@pytest.mark.filterwarnings("error")
def test_a_priors_own_edge_is_no_fault():
    post = sdelab.grid_posterior(lambda a: -a if a >= 1 else -np.inf, a=np.linspace(1, 15, 400))
    assert (post.mean("a"), post.sd("a")) == pytest.approx((2, 1), rel=1e-3)
