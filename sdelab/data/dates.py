"""From calendar dates to elapsed time."""

import datetime
from typing import Any

import numpy as np

from ..types import Array
from .checks import DURATIONS, choose, is_missing, refuse_duration

_SECONDS = {"year": 365.25 * 86400, "month": 365.25 * 86400 / 12, "week": 7 * 86400}
_SECONDS |= {"day": 86400, "hour": 3600, "minute": 60, "second": 1}


def elapsed(dates: Any, unit: str = "year") -> Array:
    """Turn dates into the time since the earliest of them.

    Parameters
    ----------
    dates : array_like
        NumPy, pandas or `datetime` dates, in any order, with time zones or without.
    unit : {"year", "month", "week", "day", "hour", "minute", "second"}
        A year is 365.25 days, and a month a twelfth of that.

    Returns
    -------
    ndarray
        The times, in the order given.

    Examples
    --------
    >>> elapsed(np.array(["2024-03-01", "2024-02-28"], dtype="datetime64[D]"), unit="day")
    array([2., 0.])
    """
    choose(unit, "unit", _SECONDS)
    if isinstance(dates, np.ma.MaskedArray) and np.ma.is_masked(dates):
        raise ValueError(f"The date at row {np.argmax(dates.mask)} is missing. Drop that row.")
    dtype = getattr(dates, "dtype", None)
    in_utc = f"datetime64[{getattr(dtype, 'unit', '')}]" if hasattr(dtype, "tz") else None
    stamps = np.atleast_1d(np.asarray(dates, dtype=in_utc))  # for pandas dates with a time zone
    if stamps.shape[1:] not in ((), (1,)) or not stamps.size:
        raise ValueError(f"dates has shape {stamps.shape}; pass one column of dates.")
    stamps = stamps.reshape(-1)
    if stamps.dtype.kind != "M":
        naive = {getattr(date, "tzinfo", None) is None for date in stamps if not is_missing(date)}
        if len(naive) > 1:
            raise ValueError("Some dates have a time zone and some have none. Give all one.")
        stamps = np.array([_stamp(date, row) for row, date in enumerate(stamps)])
    if np.isnat(stamps).any():
        raise ValueError(f"The date at row {np.isnat(stamps).argmax()} is missing. Drop that row.")
    stamps = stamps.astype(np.promote_types(stamps.dtype, "datetime64[s]"))
    resolution, multiple = np.datetime_data(stamps.dtype)
    ticks = stamps.view(np.int64)
    ticks = (ticks - ticks.min()).view(np.uint64)  # unsigned: 300 years of nanoseconds still fit
    per_second = np.timedelta64(1, "s") / np.array(multiple, f"timedelta64[{resolution}]")
    return ticks / (per_second * _SECONDS[unit])


def _stamp(date: Any, row: int) -> np.datetime64:
    date = getattr(date, "start_time", date)  # a pandas Period
    if is_missing(date):
        return np.datetime64("NaT", "s")
    if isinstance(date, DURATIONS):
        refuse_duration(date, "dates", row)
    if not isinstance(date, datetime.date | np.datetime64):
        raise TypeError(
            f"Row {row} of dates is {date!s:.40}, which is text or a number and not a date. "
            "Parse it with pandas.to_datetime(..., format=...) first."
        )
    if hasattr(date, "to_datetime64"):  # a pandas Timestamp
        return date.to_datetime64()
    if isinstance(date, datetime.datetime) and date.tzinfo:
        date = date.astimezone(datetime.UTC).replace(tzinfo=None)
    return np.datetime64(date)
