"""How a benchmark is registered, and the data that the benchmarks share.

A job is ``make(size, record)``, where ``record`` seeds the data. It returns sdelab's way, the
peer's way, and a function that raises unless their two results agree.

JAX runs on one thread, in double precision, and its time to compile is left out.
"""

import os

import jax
import numpy as np

import sdelab

os.environ |= {"PJRT_NPROC": "1", "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false"}
jax.config.update("jax_enable_x64", True)

MODEL, DT, NOISE = sdelab.OU(rate=0.8, mean=0.0, sigma=0.6), 0.25, 0.2
DECAY, _, STEP_VAR = MODEL.coefficients(DT)
SIZES = (30, 100, 500, 2000, 10**4, 10**5, 10**6)
JOBS = []


def job(name, peer, sizes=SIZES, unit="readings"):
    """Register a job. Those of one file whose sizes count the same ``unit`` share a table."""

    def register(make):
        JOBS.append((name, peer, sizes, unit, make))
        return make

    return register


def times(n, spacing, rng):
    """Return ``n`` times, about DT apart: "even", "jittered", "Poisson" or "seasonal"."""
    if spacing == "even":
        return DT * np.arange(n)
    if spacing == "jittered":
        return DT * np.cumsum(rng.uniform(0.2, 1.8, n))
    t = DT * np.cumsum(rng.exponential(size=n))
    if spacing == "Poisson":
        return t
    assert spacing == "seasonal", spacing
    season = t[-1] / 5.5  # six seasons, with a break of twice their length after each
    return t + 2 * season * (t // season)


def data(n, record, spacing, noise=0.0, model=MODEL):
    """Return the times and the readings of one stationary record."""
    rng = np.random.default_rng([n, record])
    t = times(n, spacing, rng)
    return t, sdelab.simulate(model, t, "stationary", rng=rng) + noise * rng.standard_normal(n)
