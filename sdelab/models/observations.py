"""How a reading depends on the state."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..data.checks import floats, number, require_finite
from ..data.record import Record
from ..numerics.arrays import most
from ..types import Array, Values
from .functions import Function, require_elementwise, stack, with_time
from .processes import store


@dataclass(frozen=True, init=False, eq=False)
class Normal:
    """Readings with normal noise: y = offset + weights @ x + sd * noise.

    Parameters
    ----------
    sd : float or array_like
        The noise's standard deviation; zero means exact. It broadcasts against y, in the order of
        the rows given. Only its square matters.
    weights : array_like, optional
        Shape (d,) for one column of readings, or (p, d) for p. By default the columns are the
        first p components.
    offset : float, array_like or callable
        A number, one for each column, or a function of the times that gives those.

    Examples
    --------
    >>> seasonal = Normal(0.2, offset=lambda t: 3 * np.sin(2 * np.pi * t))
    """

    sd: Values
    weights: Array | None
    offset: Any

    def __init__(
        self,
        sd: ArrayLike = 0.0,
        weights: ArrayLike | None = None,
        offset: ArrayLike | Function = 0.0,
    ) -> None:
        if weights is not None:
            weights = np.atleast_2d(floats(weights, "weights")).copy()
            require_finite(weights, "weights")
        offset = offset if callable(offset) else _numbers(offset, "offset")
        store(self, sd=_numbers(sd, "noise_sd"), weights=weights, offset=offset)

    def variances(self, record: Record) -> Values:
        """Return the noise's variance: one number, or one for each reading of the record."""
        if isinstance(self.sd, float):
            return number(self.sd * self.sd, "The square of noise_sd")
        shape = (record.size, *record.y.shape[1:])
        sd = self.sd[:, 0] if self.sd.shape[1:] == (1,) and len(shape) == 1 else self.sd
        if sd.shape != shape:
            try:
                sd = np.broadcast_to(sd, shape)
            except ValueError:
                sizes = f"{len(sd)} entries" if sd.ndim == 1 else f"shape {sd.shape}"
                wanted = shape[0] if len(shape) == 1 else f"shape {shape}"
                raise ValueError(
                    f"noise_sd has {sizes} and y has {wanted}; they must match."
                ) from None
        sd = sd if record.given is None else sd[record.given]
        if not record.complete:
            sd = np.where(np.isnan(record.y), 0.0, sd)  # a missing value needs no error bar
        var = sd * sd
        top = most(var)
        if not top < np.inf:
            unsorted = np.zeros(shape)
            unsorted[record.numbers[record.seen]] = var[record.seen]
            require_finite(unsorted, "noise_sd")
        return var if top else 0.0

    def offsets(self, t: Array, columns: tuple[int, ...]) -> Values:
        """Return the offset at the times `t`, for readings of shape ``(len(t), *columns)``."""
        offset = self.offset(t.copy()) if callable(self.offset) else self.offset
        if isinstance(offset, list | tuple) and columns == (len(offset),):
            offset = stack(offset, t.shape).T
        allowed = (), columns, (len(t), *columns) if callable(self.offset) else ()
        if np.shape(offset) not in allowed:
            raise ValueError(
                f"The offset has shape {np.shape(offset)}. Give a number for each column of y, or "
                "a function of t that returns them."
            )
        if callable(self.offset) and not np.isfinite(offset).all():
            raise ValueError("The offset is not finite at some of the times.")
        return offset

    def matrix(self, d: int, p: int | None) -> Array:
        """Return the (p, d) weights. If `p` is None, take it from them, or read everything."""
        weights = np.eye(p or d, d) if self.weights is None else self.weights
        if weights.shape != (p or len(weights), d) or (self.weights is None and len(weights) > d):
            raise ValueError(
                f"y has {p} column(s) and the state {d} component(s), so weights must be given "
                f"with shape ({p}, {d})."
            )
        return weights


def _numbers(value: Any, name: str) -> Values:
    if isinstance(value, float):
        return float(value)
    array = floats(value, name)
    return array.copy() if array.ndim else float(array)


def shorthand_noise(noise_sd: Any) -> Normal:
    """Return the observation that ``noise_sd=`` stands for."""
    if isinstance(noise_sd, str):
        raise ValueError(f'noise_sd must be numbers, not {noise_sd!r}; only fit takes "fit".')
    normal = Normal(noise_sd)
    if isinstance(normal.sd, float):
        number(normal.sd, "noise_sd", 0)
    elif np.count_nonzero(normal.sd < 0):
        row = np.argwhere(normal.sd < 0)[0, 0]
        raise ValueError(f"noise_sd is negative at row {row}; it must be 0 or more.")
    return normal


class Distribution:
    """Readings drawn from the SciPy distribution that a function makes of x, and perhaps t."""

    def __init__(self, function: Function) -> None:
        self.law, self.timed = with_time(function, "observation")

    def log_density(self, y: Values, x: Array, t: Values) -> Array:
        """Return the log density, or log probability, of `y` given each state."""
        law = self.law(x, t)
        if not hasattr(law, "cdf") or not hasattr(law, "rvs"):
            raise TypeError(
                "The observation must return a scipy.stats distribution, as "
                f"lambda x: stats.poisson(np.exp(x)) does, not {law!r:.60}."
            )
        return law.logpmf(y) if is_discrete(law) else law.logpdf(y)

    def require_elementwise(self, y: Values, x: Array, t: float) -> None:
        """Try the function on several states."""
        one = np.shape(self.log_density(y, x[..., :1], t))
        if one[-1:] not in ((), (1,)):
            raise TypeError(
                f"For one state the observation gives distributions of shape {one}. It sees "
                "states and times, not rows: look up anything that varies by row from t."
            )
        require_elementwise(lambda x, t: self.log_density(y, x, t), "observation", x, t)


def is_discrete(law: Any) -> bool:
    """Tell whether a SciPy distribution counts."""
    return hasattr(getattr(law, "dist", None), "pmf") or "Discrete" in repr(type(law).__mro__)


class LogDensity:
    """Readings known only by ``log_density(y, x)``, which is enough for a particle filter."""

    def __init__(self, function: Function) -> None:
        self.function = function

    def log_density(self, y: Values, x: Array, t: Values) -> Array:
        """Return the log density of `y` given each state."""
        return self.function(y, x)

    def require_elementwise(self, y: Values, x: Array, t: float) -> None:
        """Try the function on several states."""
        require_elementwise(lambda x, t: self.function(y, x), "log_density", x, t)
