"""Exact, Euler and Milstein paths, and readings of them."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .data.checks import choose, count, floats, number, require_finite, require_room
from .data.record import read, read_times
from .models.dynamics import WHOLE_LINE, Dynamics, components, domain_of, is_linear
from .models.observations import Normal
from .models.schemes import lost_path, require_stable, substeps, walk
from .models.starts import as_start
from .models.statespace import Parts, parts_of
from .models.systems import SystemDynamics
from .numerics.arrays import all_finite, blocks
from .numerics.lapack import recurse, square_root
from .progress import progress
from .types import Array, Seed

_CHUNK = 2**15  # normals drawn at a time


@np.errstate(all="ignore")
def simulate(
    model: Any,
    t: ArrayLike,
    x0: Any = None,
    paths: int | None = None,
    method: str = "exact",
    max_step: float | None = None,
    rng: Seed = None,
) -> Array:
    """Draw paths of a process, or the readings of a `StateSpace`.

    Parameters
    ----------
    model : process or StateSpace
        The model.
    t : array_like
        Increasing times, evenly spaced or not.
    x0 : float, array_like, "stationary" or distribution
        The state at ``t[0]``, or one for each path. A `StateSpace` with a start needs none.
    paths : int, optional
        The number of independent paths.
    method : {"exact", "euler", "milstein"}
        An `SDE` or a `System` has no exact law, so it needs Euler's scheme or, if scalar,
        Milstein's.
    max_step : float, optional
        The schemes split each gap of `t` into equal steps no longer than this. By default they take
        one step a gap, and refuse an `SDE` or `System` whose drift would overshoot in that time.
    rng : int or numpy.random.Generator, optional
        The seed or source of the random numbers.

    Returns
    -------
    ndarray
        Shape ``(len(t),)`` or ``(len(t), paths)``: time runs down axis 0. A system adds a last
        axis for its components, or for its columns of readings if there are several.

    Examples
    --------
    >>> from sdelab import OU
    >>> simulate(OU(rate=1, mean=0, sigma=1), [0, 0.5, 2], "stationary", paths=4, rng=0).shape
    (3, 4)
    """
    parts = parts_of(model)
    choose(method, "method", ("exact", "euler", "milstein"))
    times = read_times(t, "t")
    dt = times[1:] - times[:-1]
    if np.count_nonzero(dt < 0):
        raise ValueError(
            f"t goes backwards at row {np.argmax(dt < 0) + 1}. A path is drawn forwards from x0, "
            "and returned without its times: sort t first."
        )
    process, generator = parts.process, np.random.default_rng(rng)
    x = _allocate(parts, len(times), x0, paths, generator)
    if method != "exact":
        _approximate(process, x, times, dt, max_step, method, generator)
    elif is_linear(process) or hasattr(process, "draw"):
        fill = _by_draws if not is_linear(process) else _system if components(process) else _linear
        for steps, points in progress(blocks(len(dt), _CHUNK // x[0].size + 1), "simulating"):
            fill(process, x[points], dt[steps], generator)
    else:
        raise ValueError(
            f'This {type(process).__name__} has no exact law. Pass method="euler", with a max_step.'
        )
    if not all_finite(x[-1]):
        raise ValueError(lost_path(f"t[{np.argwhere(~np.isfinite(x))[0, 0]}]", None))
    observed = getattr(model, "observation", None) is not None
    return _observe(parts, times, x, generator) if observed else x


def _allocate(parts: Parts, rows: int, x0: Any, paths: Any, rng: np.random.Generator) -> Array:
    """Return an array for the paths, with the starting states in its first row."""
    process, _, start = parts
    if (x0 is None) == start.diffuse:
        raise ValueError("Say where the paths begin, by x0 or by the StateSpace's start: give one.")
    state = (len(components(process)),) if components(process) else ()
    shape = () if paths is None else (count(paths, "paths"),)
    if isinstance(x0, str):
        choose(x0, "x0 (unless it is a number)", ("stationary",))
    if isinstance(x0, str) or hasattr(x0, "rvs"):
        start, x0 = as_start(x0), None
        start.require_fits(process)
    if x0 is not None:
        first = floats(x0, "x0")
        many = first.shape[: first.ndim - len(state)]
        shape = many if paths is None else shape
        if first.shape not in (state, shape + state) or len(shape) > 1 or not first.size:
            one = f"{state[0]} entries" if state else "one number"
            raise ValueError(f"x0 has shape {first.shape}; give {one}, or one for each path.")
        require_finite(first, "x0")
        low, high = domain_of(process)
        if (low, high) != WHOLE_LINE:
            number(first.min(), f"{type(process).__name__}'s x0", low)
            number(min(high - first.max(), 0), "The domain's end less x0", 0)
    require_room(rows * math.prod(shape + state), "The paths", "Ask for fewer times or paths.")
    x = np.empty((rows, *shape, *state))
    x[0] = start.draw(process, shape, rng) if x0 is None else first
    return x


def _linear(process: Any, x: Array, dt: Array, rng: np.random.Generator) -> None:
    """Fill the later rows of `x` by x′ = slope·x + shift + √var·ξ."""
    slope, shift, var = process.coefficients(dt)
    new = rng.standard_normal(out=x.reshape(len(x), -1)[1:])
    new *= np.sqrt(var)[:, None]
    new += shift[:, None]
    recurse(slope, x)


def _system(process: Any, x: Array, dt: Array, rng: np.random.Generator) -> None:
    """Fill the later rows of `x` by x′ = A x + c + √Q ξ."""
    A, c, Q = process.coefficients(dt)
    x = x.reshape(len(x), -1, x.shape[-1])
    x[1:] = rng.standard_normal(x[1:].shape) @ square_root(Q).mT + c[:, None]
    for before, after, matrix in zip(x, x[1:], A.mT):
        after += before.dot(matrix)


def _by_draws(process: Any, x: Array, dt: Array, rng: np.random.Generator) -> None:
    """Fill the later rows of `x` from the process's own transition law."""
    state = x[0]
    if hasattr(process, "walk"):
        x[1:] = process.walk(state if x.ndim > 1 else float(state), dt, rng)
        return
    for row, gap in enumerate(dt.tolist(), 1):
        x[row] = state = process.draw(state, gap, rng) if gap else state


