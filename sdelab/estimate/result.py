"""A maximum likelihood fit, and what can be done with it."""

import functools
import math
import pickle
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..bayes import adaptive
from ..bayes.chain import Chain
from ..data.checks import choose, confidence, count
from ..data.record import read_times
from ..filters.engine import Engine
from ..likelihood import choose_engine
from ..models.problem import Problem
from ..numerics.lapack import square_root
from ..results import Posterior, Report, Table, digits, summary_row
from ..smoothing import posterior
from ..types import Array, Params, Seed
from .diagnostics import Diagnosis, diagnose
from .forecast import Forecast, forecast
from .intervals.methods import Interval, Intervals
from .objective import Estimate, Likelihood
from .plots import plot_fit
from .posterior import LogPosterior
from .search.polish import curvature_covariance


class Fit(Report):
    """A maximum likelihood fit. It prints as a table.

    Attributes
    ----------
    model : process or StateSpace
        What the family returned for the fitted parameters.
    params : dict
        The value of every parameter, fixed ones too.
    names : tuple of str
        The parameters that were fitted.
    loglik : float
        The maximised log-likelihood.
    nobs : int
        The number of readings that count in it.
    aic, bic : float
        Less twice `loglik`, plus 2 or log(`nobs`) for each fitted parameter. See `compare`.
    """

    def __init__(self, likelihood: Likelihood, estimate: Estimate, nobs: int) -> None:
        self._likelihood = replace(likelihood, plan=estimate.plan) if estimate.plan else likelihood
        self._estimate = estimate
        self.model, self.names = likelihood.family.model(estimate.params), likelihood.free
        self.params = estimate.params | likelihood.family.fixed
        self.loglik, self.nobs = float(estimate.loglik), nobs
        self.aic = 2 * len(self.names) - 2 * self.loglik
        self.bic = math.log(nobs) * len(self.names) - 2 * self.loglik
        self._found: dict[tuple[str, float, str], Interval] = {}

    def __getstate__(self) -> bytes:
        import cloudpickle  # which can store a family that is a lambda, or was made in a notebook

        rebuilt = "_engine", "_intervals"
        return cloudpickle.dumps({k: v for k, v in vars(self).items() if k not in rebuilt})

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(pickle.loads(state))

    @functools.cached_property
    def _engine(self) -> Engine:
        parts = self._likelihood.family.parts(self._estimate.params, self.model)
        return choose_engine(Problem(parts, self._likelihood.record), self._likelihood.method)

    @functools.cached_property
    def _intervals(self) -> Intervals:
        return Intervals(self._likelihood, self._estimate.params, self._engine, self.cov)

    @functools.cached_property
    def cov(self) -> Array:
        """The covariance of the estimates, in the order of `names`, from the curvature."""
        if self._estimate.cov is not None:
            return self._estimate.cov
        return curvature_covariance(self._likelihood, self._estimate, self._engine.probe)

    @functools.cached_property
    def stderr(self) -> Params:
        """The standard errors, from the curvature of the likelihood; zero for a fixed parameter."""
        found = dict(zip(self.names, np.sqrt(self.cov.diagonal()).tolist()))
        return found | dict.fromkeys(self._likelihood.family.fixed, 0.0)

    @functools.cached_property
    @np.errstate(all="ignore")
    def residuals(self) -> Array:
        """The standardised one-step prediction errors, independent N(0, 1) if the model is right.

        There is one for each reading that counts, by group and then at `residual_times`. Where the
        prediction is not normal they are normal scores, and a count's is spread evenly over its
        jump with a fixed seed. A bridge-sampled fit's come from local linearisation.
        """
        return self._engine.residuals()

    @property
    def residual_times(self) -> Array:
        """The time of each residual."""
        problem = self._engine.problem
        return problem.record.t[np.nonzero(problem.counted)[0]]

    def interval(
        self, name: str, level: float = 0.95, method: str | None = None
    ) -> tuple[float, float]:
        """Return a confidence interval for one parameter, as (low, high).

        Parameters
        ----------
        name : str
            A fitted parameter.
        level : float
            The probability that the interval should hold the true value.
        method : {"inversion", "wald", "profile"}, optional
            The default, ``"inversion"``, spans the values that a simulated test accepts. It keeps
            its level on short records, where the other two fall far short. Its ends may be
            infinite, and the rate of OU or CIR is cut off at 0 unless every rate from 0 up is
            rejected.
        """
        low, high, _ = self._interval(name, level, method)
        return float(low), float(high)

    def _interval(self, name: str, level: float = 0.95, method: str | None = None) -> Interval:
        choose(name, "name (a fitted parameter)", self.names)
        method = "inversion" if method is None else method
        choose(method, "method", ("inversion", "wald", "profile"))
        key = name, confidence(level), method
        if key not in self._found:
            self._found[key] = self._intervals.find(*key)
        return self._found[key]

    @property
    def _method(self) -> str:
        """The method that finds the law of the state."""
        return "extended" if self._likelihood.method == "extended" else "exact"

    def _group(self, label: Any) -> Problem:
        problem = self._engine.problem
        return problem.on(problem.record.only(label))

    def smooth(self, at: ArrayLike | None = None, group: Any = None) -> Posterior:
        """Return the law of the state under this fit, as `sdelab.smooth` does, for one group."""
        problem = self._group(group)
        return posterior(problem, problem.record, at, self._method)[0]

    def forecast(
        self, at: ArrayLike, group: Any = None, noise_sd: ArrayLike | None = None
    ) -> Forecast:
        """Return the law of new readings of one group, at times from its last reading on.

        They have the fitted noise, unless `noise_sd` gives theirs. It must, if the readings had an
        error bar each.
        """
        problem = self._group(group)
        earliest, last = read_times(at, "at").min(), problem.record.observed.t[-1]
        if earliest < last:
            raise ValueError(
                f"at holds t = {earliest:g}, before the last reading at t = {last:g}. Give later "
                "times, not lengths of time; or use smooth for the state at earlier ones."
            )
        return forecast(problem, at, noise_sd, self._method)

    @np.errstate(all="ignore")
    def diagnose(self, lags: int = 12) -> Diagnosis:
        """Test whether the residuals are independent, over so many `lags`, and normal."""
        r, estimate = self.residuals, np.array(list(self._estimate.params.values()))
        if len(r) < 8:
            raise ValueError(f"There are too few residuals ({len(r)}) to test; it takes 8.")
        nudged = []
        for step in square_root(self.cov).T / 10 if self.names else ():
            for moved in estimate + step, estimate - step:
                params = dict(zip(self.names, moved.tolist()))
                if self._likelihood(params) > -math.inf:
                    nudged.append(self._likelihood.engine(params).residuals())
                    break
        return diagnose(r, self.residual_times, min(count(lags, "lags"), len(r) // 2), nudged)

    def plot(self, group: Any = None) -> Any:
        """Return a Matplotlib figure: the readings and a band for their mean, and the residuals.

        The band is for one `group`, or by default for the first six. The residuals are everyone's.
        """
        labels = self._engine.problem.record.labels[:6] if group is None else [group]
        problems = [self._group(label) for label in labels or [None]]
        return plot_fit(problems, self._method, self.residual_times, self.residuals)

    def sample(self, log_prior: Callable[..., float], rng: Seed = None) -> Chain:
        """Sample the posterior of the fitted parameters.

        Four chains start around the estimate and tune themselves. They run until every parameter's
        draws are worth 400 independent ones, with an R-hat below 1.01.

        Parameters
        ----------
        log_prior : callable
            The log prior density, as a function of the fitted parameters by name. It may return −∞.
            A parameter of which only the square matters is sampled from 0 up.
        rng : int or numpy.random.Generator, optional
            The seed or source of the random numbers.
        """
        count(len(self.names), "The number of fitted parameters")
        with np.errstate(all="ignore"):
            positive = [self._intervals.least(name) == 0 for name in self.names]
            density = LogPosterior(self._likelihood, log_prior, positive)
            generator = np.random.default_rng(rng)
            return adaptive.sample(density, self._estimate.params, self.cov, positive, generator)

    def to_frame(self, level: float = 0.95) -> Any:
        """Return a pandas table of the estimates, standard errors and default intervals."""
        import pandas as pd

        rows, fixed = {}, Interval(math.nan, math.nan, "fixed")
        for name, value in self.params.items():
            interval = self._interval(name, level) if name in self.names else fixed
            rows[name] = value, self.stderr[name], *interval
        columns = ["estimate", "stderr", "low", "high", "kind"]
        return pd.DataFrame.from_dict(rows, "index", columns=columns)

    def _table(self) -> Table:
        rows = []
        for name, value in self.params.items():
            if name not in self.names:
                rows.append([name, f"{value:.10g}", "", "", "fixed"])
                continue
            try:
                low, high, kind = self._interval(name)
                rows.append([*summary_row(name, value, self.stderr[name], (low, high)), kind])
            except ValueError:  # the estimate still stands
                rows.append([name, digits(value), "", "none", f"see interval({name!r})"])
        title = (
            f"{type(self._engine.problem.process).__name__} fit ({self._engine.kind}), "
            f"{self.nobs} terms: log-likelihood {self.loglik:.2f}, AIC {self.aic:.2f}"
        )
        return title, ["", "estimate", "stderr", "95% interval", "kind"], rows
