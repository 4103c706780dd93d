"""Smooth functions that are known only in a table."""

import math
from typing import Any

import numpy as np

from ..types import Array, Values


class Hermite:
    """The piecewise cubic through given values with given slopes, at increasing knots."""

    def __init__(self, knots: Array, values: Array, slopes: Array) -> None:
        width, chord = np.diff(knots), np.diff(values) / np.diff(knots)
        before, after = slopes[:-1] - chord, slopes[1:] - chord
        self.knots, self.values, self.slopes = knots, values, slopes
        self.square, self.cube = -(2 * before + after) / width, (before + after) / width**2

    def __call__(self, at: Values) -> Values:
        """Return the function's values."""
        i = np.searchsorted(self.knots[1:-1], at)
        s = at - self.knots[i]
        return self.values[i] + s * (self.slopes[i] + s * (self.square[i] + s * self.cube[i]))


def running_integral(f: Array, origin: int) -> Array:
    """Integrate by Simpson's rule from entry ``2 * origin`` to every other entry, a unit apart."""
    pieces = (f[:-2:2] + 4 * f[1::2] + f[2::2]) / 3
    below = -np.cumsum(pieces[:origin][::-1])[::-1]
    return np.concatenate([below, [0.0], np.cumsum(pieces[origin:])])


def cubic_weights(places: Array, size: int) -> tuple[Any, Array]:
    """Return the first of the four entries of a table around each place, and their weights.

    The table has `size` entries, at the places 0, 1, 2, ….
    """
    first = (places - 1).astype(int).clip(0, size - 4)
    s = places - first
    weights = [math.prod((s - j) / (k - j) for j in range(4) if j != k) for k in range(4)]
    return first, np.stack(weights, axis=-1)


def cubic_matrix(places: Array, size: int) -> Array:
    """Return the matrix that interpolates such a table to the places."""
    first, weights = cubic_weights(places, size)
    matrix = np.zeros((*places.shape, size))
    np.put_along_axis(matrix, first[..., None] + np.arange(4), weights, axis=-1)
    return matrix


def refine(nodes: Array, masses: Array, size: int) -> tuple[Array, Array]:
    """Spread masses on smoothly spaced nodes, along the last axis, over `size` closer nodes.

    It is the logs that are interpolated, so a normal law comes out exact from very few nodes.
    """
    count = nodes.shape[-1]
    if count < 4:
        return np.full(size, nodes[0]), np.full((*masses.shape[:-1], size), 1 / size)
    matrix = cubic_matrix(np.linspace(0, count - 1, size), count).T
    spread = np.exp(np.log(masses.clip(0) / masses.max(axis=-1, keepdims=True) + 1e-30) @ matrix)
    low, high = nodes[..., :1], nodes[..., -1:]
    return (nodes @ matrix).clip(low, high), spread / spread.sum(axis=-1, keepdims=True)


def times_power(rows: Array, matrices: Array, power: int) -> Array:
    """Return ``rows @ matrices ** power`` for two stacks, squaring while that saves work."""
    shape = rows.shape
    if len(matrices) == 1:
        rows = rows.reshape(1, -1, shape[-1])
    while power:
        if power % 2 or power * (rows.shape[1] + 4) < 2 * shape[-1]:
            rows, power = rows @ matrices, power - 1
        else:
            matrices, power = matrices @ matrices, power // 2
            matrices[matrices < 1e-150] = 0  # subnormal products are slow
    return rows.reshape(shape)
