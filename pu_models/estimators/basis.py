"""The functions of a row that a score is linear in: its own columns, or Gaussians around centres."""

from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np
import scipy.sparse as sp
from scipy.linalg import lapack
from sklearn.preprocessing import StandardScaler
from sklearn.utils import assert_all_finite

import pu_models as pm

from ..backend.threads import threads_for
from ..formulations.arguments import dense
from ..problem.arrays import Floats
from ..problem.inputs import is_dask
from .rows import Mask, Table, map_rows, take

# A centre is dropped once the others reproduce it to this squared error, which bounds the whitening.
REDUNDANT = 1e-6
# Beyond these a column is shifted or rescaled, which costs a copy of the table and keeps a solver accurate.
FAR = 200  # its distance from zero, both as a number and over half its range
LARGE = 1e5  # its largest value
# The penalty on a rescaled weight. Less changes no optimum by a tolerance, and makes one hard to certify.
LEAST_CURVATURE = 1e-10
HEAVY = 2  # a standard deviation over the one that the bulk of the column would have if it were normal


@dataclass(frozen=True)
class Basis:
    """``(x − shift)/scale``, or with centres c, ``exp(−gamma·‖(t(x) − t(c))/scale‖²) @ mixing``.

    t is `compress_tails`. `units` stand in for a `scale` that changes the variables and not the problem,
    since the penalty undoes it.
    """

    centers: Table | None = None
    gamma: float | None = None
    scale: Floats | None = None
    tails: Floats | None = None
    mixing: Floats | None = None
    shift: Floats | None = None
    units: Floats | None = None

    @property
    def kernel(self) -> str:
        return "linear" if self.centers is None else "rbf"

    def penalty_scale(self, lam: float) -> Floats | float:
        """The builders' ``scale``, for a penalty of `lam`."""
        if self.units is None:
            return 1.0
        return np.asarray(np.maximum(1 / self.units, np.sqrt(LEAST_CURVATURE / max(lam, LEAST_CURVATURE))))

    @property
    def divisors(self) -> Floats | None:
        return self.scale if self.units is None else self.units

    def features(self, X: Table) -> Table:
        """The basis at each row."""
        if self.centers is None:
            return _divide(X if self.shift is None else _subtract(X, self.shift), self.divisors)
        width = self.centers.shape[0]
        return map_rows(
            self._mixed_gaussians, X, width if self.mixing is None else self.mixing.shape[1], width=width
        )

    def unmix(self, alpha: Floats, b: Floats) -> tuple[Floats, Floats]:
        """Rows of coefficients on `features`, and intercepts, as those on the raw columns or Gaussians."""
        if self.centers is not None:
            return alpha if self.mixing is None else alpha @ self.mixing.T, b
        raw = alpha if self.divisors is None else alpha / self.divisors
        return raw, b if self.shift is None else b - raw @ self.shift

    def total_variance(self, phi: Table, weights: Floats) -> float:
        """That of the features `phi` in the units of the penalty: never zero or mere rounding."""
        total = float(np.sum(column_variances(phi, weights) * (1 if self.units is None else self.units**2)))
        return (total or 1.0) if self.centers is None else max(total, REDUNDANT)

    def scores(self, X: Table, coefficients: Floats, intercepts: Floats) -> Table:
        """A column of scores for each row of unmixed `coefficients`, without holding the whole basis."""
        block_scores = partial(self._block_scores, coefficients, intercepts)
        width = 1 if self.centers is None else self.centers.shape[0]
        return map_rows(block_scores, X, len(coefficients), width=width)

    def _block_scores(self, coefficients: Floats, intercepts: Floats, block: Table) -> Floats:
        assert_all_finite(block, input_name="X")  # The first look at a Dask array's values.
        columns = block if self.centers is None else self._gaussians(block)
        return np.asarray(columns @ coefficients.T + intercepts)

    def evened(self, X: Table) -> Table:
        """The rows as the Gaussians measure distances between them."""
        return _divide(compress_tails(X, self.tails), self.scale)

    def _gaussians(self, block: Table) -> Floats:
        rows, centers = self.evened(block), self.evened(self.centers)
        gaussians: Floats = pm.gaussian_basis(rows, centers, cast(float, self.gamma))
        return gaussians

    def _mixed_gaussians(self, block: Table) -> Floats:
        return self._gaussians(block) if self.mixing is None else self._gaussians(block) @ self.mixing


