"""How much a Markov chain's draws are worth, and whether several chains agree."""

import math

import numpy as np
import scipy
from numpy.typing import ArrayLike

from ..data.checks import column, count, finite_floats, require_finite
from ..types import Array

AGREED = 1.01  # the R-hat below which chains count as agreeing


def effective_sample_size(draws: ArrayLike) -> float:
    """Return the number of independent draws that would estimate the mean as well as this chain.

    The autocorrelations are summed by Geyer's initial monotone sequence rule. A chain is never
    worth more than its time at each value allows, so one that never moves counts as one draw.

    Examples
    --------
    >>> independent = np.random.default_rng(0).normal(size=2000)
    >>> round(effective_sample_size(np.repeat(independent, 10)), -3)
    2000.0
    """
    x = column(draws, "draws")
    require_finite(x, "draws")
    n = count(len(x), "The number of draws", 4)
    if x.min() == x.max():
        return 1.0
    autocovariance = np.fft.irfft(np.abs(np.fft.rfft(x - x.mean(), 2 * n)) ** 2)[: n - n % 2]
    pairs = (autocovariance[::2] + autocovariance[1::2]) / autocovariance[0]
    time = 2 * np.minimum.accumulate(pairs).clip(0).sum() - 1
    size = float(n / max(time, 1 / max(math.log10(n), 1)))
    stays = np.diff(np.flatnonzero(np.diff(x)), prepend=-1, append=n - 1).astype(float)
    few = len(stays) < 30 and len(stays) < n / 2  # too few moves to estimate a correlation from
    return min(size, n * n / float(stays @ stays)) if few else size


def r_hat(chains: ArrayLike) -> float:
    """Return split R-hat for draws of shape (iterations, chains): near 1 if the chains agree.

    It compares the means of the chains' halves. So that a stuck, narrow or heavy-tailed chain
    cannot slip through, it is also found for the draws' ranks and for the ranks of their distances
    from the median. If one of those passes 1.01, the largest of the three is returned.

    Examples
    --------
    >>> chains = np.random.default_rng(0).normal(size=(5000, 4))
    >>> round(r_hat(chains), 2), round(r_hat(chains + [0, 0, 0, 3]), 1)
    (1.0, 1.7)
    """
    x = np.atleast_1d(finite_floats(chains, "chains"))
    if x.ndim > 2 or len(x) < max(4, x[0].size):
        raise ValueError(
            f"chains has shape {x.shape}. Give at least 4 iterations down axis 0 and one chain "
            "in each column: numpy.column_stack does that."
        )
    n = len(x) // 2
    halves = np.column_stack([x[:n], x[-n:]])
    if not np.ptp(halves, axis=0).any():
        return math.inf
    ranked = max(_ratio(_scores(v)) for v in (halves, np.abs(halves - np.median(halves))))
    return max(_ratio(halves), ranked if ranked > AGREED else 0)


def _ratio(halves: Array) -> float:
    """Return chapter 5's √(((1 − 1/n) W + B) / W)."""
    within, between = halves.var(axis=0, ddof=1).mean(), halves.mean(axis=0).var(ddof=1)
    return math.sqrt(1 - 1 / len(halves) + between / within) if within else 0.0


def _scores(x: Array) -> Array:
    """Replace each draw by the normal quantile of its rank; equal draws share one."""
    _, which, counts = np.unique(x, return_inverse=True, return_counts=True)
    ranks = counts.cumsum() - (counts - 1) / 2
    return scipy.special.ndtri((ranks - 3 / 8) / (x.size + 1 / 4))[which].reshape(x.shape)
