"""The functions that a user writes: how they are called, and how they are tried out first."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from ..data.checks import number
from ..types import Array, Values

Function = Callable[..., Any]


class Constant(float):
    """A number that can also be called, as a function that ignores its arguments."""

    def __call__(self, x: Values, t: Values = None) -> float:
        """Return the number."""
        return self.real


def as_function(value: Function | float, name: str) -> Function:
    """Return a function as it is, and a number as a constant function."""
    return value if callable(value) else Constant(number(value, name))


def with_time(function: Function, name: str) -> tuple[Function, bool]:
    """Return a function of (x, t) that calls this one, and whether it passes the time on."""
    if isinstance(function, Constant):
        return function, False
    required = _required(function)
    if len(required) < 2 and required != ["t"]:
        return lambda x, t: function(x), False
    if len(required) != 2 or "t" not in required:
        raise TypeError(
            f"The {name} takes ({', '.join(required)}). Write it as a function of x, or of x and "
            "t, with the time named t."
        )
    if required[0] == "t":
        return lambda x, t: function(t, x), True
    return lambda x, t: function(x, t=t), True


def _required(function: Function) -> list[str]:
    code = function.__code__ if inspect.isfunction(function) else None
    if code and code.co_argcount + code.co_kwonlyargcount == 1 and code.co_varnames[0] != "t":
        return ["x"]  # the usual case, which a signature would take ten times as long to find
    if isinstance(function, np.ufunc) or inspect.isbuiltin(function):
        return ["x"]
    return [
        name
        for name, p in inspect.signature(function).parameters.items()
        if p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    ]


@np.errstate(all="ignore")
def require_elementwise(function: Function, name: str, x: Array, t: Values = 0.0) -> None:
    """Refuse a function of (x, t) that does not treat the states along x's last axis separately."""
    x, t = np.array(x, dtype=float), np.full(np.shape(x)[-1], t)
    before = x.copy()
    try:
        together = np.asarray(function(x, t), dtype=float)
        changed = not np.array_equal(x, before, equal_nan=True)
        alone = [function(before[..., [i]], t[[i]]) for i in range(len(t))]
        apart = np.concatenate([np.atleast_1d(value) for value in alone], axis=-1)
        same = np.allclose(together, apart, rtol=1e-7, atol=0, equal_nan=True)
    except (TypeError, ValueError) as error:
        raise TypeError(
            f"The {name} must work on a whole array here. Use np.sin or np.sqrt in place of "
            f"math's, and np.where in place of if. The function said: {error}"
        ) from error
    if changed:
        raise TypeError(f"The {name} changes its argument. Write x = x - 2, never x -= 2.")
    if not same:
        raise TypeError(
            f"The {name} gives other values for an array than for its entries one at a time. "
            "Use np.maximum and np.minimum, not np.max and np.min, and draw no random numbers."
        )


def states_near(x: Values) -> Array:
    """Return five states like `x`, out of order along a new last axis, to try a function on."""
    x = np.asarray(x)[..., None]
    return x + np.where(x, x, 1.0) * [0.0, 0.2, -0.1, 0.1, -0.2]


def stack(entries: Any, shape: tuple[int, ...]) -> Array:
    """Stack a list of numbers and arrays along a new first axis, each broadcast to `shape`."""
    result = np.empty((len(entries), *shape))
    for i, entry in enumerate(entries):
        result[i] = entry
    return result
