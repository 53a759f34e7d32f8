"""The seeded arrays of each workload."""

from functools import lru_cache

import numpy as np
import scipy.sparse as sp

import pu_models as pm

PRIOR, LAM = 0.4, 1e-3


@lru_cache(maxsize=2)
def pu_basis(rows, width):
    """``(Φ_P, Φ_U)``: two Gaussians in ten dimensions, one labelled positive for ten unlabelled rows."""
    rng = np.random.default_rng(0)
    mean = 1.2 / np.sqrt(10)
    positive = rng.normal(mean, size=(rows // 10, 10))
    unlabelled = rng.normal(np.where(rng.random((rows, 1)) < PRIOR, mean, -mean), size=(rows, 10))
    return tuple(pm.gaussian_basis(points, unlabelled[:width], 1 / 20) for points in (positive, unlabelled))


def sparse_basis(rows, width, density):
    """``(Φ_P, Φ_U)`` in CSR form. Half of the columns run higher in positive rows."""
    rng = np.random.default_rng(0)
    lift = np.where(np.arange(width) % 2, 2.0, 1.0)

    def draw(positive):
        phi = sp.random_array((len(positive), width), density=density, format="csr", rng=rng)
        phi.data *= np.where(np.repeat(positive, np.diff(phi.indptr)), lift[phi.indices], 1.0)
        return phi

    return draw(np.ones(rows // 10, dtype=bool)), draw(rng.random(rows) < PRIOR)


def psvm_table(rows, width):
    """``(K, y)``: correlated, normalised columns, ten of which explain ``y``."""
    rng = np.random.default_rng(0)
    table = rng.normal(size=(rows, width)) + 0.5 * rng.normal(size=(rows, 1))
    table = (table - table.mean(axis=0)) / table.std(axis=0)
    y = table[:, rng.choice(width, 10, replace=False)] @ rng.normal(size=10) + rng.normal(size=rows)
    return table, y - y.mean()


def labelled_rows(rows, width):
    """``(X, y)``: standard normal rows, and the noisy signs of a linear score."""
    rng = np.random.default_rng(0)
    features = rng.normal(size=(rows, width))
    return features, np.sign(features @ rng.normal(size=width) + 5 * rng.normal(size=rows))


def text_rows(rows, width):
    """``(X, y)``: 75 words a row by Zipf's law, as unit rows of tf-idf, and the signs of a sparse score."""
    from sklearn.feature_extraction.text import TfidfTransformer

    rng, odds = np.random.default_rng(0), 1 / (np.arange(width) + 10)
    places = (
        np.repeat(np.arange(rows, dtype=np.int32), 75),
        rng.choice(width, 75 * rows, p=odds / odds.sum()).astype(np.int32),
    )
    features = sp.csr_array(
        TfidfTransformer().fit_transform(sp.csr_array((np.ones(75 * rows), places), (rows, width)))
    )
    scores = features @ (rng.normal(size=width) * (rng.random(width) < 0.1))
    return features, np.sign((scores - scores.mean()) / scores.std() + 0.3 * rng.normal(size=rows))


def kernel_rows(rows):
    """``(K, y)``: a Gaussian kernel on ten normal columns, and labels from a noisy ball in three of them."""
    rng = np.random.default_rng(0)
    points = rng.normal(size=(rows, 10))
    return pm.gaussian_basis(points, points, 0.1), np.sign(
        (points[:, :3] ** 2).sum(axis=1) + rng.normal(size=rows) - 2.5
    )


def classes(rows, width, count):
    """``(X, labels)``: standard normal rows, with labels drawn from a softmax of linear scores."""
    rng = np.random.default_rng(0)
    features = rng.normal(size=(rows, width))
    return features, np.argmax(
        features @ rng.normal(0, 0.3, (width, count)) + rng.gumbel(size=(rows, count)), axis=1
    )
