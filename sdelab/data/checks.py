"""Turn what callers pass into plain floats, or refuse it with the cause."""

import datetime
import math
import numbers
import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..types import Array, Params

MAX_NUMBERS = 2**30
_NUMERAL = re.compile(r"\s*[-+]?\d*\.?\d+([eE][-+]?\d+)?\s*")
_DATES = (datetime.date, np.datetime64)
DURATIONS = (datetime.timedelta, np.timedelta64)


def floats(values: ArrayLike, name: str) -> Array:
    """Return `values` as a float array, with NaN wherever an entry is missing."""
    if hasattr(values, "to_numpy"):  # NumPy is slow to ask pandas itself
        values = values.to_numpy()
    if type(values) is np.ndarray and values.dtype == np.float64:
        return values
    if isinstance(values, np.ma.MaskedArray):
        result = np.full(values.shape, np.nan)
        result[~np.ma.getmaskarray(values)] = floats(values.compressed(), name)
        return result
    try:
        array = np.asarray(values)
    except ValueError:
        raise ValueError(f"{name} has rows of different lengths; pass one number a row.") from None
    if array.dtype.kind in "fiub":
        return array.astype(float, copy=False)
    if array.dtype.kind in "US":  # NumPy has turned the numbers in a mixed list into text too
        array = np.asarray(values, dtype=object)
    _refuse_text(array, name)
    entries = [_entry(value, name, row) for row, value in enumerate(array.flat)]
    return np.reshape(entries, array.shape)


def _refuse_text(array: NDArray[Any], name: str) -> None:
    """Refuse text. One stray word makes a whole column text, so name that word if there is one."""
    texts = [(row, str(v)) for row, v in enumerate(array.flat) if isinstance(v, str | bytes)]
    if texts:
        row, text = next((t for t in texts if not _NUMERAL.fullmatch(t[1])), texts[0])
        raise ValueError(
            f"{name} holds text ({text:.40} at row {row}). Convert it to numbers first: "
            "pandas.read_csv has decimal=, thousands= and na_values= for that. "
            "For dates, use pandas.to_datetime and then sdelab.elapsed."
        )


def is_missing(value: Any) -> bool:
    """Tell whether one entry is None, NaN, or pandas' NA or NaT."""
    return value is None or type(value).__name__ == "NAType" or value != value


def refuse_duration(value: Any, name: str, row: int) -> None:
    """Refuse a length of time that has no unit yet."""
    raise ValueError(
        f"{name} holds durations ({value} at row {row}). Choose a unit by dividing, "
        'for example by numpy.timedelta64(1, "D").'
    )


def _entry(value: Any, name: str, row: int) -> float:
    kind = type(value).__name__  # pandas' types, recognised without importing pandas
    if np.ndim(value) == 0 and is_missing(value):
        return math.nan
    if isinstance(value, _DATES) or kind == "Period":
        raise ValueError(
            f"{name} holds dates ({value} at row {row}), which have no unit of time. "
            'Pass sdelab.elapsed(dates, unit="year") or another unit.'
        )
    if isinstance(value, DURATIONS):
        refuse_duration(value, name, row)
    if isinstance(value, complex) or not hasattr(value, "__float__"):
        raise TypeError(f"{name} must hold real numbers, but row {row} is a {kind}.")
    return float(value)


def column(values: ArrayLike, name: str) -> Array:
    """Return `values` as a one-dimensional float array; an (N, 1) column counts as one."""
    array = floats(values, name)
    if array.ndim == 1:
        return array
    if array.ndim == 0 or array.shape[1:] == (1,):
        return array.reshape(-1)
    raise ValueError(f"{name} has shape {array.shape}; pass one column.")


def require_finite(array: Array, name: str, missing_ok: bool = False) -> None:
    """Refuse infinities and, unless `missing_ok`, missing values."""
    bad = np.isinf(array) if missing_ok else ~np.isfinite(array)
    if np.count_nonzero(bad):
        place = tuple(np.argwhere(np.atleast_1d(bad))[0])
        what = "infinite" if np.isinf(np.atleast_1d(array)[place]) else "missing (NaN)"
        raise ValueError(f"{name} is {what} at row {place[0]}. Correct or drop that row.")


def finite_floats(values: ArrayLike, name: str) -> Array:
    """Return `values` as a float array with nothing missing or infinite."""
    array = floats(values, name)
    require_finite(array, name)
    return array


def number(value: Any, name: str, least: float = -math.inf, strict: bool = False) -> float:
    """Return one finite number that is at least `least`, or above it if `strict`."""
    real = isinstance(value, float) or not np.ndim(value) and np.asarray(value).dtype.kind in "fiu"
    if not real:
        raise TypeError(f"{name} must be a single number, not {value!r:.60}.")
    value = float(value)
    if not math.isfinite(value):
        raise ValueError(f"{name} must be finite, not {value}.")
    if value < least or (strict and value == least):
        bound = "above" if strict else "at least"
        raise ValueError(f"{name} must be {bound} {least:g}, not {value:g}.")
    return value


def named_numbers(values: Mapping[str, float] | None, what: str) -> Params:
    """Return a dict of finite numbers; None counts as an empty one."""
    if values is None:
        return {}
    if not isinstance(values, Mapping):
        raise TypeError(f'{what} must be a dict such as {{"mean": 0.0}}, not {values!r:.60}.')
    return {name: number(value, f"{what}[{name!r}]") for name, value in values.items()}


def count(value: Any, name: str, least: int = 1) -> int:
    """Return a whole number that is at least `least`; 1e4 counts as 10000."""
    if not isinstance(value, numbers.Real) or value % 1 != 0 or value < least:
        raise ValueError(f"{name} must be a whole number, {least} or more, not {value!r}.")
    return int(float(value))


def confidence(level: float) -> float:
    """Return the level of an interval, which lies strictly between 0 and 1."""
    if not 0 < number(level, "level") < 1:
        raise ValueError(f"level must lie between 0 and 1 (0.95 for 95%), not {level:g}.")
    return level


def choose(value: Any, name: str, options: Collection[str]) -> None:
    """Refuse `value` unless it is one of `options`."""
    if not (isinstance(value, str) and value in options):
        listed = ", ".join(map(repr, options))
        raise ValueError(f"{name} must be one of {listed}, not {value!r:.60}.")


def require_room(size: float, what: str, remedy: str) -> None:
    """Refuse, before allocating it, work that holds more than `MAX_NUMBERS` numbers at once."""
    if size > MAX_NUMBERS:
        raise ValueError(f"{what} would take {size:.3g} numbers; the limit is 2**30. {remedy}")
