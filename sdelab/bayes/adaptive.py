"""Several Markov chains that tune themselves, and run until they agree."""

import itertools
import math
import operator
import warnings
from collections.abc import Callable, Iterator

import numpy as np

from ..numerics.lapack import solve, spectrum, square_root
from ..progress import progress
from ..types import Array, Params, Values
from .chain import Chain, PoorMixing
from .convergence import AGREED

CHAINS = 4
WANTED = 400  # effective draws
_LONGEST = 50_000  # steps of each chain
_SPREADS = [1, 1, 9, 36]  # the first proposal's variances: the wide ones look for other peaks
_LAWS = len(_SPREADS)
_DF = 6  # each Student law's degrees of freedom
Target = Callable[[Array], Iterator[float]]  # the log density of each row


class Mixture:
    """A weighted sum of Student laws, which can follow a skewed or curved posterior."""

    def __init__(self, shares: Array, centres: Array, covs: Array) -> None:
        self.shares, self.centres, self.covs, self.roots = shares, centres, covs, square_root(covs)
        self.inverses = solve(self.roots, np.eye(centres.shape[1]))
        self.heights = np.log(shares) - np.log(np.abs(spectrum(self.roots))).sum(axis=1)

    def draw(self, n: int, rng: np.random.Generator) -> Array:
        """Draw `n` rows."""
        k = rng.choice(_LAWS, n, p=self.shares)
        z = np.einsum("nij,nj->ni", self.roots[k], rng.standard_normal(self.centres[k].shape))
        return self.centres[k] + z * np.sqrt(_DF / rng.chisquare(_DF, (n, 1)))

    def densities(self, x: Array) -> Array:
        """Return each law's term in the log density of each row, less a constant."""
        squares = (((x - self.centres[:, None]) @ self.inverses.mT) ** 2).sum(axis=2)
        return self.heights[:, None] - (_DF + x.shape[1]) / 2 * np.log1p(squares / _DF)

    def refit(self, x: Array, doubt: float) -> "Mixture":
        """Share the draws among the laws, and move each law most of the way to its own draws."""
        logs = self.densities(x)
        weights = np.exp(logs - np.logaddexp.reduce(logs)) + doubt / _LAWS
        totals = weights.sum(axis=1, keepdims=True)
        centres = weights @ x / totals
        errors = x - centres[:, None]
        covs = (errors.mT * (weights / totals)[:, None]) @ errors
        return Mixture(totals[:, 0] / totals.sum(), centres, covs + doubt * (self.covs - covs))


def sample(
    log_density: Target,
    peak: Params,
    cov: Array,
    positive: list[bool],
    rng: np.random.Generator,
) -> Chain:
    """Sample a density that is roughly N(`peak`, `cov`), with `positive` parameters as cube roots.

    A cube root makes a gamma law nearly normal, and unlike a log it keeps zero within reach. The
    proposal is refitted between rounds, which grow ever longer. The first tenth is burn-in.
    """
    names, centre, cubed = list(peak), np.array(list(peak.values())), np.array(positive)
    slope = np.where(cubed, 3 * np.cbrt(np.maximum(centre**2, cov.diagonal())), 1)
    centre, root = np.where(cubed, np.cbrt(centre), centre), square_root(cov) / slope[:, None]

    def natural(z: Array) -> Array:
        x = centre + z @ root.T
        return np.where(cubed, x * x * x, x)

    def target(z: Array) -> Iterator[float]:
        x = natural(z)
        stretches = 2 / 3 * np.log(np.abs(x[:, cubed])).sum(axis=1)  # the cube's Jacobian
        return map(operator.add, log_density(x), stretches.tolist())

    p, equal = len(names), np.full(_LAWS, 1 / _LAWS)
    law = Mixture(equal, rng.normal(0, 0.5, (_LAWS, p)), np.multiply.outer(_SPREADS, np.eye(p)))
    z, moved = _scatter(target, p, rng)[:, None], 0.5  # chain, step, parameter
    while True:
        length = max(100, z.shape[1] // 2)
        walking = min(max((1 - moved) ** 3, 0.05), 0.75)  # more, if fresh draws are often refused
        z = np.hstack([z, [_run(target, x, law, walking, length, rng) for x in z[:, -1]]])
        kept = z[:, z.shape[1] // 10 :]
        moved, kept = float(np.diff(kept[..., 0]).astype(bool).mean()), kept.reshape(-1, p)
        chain = Chain(dict(zip(names, natural(kept).T.copy())), moved, CHAINS)
        worth = min(map(chain.ess, names))
        if worth >= WANTED and max(map(chain.r_hat, names)) < AGREED:
            return chain
        if z.shape[1] >= _LONGEST:
            warnings.warn(
                f"After {z.shape[1]} steps each, the chains disagree or are worth only {worth:.0f} "
                "draws. The posterior may be improper or have several peaks: tighten the prior.",
                PoorMixing,
                stacklevel=4,
            )
            return chain
        for _ in range(3):
            law = law.refit(kept, p / (worth + 2 * p))


def _scatter(target: Target, p: int, rng: np.random.Generator) -> Array:
    """Return a start for each chain, from further afield if the prior forbids near ones."""
    tried = rng.standard_normal((2000, p)) * np.geomspace(1, 100, 2000)[:, None]
    allowed = (z for z, height in zip(tried, target(tried)) if height > -math.inf)
    starts = list(itertools.islice(allowed, CHAINS))
    if len(starts) < CHAINS:
        raise ValueError("The prior is zero at nearly every point tried around the estimate.")
    return np.array(starts)


def _run(
    target: Target, x: Array, law: Mixture, walking: float, length: int, rng: np.random.Generator
) -> list[Array]:
    """Run one chain. Most steps propose a fresh draw from the law.

    The share `walking` are random-walk steps of many sizes, which find corners that it misses.
    """

    def offers(x: Array) -> Iterator[tuple[Array, float, float]]:
        density: Values = np.logaddexp.reduce(law.densities(x))
        return zip(x, target(x), density.tolist())

    fresh = offers(np.vstack([x, law.draw(length, rng)]))
    sizes = 3 / math.sqrt(len(x)) * 0.1 ** rng.random((length, 1))
    steps = (law.draw(length, rng) - law.draw(length, rng)) * sizes
    walks, log_uniforms = rng.random(length) < walking, np.log(rng.random(length)).tolist()
    (x, height, log_q), draws = next(fresh), []
    for i in progress(range(length), "sampling"):
        new, proposed, new_log_q = next(offers(x[None] + steps[i]) if walks[i] else fresh)
        correction = 0 if walks[i] else log_q - new_log_q  # Hastings'
        if log_uniforms[i] < proposed - height + correction:
            x, height, log_q = new, proposed, new_log_q
        draws.append(x)
    return draws
