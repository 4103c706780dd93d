"""Simulation and inference for stochastic differential equations.

Examples
--------
>>> import numpy as np, sdelab
>>> t = np.arange(5000) / 10
>>> x = sdelab.simulate(sdelab.OU(rate=1, mean=3, sigma=0.5), t, x0="stationary", rng=0)
>>> round(sdelab.fit(sdelab.OU, t, x).params["sigma"], 1)
0.5
"""

from . import datasets
from .bayes.chain import Chain, PoorMixing
from .bayes.convergence import effective_sample_size, r_hat
from .bayes.grid import GridPosterior, UnresolvedGrid, grid_posterior
from .bayes.metropolis import metropolis
from .bayes.particle_mcmc import particle_mcmc
from .data.dates import elapsed
from .estimate.comparison import Comparison, compare
from .estimate.diagnostics import Diagnosis
from .estimate.drift_curve import DriftCurve, learn_drift, passage_time
from .estimate.fitting import NoMeanReversion, fit
from .estimate.forecast import Forecast
from .estimate.intervals.exact_test import rate_test
from .estimate.pathwise import (
    diffusion_interval,
    drift_mle,
    drift_posterior,
    girsanov_loglik,
    quadratic_variation,
    signature,
    two_scale,
)
from .estimate.result import Fit
from .filters.particle_run import ParticleRun
from .filters.particles import ParticleCollapse, particle_filter
from .filters.regression import Regression, gp_regression, normal_kl
from .likelihood import loglik
from .models.approximations import BridgeSampler
from .models.observations import Normal
from .models.processes import CIR, OU, SDE, Brownian
from .models.statespace import StateSpace
from .models.systems import LinearSystem, System
from .results import Posterior
from .simulation import simulate
from .smoothing import kalman_filter, smooth

__version__ = "0.2.0"

__all__ = [
    "BridgeSampler",
    "Brownian",
    "CIR",
    "Chain",
    "Comparison",
    "Diagnosis",
    "DriftCurve",
    "Fit",
    "Forecast",
    "GridPosterior",
    "LinearSystem",
    "NoMeanReversion",
    "Normal",
    "OU",
    "ParticleCollapse",
    "ParticleRun",
    "PoorMixing",
    "Posterior",
    "Regression",
    "SDE",
    "StateSpace",
    "System",
    "UnresolvedGrid",
    "compare",
    "datasets",
    "diffusion_interval",
    "drift_mle",
    "drift_posterior",
    "effective_sample_size",
    "elapsed",
    "fit",
    "girsanov_loglik",
    "gp_regression",
    "grid_posterior",
    "kalman_filter",
    "learn_drift",
    "loglik",
    "metropolis",
    "normal_kl",
    "particle_filter",
    "particle_mcmc",
    "passage_time",
    "quadratic_variation",
    "r_hat",
    "rate_test",
    "signature",
    "simulate",
    "smooth",
    "two_scale",
]
