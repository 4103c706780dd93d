"""Small helpers for long arrays, and for stacks of small matrices."""

from typing import Any

import numpy as np

from ..types import Array, Values

BLOCK = 10_000  # long series go in pieces that fit the CPU's cache, and that BLAS will not thread


def blocks(steps: int, size: int = BLOCK) -> list[tuple[slice, slice]]:
    """Split a series into blocks; return the slices of each block's steps and of their ends.

    Step ``i`` leads from point ``i`` to point ``i + 1``, so neighbouring blocks share a point.
    """
    return [(slice(i, i + size), slice(i, i + size + 1)) for i in range(0, steps, size)]


def part(values: Values, where: Any) -> Values:
    """Index an array; a single number stands for every entry."""
    return values[where] if isinstance(values, np.ndarray) else values


def dot(a: Array, b: Array) -> float:
    """Return Σ a·b on one thread. BLAS's threads would stall for milliseconds on a busy server."""
    return a.dot(b) if len(a) <= BLOCK else np.einsum("i,i", a, b)


def all_finite(array: Values) -> bool:
    """Tell whether there is no NaN and no infinity."""
    return np.count_nonzero(np.isfinite(array)) == array.size  # quicker than all() when short


def least(array: Array) -> float:
    """Return the smallest entry, or NaN. On a short array this is five times quicker than min()."""
    return array.item(array.argmin())


def most(array: Array) -> float:
    """Return the largest entry, or NaN."""
    return array.item(array.argmax())


def apply(matrices: Array, vectors: Array) -> Array:
    """Multiply each of a stack of vectors by its matrix."""
    return (matrices @ vectors[..., None])[..., 0]


def diagonals(matrices: Array) -> Array:
    """Return the diagonal of each of a stack of matrices."""
    return matrices.diagonal(axis1=-2, axis2=-1)


def alike(*keys: Values) -> list[Any]:
    """Return the indices of each set of entries that agree in every key."""
    order = np.lexsort(keys)
    changes = (np.diff(np.array(keys)[:, order]) != 0).any(axis=0)
    return np.split(order, np.flatnonzero(changes) + 1) if len(order) else []
