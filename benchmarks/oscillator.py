"""The fit of a noisy oscillator, which is a linear system."""

import functools

import jax
import numpy as np
import statsmodels.api as sm
from celerite2 import GaussianProcess, terms
from dynamax.linear_gaussian_ssm import inference
from jobs import NOISE, job, times
from scipy import linalg
from scipy.optimize import minimize

import sdelab


def same_maximum(ours, theirs):
    """The peers' optimisers stop a little short, so allow that and nothing else."""
    assert -1e-4 < ours - theirs < 0.5, (ours, theirs)


def oscillator(frequency, damping, sigma, noise):
    swing = sdelab.LinearSystem([[0, 1], [-(frequency**2), -damping]], [0, sigma])
    return sdelab.StateSpace(swing, sdelab.Normal(noise, [1, 0]), "stationary")


def statsmodels_oscillator(t, y):
    """Return the log-likelihood as a function, with Van Loan's exponential for every gap."""
    model = sm.tsa.statespace.MLEModel(y, k_states=2).ssm
    model["design"], model["selection"] = np.eye(1, 2), np.eye(2)
    gaps = np.append(np.diff(t), 1.0)[:, None, None]

    def loglik(frequency, damping, sigma, noise):
        a, g = np.array([[0, 1], [-(frequency**2), -damping]]), np.diag([0, sigma**2])
        big = linalg.expm(np.block([[-a, g], [0 * a, a.T]]) * gaps)
        model["transition"] = big[:, 2:, 2:].T.copy("F")
        model["state_cov"] = (big[:, 2:, 2:].mT @ big[:, :2, 2:]).T.copy("F")
        model["obs_cov"] = [[noise**2]]
        model.initialize_known([0, 0], np.diag([frequency**-2, 1]) * sigma**2 / (2 * damping))
        return model.loglike()

    return loglik


def celerite_oscillator(t, y):
    def loglik(frequency, damping, sigma, noise):
        sd = sigma / frequency / np.sqrt(2 * damping)
        process = GaussianProcess(terms.SHOTerm(sigma=sd, w0=frequency, Q=frequency / damping))
        process.compute(t, diag=noise**2, quiet=True)
        return process.log_likelihood(y)

    return loglik


@jax.jit
@jax.value_and_grad
def dynamax_cost(logs, gaps, y):
    jnp = jax.numpy
    frequency, damping, sigma, noise = jnp.exp(logs)
    a = jnp.array([[0, 1], [-(frequency**2), -damping]])
    settled = jnp.diag(jnp.array([frequency**-2, 1])) * sigma**2 / (2 * damping)
    moves = jax.vmap(lambda gap: jax.scipy.linalg.expm(a * gap))(gaps)
    spreads = settled - moves @ settled @ moves.mT
    params = inference.make_lgssm_params(
        jnp.zeros(2), settled, moves, spreads, jnp.eye(1, 2), noise**2 * jnp.eye(1)
    )
    return -inference.lgssm_filter(params, y[:, None]).marginal_loglik / len(y)


def by_gradients(t, y, start):
    gaps = np.diff(t, prepend=t[0] - 1)
    dynamax_cost(start, gaps, y)  # compiles it

    def cost(logs):
        return tuple(map(np.asarray, dynamax_cost(logs, gaps, y)))

    return lambda: -len(y) * minimize(cost, start, jac=True, method="L-BFGS-B").fun


def by_differences(peer, t, y, start):
    def climb():
        loglik, n = peer(t, y), len(y)
        return -n * minimize(lambda p: -loglik(*np.exp(p)) / n, start, method="L-BFGS-B").fun

    return climb


def oscillator_fit(peer, n, record):
    """Both start from one rough guess. The peer climbs once, and sdelab seeks other peaks too."""
    rng = np.random.default_rng([n, record])
    t = times(n, "Poisson", rng)
    y = sdelab.simulate(oscillator(2.0, 0.5, 1.0, NOISE), t, rng=rng)
    guess = {"frequency": 1.5, "damping": 1.0, "sigma": 1.5, "noise": 0.3}
    theirs = peer(t, y, np.log(list(guess.values())))
    return lambda: sdelab.fit(oscillator, t, y, guess=guess).loglik, theirs, same_maximum


for name, peer in [
    ("statsmodels", functools.partial(by_differences, statsmodels_oscillator)),
    ("dynamax, compiled", by_gradients),
    ("celerite2", functools.partial(by_differences, celerite_oscillator)),
]:
    make = functools.partial(oscillator_fit, peer)
    job("oscillator's fit, Poisson times", name, (100, 500, 2000, 10**4))(make)
