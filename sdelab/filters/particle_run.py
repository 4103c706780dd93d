"""What a particle filter returns, and the paths that can be drawn from its history."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.checks import count, require_room
from ..models.dynamics import has_law
from ..progress import progress
from ..results import Posterior
from ..types import Array, Seed
from .proposals import systematic
from .swarm import Cloud


@dataclass(frozen=True, repr=False, eq=False)
class ParticleRun(Posterior):
    """The result of a particle filter: a `Posterior` given the data up to each time.

    Its `loglik` is the log of an unbiased estimate of the likelihood.

    Attributes
    ----------
    ess : ndarray
        The effective sample size before resampling: its lowest on the way to each time.
    particles, weights : ndarray
        The particles at the last time, and their weights, which sum to 1.
    """

    ess: Array
    particles: Array
    weights: Array
    _model: Any
    _history: list[tuple[float, Cloud]]
    _rows: Any

    def ancestral_paths(self, paths: int | None = None, rng: Seed = None) -> Array:
        """Trace particles back through their ancestors; the filter needs ``history=True``.

        Parameters
        ----------
        paths : int, optional
            Draw this many equally weighted paths. By default there is one for each of
            `particles`, to be weighted by `weights`.
        rng : int or numpy.random.Generator, optional
            The seed or source of the random numbers.

        Returns
        -------
        ndarray
            Shape ``(len(t), paths)``, then a system's ``d``. Far back the paths share few
            ancestors.
        """
        picks, result = self._ends(paths, np.random.default_rng(rng))
        for row, (_, cloud) in reversed(list(enumerate(self._history))):
            result[row] = cloud.x[picks]
            picks = picks if cloud.parents is None else cloud.parents[picks]
        return result[self._rows]

    @np.errstate(all="ignore")
    def backward_paths(self, paths: int, rng: Seed = None) -> Array:
        """Draw paths by backward sampling, which lets a path change families at every time.

        Its own ancestor meets one rival, drawn by weight, and Metropolis's rule chooses between
        them. The filter needs ``history=True``, and the model an exact transition density. The
        result has shape ``(len(t), paths)``.
        """
        if not has_law(self._model):
            raise ValueError("Backward sampling needs an exact density. Use ancestral_paths.")
        generator = np.random.default_rng(rng)
        picks, result = self._ends(paths, generator)
        result[-1] = self.particles[picks]
        for row in progress(range(len(result) - 2, -1, -1), "sampling"):
            (time, cloud), (later, children) = self._history[row : row + 2]
            picks = picks if children.parents is None else children.parents[picks]
            if later > time:
                pool = systematic(cloud.weights, generator)
                rivals = pool[generator.integers(len(pool), size=len(picks))]
                held, offered = (
                    self._model.log_transition(cloud.x[i], result[row + 1], later - time)
                    for i in (picks, rivals)
                )
                swap = np.log(generator.random(len(picks))) < offered - held
                picks = np.where(swap, rivals, picks)
            result[row] = cloud.x[picks]
        return result[self._rows]

    def _ends(self, paths: int | None, rng: np.random.Generator) -> tuple[Any, Array]:
        """Pick the particles at which the paths end, and make room for the paths."""
        if not self._history:
            raise ValueError("The filter kept only its last particles. Run it with history=True.")
        size = len(self.particles)
        wanted = size if paths is None else count(paths, "paths")
        numbers = 2 * wanted * len(self._history) * self.particles[0].size
        require_room(numbers, "The paths", "Ask for fewer.")
        picks = np.arange(size) if paths is None else rng.choice(size, wanted, p=self.weights)
        return picks, np.empty((len(self._history), wanted, *self.particles.shape[1:]))

    def _title(self) -> str:
        return (
            f"{len(self.particles)} particles; log-likelihood {self.loglik:.2f}; "
            f"lowest effective size {self.ess.min():.0f}"
        )
