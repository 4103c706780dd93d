"""A family of models: a function from named parameters to a model."""

import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from ..data.checks import choose, named_numbers, number
from ..types import Params
from .functions import Function
from .observations import Normal, shorthand_noise
from .starts import as_start
from .statespace import Parts, parts_of


@dataclass(frozen=True)
class Family:
    """A user's function, with some parameters held and the shorthand for the other parts.

    Attributes
    ----------
    free, fixed
        The names of the parameters that vary, and the values of the rest.
    defaults : dict
        The function's own default values.
    fits_noise : bool
        Whether ``noise_sd="fit"`` has added a parameter of that name.
    """

    function: Callable[..., Any]
    free: tuple[str, ...]
    fixed: Params
    defaults: Params
    fits_noise: bool
    noise: Normal | None
    start: Any
    log_density: Function | None

    @classmethod
    def bind(
        cls,
        function: Any,
        noise_sd: Any,
        start: Any,
        fixed: Mapping[str, float] | None,
        guess: Params,
        log_density: Function | None = None,
    ) -> "Family":
        """Read a function's parameters, and check the names in `fixed` and `guess` against them."""
        held = named_numbers(fixed, "fixed")
        if isinstance(function, functools.partial) and not function.args:
            numbers = {k: v for k, v in function.keywords.items() if _is_number(v)}
            others = {k: v for k, v in function.keywords.items() if k not in numbers}
            held = named_numbers(numbers, "fixed") | held
            function = functools.partial(function.func, **others) if others else function.func
        if not callable(function) or (isinstance(function, type) and not _is_family(function)):
            raise TypeError(
                "This needs a family of models: sdelab.OU (with no brackets), or a function such "
                f"as lambda a, s: sdelab.SDE(lambda x: -a * x, s). It was given {function!r:.60}."
            )
        names, defaults, open_ended = (_of_class if isinstance(function, type) else _of)(function)
        fits_noise = isinstance(noise_sd, str) and noise_sd == "fit"
        if "noise_sd" in names and noise_sd is not None:
            raise ValueError("The family has a parameter noise_sd, so leave the argument out.")
        extra = [name for name in (*held, *guess) if name != "noise_sd"] if open_ended else []
        names = tuple(dict.fromkeys((*names, *extra, *["noise_sd"] * fits_noise)))
        for name in (*held, *guess):
            choose(name, 'Each name in fixed and guess (noise_sd needs noise_sd="fit")', names)
        if fits_noise:
            number(held.get("noise_sd", 0.0), "noise_sd", 0)
        noise = None if fits_noise or noise_sd is None else shorthand_noise(noise_sd)
        free = tuple(name for name in names if name not in held)
        start = None if start is None else as_start(start)
        return cls(function, free, held, defaults, fits_noise, noise, start, log_density)

    @property
    def transparent(self) -> bool:
        """Whether the function is a class of processes, which only stores its parameters."""
        return isinstance(self.function, type)

    def sampling(self, guess: Params) -> "Family":
        """Return the family in which only the guessed parameters vary."""
        for name in self.free:
            if name not in guess and name not in self.defaults:
                raise ValueError(f'Put "{name}" in guess, to sample it, or in fixed.')
        for name in guess:
            choose(name, "Each name in guess, which cannot also be fixed,", self.free)
        return replace(self, free=tuple(guess))

    def fix(self, name: str, value: float) -> "Family":
        """Return the family with one more parameter held."""
        free = tuple(other for other in self.free if other != name)
        return replace(self, free=free, fixed=self.fixed | {name: float(value)})

    def model(self, params: Params) -> Any:
        """Return what the function makes of these free parameters."""
        values = self.fixed | params
        if self.fits_noise:
            del values["noise_sd"]
        try:
            return self.function(**values)
        except AssertionError as error:  # a way to rule values out, like raising ValueError
            place = ", ".join(f"{name} = {value:.4g}" for name, value in values.items())
            raise ValueError(f"An assertion in the family fails at {place}. {error}") from error

    def parts(self, params: Params, model: Any = None) -> Parts:
        """Return the whole model at these free parameters, from `model` if that is to hand."""
        noise = Normal((self.fixed | params)["noise_sd"]) if self.fits_noise else self.noise
        if model is None and self.transparent:
            model = self.model(params)
        elif model is None:  # NumPy's floats make (-1) ** 0.5 NaN, where Python's make it complex
            model = self.model({name: np.float64(value) for name, value in params.items()})
        return parts_of(model, noise, self.start, self.log_density)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _is_family(kind: type) -> bool:
    """Tell whether a class of processes takes numbers, as `OU` does and `SDE` does not."""
    return hasattr(kind, "log_transition") or hasattr(kind, "diffusion")


def _of(function: Any) -> tuple[tuple[str, ...], Params, bool]:
    """Return a function's numerical parameters, their defaults, and whether it takes any name."""
    parameters = inspect.signature(function).parameters.values()
    named = [p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
    defaults = {p.name: float(p.default) for p in named if _is_number(p.default)}
    names = tuple(p.name for p in named if p.default is p.empty or p.name in defaults)
    return names, defaults, any(p.kind is p.VAR_KEYWORD for p in parameters)


_of_class = functools.cache(_of)
