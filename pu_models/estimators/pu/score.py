"""A PU model's score of features, in which the positives are high, and each feature's part in it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.utils import assert_all_finite

from ...formulations.arguments import dense
from ...problem.arrays import Floats
from ..basis import Basis
from ..rows import BLOCK_ENTRIES, Table, map_rows
from .calibration import probabilities
from .forest import Forest

REFERENCES = 4  # pairs of points from which the Gaussians' part is traced; each costs STEPS scorings
STEPS = 6
TREE_ROWS = 40_000  # at a time: each node costs a few calls of NumPy, and each cut a bit a row


@dataclass(frozen=True)
class Score:
    """``x @ linear + gaussians(x) @ dual + forest(x) + intercept``, where any of the three may be absent."""

    linear: Floats | None = None
    gaussians: Basis | None = None
    dual: Floats | None = None
    forest: Forest | None = None
    intercept: float = 0.0

    @classmethod
    def on(cls, basis: Basis, alpha: Floats, b: float) -> "Score":
        """``basis.features(x) @ alpha + b``."""
        (weights,), (intercept,) = basis.unmix(alpha[None], np.array([b]))
        if basis.centers is None:
            return cls(weights, intercept=float(intercept))
        return cls(None, replace(basis, mixing=None), weights, intercept=float(intercept))

    @classmethod
    def weighted(cls, weights: Sequence[float], scores: Sequence["Score"], intercept: float) -> "Score":
        """The weighted sum of scores whose Gaussians are the same."""
        terms = [(weight, score) for weight, score in zip(weights, scores, strict=True) if weight]
        linear, dual = (
            [weight * part for weight, score in terms if (part := getattr(score, name)) is not None]
            for name in ("linear", "dual")
        )
        forests = [score.forest.scaled(weight) for weight, score in terms if score.forest]
        return cls(
            np.sum(linear, axis=0) if linear else None,
            next((score.gaussians for _, score in terms if score.gaussians), None),
            np.sum(dual, axis=0) if dual else None,
            Forest.joined(forests) if forests else None,
            intercept + sum(weight * score.intercept for weight, score in terms),
        )

    @classmethod
    def of(cls, model: Any) -> "Score":
        """A fitted ``PUClassifier``'s ``decision_function``."""
        has = partial(getattr, model)
        linear, intercept = has("coef_", has("linear_coef_", None)), float(model.intercept_[0])
        forest = Forest(**model.trees_) if model.kernel_ == "trees" else None
        score = cls(None if linear is None else linear[0], forest=forest, intercept=intercept)
        if model.gamma_ is None:
            return score
        gaussians = Basis(model.centers_, model.gamma_, model.column_scale_, model.column_tails_)
        return replace(score, gaussians=gaussians, dual=model.dual_coef_[0])

    def attributes(self) -> dict[str, Any]:
        """The inverse of `of`."""
        kernel = "trees" if self.forest else "rbf" if self.gaussians else "linear"
        fitted: dict[str, Any] = {"kernel_": kernel, "intercept_": np.array([self.intercept]), "gamma_": None}
        linear = None if self.linear is None else self.linear[None].copy()
        fitted["coef_" if kernel == "linear" else "linear_coef_"] = linear
        if self.forest:
            fitted["trees_"] = vars(self.forest)
        if (basis := self.gaussians) and self.dual is not None:
            fitted |= {"gamma_": basis.gamma, "centers_": basis.centers, "dual_coef_": self.dual[None].copy()}
            fitted |= {"column_scale_": basis.scale, "column_tails_": basis.tails}
        return fitted

    def __call__(self, X: Table) -> Any:
        """Lazily, for a Dask array."""
        return map_rows(self._block_scores, X, None, step=TREE_ROWS)

    def _block_scores(self, block: Table) -> Floats:
        assert_all_finite(block, input_name="X")  # The first look at a Dask array's values.
        total = np.full(block.shape[0], self.intercept)
        if self.linear is not None:
            total += block @ self.linear
        if self.gaussians and self.dual is not None:
            total += self.gaussians.scores(block, self.dual[None], np.zeros(1))[:, 0]
        return total + self.forest.scores(block) if self.forest else total

    def contributions(self, block: Table, means: Floats | None) -> Floats:
        """Each feature's part in each row's score. A row's parts add up to its score, less one constant."""
        rows = dense(block)
        assert_all_finite(rows, input_name="X")
        parts = self.forest.contributions(rows) if self.forest else np.zeros(rows.shape)
        if self.linear is not None:
            parts += (rows - (0 if means is None else means)) * self.linear
        if (basis := self.gaussians) and self.dual is not None:
            points, centers = (
                np.sqrt(basis.gamma or 0) * dense(basis.evened(X)) for X in (rows, basis.centers)
            )
            middle, trace = centers.mean(axis=0), partial(_integrated_gradients, self.dual)
            trace = partial(trace, centers - middle)
            parts += map_rows(trace, points - middle, rows.shape[1], width=8 * len(centers))
        return parts


