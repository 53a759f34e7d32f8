"""The second stage of tuning: the penalty of the final loss, by cross-validated zero-one PU risk."""

from typing import Any

import numpy as np

from ..problem.arrays import Floats
from .basis import column_variances
from .crossfit import CrossFitter, Path
from .rows import Mask
from .scoring import zero_one_risk
from .screening import Candidate

FOLDS = 3
# Times the basis's total variance and the smaller class's share, which is what a margin's loss scales with.
TYPICAL_PENALTY = 4e-3
STEPS = np.array([5.0, 1.0, 0.2])
STANDARD_ERRORS = 2


def choose_lam(
    fitter: CrossFitter,
    best: Candidate,
    loss: Any,
    prior: float,
    positive_weights: Floats,
    final_count: float,
) -> float:
    """The penalty for a final model whose positives have a total weight of `final_count`."""
    sample = fitter.sample
    phi = best.basis.features(sample.X)
    variance = column_variances(phi, sample.weights).sum() or 1.0
    typical = min(prior, 1 - prior) * min(TYPICAL_PENALTY * variance, 10 * best.lam)
    path, folds = Path(best.basis, loss, prior, typical * STEPS), sample.folds(FOLDS)
    scores, failure = fitter.scores("choosing lam", path, phi, folds, positive_weights)
    solved = ~np.isnan(scores).any(axis=0)
    if failure and not solved.any():
        raise failure
    lam = _clear_winner(
        path.lams[solved], typical, scores[:, solved] > 0, positive_weights, sample.unlabelled_weights, prior
    )
    fold_count = fitter.training_sides(folds, 0, positive_weights).positive_weights.sum()
    # The noise that the penalty holds back shrinks with the root of the number of positives.
    return float(lam * min(1, np.sqrt(fold_count / final_count)))


def _clear_winner(
    lams: Floats, typical: float, called: Mask, weights_p: Floats, weights_u: Floats, prior: float
) -> float:
    """The penalty of lowest risk, where all but the typical one must win by more than the noise.

    The risk is flat over a wide range of penalties, and its plain minimum there is mostly luck.
    """
    reference = np.argmin(np.abs(np.log(lams / typical)))
    stakes = (
        weights_u / weights_u.sum() - 2 * prior * weights_p / weights_p.sum()
    )  # of calling a row positive
    noise = np.sqrt(stakes**2 @ (called != called[:, [reference]]))
    risks = zero_one_risk(called, weights_p, weights_u, prior) + STANDARD_ERRORS * noise
    return float(lams[np.argmin(risks) if risks.min() < risks[reference] else reference])
