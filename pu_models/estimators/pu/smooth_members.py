"""The linear and the Gaussian members of the stack.

They are squared models, which need one Gram matrix a fold for both penalties. They are posed as labelled
against unlabelled rows, with equal weight on both. That ranks as the true classes would, needs no prior, and
is steadier than the PU risk, which rewards a labelled row's score without limit. The constants are our own,
and the AUC on the tables of docs/quality.md is flat far around them.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...problem.arrays import Floats
from ..basis import Basis, column_variances, compress_tails, heavy_tails, linear_basis, natural_gamma, ranges
from ..rows import Table, distinct_rows, take
from .centers import ROWS, private_basis
from .crossfit import CrossFitter, Member

CENTERS = 300
PENALTIES = np.array([0.02, 0.0005])  # times the basis's total variance
LINEAR_COLUMNS = 500  # A wider table is left to the Gaussians, whose Gram matrix is smaller.
UNEVEN = 5  # the largest scale over the lower quartile, beyond which a few columns drown the others


def linear_members(fitter: CrossFitter) -> list[Member]:
    X = fitter.sample.X
    basis, scale = linear_basis(X), _scales(X, fitter.sample.weights)
    basis = basis if scale is None else Basis(shift=basis.shift, scale=scale)
    return fitter.members("fitting linear scores", basis, PENALTIES)


def gaussian_members(fitter: CrossFitter, shapes: Sequence[Basis], n_centers: int) -> list[Member]:
    sample, most = fitter.sample, min(CENTERS, n_centers)
    # Chosen blind to the labels: a held-out positive must be no likelier in a centre than a hidden one.
    firsts = np.sort(np.unique(sample.groups, return_index=True)[1])
    rows = take(sample.X, distinct_rows(sample.X, firsts[: 4 * ROWS * most], ROWS * most))
    return [
        member
        for shape in shapes
        for member in fitter.members(
            f"fitting gamma={shape.gamma:.3g}", private_basis(rows, shape, most), PENALTIES
        )
    ]


def natural_shapes(X: Table, weights: Floats, factors: Sequence[float], even: bool) -> list[Basis]:
    """Gaussians at multiples of the natural gamma; if `even`, of columns with tame tails and like scales."""
    tails = heavy_tails(X) if even and X.shape[1] <= LINEAR_COLUMNS else None
    shape = Basis(tails=tails, scale=_scales(compress_tails(X, tails), weights) if even else None)
    gamma = natural_gamma(column_variances(shape.evened(X), weights))
    return [replace(shape, gamma=factor * gamma) for factor in factors]


def _scales(X: Table, weights: Floats) -> Floats | None:
    """Each column's standard deviation, or None if they are alike.

    None is less than a sixth of its range, so that a column of a few ones is not blown up.
    """
    deviations = np.sqrt(column_variances(X, weights))
    scales = np.maximum(deviations, np.ptp(ranges(X), axis=0) / 6)
    varying = scales[deviations > 0]
    if not len(varying) or varying.max() <= UNEVEN * np.quantile(varying, 0.25, method="lower"):
        return None
    return np.where(deviations > 0, scales, 1.0)
