"""The classifier for positive and unlabelled rows."""

import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

import pu_models as pm

from ...problem import Atom
from ...problem.arrays import Floats, Indices
from ...tables.columns.preparation import is_as_given
from ..base import Estimator, all_or_nothing, by_index
from ..basis import Basis, linear_basis
from ..checks import (
    check_choice,
    check_count,
    check_groups,
    check_number,
    check_table,
    check_weights,
    generator,
    is_auto,
    pu_labels,
)
from ..fitting import Constraints
from ..rows import map_rows, take
from ..workers import Progress, Workers
from .calibration import even_odds, fit_slopes, lifts_along, probabilities
from .columns import apply_to_table, column_names, explained_table, is_read, prepared, training_rows
from .crossfit import CrossFitter
from .final import FinalFit, Fit
from .prior import PriorEstimate, PriorWarning, warn_if_loose
from .review import Totals, check_review, draw_for_review
from .sample import MODELS, builder, draw_sample, group_numbers, split_sides, true_auc
from .score import Ranker, Score
from .scoring import pu_risk, zero_one_risk
from .tuning import Recipe, Tuned, tune

FEW_GROUPS = 20
TUNED_SAMPLES = 100_000
MEAN_ROWS = 20_000


@dataclass(eq=False, repr=False)
class PUClassifier(ClassifierMixin, Estimator):
    """A classifier that learns from some labelled positives and many unlabelled rows.

    By default it is a stack of linear, Gaussian and boosted scores, fitted in five folds. Given `lam`, it
    minimises ``π·mean_P[ℓ(g) − ℓ(−g)] + mean_U ℓ(−g) + lam/2·‖α‖²`` over scores ``g = α⊤φ(x) + b``, where
    π is the share of positives among the unlabelled rows. Whatever is left at "auto" is cross-validated.

    Parameters
    ----------
    loss : {"auto", "double_hinge", "squared", "logistic", "hinge", "ramp"} or a loss object
        "auto" is the logistic loss, whose scores are graded, or with a given `lam` the double hinge. The
        hinge and the ramp are fitted as weighted problems; the hinge's risk is biased.
    prior : float in (0, 1) or "auto"
    lam : float or "auto"
        With a number, the model is exactly the one above. With "auto", it sets labelled against unlabelled
        rows, which ranks alike with less noise, and its threshold is placed afterwards.
    nonnegative : bool
        Minimise the non-negative risk, which a flexible model with a small `lam` cannot drive below zero.
    kernel : {"auto", "linear", "rbf", "trees"}
        With "trees" the basis function is the out-of-fold score of gradient boosting. "auto" stacks all
        three; with a given `loss`, `lam` or `constraints`, it takes the better of the first two.
    gamma : float or "auto"
        The kernel is ``exp(−gamma·‖x − c‖²)``.
    n_centers : int
        The most centres of the kernel. Each is the mean of five training rows.
    max_samples : int, None or "auto"
        The most rows of each kind that are used. "auto" is 100,000 with ``lam="auto"``, else all.
    pos_label : optional
        The value of ``y`` that marks the positives. Of numbers and booleans it is the greater.
    keep : list of str, optional
        Columns of a table that are used although they give the label away.
    accept : list of str, optional
        Columns of a table that are scored although they have changed grossly since the fit.
    solver : str
        The backend's name.
    constraints : callable, optional
        ``constraints(model, context)`` edits each Pyomo model before it is solved, in tuning too.
    random_state : int, optional
        Seeds the folds and the samples.
    n_jobs : int, optional
        How many folds joblib fits at once.
    verbose : bool or callable
        Print progress, or call ``verbose(stage, done, total)``.

    Attributes
    ----------
    prior_, prior_interval_
        The prior, and an approximate 95% interval. A given prior is both its ends.
    n_hidden_, n_hidden_interval_
        The same as a number of rows, less those confirmed.
    level_ : "prior", "review" or None
        What the count and the probabilities rest on. With None, the marks alone: they may be far off.
    marks_are_biased_ : bool or None
        Whether a random review shows that the labelled rows are no random selection; None without one.
    lift_curve_ : ndarray
        A row of scores for the positive class, and one of their lifts: how many times as likely such a row
        is to be positive as the average unlabelled one. ``np.interp(scores, *lift_curve_)`` reads it.
    assumed_prior_ : float
        The prior behind predictions and probabilities: ``prior_``, or less where the columns say little.
    oof_scores_ : ndarray
        Each training row's score from models that did not see it. It exists when anything was tuned.
    kernel_, gamma_, lam_
        The settings in use.
    coef_, intercept_
        The score is ``X @ coef_[0] + intercept_[0]`` when ``kernel_`` is "linear". For a table with text,
        dates or gaps, its prepared features stand in the place of ``X``.
    preparation_
        For a table: its ``summaries`` say what was done with each column, and its ``features`` name those
        that the model sees. None for an array.
    certificate_ : Certificate
    multipliers_ : dict
        Those of each constraint that `constraints` added, where the final model minimises its risk.
    cv_risk_, cv_auc_ : float
        The error rate and the AUC against the true labels, estimated from out-of-fold scores. They exist
        when anything was tuned.

    Notes
    -----
    scikit-learn's ``check_estimator`` has three expected failures. ``check_classifiers_classes`` passes text
    labels without `pos_label`. ``check_sample_weight_equivalence_on_dense_data`` and ``…_on_sparse_data``
    pass once nothing is "auto": the folds of tuning depend on the rows' order.

    Examples
    --------
    >>> random = np.random.default_rng(0)
    >>> X = np.r_[random.normal(3, 1, (100 + 150, 2)), random.normal(-3, 1, (350, 2))]
    >>> model = PUClassifier(random_state=0).fit(X, np.arange(600) < 100)
    >>> round(model.prior_, 1), model.predict([[3, 3], [-3, -3]]).tolist()
    (0.3, [True, False])
    """

    loss: Any = "auto"
    _: KW_ONLY
    prior: float | str = "auto"
    lam: float | str = "auto"
    nonnegative: bool = False
    kernel: str = "auto"
    gamma: float | str = "auto"
    n_centers: int = 500
    max_samples: int | str | None = "auto"
    pos_label: Any = None
    keep: Sequence[str] | None = None
    accept: Sequence[str] | None = None
    solver: str = "auto"
    constraints: Constraints | None = None
    random_state: Any = None
    n_jobs: int | None = None
    verbose: bool | Progress = False

    @all_or_nothing
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        reviewed: Any = None,
        review_chances: Any = None,
        marked_since: float = 0,
    ) -> Self:
        """Fit to rows `X`, of which `y` marks the labelled positives.

        Parameters
        ----------
        X : array, sparse matrix, Dask array, or a pandas, polars or Arrow table with text, dates and gaps
        sample_weight : array-like, optional
            With nothing left at "auto", a whole weight equals repeating the row.
        groups : array-like, optional
            Such as each row's customer. A group stays within one fold.
        reviewed : array-like, optional
            1 or 0 for each unlabelled row that was checked since, else NaN. `y` keeps the original marks.
        review_chances : array-like, optional
            For each row from `review_sample` its chance, else NaN. The count then holds however the marks
            were chosen, and such a row may since have been marked in `y`.
        marked_since : int
            How many rows that have no verdict have been marked in `y` since those were drawn.
        """
        self._check_parameters()
        check_number("marked_since", marked_since, zero=True)
        X = training_rows(self, X)
        self.classes_, which, labelled = pu_labels(y, X.shape[0], self.pos_label)
        self.pos_label_ = self.classes_.tolist()[which]
        weights = check_weights(sample_weight, len(labelled))
        labelled, review = check_review(reviewed, review_chances, labelled, weights)
        owners = self._owners(check_groups(groups, len(labelled)))
        random, workers = generator(self.random_state), Workers(self.n_jobs, self.verbose)

        self.preparation_, X = prepared(self, X, labelled, owners)
        solver = self._solver(X, groups)
        if (preparation := self.preparation_) is not None and not is_as_given(preparation):
            spans = dict.fromkeys(preparation.summaries, slice(0)) | preparation.spans
            solver = replace(solver, names=tuple(preparation.features), spans=spans)
        sides = split_sides(labelled, weights, self._row_limit(), random)
        totals = Totals.of(labelled, weights, review[0] if review else None, marked_since)
        final = FinalFit(X, sides, owners, solver, workers, self.pos_label_, self._recipe())
        if self._tunes() or review:
            sample = draw_sample(X, sides, weights, random, owners, review)
            tuned = tune(CrossFitter(sample, solver, workers, self.pos_label_), final.recipe, totals)
            self._keep(final.after(tuned), final, tuned.estimate, tuned)
        else:
            linear, prior = self.kernel == "linear", float(self.prior)
            shape = linear_basis(X, weights > 0) if linear else Basis(gamma=float(self.gamma))
            self._keep(final.plain(shape, prior), final, PriorEstimate(prior, (prior, prior)), None)
        self.level_ = "prior" if not is_auto(self.prior) else "review" if review else None
        self.n_hidden_ = totals.hidden(self.prior_)
        low, high = map(totals.hidden, self.prior_interval_)
        # Marks alone set no lower bound: all the rows that resemble them may be negatives.
        self.n_hidden_interval_ = (low if self.level_ else 0, high)
        if is_auto(self.prior):
            warn_if_loose(PriorEstimate(self.prior_, self.prior_interval_), stacklevel=5)
        return self

    def review_sample(self, n: int = 200) -> tuple[Indices, Floats]:
        """Draw `n` of the fit's rows that have no label and no verdict, more often from the top of the list.

        Returns their positions in ``X``, in rising order, and each one's chance of being drawn. Check them,
        and fit again with `reviewed` and `review_chances`.
        """
        check_is_fitted(self)
        check_count("n", n)
        if not hasattr(self, "review_pool_"):
            raise pm.ModelError("A saved model does not keep its rows. Fit it again to draw from them.")
        rows, lifts = self.review_pool_
        drawn, chances = draw_for_review(lifts, n, generator(self.random_state))
        return rows[drawn], chances

    def _check_parameters(self) -> None:
        if not isinstance(self.loss, Atom):
            check_choice("loss", self.loss, "auto", *MODELS)
        if self.nonnegative not in (False, True):
            raise pm.ModelError(f"nonnegative={self.nonnegative!r} is not allowed. Pass True or False.")
        if self.nonnegative and not is_auto(self.loss) and builder(self.loss) in (pm.pu_hinge, pm.pu_ramp):
            raise pm.ModelError(
                "The hinge and the ramp have no non-negative risk. Pass another loss, or nonnegative=False."
            )
        check_number("prior", self.prior, "auto", below=1)
        check_number("lam", self.lam, "auto", zero=True)
        check_choice("kernel", self.kernel, "auto", "linear", "rbf", "trees")
        check_number("gamma", self.gamma, "auto")
        column_names("keep", self.keep)
        column_names("accept", self.accept)
        check_count("n_centers", self.n_centers)
        check_count("max_samples", self.max_samples, "auto", None)

    def _tunes(self) -> bool:
        width_unknown = self.kernel == "rbf" and is_auto(self.gamma)
        return (
            width_unknown or self.kernel == "trees" or any(map(is_auto, (self.prior, self.lam, self.kernel)))
        )

    def _row_limit(self) -> int | None:
        if is_auto(self.max_samples):
            return TUNED_SAMPLES if is_auto(self.lam) else None
        return None if self.max_samples is None else int(self.max_samples)

    def _recipe(self) -> Recipe:
        prior, lam = (None if is_auto(each) else float(each) for each in (self.prior, self.lam))
        loss = self.loss
        if is_auto(loss) and (self.kernel == "trees" or lam is not None):
            loss = "logistic" if self.kernel == "trees" else "double_hinge"
        # A stack has too few variables to meet a constraint well, and none for the user's loss to shape.
        is_free = is_auto(self.loss) and lam is None and self.constraints is None
        stacks = self.kernel == "trees" or (self.kernel == "auto" and is_free)
        return Recipe(loss, prior, lam, self.kernel, self.gamma, self.n_centers, self.nonnegative, stacks)

    def _owners(self, groups: Any) -> Indices | None:
        """Each row's group as a number. A few groups beside constraints are the constraints' own."""
        if groups is None:
            return None
        owners = group_numbers(groups)
        return None if self.constraints is not None and owners.max() < FEW_GROUPS else owners

    def _keep(self, fit: Fit, final: FinalFit, estimate: PriorEstimate, tuned: Tuned | None) -> None:
        X, sides = final.X, final.sides
        self.__dict__.update(Score.weighted([self._sign], [fit.score], 0).attributes())
        self.lam_ = fit.lam
        self.certificate_, self.multipliers_ = fit.solution.certificate, fit.solution.multipliers
        self.prior_, self.prior_interval_ = estimate.value, estimate.interval
        self.assumed_prior_ = prior = tuned.prior if tuned else estimate.value
        self.marks_are_biased_ = tuned.marks_are_biased if tuned else None
        self.feature_means_ = None
        if fit.score.linear is not None:  # Its contributions are measured from the unlabelled rows' mean.
            rows = sides.unlabelled[:: len(sides.unlabelled) // MEAN_ROWS + 1]
            self.feature_means_ = np.asarray(take(X, rows).mean(axis=0)).ravel()

        scores = np.array(fit.score(X))
        unlabelled, weights = scores[sides.unlabelled], sides.unlabelled_weights
        rows, positives = sides.positive, sides.positive_weights
        if tuned:  # Training flatters the labelled rows, so count the misses among the likely hidden ones.
            rows = tuned.sample.rows
            positives = np.maximum(tuned.posteriors, 1e-12) * tuned.sample.unlabelled_weights
        slopes = fit_slopes(unlabelled, weights, prior, np.average(scores[rows] <= 0, weights=positives))
        self.probability_slopes_ = slopes[:: self._sign].copy()

        if tuned and tuned.marks_are_biased is None:
            places, lifts = lifts_along(tuned.stack.held_out, tuned.sample)
            knots = np.quantile(unlabelled, places.clip(0, 1), weights=weights, method="inverted_cdf")
        else:  # A random review knows better than the marks, and without folds they tell nothing.
            knots = np.union1d(np.linspace(unlabelled.min(), unlabelled.max(), 200), 0)
            lifts = probabilities(slopes, knots)[:, 1] + 1e-12
        own = np.interp(unlabelled, knots, lifts)
        self.lift_curve_ = np.array([knots, lifts / np.average(own, weights=weights)])
        is_open = ~np.isin(sides.unlabelled, tuned.sample.rows[tuned.sample.reviewed] if tuned else [])
        self.review_pool_ = sides.unlabelled[is_open], own[is_open]
        if tuned:
            self._keep_held_out(tuned, scores, positives)

    def _keep_held_out(self, tuned: Tuned, final_scores: Floats, likely: Floats) -> None:
        sample, scores, weights = tuned.sample, tuned.stack.held_out, tuned.sample.unlabelled_weights
        scores -= even_odds(scores, tuned.posteriors, weights)
        positives = sample.positive_weights if tuned.marks_are_biased is None else likely
        self.cv_risk_ = float(np.clip(zero_one_risk(scores > 0, positives, weights, tuned.prior), 0, 1))
        self.cv_auc_ = true_auc(scores, positives, weights, tuned.prior)
        rows, records = sample.copies
        self.oof_scores_ = self._sign * final_scores
        self.oof_scores_[rows] = self._sign * scores[records]

    @property
    def _sign(self) -> int:
        """Scores follow ``classes_``, so they are turned round when the first class is the positive one."""
        return 1 if self.classes_[1] == self.pos_label_ else -1

    def decision_function(self, X: Any) -> Any:
        """Each row's score, above 0 for ``classes_[1]``. A Dask array gives a lazy Dask array."""
        check_is_fitted(self)
        if not is_read(self, X):
            return Score.of(self)(check_table(self, X, reset=False, lazy=True))
        return np.concatenate(apply_to_table(self, X, lambda _, features: Score.of(self)(features)))

    def explain(self, X: Any) -> Any:
        """Each column's contribution to each row's score, as an array or a table like `X`.

        A row's contributions add up to its `decision_function`, less a constant that all rows share.
        """
        check_is_fitted(self)
        ranker = Ranker.of(self)
        if not is_read(self, X):
            return self._sign * ranker.contributions(check_table(self, X, reset=False, lazy=True))
        return explained_table(self, X, lambda features: self._sign * ranker.contributions(features))

    def predict_proba(self, X: Any) -> Any:
        """Each row's probability of truly belonging to each of ``classes_``."""
        scores = self.decision_function(X)
        return map_rows(partial(probabilities, self.probability_slopes_), scores, 2)

    def predict(self, X: Any) -> Any:
        """The positive label for rows that are likelier positive than not, and the other label elsewhere."""
        codes = (self.decision_function(X) > 0).astype(np.intp)
        return map_rows(self.classes_.take, codes, None, self.classes_.dtype)

    @by_index
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Minus the zero-one PU risk at ``prior_``, as in `pu_scorer`."""
        predicted = np.asarray(self.predict(X))
        if (found := pu_labels(y, len(predicted), self.pos_label_)[0].tolist()) != self.classes_.tolist():
            raise pm.ModelError(f"y has {found}, but fit got {self.classes_.tolist()}. Pass the same labels.")
        return -pu_risk(
            y, predicted, prior=self.prior_, pos_label=self.pos_label_, sample_weight=sample_weight
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags = replace(tags.classifier_tags, multi_class=False, poor_score=True)
        return tags


def estimate_prior(X: Any, y: Any, *, pos_label: Any = None, random_state: Any = None) -> PriorEstimate:
    """Estimate the share π of positives among the unlabelled rows.

    Rows are ranked by cross-fitted models. At the top, where only positives lie, a window that holds a share
    ``q`` of the labelled rows holds ``π·q`` of the unlabelled ones. The estimate combines that ratio with
    a logistic curve's fit to all the ranks. It errs upward if no region is purely positive.

    Parameters
    ----------
    X, y, pos_label, random_state
        As in `PUClassifier`, whose default fit this is.

    Warns
    -----
    PriorWarning
        If the interval is wider than 0.3.

    Examples
    --------
    >>> random = np.random.default_rng(0)
    >>> X = np.r_[random.normal(3, 1, (200 + 300, 2)), random.normal(-3, 1, (700, 2))]
    >>> low, high = estimate_prior(X, np.arange(1200) < 200, random_state=0).interval
    >>> low < 300 / 1000 < high
    True
    """
    model = PUClassifier(pos_label=pos_label, random_state=random_state)
    with warnings.catch_warnings(action="ignore", category=PriorWarning):
        model.fit(X, y)
    warn_if_loose(estimate := PriorEstimate(model.prior_, model.prior_interval_), stacklevel=3)
    return estimate