def _approximate(
    process: Any, x: Array, t: Array, dt: Array, max_step: float | None, method: str, rng: Any
) -> None:
    """Fill `x` by stepping through a finer grid, one chunk of it at a time."""
    system, counts = bool(components(process)), substeps(dt, max_step, x[0].size)
    dynamics: Any
    if system:
        choose(method, "method, for a system,", ("exact", "euler"))
        dynamics = SystemDynamics(process, x[0].reshape(-1, x.shape[-1])[0], t[0])
    else:
        dynamics = Dynamics(process, (t[-1] - t[0]) / len(t) or 1.0)
    many = x.ndim > (2 if system else 1)
    if many and not is_linear(process):
        dynamics.require_elementwise(*((x[0, 0], t[0]) if system else (x[0], t)))
    ends, sizes, chunk = counts.cumsum(), dt / counts, _CHUNK // x[0].size + 1
    total, row = int(ends[-1]) if len(dt) else 0, 1
    state = x[0].copy() if x.ndim > 1 else float(x[0])  # one path is far quicker in Python's floats
    for first in progress(range(0, total, chunk), "simulating"):
        step = np.arange(first, min(first + chunk, total))
        gap = step if total == len(dt) else ends.searchsorted(step, "right")
        h, left = sizes[gap], ends[gap] - step
        try:
            states = walk(dynamics, state, t[1:][gap] - left * h, h, method, rng)
            visited = np.array(states)
        except (OverflowError, ValueError) as error:  # from Python's floats or the math module
            raise ValueError(lost_path(f"t[{gap[-1] + 1}]", h.max())) from error
        if visited.dtype != float or not all_finite(visited[-1]):
            lost = np.argwhere(~np.isfinite(visited) | np.iscomplex(visited))[0, 0]
            raise ValueError(lost_path(f"t[{gap[lost] + 1}]", h.max()))
        arrived = visited[left == 1]
        x[row : row + len(arrived)], state, row = arrived, states[-1], row + len(arrived)
    # With an exact law to hand, a scheme is chosen to see what it does, and is left to do it.
    if not (hasattr(process, "draw") or is_linear(process)):
        if not system and dynamics.bounded:
            x[:] = dynamics.inside(x)
        if max_step is None and len(dt):
            require_stable(dynamics, x, t, dt)


def _observe(parts: Parts, t: Array, x: Array, rng: np.random.Generator) -> Array:
    """Draw readings of the paths."""
    observation, d = parts.observation, len(components(parts.process))
    many = x.ndim > (2 if d else 1)
    if not isinstance(observation, Normal):
        states, shape = (np.moveaxis(x, -1, 0), x.shape[:-1]) if d else (x, x.shape)
        law = observation.law(states, t[:, None] if many else t)
        y = law.rvs(np.broadcast_shapes(np.shape(law.support()[0]), shape), random_state=rng)
        return np.moveaxis(y, 0, -1).astype(float) if y.ndim > len(shape) else y.astype(float)
    p, bars = None, np.shape(observation.sd)
    if d and bars and observation.weights is None:  # the sds show how many columns there are
        one_a_row = bars == (len(t),) and len(t) != d
        p = 1 if one_a_row else bars[-1]
    weights = observation.matrix(d or 1, p)
    y = x @ weights.T if d else x[..., None] * weights[0]
    y, columns = (y[..., 0], ()) if len(weights) == 1 else (y, (len(weights),))
    offset = np.broadcast_to(observation.offsets(t, columns), (len(t), *columns))
    sd = np.sqrt(noise_table(observation, (len(t), *columns)))
    if many:
        offset, sd = offset[:, None], sd[:, None]
    return y + offset + sd * rng.standard_normal(y.shape)


def noise_table(noise: Normal, shape: tuple[int, ...]) -> Array:
    """Return the noise's variance for each of a table of readings that have not been taken."""
    return np.broadcast_to(noise.variances(read(np.arange(shape[0]), np.zeros(shape))), shape)
