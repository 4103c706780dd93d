"""The posterior of a fit's parameters, as a density that a sampler can ask about many points."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from ..bayes.metropolis import log_density_at
from ..filters.innovations import Steps
from ..numerics.arrays import BLOCK, all_finite, blocks
from ..numerics.densities import LOG_2PI
from ..types import Array
from .objective import Likelihood
from .search.concentrated import regress


class LogPosterior:
    """Prior times likelihood, cut off below zero for the parameters that are `positive`."""

    def __init__(
        self, likelihood: Likelihood, log_prior: Callable[..., float], positive: list[bool]
    ) -> None:
        self.likelihood, self.log_prior = likelihood, log_prior
        self.positive = [i for i, only in enumerate(positive) if only]
        self.steps, self.batch = None, 1
        if likelihood.reduces and likelihood.family.transparent:
            self.steps = Steps.of(likelihood.roles.example)
            self.batch = BLOCK // len(self.steps.y) + 1

    def __call__(self, x: Array) -> Iterator[float]:
        """Yield the log density of each row of parameters, no sooner than it is wanted."""
        names = self.likelihood.free
        for some, _ in blocks(len(x), self.batch):
            for row, loglik in zip(x[some].tolist(), self._together(x[some])):
                params = dict(zip(names, row))
                cut_off = any(row[i] < 0 for i in self.positive)
                prior = -math.inf if cut_off else log_density_at(self.log_prior, params)
                if prior > -math.inf:
                    prior += self.likelihood(params) if loglik is None else loglik
                yield prior

    def _together(self, x: Array) -> list[float] | list[None]:
        """Filter OU or Brownian motion for all the rows in one pass; None where that cannot be."""
        steps, roles = self.steps, self.likelihood.roles
        if steps is None or len(x) == 1:
            return [None] * len(x)
        columns = dict(zip(self.likelihood.free, x.T[:, :, None]))
        p = roles.held | {role: columns[name] for role, name in roles.name.items()}
        rate = p.get("rate", 0.0)
        rate = np.abs(rate) if roles.example.start.stationary else rate  # the rest are cut off
        steps = steps.with_noise(p["noise_sd"] ** 2) if "noise_sd" in p else steps
        intercept = p["trend"] if "trend" in p else rate * p["mean"]
        _, squares, log_det = regress(steps, rate, p["sigma"] ** 2, intercept, (len(x),))
        logliks = -0.5 * (squares + log_det + len(steps.y) * LOG_2PI)
        return logliks.tolist() if all_finite(logliks) else [None] * len(x)
