"""Chapter 11's tests of whether a fit's residuals are independent and normal."""

import math
from dataclasses import dataclass

import numpy as np
import scipy

from ..results import Report, Table
from ..types import Array


def autocorrelation(r: Array, lags: int) -> Array:
    """Return the sample autocorrelations at lags 1 to `lags`."""
    r = r - r.mean()
    return np.array([r[:-d] @ r[d:] for d in range(1, lags + 1)]) / (r @ r)


@dataclass(frozen=True, repr=False, eq=False)
class Diagnosis(Report):
    """Tests of residuals, which are independent N(0, 1) if the model is right.

    Attributes
    ----------
    autocorrelation : ndarray
        At lags 1, 2, …, counted in readings.
    ljung_box, ljung_box_p : float
        The Ljung–Box statistic and its p-value, which allows for what was fitted.
    squares_p : float
        The same p-value for the squared residuals: small if calm and stormy spells alternate.
    skewness, kurtosis : float
        0 and 3 for a normal law.
    normality_p : float
        Jarque and Bera's p-value for those two.
    largest, largest_time, largest_p : float
        The residual furthest from zero, its time, and the chance of one as far out.
    """

    autocorrelation: Array
    ljung_box: float
    ljung_box_p: float
    squares_p: float
    skewness: float
    kurtosis: float
    normality_p: float
    largest: float
    largest_time: float
    largest_p: float

    def _table(self) -> Table:
        rows = [
            ("lag-one correlation", self.autocorrelation[0], None),
            (f"Ljung–Box, {len(self.autocorrelation)} lags", self.ljung_box, self.ljung_box_p),
            ("the same, for squares", None, self.squares_p),
            ("skewness", self.skewness, None),
            ("kurtosis", self.kurtosis, None),
            ("normality", None, self.normality_p),
            (f"largest, at {self.largest_time:.6g}", self.largest, self.largest_p),
        ]
        cells = [
            [name, "" if v is None else f"{v:.2f}", "" if p is None else f"{p:.2g}"]
            for name, v, p in rows
        ]
        return "Tests of the residuals", ["", "value", "p-value"], cells


def _ljung_box(r: Array, lags: int, fitted: float) -> tuple[float, float]:
    n = len(r)
    statistic = n * (n + 2) * np.sum(autocorrelation(r, lags) ** 2 / (n - np.arange(1, lags + 1)))
    return float(statistic), float(scipy.special.chdtrc(max(lags - fitted, 1), statistic))


def diagnose(r: Array, t: Array, lags: int, nudged: list[Array]) -> Diagnosis:
    """Test residuals. Each of `nudged` is them again, a tenth of a standard error from the fit.

    Fitting takes some of the autocorrelations' freedom: as much as they move with the parameters.
    """
    n, own = len(r), autocorrelation(r, lags)
    taken = sum(100 * n * np.sum((autocorrelation(other, lags) - own) ** 2) for other in nudged)
    z, worst = (r - r.mean()) / r.std(), int(np.abs(r).argmax())
    skewness, kurtosis = float(np.mean(z**3)), float(np.mean(z**4))
    ljung_box, ljung_box_p = _ljung_box(r, lags, min(taken, len(nudged)))
    jarque_bera = n / 6 * (skewness**2 + (kurtosis - 3) ** 2 / 4)
    as_far_out = math.erfc(abs(r[worst]) / math.sqrt(2))  # the chance, for one residual
    return Diagnosis(
        autocorrelation=own,
        ljung_box=ljung_box,
        ljung_box_p=ljung_box_p,
        squares_p=_ljung_box(r * r, lags, 0)[1],
        skewness=skewness,
        kurtosis=kurtosis,
        normality_p=math.exp(-jarque_bera / 2),  # the tail of χ² with two degrees of freedom
        largest=float(r[worst]),
        largest_time=float(t[worst]),
        largest_p=-math.expm1(n * math.log1p(-as_far_out)),
    )
