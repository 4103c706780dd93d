"""Simulation, particle methods and posterior sampling."""

import math

import diffrax
import emcee
import jax
import numpy as np
import pandas as pd
import particles
import pypomp
import sdeint
from celerite2 import GaussianProcess, terms
from jobs import DECAY, DT, MODEL, NOISE, STEP_VAR, data, job, times
from numpy.testing import assert_allclose
from particles import collectors, distributions, kalman, state_space_models

import sdelab

CLOUDS, SUBSTEPS = (100, 1000, 10**4, 10**5), 5


def linear_filter(y, size, **options):
    model = kalman.LinearGauss(rho=DECAY, sigmaX=STEP_VAR**0.5, sigmaY=NOISE)
    run = particles.SMC(fk=state_space_models.Bootstrap(ssm=model, data=y), N=size, **options)
    run.run()
    return run


@job("bootstrap filter, OU, 100 times", "particles", CLOUDS, "particles")
def bootstrap(size, record):
    t, y = data(100, record, "even", noise=NOISE)
    exact, rng = sdelab.loglik(MODEL, t, y, NOISE, "stationary"), np.random.default_rng(record)
    return (
        lambda: sdelab.particle_filter(MODEL, t, y, NOISE, "stationary", size, rng=rng).loglik,
        lambda: linear_filter(y, size, collect=[collectors.Moments()]).logLt,
        lambda *results: assert_allclose(results, exact, atol=100 / np.sqrt(size)),
    )


def backward(size, record, share):
    t, y = data(100, record, "even", noise=NOISE)
    exact, paths = sdelab.smooth(MODEL, t, y, NOISE, "stationary"), size // share
    run = sdelab.particle_filter(MODEL, t, y, NOISE, "stationary", size, rng=record, history=True)
    history = linear_filter(y, size, store_history=True).hist

    def agree(*results):
        for found in results:
            z = (np.array(found) - exact.mean[:, None]) / exact.sd[:, None]
            assert_allclose([z.mean(), z.var()], [0, 1], atol=3 / np.sqrt(paths))

    return lambda: run.backward_paths(paths), lambda: history.backward_sampling_mcmc(paths), agree


for name, share in ("a path for each particle", 1), ("a tenth as many paths", 10):
    job(f"backward sampling, {name}", "particles, `backward_sampling_mcmc`", CLOUDS, "particles")(
        lambda size, record, share=share: backward(size, record, share)
    )


def well(theta=1.0, sigma=0.7):
    return sdelab.SDE(lambda x: theta * (x - x * x * x), sigma)


def well_data(n, record):
    """Return noisy readings of a double well that starts from 1, where there is no reading."""
    t, rng = 0.5 * np.arange(n + 1), np.random.default_rng(record)
    y = sdelab.simulate(well(), t, 1.0, method="euler", max_step=0.01, rng=rng)
    return t, np.append(np.nan, rng.normal(y[1:], 0.3))


def well_filter(size, record):
    """Return the readings, sdelab's filter, and a check against a filter with more particles."""
    t, y = well_data(100, record)

    def ours(size=size, rng=record):
        return sdelab.particle_filter(well(), t, y, 0.3, 1.0, size, max_step=0.1, rng=rng).loglik

    near = ours(10**4, 99)
    return t, y, ours, lambda *found: assert_allclose(found, near, atol=0.6 + 100 / np.sqrt(size))


class WellForParticles(particles.FeynmanKac):
    def __init__(self, y, rng):
        self.y, self.T, self.rng = y, len(y), rng

    def M0(self, size):
        return self.M(0, np.ones(size))

    def M(self, row, x):
        for _ in range(SUBSTEPS):
            x = x + (x - x * x * x) * 0.1 + 0.7 * 0.1**0.5 * self.rng.standard_normal(len(x))
        return x

    def logG(self, row, before, x):
        return distributions.Normal(x, 0.3).logpdf(self.y[row])


@job("bootstrap filter, double well, 500 steps", "particles", CLOUDS, "particles")
def well_against_particles(size, record):
    _, y, ours, agree = well_filter(size, record)
    model = WellForParticles(y[1:], np.random.default_rng(record))

    def theirs():
        run = particles.SMC(fk=model, N=size, collect=[collectors.Moments()])
        run.run()
        return run.logLt

    return ours, theirs, agree


