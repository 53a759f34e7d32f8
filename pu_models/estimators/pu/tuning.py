"""What cross-validation settles before the final fit: the basis, the prior, and each row's chance."""

from dataclasses import dataclass, replace
from typing import Any

from ...problem.arrays import Floats
from ..checks import is_auto
from .basis_selection import smooth_blend, with_trees
from .calibration import even_odds
from .crossfit import CrossFitter
from .prior import PriorEstimate, cautious_prior, prior_from_scores
from .prior_posterior import PriorPosterior
from .review import Review, Totals
from .self_training import PseudoLabels, graded_loss, held_out_scores, typical_penalty
from .stacking import Blend, Stack
from .tree_members import bagged, boosted


@dataclass(frozen=True)
class Recipe:
    """The user's settings. A `prior` or a `lam` of None is left to tuning, as is a `loss` of "auto"."""

    loss: Any
    prior: float | None
    lam: float | None
    kernel: str
    gamma: Any
    n_centers: int
    nonnegative: bool
    tries_trees: bool


@dataclass(frozen=True)
class Tuned:
    """A stack is the final model. Another blend is its teacher, and `penalty` is its `lam` at one row."""

    blend: Blend
    estimate: PriorEstimate
    pseudo: PseudoLabels
    held_out: Floats  # the final model's out-of-fold scores, which are 0 at even odds
    loss: Any
    penalty: float | None = None


def tune(fitter: CrossFitter, recipe: Recipe, totals: Totals) -> Tuned:
    """With a review, twice: to count from a list like the one that was reviewed, then to learn from it."""
    given = None if recipe.prior is None else PriorEstimate(recipe.prior, (recipe.prior, recipe.prior))
    tuned = _tune(fitter, recipe, given, totals)
    if not fitter.sample.reviewed.any():
        return tuned
    review = Review(tuned.held_out, fitter.sample, totals)
    estimate = given or review.estimate()
    return _tune(replace(fitter, sample=review.informed(estimate.value)), recipe, estimate, totals)


def _tune(fitter: CrossFitter, recipe: Recipe, known: PriorEstimate | None, totals: Totals) -> Tuned:
    sample = fitter.sample
    blend: Blend
    if recipe.kernel == "trees":
        blend = Stack.fit(fitter, [boosted(fitter), bagged(fitter)], recipe.loss, recipe.lam)
    else:
        rescale = recipe.lam is None and is_auto(recipe.gamma)  # A given one is in the raw columns' units.
        blend = smooth_blend(fitter, recipe.kernel, recipe.gamma, recipe.n_centers, rescale)
        blend = (recipe.tries_trees and with_trees(fitter, blend)) or blend
    scores = blend.held_out
    posterior = PriorPosterior(scores, sample)
    estimate = known or prior_from_scores(scores, sample, posterior)
    prior = known.value if known else cautious_prior(posterior, estimate, totals.marked / totals.unmarked)
    pseudo = PseudoLabels(sample, posterior.posteriors(prior), prior)

    loss, penalty = graded_loss(blend, sample) if is_auto(recipe.loss) else recipe.loss, None
    if recipe.lam is None and not isinstance(blend, Stack):
        penalty = typical_penalty(blend, loss, pseudo)
        scores = held_out_scores(fitter, blend, loss, pseudo, penalty)
    threshold = even_odds(scores, pseudo.posteriors, sample.unlabelled_weights)
    if isinstance(blend, Stack):
        blend = blend.lowered(threshold, fitter.solver, sample.X)
        return Tuned(blend, estimate, pseudo, blend.held_out, loss)
    return Tuned(blend, estimate, pseudo, scores - threshold, loss, penalty)
