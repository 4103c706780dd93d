"""Loops and factorisations that are handed to compiled code."""

import numpy as np
import scipy

from ..types import Array, Values
from .arrays import BLOCK, blocks, diagonals, part

WIDE = 64  # with more columns than this, a loop over rows is quicker than LAPACK


def recurse(slope: Values, x: Array) -> Array:
    """Run ``x[i + 1] += slope[i] * x[i]`` down axis 0, in place, and return `x`.

    The recursion is a linear system with two diagonals, which LAPACK solves in compiled code.
    """
    if x.ndim == 2 and x.shape[1] > WIDE and x[0].flags.contiguous:
        axpy, width = scipy.linalg.blas.daxpy, x.shape[1]
        for a, before, after in zip(np.full(len(x) - 1, slope).tolist(), x, x[1:]):
            axpy(before, after, width, a)
        return x
    if len(x) <= BLOCK:
        x[...] = unroll(slope, x)
        return x
    for steps, points in blocks(len(x) - 1):
        x[points] = unroll(part(slope, steps), x[points])
    return x


def unroll(slope: Values, x: Array) -> Array:
    """Return the result of `recurse` on one block. `x` may be overwritten."""
    band = np.empty((2, len(x)), order="F")  # LAPACK's storage; the diagonal of ones is never read
    np.negative(slope, band[0, 1:])
    return scipy.linalg.lapack.dtbtrs(band, x, "U", "T", "U", True)[0]


def factor_tridiagonal(diagonal: Array, beside: Array) -> Array:
    """Factorise a tridiagonal matrix as L D Lᵀ. D replaces `diagonal`; return L's lower one."""
    return scipy.linalg.lapack.dpttrf(diagonal, beside, True, True)[1] if len(beside) else beside


def empty_band(n: int, size: int, width: int) -> tuple[Array, Array]:
    """Return storage for a banded matrix of `n` by `n` blocks, and a view to fill it through.

    Entry [i, j, k] of the view is the matrix's [k·size + i, k·size + j], if that is in the band.
    """
    height = 3 * width + 1
    band = np.zeros(((n + 1) * size, height))
    strides = 8, 8 * (height - 1), 8 * height * size
    return band[:-size].T, np.ndarray((2 * size, 2 * size, n), float, band, 16 * width, strides)


def solve_banded(band: Array, width: int, right: Array) -> tuple[Array, float]:
    """Solve A x = right for the matrix of `empty_band`; return x and log |det A|."""
    factors, _, x, _ = scipy.linalg.lapack.dgbsv(width, width, band, right, True, False)
    return x, float(np.log(np.abs(factors[2 * width])).sum())


def whiten(cov: Array, right: Array) -> tuple[Array, Array]:
    """With cov = L Lᵀ, return L⁻¹ right and L's diagonal (0 if singular). Both are overwritten."""
    if not len(cov):
        return right, np.empty(0)
    root, failed = scipy.linalg.lapack.dpotrf(cov.T, lower=True, overwrite_a=True, clean=False)
    if failed:
        return right, np.zeros(len(cov))
    white = scipy.linalg.blas.dtrsm(1.0, root, right.T, side=1, lower=1, trans_a=1, overwrite_b=1)
    return white.T, root.diagonal()


def eigen(upper: Array) -> tuple[Array, Array]:
    """Return the eigenvalues and vectors of the symmetric matrix with this upper triangle."""
    return scipy.linalg.lapack.dsyev(upper)[:2]


def solve(matrix: Array, right: Array) -> Values:
    """Solve a small linear system; a singular one raises a `ValueError`."""
    return np.linalg.solve(matrix, right)


def spectrum(matrix: Array) -> Values:
    """Return the complex eigenvalues of a square matrix."""
    return np.linalg.eigvals(matrix)


def _principal_axes(cov: Array) -> tuple[Array, Array, Array]:
    """Return the sds, and the eigenvalues and vectors of the correlations, which have no units."""
    sd = np.sqrt(diagonals(cov).clip(0))[..., None]
    sd = np.where(sd > 0, sd, 1e-150)
    correlations = cov / sd / sd.mT
    # Rounding on the diagonal would pick the vectors' signs, and so change every seeded path.
    np.einsum("...ii->...i", correlations)[...] = diagonals(cov) > 0
    return sd, *np.linalg.eigh(correlations)


def square_root(cov: Array) -> Array:
    """Return R with R Rᵀ = cov, for a stack of covariances that may be singular."""
    sd, values, vectors = _principal_axes(cov)
    return sd * vectors * np.sqrt(values.clip(0))[..., None, :]


def pseudo_inverse(cov: Array) -> Array:
    """Invert a stack of covariances, leaving out the directions in which they have no variance."""
    sd, values, vectors = _principal_axes(cov)
    scaled = vectors / sd / np.sqrt(np.where(values > 1e-13, values, np.inf))[..., None, :]
    return scaled @ scaled.mT