def well_for_pypomp(t, y, substeps):
    """Return the double well, with the logs of theta, sigma and the noise's sd as parameters."""

    def rinit(theta_, key, covars, t0):
        return {"x": 1.0}

    @pypomp.vectorized
    def rproc(X_, theta_, key, covars, t, dt):
        x, theta, sigma = X_["x"], jax.numpy.exp(theta_["theta"]), jax.numpy.exp(theta_["sigma"])
        noise = sigma * dt**0.5 * jax.random.normal(key, x.shape)
        return {"x": x + theta * (x - x * x * x) * dt + noise}

    def dmeas(Y_, X_, theta_, covars, t):
        return jax.scipy.stats.norm.logpdf(Y_["y"], X_["x"], jax.numpy.exp(theta_["noise_sd"]))

    truth = {"theta": 0.0, "sigma": math.log(0.7), "noise_sd": math.log(0.3)}
    model = pypomp.Pomp(
        ys=pd.DataFrame({"y": y[1:]}, index=t[1:]), theta=pypomp.PompParameters(truth),
        statenames=["x"], t0=0.0, rinit=rinit, rproc=rproc, dmeas=dmeas, nstep=substeps,
    )  # fmt: skip
    return model.to_struct(), model.theta.to_jax_array(model.canonical_param_names)


def compiled(function, record):
    """Compile a function of a random key, and return a call that waits for its result."""
    key = jax.random.key(record)
    ready = jax.jit(function).lower(key).compile()
    return lambda: np.asarray(ready(key))


@job("bootstrap filter, double well, 500 steps", "pypomp, compiled", CLOUDS, "particles")
def well_against_pypomp(size, record):
    t, y, ours, agree = well_filter(size, record)
    model, truth = well_for_pypomp(t, y, SUBSTEPS)

    def theirs(key):
        run = pypomp.functional.pfilter(model, truth, size, key[None, None], 0.5, filter_mean=True)
        return run["logLik"][0, 0] + 0 * run["filter_mean"].sum()  # or JAX would skip the means

    return ours, compiled(theirs, record), agree


