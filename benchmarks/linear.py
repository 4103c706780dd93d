"""Likelihoods, fits and smoothers that have a closed form."""

import contextlib
import functools
import io

import numpy as np
import pandas as pd
import statsmodels.api as sm
from celerite2 import GaussianProcess, terms
from jobs import DECAY, DT, MODEL, NOISE, SIZES, STEP_VAR, data, job
from numpy.testing import assert_allclose
from pymle.core.TransitionDensity import ExactDensity
from pymle.fit.AnalyticalMLE import AnalyticalMLE
from pymle.models.CIR import CIR as PeerCIR
from scipy.optimize import minimize
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern
from statsmodels.tsa.ar_model import AutoReg

import sdelab

SHORTER = SIZES[:-1]  # a million readings would keep the peers busy for minutes


def celerite(t, rate, variance, mean, noise):
    process = GaussianProcess(terms.RealTerm(a=variance, c=rate), mean=mean)
    process.compute(t, diag=noise**2, quiet=True)
    return process


def celerite_fit(t, y, noisy):
    def cost(p):
        noise = np.exp(p[3]) if noisy else 0.0
        return -celerite(t, np.exp(p[0]), np.exp(p[1]), p[2], noise).log_likelihood(y)

    start = [0.0, np.log(y.var()), y.mean()] + [np.log(y.std() / 3)] * noisy
    return -minimize(cost, start, method="L-BFGS-B").fun


@job("OU fit with standard errors, even grid", "statsmodels AutoReg")
def even_fit(n, record):
    t, y = data(n, record, "even")

    def ours():
        result = sdelab.fit(sdelab.OU, t, y)
        return result.loglik, result.stderr

    def theirs():
        result = AutoReg(y, 1).fit()
        return result.llf, result.bse

    return ours, theirs, lambda a, b: assert_allclose(a[0], b[0], rtol=1e-9)


def uneven_fit(spacing, noisy, n, record):
    t, y = data(n, record, spacing, noise=NOISE * noisy)

    def agree(fit, their_maximum):
        """The peer can stop on a lower peak, so let its own likelihood confirm our height."""
        model, noise = fit.model, fit.params.get("noise_sd", 0.0)
        process = celerite(t, model.rate, model.stationary_sd**2, model.mean, noise)
        assert_allclose(process.log_likelihood(y), fit.loglik, rtol=1e-7, atol=1e-6)
        assert fit.loglik > their_maximum - 1e-4

    return (
        lambda: sdelab.fit(sdelab.OU, t, y, "fit" if noisy else None, "stationary"),
        lambda: celerite_fit(t, y, noisy),
        agree,
    )


job("OU fit, Poisson times", "celerite2, L-BFGS-B", SHORTER)(
    functools.partial(uneven_fit, "Poisson", False)
)
for spacing in "jittered", "Poisson", "seasonal":
    name = f"OU fit with unknown noise, {spacing} times"
    job(name, "celerite2, L-BFGS-B", SHORTER)(functools.partial(uneven_fit, spacing, True))


@job("CIR exact fit", "pymle-diffusion", SHORTER)
def cir_fit(n, record):
    t, y = data(n, record, "even", model=sdelab.CIR(rate=0.8, mean=1.0, sigma=0.5))

    def estimator():
        return AnalyticalMLE(y, [(0.01, 10)] * 3, DT, ExactDensity(PeerCIR()))

    def theirs():
        with contextlib.redirect_stdout(io.StringIO()):
            return estimator().estimate_params(np.array([1.0, y.mean(), 0.4])).log_like

    def agree(fit, their_maximum):
        """The peer can stop far short, so let its own likelihood confirm our height."""
        ours = -estimator().log_likelihood_negative(np.array(list(fit.params.values())))
        assert_allclose(ours, fit.loglik, rtol=1e-7, atol=1e-6)
        assert fit.loglik > their_maximum - 1e-4

    return lambda: sdelab.fit(sdelab.CIR, t, y), theirs, agree


