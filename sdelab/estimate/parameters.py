"""What the parameters of a family mean, as far as trying it out can show."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..data.record import Record
from ..models.dynamics import has_straight_drift, is_linear
from ..models.family import Family
from ..models.problem import Problem
from ..types import Params


@dataclass(frozen=True)
class Roles:
    """The free parameters that a family hands, unchanged, to a process or to its noise.

    So ``lambda a, m, s: OU(a, m, s)`` is treated exactly as `OU` is.

    Attributes
    ----------
    name : dict
        The parameter that plays each role: "rate", "mean", "trend", "sigma" or "noise_sd".
    held : dict
        The values of the process's other fields in `example`.
    example : Problem or None
        The problem at some arbitrary parameters.
    plain : bool
        Whether the parameters do nothing else, and the process, noise and start are all linear.
    """

    name: dict[str, str]
    held: Params
    example: Any = None
    plain: bool = False

    def of(self, parameter: str) -> str | None:
        """Return a parameter's role."""
        return next((role for role, name in self.name.items() if name == parameter), None)

    def fix(self, parameter: str, value: float) -> "Roles":
        """Return the roles when one more parameter is held."""
        name = {role: other for role, other in self.name.items() if other != parameter}
        played = {role: value for role in self.name if role not in name}
        return replace(self, name=name, held=self.held | played)

    def explain(self, problem: Problem, params: Params) -> bool:
        """Tell whether the roles alone lead from the example to this problem."""
        example, process = self.example, problem.process
        values = self.held | {role: params[name] for role, name in self.name.items()}
        noise_var = values.pop("noise_sd") ** 2 if "noise_sd" in values else example.noise_var
        starts = [(s.diffuse, s.stationary, s.value, s.law) for s in (problem.start, example.start)]
        return (
            type(process) is type(example.process)
            and all(getattr(process, role) == value for role, value in values.items())
            and starts[0] == starts[1]
            and np.array_equal(problem.values, example.values, equal_nan=True)
            and np.allclose(problem.noise_var, noise_var, rtol=1e-14, atol=0)
        )


def marks(family: Family) -> Params:
    """Return a value a little under 1 for each parameter: a number that no one would write."""
    return {
        name: 0.55 + (0.0680339887 + 0.1093141593 * i) % 0.4 for i, name in enumerate(family.free)
    }


def find_roles(family: Family, record: Record) -> Roles:
    """Call the family with its `marks`, and see where they turn up."""
    trial = marks(family)
    try:
        example = Problem(family.parts(trial), record)
    except (ValueError, ArithmeticError):
        return Roles({}, {})
    process, by_mark = example.process, {mark: name for name, mark in trial.items()}
    names = process.__match_args__ if has_straight_drift(process) else ()
    fields = {role: getattr(process, role) for role in names}
    name = {role: by_mark[value] for role, value in fields.items() if value in by_mark}
    held = {role: value for role, value in fields.items() if role not in name}
    sd = example.observation.sd if example.normal else None
    if isinstance(sd, float) and sd in by_mark:
        name["noise_sd"] = by_mark[sd]
    linear = fields and is_linear(process) and example.normal and example.start.law is None
    plain = bool(linear) and example.observation.weights is None
    roles = Roles(name, held, example, plain and sorted(name.values()) == sorted(family.free))
    if not roles.plain or family.transparent:
        return roles
    return replace(roles, plain=explains(roles, family, {n: 0.7 * m for n, m in trial.items()}))


def explains(roles: Roles, family: Family, params: Params) -> bool:
    """Tell whether the family does, at these parameters, what its roles say."""
    try:
        return roles.explain(Problem(family.parts(params), roles.example.record), params)
    except (ValueError, ArithmeticError):
        return False