@job("bootstrap filter, double well, 500 steps", "NumPy's normals alone", CLOUDS, "particles")
def well_against_normals(size, record):
    _, _, ours, agree = well_filter(size, record)
    rng, room = np.random.default_rng(record), np.empty(5000)

    def theirs():
        for _ in range(100 * SUBSTEPS * size // len(room)):
            rng.standard_normal(out=room)

    return ours, theirs, lambda found, _: agree(found)


@job("noisy double well's fit, even times", "pypomp's `mif`, compiled", (200,))
def well_fit(n, record):
    """Iterated filtering takes 1,000 particles and 100 passes, with Euler steps of 0.05."""
    t, y = well_data(n, record)
    model, truth = well_for_pypomp(t, y, 10)
    names = "theta", "sigma", "noise_sd"
    steps = pypomp.RWSigma(dict.fromkeys(names, 0.02)).geometric_cooling(0.3)

    def theirs(key):
        return pypomp.functional.mif(model, 0 * truth, 1000, 100, steps, key[None])[1][0, -1]

    def agree(best, logs):
        theta, sigma, noise_sd = np.exp(logs)
        assert -0.01 < best - sdelab.loglik(well(theta, sigma), t, y, noise_sd, 1.0) < 1

    return lambda: sdelab.fit(well, t, y, "fit", 1.0).loglik, compiled(theirs, record), agree


def log_prior(rate, mean, sigma, noise_sd=0.0):
    return -rate / 2 - mean * mean / 8 - sigma - noise_sd if rate > 0 else -math.inf


def posterior_draws(fit, loglik, vectorised):
    """Give emcee as many steps as match the effective size of `fit.sample`, by emcee's estimator.

    Its walkers move in the logs of the positive parameters. Their burn-in is not timed.
    """
    logged = np.array([name != "mean" for name in fit.names])

    def natural(x):
        return np.where(logged, np.exp(x), x)

    def log_posterior(x):
        rate, mean, *sds = params = natural(x).T
        return loglik(*params) - rate / 2 - mean * mean / 8 - sum(sds) + x @ logged

    def ours():
        chain = fit.sample(log_prior, rng=0)
        return np.array([chain[name].reshape(chain.chains, -1) for name in fit.names]).T

    def theirs(steps):
        sampler.reset()
        sampler.run_mcmc(None, steps, skip_initial_state_check=True)
        return natural(sampler.get_chain())

    def worth(draws):
        return draws[..., 0].size / emcee.autocorr.integrated_time(draws, tol=0).max()

    def agree(mine, other):
        mine, other = (draws.reshape(-1, len(logged)) for draws in (mine, other))
        assert_allclose((mine.mean(axis=0) - other.mean(axis=0)) / mine.std(axis=0), 0, atol=0.4)

    walkers, near = 32 if vectorised else 16, ours().reshape(-1, len(logged))
    near = np.random.default_rng(0).choice(np.unique(near, axis=0), walkers, replace=False)
    sampler = emcee.EnsembleSampler(
        walkers, len(logged), log_posterior, moves=emcee.moves.DEMove(), vectorize=vectorised
    )
    sampler.run_mcmc(np.where(logged, np.log(np.abs(near)), near), 1)
    steps = round(1500 * worth(ours()) / worth(theirs(1500)))
    return ours, lambda: theirs(steps), agree


@job("effective posterior draws, noisy OU", "emcee's `DEMove`, celerite2", (100, 500, 2000))
def noisy_posterior(n, record):
    t, y = data(n, record, "Poisson", noise=NOISE)

    def loglik(rate, mean, sigma, noise_sd):
        process = GaussianProcess(terms.RealTerm(a=sigma**2 / (2 * rate), c=rate), mean=mean)
        process.compute(t, diag=noise_sd**2, quiet=True)
        return process.log_likelihood(y)

    return posterior_draws(sdelab.fit(sdelab.OU, t, y, "fit", "stationary"), loglik, False)


@job("effective posterior draws, exact OU", "emcee's `DEMove`, vectorised", (30, 100, 500, 2000))
def exact_posterior(n, record):
    t, y = data(n, record, "Poisson")
    before, dt = np.append(0, y[:-1])[:, None], np.diff(t, prepend=-np.inf)[:, None]

    def loglik(rate, mean, sigma):
        decay = np.exp(-rate * dt)
        var = sigma**2 / (2 * rate) * (1 - decay * decay)
        return -((y[:, None] - mean - decay * (before - mean)) ** 2 / var + np.log(var)).sum(0) / 2

    return posterior_draws(sdelab.fit(sdelab.OU, t, y, start="stationary"), loglik, True)


@job("one nonlinear Euler path", "sdeint")
def euler_path(n, record):
    t, well = np.arange(n) * 0.01, sdelab.SDE(lambda x: x - x * x * x, 0.7)

    def theirs():
        rng = np.random.default_rng(record)
        return sdeint.itoEuler(lambda x, t: x - x * x * x, lambda x, t: 0.7, 0.0, t, generator=rng)

    return (
        lambda: sdelab.simulate(well, t, 0.0, method="euler", rng=record),
        theirs,
        lambda a, b: assert_allclose(a, b[:, 0], atol=1e-5),
    )


@job("1,000 exact OU paths (size: all points)", "NumPy's normals alone", (10**4, 10**5, 10**6))
def many_paths(n, record):
    t = np.arange(n // 1000) * DT

    def agree(paths, normals):
        assert_allclose((paths[1:] - DECAY * paths[:-1]) / STEP_VAR**0.5, normals, atol=1e-9)

    return (
        lambda: sdelab.simulate(MODEL, t, 0.0, paths=1000, rng=record),
        lambda: np.random.default_rng(record).standard_normal((len(t) - 1, 1000)),
        agree,
    )


@job("one exact CIR path", "a plain NumPy loop", (30, 100, 2000, 10**5), "steps")
def cir_path(n, record):
    model, t = sdelab.CIR(0.8, 1.0, 0.5), times(n, "Poisson", np.random.default_rng(record))

    def theirs():
        rng, decays, x = np.random.default_rng(record), np.exp(-0.8 * np.diff(t)), [1.0]
        for decay, scale in zip(decays.tolist(), (0.25 * (1 - decays) / 3.2).tolist()):
            x.append(scale * rng.noncentral_chisquare(12.8, x[-1] * decay / scale))
        return np.array(x)

    return lambda: sdelab.simulate(model, t, 1.0, rng=record), theirs, assert_allclose


def scheme_paths(paths, record, method):
    """Take 200 steps of dX = (1 − X) dt + √(1 + X²) / 2 dW, whose mean is known."""
    t, solver = np.linspace(0, 1, 201), {"euler": diffrax.Euler, "milstein": diffrax.ItoMilstein}
    model = sdelab.SDE(lambda x: 1 - x, lambda x: 0.5 * np.sqrt(1 + x * x))

    def one_path(key):
        noise = diffrax.UnsafeBrownianPath((), key)
        equation = diffrax.MultiTerm(
            diffrax.ODETerm(lambda t, x, _: 1 - x),
            diffrax.ControlTerm(lambda t, x, _: 0.5 * jax.numpy.sqrt(1 + x * x), noise),
        )
        return diffrax.diffeqsolve(
            equation, solver[method](), 0, 1, t[1], 0.0, max_steps=200,
            saveat=diffrax.SaveAt(steps=True), adjoint=diffrax.ForwardMode(),
        ).ys  # fmt: skip

    def agree(mine, other):
        assert_allclose([mine[-1].mean(), other[:, -1].mean()], 1 - 1 / math.e, atol=2 / paths**0.5)
        assert_allclose(mine[-1].std(), other[:, -1].std(), atol=2 / paths**0.5)

    theirs = compiled(lambda key: jax.vmap(one_path)(jax.random.split(key, paths)), record)
    return lambda: sdelab.simulate(model, t, 0.0, paths, method, rng=record), theirs, agree


for name in "Euler", "Milstein":
    job(f"{name} paths of 200 steps", "diffrax, compiled", CLOUDS, "paths")(
        lambda paths, record, name=name: scheme_paths(paths, record, name.lower())
    )