def kernel_basis(centers: Table, shape: Basis) -> Basis:
    """Nyström's basis: Gaussians of a `shape`, mixed so that ``‖α‖`` is the score's RKHS norm.

    The penalty is then that of a kernel SVM, and does not change with the number of centres.
    """
    assert_all_finite(centers, input_name="X")  # Those of a Dask array have not been looked at yet.
    gram = replace(shape, centers=centers, mixing=None).features(centers)
    with threads_for(len(gram)):
        factor, pivots, rank, _ = lapack.dpstrf(gram, tol=REDUNDANT)
        mixing, _ = lapack.dtrtri(np.triu(factor[:rank, :rank]))
    return replace(shape, centers=take(centers, pivots[:rank] - 1), mixing=mixing)


def column_variances(X: Table, weights: Floats | None = None) -> Floats:
    """Each column's variance; exactly zero for a column that differs by rounding alone."""
    scaler = StandardScaler(with_mean=False).fit(X, sample_weight=weights)
    constant = scaler.var_ <= (1e-12 * scaler.mean_) ** 2
    return np.where(constant, 0.0, scaler.var_)


def natural_gamma(variances: Floats) -> float:
    """The width at which two typical rows have a kernel value of ``exp(−2)``."""
    return 1 / (float(variances.sum()) or 1.0)


def linear_basis(X: Table, used: Mask | None = None, *, free_intercept: bool = True) -> Basis:
    """The columns, centred where their `used` rows lie far from zero, and rescaled where they are large.

    A column of epoch times is both: it is nearly the intercept's own, and its weight is lost in rounding.
    """
    low, high = ranges(X, used)
    middle, radius = (high + low) / 2, (high - low) / 2
    far = np.abs(middle) > np.minimum(FAR * np.maximum(radius, 1), np.maximum(2 * radius, LARGE))
    far &= free_intercept | (radius > 0)  # A held intercept cannot stand in for a constant column.
    shift = np.where(far, middle, 0.0)
    largest = np.maximum(high - shift, shift - low)
    units = np.where(largest > LARGE, np.ldexp(1.0, np.frexp(largest)[1] - 1), 1.0)  # Powers of 2 are exact.
    return Basis(shift=shift if far.any() else None, units=units if (units > 1).any() else None)


def ranges(X: Table, used: Mask | None = None) -> Floats:
    """Each column's least value and, below it, its greatest."""
    X = X if used is None or used.all() else X[used]
    ends = [X.min(axis=0), X.max(axis=0)]
    both = dense(np.stack(ends)) if is_dask(X) else np.array([dense(end).ravel() for end in ends])
    assert_all_finite(both, input_name="X")  # Those of a Dask array have not been looked at yet.
    return both


def heavy_tails(X: Table) -> Floats | None:
    """Each column's median and, below it, the spread of its bulk if its tails are heavy, or else 0."""
    X = dense(X)
    medians = np.median(X, axis=0)
    # Rows at the median are left out, so that a column of mostly zeros has the spread of its other values.
    spreads = 1.48 * np.array(
        [np.median(each[each > 0]) if each.any() else 0 for each in np.abs(X - medians).T]
    )
    heavy = np.sqrt(column_variances(X)) > HEAVY * spreads
    return np.array([medians, spreads * heavy]) if heavy.any() else None


def compress_tails(X: Table, tails: Floats | None) -> Table:
    """``spread·asinh((x − median)/spread)`` in each column that has a spread: only far values shrink."""
    if tails is None:
        return X
    heavy = tails[1] > 0
    (medians, spreads), X = tails[:, heavy], dense(X).copy("K")
    X[:, heavy] = spreads * np.arcsinh((X[:, heavy] - medians) / spreads)
    return X


def _subtract(X: Table, shift: Floats) -> Table:
    if sp.issparse(X):  # A shifted column has no zeros, so the table stays as sparse as it was.
        return sp.csr_array(X - sp.csr_array(np.ones((X.shape[0], 1))) @ sp.csr_array(shift[None]))
    return X - shift


def _divide(X: Table, scale: Floats | None) -> Table:
    if scale is None:
        return X
    return sp.csr_array(X @ sp.diags_array(1 / scale)) if sp.issparse(X) else X / scale
