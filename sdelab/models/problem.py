"""A model beside its readings: what every engine starts from."""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..data.record import Record, read_times, without_repeats
from ..numerics.arrays import part
from ..numerics.densities import normal_logpdf
from ..numerics.lapack import solve, spectrum
from ..types import Array, Values
from .dynamics import WHOLE_LINE, Dynamics, components, domain_of, is_linear
from .functions import require_elementwise, states_near
from .observations import Normal
from .statespace import Parts
from .stationary import StationaryLaw
from .systems import SystemDynamics


class Problem:
    """A model and a record that have been checked against each other.

    Attributes
    ----------
    process, observation, start
        The model's parts.
    record : Record
        The readings. With a diffuse start, each group begins at its first reading.
    names : tuple of str
        A system's components.
    normal : bool
        Whether the observation is a `Normal`. If so, ``values = weights @ x + noise``.
    values, noise_var, weights
        The readings less their offset, the noise's variance, and a system's (p, d) weights.
    weight, log_scale : float
        A scalar model's one weight is divided out, which adds `log_scale` to each log density.
    """

    def __init__(self, parts: Parts, record: Record) -> None:
        self.parts = parts
        self.process, self.observation, self.start = parts
        self.names, self.normal = components(self.process), isinstance(self.observation, Normal)
        if record.y.ndim > 1 and not self.names:
            raise ValueError(
                f"y has shape {record.y.shape}, but the model is scalar: pass one column. For "
                "several records, stack them and label the rows with groups=."
            )
        trim = self.start.diffuse and not record.complete
        self.record = record = record.trimmed if trim else record
        self.values, self.noise_var, self.weight, self.log_scale = record.y, math.nan, 1.0, 0.0
        if self.normal:
            self._subtract_offset(self.observation)
        self.exact = isinstance(self.noise_var, float) and self.noise_var == 0
        if self.start.diffuse and (self.names or not self.normal):
            self._require_first_reading()
        elif self.start.value is not None and self.normal:
            self._require_agreement()

    def _subtract_offset(self, normal: Normal) -> None:
        record = self.record
        var = normal.variances(record)
        if record.repeats and (isinstance(var, np.ndarray) or var == 0):
            self.record = record = without_repeats(record, var)
            var = normal.variances(record)
        values = record.y
        if type(normal.offset) is not float or normal.offset:
            values = values - normal.offsets(record.t, values.shape[1:])
        if self.names:
            self.weights = normal.matrix(len(self.names), values[0].size)
        elif normal.weights is not None:
            self.weight = weight = normal.matrix(1, 1).item()
            values, var, self.log_scale = values / weight, var / weight**2, -math.log(abs(weight))
        self.values, self.noise_var = values, var

    def _require_first_reading(self) -> None:
        """Refuse a diffuse start unless the first reading says, by itself, where the state is."""
        first = self.record.first
        if self.normal and self.weights.shape[0] == len(self.names):
            whole = not np.isnan(self.values[first]).any() and spectrum(self.weights).all()
            if whole and not np.any(part(self.noise_var, first)):
                return
        reason = "a system's every component must be read exactly at first"
        raise ValueError(
            f"A diffuse start takes the state from the first reading, so "
            f"{reason if self.normal else 'the noise must be normal'}. "
            'Pass start="stationary", a value, or a distribution.'
        )

    def _require_agreement(self) -> None:
        first, known = self.record.first, self.start.value
        expected = self.weights @ known if self.names else known
        off = np.abs(self.values[first] - expected) > 1e-14 * np.abs(expected)
        off &= np.equal(part(self.noise_var, first), 0)
        if off.any():
            row = first[np.argwhere(off)[0, 0]]
            raise ValueError(
                f"start is {known}, but the exact observation at {self.record.place(row)} is "
                f"{self.record.y[row]}. Make them agree, give a noise_sd, or use another start."
            )

    def on(self, record: Record) -> "Problem":
        """Return the same model beside other rows."""
        return self if record is self.record else Problem(self.parts, record)

    def times_wanted(self, data: Record, at: ArrayLike | None) -> Array:
        """Return `at` in order, or the times of the `data`; refuse one before the start."""
        began = self.record.t[0]
        times = self.record.t if at is None else np.sort(read_times(at, "at"))
        earliest = data.t[0] if at is None else times[0]
        if earliest < began and not self.start.stationary:
            raise ValueError(
                f"Nothing is known at t = {earliest:g}, before the start at t = {began:g}. Leave "
                'earlier times out, or pass start="stationary"; or give the start at that time, '
                "as the first of t, with y missing."
            )
        return times

    def with_times(self, data: Record, at: ArrayLike | None) -> tuple["Problem", Array]:
        """Return the problem with a row at each of the times wanted, and those times."""
        times = self.times_wanted(data, at)
        if at is None:
            return self, times
        return self.on(self.record.with_times(times)), times

    @property
    def linear_normal(self) -> bool:
        """Whether the process is linear, and the noise and start normal: so every law is normal."""
        return self.normal and is_linear(self.process) and self.start.normal

    @property
    def seasonal(self) -> bool:
        """Whether a scalar model's coefficients, or its readings, depend on the time."""
        seen = self.observation
        timed = callable(seen.offset) if self.normal else getattr(seen, "timed", False)
        return not self.names and (timed or self.dynamics.timed)

    @functools.cached_property
    def counted(self) -> Any:
        """Whether each reading counts. A first one does not if it is, or was, simply given."""
        counted, first = ~np.isnan(self.values), self.record.first
        if self.start.diffuse:
            counted[first] = False
        elif self.normal and not self.start.stationary:
            var: Values = self.start.moments(self.process)[1] if self.start.normal else 1.0
            if self.names and np.ndim(var):
                var = np.diag(self.weights @ var @ self.weights.T).reshape(counted.shape[1:])
            counted[first] &= part(self.noise_var, first) + var > 0
        return counted

    @property
    def nobs(self) -> int:
        """The number of readings that count."""
        if self.record.complete and (self.start.diffuse or self.start.stationary):
            return self.record.y[len(self.record.first) if self.start.diffuse else 0 :].size
        return int(np.count_nonzero(self.counted))

    @functools.cached_property
    def dynamics(self) -> Any:
        """The drift and diffusion as functions of (x, t)."""
        if self.names:
            return SystemDynamics(self.process, self.first_guess(), self.record.t[0])
        return Dynamics(self.process, self.record.mean_gap)

    def first_guess(self) -> Values:
        """Return a state that the process might start in."""
        if self.start.diffuse:
            return (
                solve(self.weights, np.atleast_1d(self.values[0])) if self.names else self.values[0]
            )
        if self.names or self.start.value is not None:
            return self.start.moments(self.process)[0]
        return self.start_law.ppf(0.5)

    @functools.cached_property
    def start_law(self) -> Any:
        """The law of a scalar start that is stationary or a distribution."""
        if not self.start.stationary:
            return self.start.law
        near = None
        if self.normal:
            spread = float(np.nanstd(self.values))
            near = float(self.dynamics.interior(np.nanmedian(self.values), spread / 100))
        return StationaryLaw(self.process, near, self.record.mean_gap)

    def log_density(self, rows: Any, x: Array) -> Array:
        """Return the log density of the readings in `rows` given the states, as they broadcast.

        A system takes one row, and states of shape (d, n).
        """
        y, var = self.values[rows], part(self.noise_var, rows)
        if self.names:
            y, var = np.reshape(y, (-1, 1)), np.reshape(var, (-1, 1))
        if self.normal:
            logs = normal_logpdf(y - (self.weights @ x if self.names else x), var)
        else:
            y = y if self.record.y.ndim > 1 else self.values[rows]
            logs = np.asarray(self.observation.log_density(y, x, self.record.t[rows]), dtype=float)
        return np.where(np.isnan(y), 0, logs).sum(axis=0) if self.names and logs.ndim > 1 else logs

    def require_inside(self, closed: bool = False) -> None:
        """Refuse an exact reading outside the domain or, unless `closed`, at one of its ends."""
        low, high = domain_of(self.process)
        if not self.normal or (low, high) == WHOLE_LINE:
            return
        x = self.values
        outside = (x < low) | (x > high) if closed else (x <= low) | (x >= high)
        outside &= np.equal(self.noise_var, 0)
        if outside.any():
            row = int(np.argmax(outside))
            bound = f"above {low or 'zero'}" if x[row] <= low else f"below {high:g}"
            raise ValueError(
                f"{type(self.process).__name__}'s density needs values {bound}, but y = "
                f"{self.record.y[row]:g} at {self.record.place(row)}. Mark it as missing, or give "
                "a noise_sd."
            )

    @np.errstate(all="ignore")
    def require_sound(self) -> None:
        """Try out the user's own functions, since arrays would hide their faults."""
        t, linear = self.record.t, is_linear(self.process)
        if not linear and hasattr(self.process, "diffusion"):
            if self.names:
                self.dynamics.require_elementwise(self.first_guess(), t[0])
            else:
                near = self.values[self.record.seen] if self.normal else self.start.value or 1.0
                self.dynamics.require_elementwise(near, t)
        if not self.normal:
            x, y = states_near(self.first_guess()), self.record.observed.y[0]
            self.observation.require_elementwise(y[:, None] if np.ndim(y) else y, x, t[0])
        elif callable(self.observation.offset):
            offsets = lambda t, _: np.transpose(self.observation.offsets(t, self.values.shape[1:]))
            require_elementwise(offsets, "offset", np.linspace(t.min(), t.max(), 5))
