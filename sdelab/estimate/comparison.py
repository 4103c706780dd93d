"""Fits of different models to the same readings, side by side."""

import math
from dataclasses import dataclass

import numpy as np

from ..filters.engine import Engine
from ..likelihood import choose_engine, evaluate
from ..results import Report, Table
from ..types import Params
from .objective import Likelihood
from .result import Fit
from .search.polish import polish


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Report):
    """Information criteria, of which lower is better.

    Attributes
    ----------
    loglik, aic, bic : dict
        Each fit's, by the name that it was given, from the lowest AIC up.
    nobs : int
        The number of readings that count in all of them.
    """

    loglik: Params
    aic: Params
    bic: Params
    nobs: int

    def _table(self) -> Table:
        best_aic, best_bic, rows = min(self.aic.values()), min(self.bic.values()), []
        for name, loglik in self.loglik.items():
            values = loglik, self.aic[name], self.aic[name] - best_aic, self.bic[name] - best_bic
            rows.append([name, *(f"{value:.2f}" for value in values)])
        return f"Fits to {self.nobs} readings", ["", "loglik", "AIC", "ΔAIC", "ΔBIC"], rows


class _Conditional(Likelihood):
    """A likelihood given each group's first reading, whatever the start."""

    def by(self, engine: Engine) -> float:
        record = engine.problem.record
        earlier = record.seen.cumsum() - record.seen
        opening = engine.problem.on(record.rows(earlier == earlier[record.first][record.group]))
        given = evaluate(choose_engine(opening, self.method)) if opening.nobs else 0
        return evaluate(engine) - given


@np.errstate(all="ignore")
def compare(**fits: Fit) -> Comparison:
    """Compare fits to the same readings by AIC and BIC.

    If one of them is conditional on the first reading, as with a diffuse start, the others are
    fitted again on the same terms.

    Examples
    --------
    >>> from sdelab import OU, Brownian, datasets, fit
    >>> bill = datasets.treasury_bill()
    >>> walk = fit(Brownian, bill.t, bill.y, fixed={"trend": 0})
    >>> compare(walk=walk, ou=fit(OU, bill.t, bill.y))
    Fits to 202 readings
           loglik     AIC  ΔAIC  ΔBIC
    walk  -258.40  518.81  0.00  0.00
    ou    -256.52  519.04  0.23  6.85
    """
    if len(fits) < 2 or not all(isinstance(one, Fit) for one in fits.values()):
        raise TypeError("Give two or more fits by name, as in compare(walk=one_fit, ou=another).")
    problems = {name: one._engine.problem for name, one in fits.items()}
    (first, data), *rest = ((name, p.record.observed) for name, p in problems.items())
    for name, other in rest:
        pairs = [(getattr(data, field), getattr(other, field)) for field in ("t", "y", "first")]
        if not all(np.array_equal(a, b, equal_nan=True) for a, b in pairs):
            raise ValueError(
                f"{first} and {name} were fitted to different times, readings or groups, so their "
                "likelihoods cannot be compared. To compare with a transform such as log y, write "
                "that model for y itself."
            )
    logliks, nobs = {name: one.loglik for name, one in fits.items()}, fits[first].nobs
    if len({one.nobs for one in fits.values()}) > 1:
        nobs = int(np.sum(~np.isnan(data.y)) - np.sum(~np.isnan(data.y[data.first])))
        for name, one in fits.items():
            if one.nobs > nobs:
                conditional = _Conditional.like(one._likelihood)
                logliks[name] = polish(conditional, one._estimate.params).loglik
    aic = {name: 2 * len(one.names) - 2 * logliks[name] for name, one in fits.items()}
    order = sorted(aic, key=aic.__getitem__)
    bic = {name: math.log(nobs) * len(fits[name].names) - 2 * logliks[name] for name in order}
    return Comparison({n: logliks[n] for n in order}, {n: aic[n] for n in order}, bic, nobs)
