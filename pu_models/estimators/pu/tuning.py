"""What cross-validation settles before the final fit: the stack, the prior, and each row's chance."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...problem.arrays import Floats
from ..basis import Basis
from ..checks import is_auto
from .boosting import boosted
from .crossfit import CrossFitter
from .prior import PriorEstimate, cautious_prior, prior_from_scores
from .prior_posterior import PriorPosterior
from .review import Bands, Survey, Totals
from .sample import Sample
from .smooth_members import LINEAR_COLUMNS, gaussian_members, linear_members, natural_shapes
from .stacking import Stack

FEW_LABELS = 20  # Fewer fill too few leaves of a tree, and lie within a narrow Gaussian by mere chance.
# Times the natural gamma. A stack can hold one width; where one basis is kept, several compete.
WIDTH, WIDTHS = (1.5,), (0.5, 2.0, 8.0)


@dataclass(frozen=True)
class Recipe:
    """The user's settings. A `prior` or a `lam` of None is left to tuning."""

    loss: Any
    prior: float | None
    lam: float | None
    kernel: str
    gamma: Any
    n_centers: int
    nonnegative: bool
    stacks: bool  # whether the stack is the final model, and not only chooses its basis


@dataclass(frozen=True)
class Tuned:
    """A sample, its stack, the prior to act on, and each row's chance of being positive."""

    sample: Sample
    stack: Stack
    estimate: PriorEstimate
    prior: float
    posteriors: Floats
    marks_are_biased: bool | None  # None without a random review


def tune(fitter: CrossFitter, recipe: Recipe, totals: Totals) -> Tuned:
    """With a review, twice: to count from a list like the one that was reviewed, then to learn from it."""
    known = None if recipe.prior is None else PriorEstimate(recipe.prior, (recipe.prior, recipe.prior))
    sample, stack, biased = fitter.sample, _stack(fitter, recipe), None
    if sample.reviewed.any():
        bands = Bands(stack.held_out, sample, totals)
        if sample.drawn.any():
            survey = Survey(stack.held_out, sample, totals)
            known, biased = known or survey.estimate(), survey.marks_are_biased()
        known = known or bands.estimate()
        sample = bands.informed(known.value)
        stack = _stack(replace(fitter, sample=sample), recipe)

    posterior = PriorPosterior(stack.held_out, sample)
    estimate = known or prior_from_scores(stack.held_out, sample, posterior)
    prior = known.value if known else cautious_prior(posterior, estimate, totals.marked / totals.unmarked)
    chances = posterior.posteriors(prior) if biased is None else Survey(stack.held_out, sample, totals).curve
    posteriors = np.where(sample.labelled, 1.0, np.where(sample.reviewed, sample.verdicts, chances))
    return Tuned(sample, stack, estimate, prior, posteriors, biased)


def _stack(fitter: CrossFitter, recipe: Recipe) -> Stack:
    sample, members = fitter.sample, []
    are_few = np.count_nonzero(sample.positives) < FEW_LABELS
    if recipe.kernel == "trees":
        return Stack.fit(fitter, [boosted(fitter)], recipe.loss, recipe.lam)
    if recipe.kernel == "linear" or (recipe.kernel == "auto" and sample.X.shape[1] <= LINEAR_COLUMNS):
        members += linear_members(fitter)
    if recipe.kernel != "linear":
        if is_auto(recipe.gamma):  # A given lam or gamma is in the units of the raw columns.
            widths = WIDTHS[:1] if are_few else WIDTH if recipe.stacks else WIDTHS
            shapes = natural_shapes(sample.X, sample.weights, widths, even=recipe.lam is None)
        else:
            shapes = [Basis(gamma=float(recipe.gamma))]
        members += gaussian_members(fitter, shapes, recipe.n_centers)
    if recipe.stacks and not are_few:
        members.append(boosted(fitter))
    return Stack.fit(fitter, members)
