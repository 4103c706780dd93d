"""The law of a state over time, and the tables that every result prints as."""

import html
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from .data.checks import count
from .types import Array, Seed

Sampler = Callable[[int, np.random.Generator], Array]
Table = tuple[str, Sequence[str], Sequence[Sequence[str]]]


class Report:
    """A result that shows itself as a titled table."""

    def _table(self) -> Table:
        """Return the title, the column headings and the rows."""
        raise NotImplementedError

    def __repr__(self) -> str:
        title, header, rows = self._table()
        widths = [max(map(len, cells)) for cells in zip(header, *rows)]
        lines = (
            "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])
            for row in (header, *rows)
        )
        return "\n".join([title, *lines])

    def _repr_html_(self) -> str:
        def line(tag: str, cells: Sequence[str]) -> str:
            return "<tr>" + "".join(f"<{tag}>{html.escape(c)}</{tag}>" for c in cells) + "</tr>"

        title, header, rows = self._table()
        body = "".join(line("td", row) for row in rows)
        return (
            f'<p>{html.escape(title)}</p><table class="dataframe">'
            f"<thead>{line('th', header)}</thead><tbody>{body}</tbody></table>"
        )


def digits(value: float, error: float = 0.0) -> str:
    """Write a number with four significant digits, or as many as its error makes meaningful."""
    extra = math.log10(abs(value) / error) if 0 < error < abs(value) < math.inf else 0
    return f"{value:.{min(max(4, int(extra) + 3), 15)}g}"


def summary_row(name: str, mean: float, sd: float, ends: tuple[float, float]) -> list[str]:
    """Return the cells that describe one parameter: its value, its spread and its interval."""
    return [name, digits(mean, sd), f"{sd:.3g}", f"({digits(ends[0], sd)}, {digits(ends[1], sd)})"]


def moments_table(title: str, t: Array, mean: Array, sd: Array, names: Sequence[str]) -> Table:
    """Tabulate means and sds over time: the two ends, if the series is long."""
    means, sds = mean.reshape(len(t), -1), sd.reshape(len(t), -1)
    header = ["t", *(cell for name in names or ["mean"] for cell in (name, "sd"))]
    gap = np.diff(np.unique(t)).min(initial=1.0)  # the times need enough digits to tell them apart
    rows = []
    for i in range(len(t)) if len(t) <= 12 else [0, 1, 2, 3, -4, -3, -2, -1]:
        cells = [cell for m, s in zip(means[i], sds[i]) for cell in (digits(m, s), digits(s))]
        rows.append([digits(t[i], gap), *cells])
    if len(rows) < len(t):
        rows.insert(4, ["..."] * len(header))
    return title, header, rows


@dataclass(frozen=True, repr=False, eq=False)
class Posterior(Report):
    """The law of the state at a list of times.

    Attributes
    ----------
    t : ndarray
        The times, in increasing order.
    mean, sd : ndarray
        The state's mean and standard deviation at each. A system's have a column for each name.
    loglik : float
        The log-likelihood of the observations.
    names : tuple of str
        A system's components; empty for a scalar model.
    """

    t: Array
    mean: Array
    sd: Array
    loglik: float
    names: tuple[str, ...]
    _sampler: Sampler | None

    def sample(self, paths: int, rng: Seed = None) -> Array:
        """Draw whole paths given all the data: shape ``(len(t), paths)``, then a system's ``d``.

        A filter's result refuses, because no path has its moments: each uses different data.
        """
        if self._sampler is None:
            raise ValueError(
                "A filter's moments at each time use the data up to that time only, so no paths "
                "have them. Draw from sdelab.smooth(...), or use a particle run's backward_paths."
            )
        return self._sampler(count(paths, "paths"), np.random.default_rng(rng))

    def _title(self) -> str:
        return f"State at {len(self.t)} times; log-likelihood {self.loglik:.3f}"

    def _table(self) -> Table:
        return moments_table(self._title(), self.t, self.mean, self.sd, self.names)