def _integrated_gradients(dual: Floats, centers: Floats, rows: Floats) -> Floats:
    """The parts of ``Σ dualⱼ·exp(−‖x − cⱼ‖²)`` (Sundararajan, Taly and Yan, 2017), for centres of mean 0.

    The paths start from points that have the centres' mean and variance in every column.
    """
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (REFERENCES, centers.shape[1]))
    starts = np.vstack([signs, -signs]) * centers.std(axis=0)
    nodes, weights = np.polynomial.legendre.leggauss(STEPS)
    at_rows, at_starts = cdist(rows, centers, "sqeuclidean"), cdist(starts, centers, "sqeuclidean")
    parts = np.zeros(rows.shape)
    for start, at_start in zip(starts, at_starts, strict=True):
        way = rows - start
        length, pulls, moment = (
            np.sum(way**2, axis=1, keepdims=True),
            np.zeros(at_rows.shape),
            np.zeros(len(rows)),
        )
        for t, weight in zip((nodes + 1) / 2, weights / 2, strict=True):
            bumps = weight * dual * np.exp(t * (1 - t) * length - (1 - t) * at_start - t * at_rows)
            pulls += bumps
            moment += t * bumps.sum(axis=1)
        parts += 2 * way * (pulls @ centers - np.outer(pulls.sum(axis=1), start) - moment[:, None] * way)
    parts /= len(starts)
    # What the quadrature has missed is shared out by size.
    missed = np.exp(-at_rows) @ dual - np.mean(np.exp(-at_starts) @ dual) - parts.sum(axis=1)
    sizes = np.abs(parts) + 1e-300
    return np.asarray(parts + missed[:, None] * (sizes / sizes.sum(axis=1, keepdims=True)))


@dataclass(frozen=True)
class Ranker:
    """All that a fitted ``PUClassifier`` says of features, turned toward its positive class."""

    score: Score
    slopes: Floats
    means: Floats | None
    lift_curve: Floats | None
    has_level: bool

    @classmethod
    def of(cls, model: Any) -> "Ranker":
        sign = 1 if model.classes_[1] == model.pos_label_ else -1
        score = Score.weighted([sign], [Score.of(model)], 0)
        slopes = model.probability_slopes_[::sign]
        return cls(score, slopes, model.feature_means_, model.lift_curve_, model.level_ is not None)

    def calibrated(self, scores: Floats) -> Floats:
        """The probabilities of rows with these scores."""
        return probabilities(self.slopes, scores)[:, 1]

    def probabilities(self, features: Table) -> Floats:
        return self.calibrated(self.score(features))

    def contributions(self, features: Table) -> Any:
        explain = partial(self.score.contributions, means=self.means)
        width = features.shape[1]
        return map_rows(explain, features, width, step=min(BLOCK_ENTRIES // width + 1, TREE_ROWS))
