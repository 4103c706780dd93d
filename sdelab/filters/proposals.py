"""How each kind of particle filter moves and weights its particles over one small step."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy

from ..models.approximations import drift_slope, euler_moments
from ..models.dynamics import WHOLE_LINE, domain_of, is_linear
from ..models.problem import Problem
from ..models.processes import linear_step
from ..models.stationary import forgets
from ..numerics.arrays import part
from ..numerics.densities import normal_logpdf
from ..numerics.lapack import square_root
from ..types import Array, Values

# The moved particles, their gain in log-weight, and their forecast log density of a reading that
# is still to come. Either of the last two is None if there is none.
Step = tuple[Array, Values, Array | None]
FAR = 1e40  # a particle beyond this has run away
_CHUNK = 2**14  # normals drawn at a time
_GOLDEN = (math.sqrt(5) - 1) / 2


class Bootstrap:
    """Move the particles by the model alone, and weight them by the reading.

    A system's particles have shape (d, particles). Euler steps may carry a particle out of a
    scalar process's domain; it then acts, and is reported, as if it stood at the end.

    Attributes
    ----------
    exact : bool
        Whether the moves follow the process's exact law, and so need no small steps.
    split : bool
        Whether `max_step` divides each gap.
    """

    name = "bootstrap"
    blind = True  # moves ignore the next reading
    needs_normals = False  # even of a process that can draw for itself

    def __init__(self, problem: Problem, size: int, rng: np.random.Generator) -> None:
        self.problem, self.process, self.size, self.rng = problem, problem.process, size, rng
        self.linear = is_linear(self.process)
        self.exact = self.linear or (hasattr(self.process, "draw") and not self.needs_normals)
        self.split = not self.exact
        self.clips = not self.exact and domain_of(self.process) != WHOLE_LINE
        self._dt = math.nan
        self._coefficients: tuple[Any, ...] = ()
        if problem.names and self.name != "bootstrap":
            raise ValueError(f'The "{self.name}" filter is for scalar models. Use "bootstrap".')
        if not (self.blind or problem.normal):
            raise ValueError(
                f'The "{self.name}" filter steers by normal noise, so it cannot use your own '
                'observation. Use "bootstrap" or "sqmc".'
            )
        if self.blind and problem.normal and not np.all(problem.noise_var):
            exact = problem.counted & np.equal(problem.noise_var, 0)
            if exact.any():
                raise ValueError(
                    f'The "{self.name}" filter cannot take the exact observation at '
                    f"{problem.record.place(np.argwhere(exact)[0, 0])}: no particle would land on "
                    'it. Give a noise_sd, or for a scalar model use method="bridge" or "guided".'
                )
        problem.require_inside(closed=True)

    def begin(self, steps: int) -> tuple[Array, Array, float | None]:
        """Return the first particles, their log-weights, and the time from them to the first row.

        That time is None if they already know the first reading.
        """
        problem, start, size = self.problem, self.problem.start, self.size
        self.normals, equal = self._normals(steps), np.zeros(size)
        if problem.names:
            if start.diffuse:
                return np.outer(problem.first_guess(), np.ones(size)), equal, None
            return start.draw(self.process, (size,), self.rng).T.copy(), equal, 0.0
        y, noise_var, z = problem.values[0], part(problem.noise_var, 0), next(self.normals)
        if start.diffuse:
            x, (low, high) = y + math.sqrt(noise_var) * z, domain_of(self.process)
            inside = x.clip(low, high)  # the flat prior covers the domain only
            return inside, np.where(x == inside, 0.0, -np.inf), None
        if start.value is not None:
            given = not (problem.counted[0] or math.isnan(y))  # an exact reading of that value
            return np.full(size, start.value), equal, None if given else 0.0
        if start.stationary and self.linear:
            return equal.copy(), equal, math.inf
        if noise_var == 0 and not math.isnan(y):
            return np.full(size, y), equal + problem.start_law.logpdf(y), None
        if start.stationary and forgets(self.process):
            return start.draw(self.process, (size,), self.rng), equal, 0.0
        return problem.start_law.ppf(scipy.special.ndtr(z)), equal, 0.0

    def _normals(self, steps: int) -> Iterator[Array]:
        """Yield one standard normal a particle, for each step."""
        while True:
            yield from self.rng.standard_normal((min(steps, _CHUNK // self.size) + 1, self.size))

    def parents(self, x: Array, weights: Array, ess: float) -> Any:
        """Return the particles to keep, or None if it is not yet time to resample."""
        return systematic(weights, self.rng) if ess < self.size / 2 else None

    def state(self, x: Array) -> Array:
        """Return the states that the particles stand for."""
        return self.problem.dynamics.inside(x) if self.clips else x

    def step(self, x: Array, t: float, dt: float, left: float, row: int | None) -> Step:
        """Step from `t` by `dt`, after which the reading in `row`, if any, is `left` away."""
        x = self.move(x, t, dt)
        return x, None if left or row is None else self.observe(x, row), None

    def move(self, x: Array, t: float, dt: float) -> Array:
        """Move by the model alone."""
        if self.problem.names and self.linear:
            slope, shift, root = self.coefficients(dt)
            return slope @ x + shift[:, None] + root @ self.rng.standard_normal(x.T.shape).T
        if self.problem.names:
            return self.problem.dynamics.step(x, t, dt, self.rng)
        if self.exact and not self.linear:
            return self.process.draw(x, dt, self.rng) if dt else x
        mean, var = self.moments(x, t, dt)
        mean += var**0.5 * next(self.normals)
        return mean

    def coefficients(self, dt: float) -> tuple[Any, ...]:
        """Return a linear process's coefficients, with a system's variance as its square root."""
        if dt != self._dt:
            slope, shift, var = self.process.coefficients(dt)
            var = square_root(var) if self.problem.names else var
            self._dt, self._coefficients = dt, (slope, shift, var)
        return self._coefficients

    def moments(self, x: Array, t: float, dt: float) -> tuple[Array, Values]:
        """Return the mean and variance of a scalar step."""
        if not self.linear:
            return euler_moments(self.problem.dynamics, x, t, dt)
        slope, shift, var = self.coefficients(dt)
        return slope * x + shift, var

    def observe(self, x: Array, row: int) -> Array:
        """Return the log density of the reading given each particle."""
        logs = self.problem.log_density(row, self.state(x))
        if self.problem.normal or (logs.shape == (self.size,) and np.all(logs[alive(x)] < np.inf)):
            return logs
        raise ValueError(
            "The observation must give each particle a number or -inf as its log density; at "
            f"{self.problem.record.place(row)} it gave shape {logs.shape} for {self.size} "
            f"particles, with maximum {logs.max()}. Keep its parameters in their range."
        )


class Sqmc(Bootstrap):
    """The bootstrap filter with evenly spread numbers, which resamples in order at every step."""

    name = "sqmc"
    needs_normals = True

    def _normals(self, steps: int) -> Iterator[Array]:
        lattice = np.arange(self.size) * _GOLDEN
        while True:  # the random shift makes each point uniform
            shifted = lattice + self.rng.random((min(steps, _CHUNK // self.size) + 1, 1))
            yield from scipy.special.ndtri((shifted - np.floor(shifted)).clip(1e-16))

    def parents(self, x: Array, weights: Array, ess: float) -> Any:
        """Return the particles to keep, in increasing order."""
        order = x.argsort()
        return order[systematic(weights[order], self.rng)]


class Guided(Bootstrap):
    """Steer each step towards the next reading, by conditioning a normal step on it."""

    name = "guided"
    blind = False
    needs_normals = True

    def outlook(self, x: Array, t: float, dt: float) -> tuple[Values, Values, Values]:
        """Return (slope, shift, var): X after `dt` is about N(slope·x + shift, var) near x."""
        if self.linear:
            return self.process.coefficients(dt)
        drift, gradient, sigma = drift_slope(self.problem.dynamics, x, t + dt / 2, dt)
        # A tangent that repels would overshoot, so flatten it. The variance errs on the wide
        # side, since a forecast that is too sure of itself ruins the weights.
        slope, span, _ = linear_step(np.maximum(-gradient, 0), dt)
        var = sigma**2 * dt
        return slope, x + drift * span - slope * x, np.maximum(var, np.mean(var) / 10)

    def step(self, x: Array, t: float, dt: float, left: float, row: int | None) -> Step:
        """Take a steered step."""
        if row is None:
            return super().step(x, t, dt, left, row)
        y, noise_var = self.problem.values[row], part(self.problem.noise_var, row)
        mean, var = self.moments(x, t, dt)
        slope, shift, rest = self.outlook(mean, t + dt, left) if left else (1.0, 0.0, 0.0)
        rest = rest + noise_var
        # The Kalman update: the reading is N(slope·x + shift, rest) given the step's end x.
        surprise, total = y - slope * mean - shift, slope * slope * var + rest + 1e-300
        z, sd = next(self.normals), var**0.5
        steered = slope * sd / total * surprise + (rest / total) ** 0.5 * z  # in units of sd
        x = mean + sd * steered
        if left:  # the gain is the model's density of this step over the proposal's
            gain = (z * z - steered * steered + np.log(rest / total)) / 2
            return x, gain, normal_logpdf(y - slope * x - shift, rest)
        gain = normal_logpdf(surprise, total)
        if self.clips and noise_var:
            gain += ((y - x) ** 2 - (y - self.state(x)) ** 2) / (2 * noise_var)
        return (x if noise_var else np.full(len(x), y)), gain, None


class Bridge(Guided):
    """Move by the model, reweighting on the way by the chance of reaching the next reading."""

    name = "bridge"

    def __init__(self, problem: Problem, size: int, rng: np.random.Generator) -> None:
        super().__init__(problem, size, rng)
        self.split = True

    def step(self, x: Array, t: float, dt: float, left: float, row: int | None) -> Step:
        """Take a blind step and forecast the reading; steer the last step only."""
        if row is None or not left:
            return super().step(x, t, dt, left, row)
        x = self.move(x, t, dt)
        slope, shift, var = self.outlook(x, t + dt, left)
        error = self.problem.values[row] - slope * x - shift
        return x, 0.0, normal_logpdf(error, var + part(self.problem.noise_var, row))


PROPOSALS = {kind.name: kind for kind in (Bootstrap, Guided, Bridge, Sqmc)}


def alive(x: Array) -> Any:
    """Tell which particles have neither run away nor turned to NaN."""
    return np.atleast_2d(np.abs(x) < FAR).all(axis=0)


def systematic(weights: Array, rng: np.random.Generator) -> Any:
    """Return as many indices as weights, in increasing order, by systematic resampling."""
    edges, size = weights.cumsum(), len(weights)
    edges *= size / edges[-1]
    edges += rng.random()
    # Index i is picked for the slots from floor(edges[i − 1]) up to floor(edges[i]).
    return np.bincount(edges[:-1].astype(np.intp), minlength=size)[:size].cumsum()
