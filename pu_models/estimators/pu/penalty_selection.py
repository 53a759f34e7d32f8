"""The second stage of tuning: the penalty of the final loss, by cross-validated zero-one PU risk."""

from typing import Any

import numpy as np

from ...problem.arrays import Floats
from ..rows import Mask
from .basis_selection import PENALTIES, Candidate
from .calibration import even_odds
from .crossfit import CrossFitter, Path
from .scoring import zero_one_risk
from .self_training import PseudoLabels

FOLDS = 3
# At one row, and times the basis's total variance and the smaller class's share, which a margin's loss
# scales with. The noise that the penalty holds back shrinks with the root of the number of rows.
TYPICAL_PENALTY = 0.06
STEPS = np.array([4.0, 1.0, 0.25])
STANDARD_ERRORS = 2
# With fewer labelled rows the risk is too noisy to tell one loss's best penalty from another's, and the
# squared loss, which is ten times cheaper, stands in for them all.
MANY_LABELS = 200


def choose_lam(
    fitter: CrossFitter, best: Candidate, loss: Any, pseudo: PseudoLabels, final_size: float
) -> float:
    """The penalty for a final model that learns from `final_size` rows."""
    sample, prior = fitter.sample, pseudo.even_prior
    phi = best.basis.features(sample.X)
    # Among raw columns in many units, only those count that the basis selection's penalty let through.
    variance = min(
        best.basis.total_variance(best.basis.variances(phi, sample.weights)), best.lam / PENALTIES[-1]
    )
    size = min(sample.weights.sum(), fitter.most_unlabelled + sample.positive_weights.sum())
    typical = TYPICAL_PENALTY * variance * min(prior, 1 - prior) / np.sqrt(size)
    loss = loss if sample.positive_weights.sum() >= MANY_LABELS else "squared"
    path = Path(best.basis, loss, typical * STEPS, pseudo.positives, pseudo.negatives, prior)
    scores, failure = fitter.scores("choosing lam", path, phi, sample.folds(FOLDS))
    solved = ~np.isnan(scores).any(axis=0)
    if failure and not solved.any():
        raise failure
    weights_p, weights_u = sample.positive_weights, sample.unlabelled_weights
    called = np.column_stack(
        [each > even_odds(each, pseudo.posteriors, weights_u) for each in scores.T[solved]]
    )
    lam = _clear_winner(path.lams[solved], typical, called, weights_p, weights_u, pseudo.prior)
    return float(lam * np.sqrt(size / final_size))


def _clear_winner(
    lams: Floats, typical: float, called: Mask, weights_p: Floats, weights_u: Floats, prior: float
) -> float:
    """The penalty of lowest risk, where all but the typical one must win by more than the noise.

    The risk is flat over a wide range of penalties, and its plain minimum there is mostly luck.
    """
    reference = np.argmin(np.abs(np.log(lams / typical)))
    stakes = weights_u / weights_u.sum() - 2 * prior * weights_p / weights_p.sum()  # of calling a row
    noise = np.sqrt(stakes**2 @ (called != called[:, [reference]]))
    risks = zero_one_risk(called, weights_p, weights_u, prior) + STANDARD_ERRORS * noise
    return float(lams[np.argmin(risks) if risks.min() < risks[reference] else reference])