def noisy_loglik(extra, n, record):
    t, y = data(n, record, "Poisson", noise=NOISE)
    model, variance = sdelab.OU(MODEL.rate, 0.1, MODEL.sigma), MODEL.stationary_sd**2
    rng, noise = np.random.default_rng(record), NOISE
    if extra == "gaps":
        y[rng.permutation(n)[: n // 10]] = np.nan
    if extra == "error bars":
        noise = NOISE * rng.uniform(0.5, 2, n)
    if extra == "pandas columns":
        t, y = pd.Series(t), pd.Series(y)

    def theirs():
        when, values = (t[seen := ~np.isnan(y)], y[seen]) if extra == "gaps" else (t, y)
        return celerite(when, model.rate, variance, model.mean, noise).log_likelihood(values)

    return (
        lambda: sdelab.loglik(model, t, y, noise, "stationary"),
        theirs,
        lambda a, b: assert_allclose(a, b, rtol=1e-9),
    )


job("noisy log-likelihood", "celerite2")(functools.partial(noisy_loglik, None))
for extra in "gaps", "error bars", "pandas columns":
    make = functools.partial(noisy_loglik, extra)
    job(f"noisy log-likelihood, with {extra}", "celerite2", SHORTER)(make)


@job("dense regression, at as many other times", "scikit-learn", (30, 100, 500, 2000))
def regression(n, record):
    t, y = data(n, record, "Poisson", noise=NOISE)
    at = np.linspace(t[0], t[-1], n)

    def ours():
        post = sdelab.gp_regression(MODEL, t, y, NOISE, "stationary", at)
        return post.mean, post.cov

    def theirs():
        kernel = MODEL.stationary_sd**2 * Matern(1 / MODEL.rate, nu=0.5)
        process = GaussianProcessRegressor(kernel, alpha=NOISE**2, optimizer=None)
        return process.fit(t[:, None], y).predict(at[:, None], return_cov=True)

    def agree(one, other):
        for a, b in zip(one, other):
            assert_allclose(a, b, atol=1e-9)

    return ours, theirs, agree


@job("smoother, mean and sd", "statsmodels state space", SHORTER)
def smoother(n, record):
    t, y = data(n, record, "even", noise=NOISE)

    def ours():
        post = sdelab.smooth(MODEL, t, y, NOISE, "stationary")
        return post.mean, post.sd

    def theirs():
        model = sm.tsa.SARIMAX(y, order=(1, 0, 0), measurement_error=True)
        model.ssm.set_smoother_output(0, smoother_state=True, smoother_state_cov=True)
        result = model.smooth([DECAY, NOISE**2, STEP_VAR], return_ssm=True)
        return result.smoothed_state[0], np.sqrt(result.smoothed_state_cov[0, 0])

    return ours, theirs, lambda a, b: assert_allclose(a, b, atol=1e-6)


def posterior_paths(all_at_once, n, record):
    """celerite2's own conditional sampler is O(N³), so it gets Matheron's rule, which is O(N)."""
    t, y = data(n, record, "jittered", noise=NOISE)
    rng, variance = np.random.default_rng(0), MODEL.stationary_sd**2
    exact = sdelab.smooth(MODEL, t, y, NOISE, "stationary")

    def theirs():
        clean, noisy = (celerite(t, MODEL.rate, variance, 0.0, sd) for sd in (0.0, NOISE))
        observed = y[:, None] - NOISE * rng.standard_normal((n, 10))
        if all_at_once:
            prior = clean.dot_tril(rng.standard_normal((n, 10)))
            return observed - NOISE**2 * noisy.apply_inverse(observed - prior)
        pairs = zip(clean.sample(size=10), observed.T)
        return np.transpose([prior + noisy.predict(values - prior) for prior, values in pairs])

    def agree(*results):
        for paths in results:
            z = (paths - exact.mean[:, None]) / exact.sd[:, None]
            assert_allclose([z.mean(), z.var()], [0, 1], atol=10 / np.sqrt(z.size))

    return lambda: sdelab.smooth(MODEL, t, y, NOISE, "stationary").sample(10, rng), theirs, agree


for way, all_at_once in ("sample and predict", False), ("matrix solves", True):
    make = functools.partial(posterior_paths, all_at_once)
    job("ten posterior paths", f"celerite2, {way}", SHORTER)(make)
