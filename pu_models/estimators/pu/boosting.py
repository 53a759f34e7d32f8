"""Gradient boosting, cross-fitted by scikit-learn and kept as `Forest` arrays.

Its settings are the usual ones for a noisy target, and are not tuned to a table: the stack weighs it.
"""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import ThreadpoolController

from ...formulations.arguments import dense
from ...problem.arrays import Floats, Indices
from ..basis import column_variances
from ..rows import Mask, Table
from .crossfit import CrossFitter, Member
from .forest import Codes, Forest
from .score import Score

BOOSTING = {
    "max_iter": 30,
    "learning_rate": 0.2,
    "max_depth": 4,
    "max_features": 0.5,
    "l2_regularization": 5,
    "min_samples_leaf": 10,
    "early_stopping": False,
}
UNLABELLED = (4_000, 16_000)  # rows that a fold trains on: four for each labelled one, within these
CELLS = 800_000  # that a fold trains on; they bound its time
FEWEST_COLUMNS = 80  # A table with more cells keeps at least so many of its columns.
GRADED_MERIT = 0.1
# The shares of the rows at which a column may be cut: closer in the tails, where rare positives lie.
CUTS = (1 - np.cos(np.linspace(0, np.pi, 64)[1:-1])) / 2


def boosted(fitter: CrossFitter) -> Member:
    sample, folds = fitter.sample, fitter.sample.folds
    most = int(np.clip(4 * sample.labelled.sum(), *UNLABELLED))
    seeds = np.random.SeedSequence(sample.rows[:20].tolist()).generate_state(folds.max() + 1).tolist()
    tasks = [(sample.X, *fitter.training_weights(fold, most), seed) for fold, seed in enumerate(seeds)]
    forests, held_out = fitter.workers.map("boosting trees", _grow, tasks), np.empty(len(folds))
    for fold, forest in enumerate(forests):
        held_out[folds == fold] = forest.scores(sample.X[folds == fold])
    return Member(held_out, Score(forest=Forest.joined(forests).scaled(1 / len(forests))))


def _grow(X: Table, positives: Floats, negatives: Floats, seed: int) -> Forest:
    """One fold's trees."""
    sides = [np.flatnonzero(positives), np.flatnonzero(negatives)]
    rows, y = np.concatenate(sides), np.repeat([True, False], list(map(len, sides)))
    weights = np.concatenate([each[each > 0] / each[each > 0].mean() for each in (positives, negatives)])
    columns = _telling_columns(X, positives, negatives, max(CELLS // len(rows), FEWEST_COLUMNS))
    entries = dense(X[:, columns]).T
    cuts, codes = np.zeros((len(columns), len(CUTS))), np.empty((len(columns), len(rows)), np.uint8)
    for place, values in enumerate(entries):
        own = _cuts(values)  # blind to the labels, and the same in every fold
        cuts[place, : len(own)], codes[place] = own, np.searchsorted(own, values[rows])
    # Idle OpenMP threads spin, and beside other work that slows small trees down many times.
    with _threads().limit(limits=1, user_api="openmp"):
        trees = Forest.joined(_boost(codes.T, y, weights, seed))
    splits = trees.column >= 0
    cut = np.where(splits, cuts[trees.column, np.where(splits, trees.cut, 0).astype(int)], 0)
    return replace(trees, column=np.where(splits, columns[trees.column], -1), cut=cut)


@cache
def _threads() -> Any:
    return ThreadpoolController()


def _telling_columns(X: Table, positives: Floats, negatives: Floats, most: int) -> Indices:
    """Those in which the two classes' means differ most, in standard deviations."""
    if X.shape[1] <= most:
        return np.arange(X.shape[1])
    gaps = np.abs((positives / positives.sum() - negatives / negatives.sum()) @ X)
    variances = column_variances(X)
    means = np.asarray(X.mean(axis=0))
    # A column of more values than 0 and 1 may tell much though the means are equal.
    merits = gaps / np.sqrt(np.where(variances > 0, variances, np.inf))
    merits += GRADED_MERIT * ~np.isclose(variances, means * (1 - means))
    return np.sort(np.argsort(-merits)[:most])


def _cuts(values: Floats) -> Floats:
    """Each lies half way between two values, so that none is a row's own."""
    distinct, counts = np.unique(values, return_counts=True)
    below = np.arange(len(distinct) - 1)
    if len(below) > len(CUTS):
        below = np.unique(np.searchsorted(np.cumsum(counts), CUTS * len(values)).clip(max=below[-1]))
    return np.asarray(distinct[below] / 2 + distinct[below + 1] / 2)


def _boost(codes: Codes, y: Mask, weights: Floats, seed: int) -> list[Forest]:
    model = HistGradientBoostingClassifier(**BOOSTING, random_state=seed)
    model.fit(codes, y, sample_weight=None if np.allclose(weights, 1) else weights)
    fields = ("feature_idx", "num_threshold", "left", "right", "value", "count")
    # scikit-learn has no public view of these trees. The first score is a constant, which the stack ignores.
    return [_tree(*(each.nodes[name] for name in fields)) for (each,) in model._predictors]


def _tree(column: Any, cut: Floats, left: Any, right: Any, value: Floats, counts: Any) -> Forest:
    """One tree, whose leaves have no child above 0. Its inner nodes get their values from the leaves."""
    left, right = (np.maximum(each.astype(np.int16), 0) for each in (left, right))
    sums = (value * counts).tolist()
    for node in np.flatnonzero(left)[::-1].tolist():
        sums[node] = sums[left[node]] + sums[right[node]]
    column = np.where(left > 0, column, -1).astype(np.int32)
    return Forest(np.array([len(left)]), column, cut, left, right, np.array(sums) / counts)
