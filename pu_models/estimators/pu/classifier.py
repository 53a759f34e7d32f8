"""The classifier for positive and unlabelled rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

import pu_models as pm

from ...problem import Atom
from ...problem.arrays import Floats
from ...problem.inputs import is_dask
from ..base import ScoreModel, all_or_nothing
from ..basis import Basis, linear_basis
from ..checks import (
    check_choice,
    check_count,
    check_number,
    check_weights,
    generator,
    is_auto,
    pu_labels,
)
from ..fitting import Constraints, LinearScore, Posed, Solver
from ..rows import Mask, Table, map_rows, take
from ..workers import Progress, Workers
from .basis_selection import select_basis
from .calibration import even_odds, fit_slopes, probabilities
from .columns import column_names, feature_blocks, is_plain, is_read, prepared, training_rows
from .crossfit import CrossFitter
from .final import final_basis, final_features, nearest_allowed, without_repeats
from .penalty_selection import choose_lam
from .prior import PriorEstimate, prior_from_scores, warn_if_loose
from .prior_posterior import PriorPosterior
from .ranker import Ranker
from .sample import MODELS, Sample, Sides, builder, draw_sample, share_below, split_sides
from .scoring import pu_risk, zero_one_risk
from .self_training import PseudoLabels

TUNED_SAMPLES = 100_000


class PUClassifier(ClassifierMixin, ScoreModel):
    """A classifier that learns from some labelled positives and many unlabelled rows.

    It minimises ``π·mean_P[ℓ(g) − ℓ(−g)] + mean_U ℓ(−g) + lam/2·‖α‖²`` over scores ``g = α⊤φ(x) + b``, where
    π is the share of positives among the unlabelled rows. Whatever is left at "auto" is cross-validated.

    Parameters
    ----------
    loss : {"double_hinge", "squared", "logistic", "hinge", "ramp"} or a loss object
        The hinge and the ramp are fitted as weighted problems; the hinge's risk is biased.
    prior : float in (0, 1) or "auto"
    lam : float or "auto"
        With a number, the model is exactly the one above. With "auto", unlabelled rows also count as positive
        by their cross-validated chance of being so, which removes much of the noise of a few labels.
    nonnegative : bool
        Minimise the non-negative risk, which a flexible model with a small `lam` cannot drive below zero.
    kernel : {"auto", "linear", "rbf"}
        "auto" compares both. With `lam` and `gamma` at "auto", standardised columns are tried as well.
    gamma : float or "auto"
        The kernel is ``exp(−gamma·‖x − c‖²)``.
    n_centers : int
        The most training rows that serve as the kernel's centres.
    max_samples : int, None or "auto"
        The most rows of each kind that are used. "auto" is 100,000 with ``lam="auto"``, else all.
    pos_label : optional
        The value of ``y`` that marks the positives. Of numbers and booleans it is the greater.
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
    kernel_, gamma_, lam_
        The settings in use.
    coef_, intercept_
        The score is ``X @ coef_[0] + intercept_[0]`` when ``kernel_`` is "linear".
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

    def __init__(
        self,
        loss: Any = "double_hinge",
        *,
        prior: float | str = "auto",
        lam: float | str = "auto",
        nonnegative: bool = False,
        kernel: str = "auto",
        gamma: float | str = "auto",
        n_centers: int = 500,
        max_samples: int | str | None = "auto",
        pos_label: Any = None,
        accept: Sequence[str] | None = None,
        solver: str = "auto",
        constraints: Constraints | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool | Progress = False,
    ) -> None:
        self.loss = loss
        self.prior = prior
        self.lam = lam
        self.nonnegative = nonnegative
        self.kernel = kernel
        self.gamma = gamma
        self.n_centers = n_centers
        self.max_samples = max_samples
        self.pos_label = pos_label
        self.accept = accept
        self.solver = solver
        self.constraints = constraints
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Fit to rows `X`, of which `y` marks the labelled positives.

        `X` may be a pandas, polars or Arrow table with text, dates and gaps, a sparse matrix or a Dask array.
        With nothing left at "auto", a whole `sample_weight` equals repeating the row.
        """
        self._check_parameters()
        X = training_rows(self, X)
        self.classes_, which, labelled = pu_labels(y, X.shape[0], self.pos_label)
        self.pos_label_ = self.classes_.tolist()[which]
        weights = check_weights(sample_weight, len(labelled))
        random, workers = generator(self.random_state), Workers(self.n_jobs, self.verbose)

        self.preparation_, X = prepared(self, X, labelled)
        solver = self._solver(X, groups)
        if self.preparation_ is not None and not is_plain(self.preparation_):
            solver = replace(solver, names=tuple(self.preparation_.features))
        sides = split_sides(labelled, weights, self._row_limit(), random)
        if self._tunes():
            sample = draw_sample(X, sides, weights, random)
            self._fit_tuned(X, sides, CrossFitter(sample, solver, workers, self.pos_label_))
        else:
            self._keep_prior(None)
            linear = self.kernel == "linear"
            shape = linear_basis(X, weights > 0) if linear else Basis(gamma=float(self.gamma))
            self._fit_plain(X, sides, shape, solver, workers)
        if is_auto(self.prior):
            warn_if_loose(PriorEstimate(self.prior_, self.prior_interval_), stacklevel=4)
        return self

    def _check_parameters(self) -> None:
        if not isinstance(self.loss, Atom):
            check_choice("loss", self.loss, *MODELS)
        if self.nonnegative not in (False, True):
            raise pm.ModelError(f"nonnegative={self.nonnegative!r} is not allowed. Pass True or False.")
        if self.nonnegative and builder(self.loss) in (pm.pu_hinge, pm.pu_ramp):
            raise pm.ModelError(
                "The hinge and the ramp have no non-negative risk. Pass another loss, or nonnegative=False."
            )
        check_number("prior", self.prior, "auto", below=1)
        check_number("lam", self.lam, "auto", zero=True)
        check_choice("kernel", self.kernel, "auto", "linear", "rbf")
        check_number("gamma", self.gamma, "auto")
        column_names("accept", self.accept)
        check_count("n_centers", self.n_centers)
        check_count("max_samples", self.max_samples, "auto", None)

    def _tunes(self) -> bool:
        width_unknown = self.kernel == "rbf" and is_auto(self.gamma)
        return width_unknown or any(map(is_auto, (self.prior, self.lam, self.kernel)))

    def _row_limit(self) -> int | None:
        if is_auto(self.max_samples):
            return TUNED_SAMPLES if is_auto(self.lam) else None
        return None if self.max_samples is None else int(self.max_samples)

    def _keep_prior(self, estimate: PriorEstimate | None) -> None:
        self.prior_ = estimate.value if estimate else float(self.prior)
        self.prior_interval_ = estimate.interval if estimate else (self.prior_, self.prior_)

    def _fit_tuned(self, X: Table, sides: Sides, fitter: CrossFitter) -> None:
        """Settle the basis and the prior, then the penalty, and fit."""
        sample = fitter.sample
        rescale = is_auto(self.lam) and is_auto(self.gamma)  # A given one is in the units of the raw columns.
        selection = select_basis(fitter, self.kernel, self.gamma, self.n_centers, rescale=rescale)
        self._keep_prior(prior_from_scores(selection.scores, sample) if is_auto(self.prior) else None)
        posteriors = PriorPosterior(selection.scores, sample).posteriors(self.prior_)
        self._keep_quality(selection.scores, posteriors > 0.5, sample)
        pseudo = PseudoLabels(sample, np.where(sample.labelled, 1.0, posteriors), self.prior_)
        if is_auto(self.lam):
            self.lam_ = choose_lam(fitter, selection.best, self.loss, pseudo, pseudo.size(sides))
            self._fit_self_trained(X, sides, selection.best.basis, fitter.solver, fitter.workers, pseudo)
        else:
            self._fit_plain(X, sides, selection.best.basis, fitter.solver, fitter.workers, pseudo)

    def _keep_quality(self, scores: Floats, called: Mask, sample: Sample) -> None:
        prior, weights_p, weights_u = self.prior_, sample.positive_weights, sample.unlabelled_weights
        self.cv_risk_ = float(np.clip(zero_one_risk(called, weights_p, weights_u, prior), 0, 1))
        # A labelled positive outranks a hidden one half of the time.
        rank = np.average(share_below(scores, weights_u), weights=weights_p)
        self.cv_auc_ = float(np.clip((rank - prior / 2) / (1 - prior), 0, 1))

    def _fit_plain(
        self,
        X: Table,
        sides: Sides,
        shape: Basis,
        solver: Solver,
        workers: Workers,
        pseudo: PseudoLabels | None = None,
    ) -> None:
        """Minimise the PU risk of the rows as they are labelled."""
        self.lam_ = float(self.lam)
        sides = replace(sides, prior=self.prior_)
        if self.constraints is None and not is_dask(X):
            sides = without_repeats(X, sides)
        basis = final_basis(X, sides, shape, self.n_centers)
        _, solution = self._solve(X, sides, basis, solver, workers)
        self._finish(X, sides, basis, solution, pseudo)

    def _fit_self_trained(
        self, X: Table, sides: Sides, shape: Basis, solver: Solver, workers: Workers, pseudo: PseudoLabels
    ) -> None:
        """Minimise the risk of the rows under their pseudo-labels, then put zero where the odds are even."""
        basis = final_basis(X, sides, shape, self.n_centers)
        posed, solution = self._solve(X, pseudo.sides(sides), basis, solver, workers)
        sample = pseudo.sample
        scores = basis.scores(sample.X, *basis.unmix(solution.alpha[None], np.array([solution.b])))[:, 0]
        threshold = even_odds(scores, pseudo.posteriors, sample.unlabelled_weights)
        if self.constraints is None:
            solution = solution._replace(b=solution.b - threshold)
        else:
            moved = nearest_allowed(solver, posed, basis.features(sample.X), scores - threshold)
            solution = moved._replace(multipliers=solution.multipliers)  # Only these are prices in risk.
        self._finish(X, sides, basis, solution, pseudo)

    def _solve(
        self, X: Table, sides: Sides, basis: Basis, solver: Solver, workers: Workers
    ) -> tuple[Posed, LinearScore]:
        workers.report("fitting", 0, 1)
        risk = {"nonnegative": True} if self.nonnegative else {}
        phi, scale = final_features(X, sides, basis), basis.penalty_scale(self.lam_)
        model = sides.model(phi, self.loss, self.lam_, scale=scale, **risk)
        if self.constraints is not None:
            solver = solver.on(np.unique(sides.stacked))
        posed = solver.pose(model, self.pos_label_, basis)
        solution = solver.solve(posed)
        workers.report("fitting", 1, 1)
        return posed, solution

    def _finish(
        self, X: Table, sides: Sides, basis: Basis, solution: LinearScore, pseudo: PseudoLabels | None
    ) -> None:
        """Keep the score, and calibrate it on the unlabelled rows."""
        self._keep(basis, [solution._replace(alpha=self._sign * solution.alpha, b=self._sign * solution.b)])

        def scores(table: Table) -> Floats:
            return np.asarray(self._sign * self._checked_scores(table)[:, 0])

        if pseudo is None:
            missed = np.average(scores(take(X, sides.positive)) <= 0, weights=sides.positive_weights)
        else:  # Training flatters the labelled rows, so count the misses among the likely hidden positives.
            hidden = pseudo.posteriors * pseudo.sample.unlabelled_weights
            missed = np.average(scores(pseudo.sample.X) <= 0, weights=hidden)
        unlabelled = scores(take(X, sides.unlabelled))
        slopes = fit_slopes(unlabelled, sides.unlabelled_weights, self.prior_, float(missed))
        self.probability_slopes_ = slopes[:: self._sign].copy()

    @property
    def _sign(self) -> int:
        """Scores follow ``classes_``, so they are turned round when the first class is the positive one."""
        return 1 if self.classes_[1] == self.pos_label_ else -1

    def decision_function(self, X: Any) -> Any:
        """Each row's score, above 0 for ``classes_[1]``. A Dask array gives a lazy Dask array."""
        check_is_fitted(self)
        if not is_read(self, X):
            return self._scores(X)[:, 0]
        ranker = Ranker.of(self)
        blocks = feature_blocks(self, X, ranker.probabilities)
        return self._sign * np.concatenate(list(map(ranker.scores, blocks)))

    def predict_proba(self, X: Any) -> Any:
        """Each row's probability of truly belonging to each of ``classes_``."""
        scores = self.decision_function(X)
        return map_rows(partial(probabilities, self.probability_slopes_), scores, 2)

    def predict(self, X: Any) -> Any:
        """The positive label for rows that are likelier positive than not, and the other label elsewhere."""
        codes = (self.decision_function(X) > 0).astype(np.intp)
        return map_rows(self.classes_.take, codes, None, self.classes_.dtype)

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
