"""Choosing the basis: linear and Gaussian candidates vote, and trees join them where they help.

The candidates are squared models, which need one Gram matrix a fold for all penalties. They are posed as
labelled against unlabelled rows, with equal weight on both. That ranks as the true classes would, needs no
prior, and is steadier than the PU risk, which rewards a labelled row's score without limit. The vote is our
own heuristic, tuned on the development tables of docs/quality.md.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.special import softmax

import pu_models as pm

from ...problem.arrays import Floats
from ..basis import Basis, column_variances, compress_tails, heavy_tails, linear_basis, natural_gamma
from ..checks import is_auto
from ..rows import distinct_rows, take
from .centers import ROWS, private_basis
from .crossfit import CrossFitter, Member, Path
from .prior_posterior import PriorPosterior
from .sample import Sample, share_below, true_auc
from .stacking import Blend, Stack
from .tree_members import bagged, boosted

CENTERS = 200
# Times the natural gamma, and each one's handicap: minus the log of its vote before any data, which makes
# smooth scores win among few labels. Past the second, a width is tried only while the last is the best.
WIDTHS = {0.5: 0.0, 2.0: 0.5, 8.0: 2.0, 32.0: 3.0}
PENALTIES = np.geomspace(0.06, 2e-4, 5)  # times the basis's total variance
LINEAR_COLUMNS = 500  # A wider table is left to the broad Gaussians, whose Gram matrix is smaller.
UNEVEN_SCALES = 5  # the largest standard deviation over the lower quartile
LARGE_VARIANCE = 1e6  # Columns in larger units than this slow a linear model's solver down.
SURE_SHARE = 0.8  # of the prior: the top share of the rows, within which the order does not matter
PATIENCE = 1.2  # A candidate this many standard errors behind the best has 1/e of its vote.
FEW_LABELS = 10  # With fewer, the handicaps grow: a few positives lie close together by mere chance.
TREE_LABELS = 20  # Fewer labelled rows fill too few leaves to be worth the trees' time.
# Above this AUC pseudo-labels are reliable and a self-trained smooth score is hard to beat, so trees must
# lower the risk by so many standard errors. Below it, any real share in the stack will do.
CLEAN_AUC = 0.93
CLEAN_GAIN, NOISY_GAIN = 1.5, 0.1


def smooth_blend(fitter: CrossFitter, kernel: str, gamma: Any, n_centers: int, rescale: bool = True) -> Blend:
    """The bases that `kernel` and `gamma` leave open; with `rescale`, on evened columns too."""
    sample, trial = fitter.sample, _Trial(fitter)
    narrow, variances = sample.X.shape[1] <= LINEAR_COLUMNS, column_variances(sample.X, sample.weights)
    uneven = rescale and _uneven(variances)
    if kernel == "linear" or (kernel == "auto" and narrow):
        # Unlike a distance, a linear score loses nothing when its columns are standardised.
        standardise = uneven or (rescale and variances.max() > LARGE_VARIANCE)
        basis = linear_basis(sample.X)
        trial.add(Basis(shift=basis.shift, scale=_deviations(variances)) if standardise else basis)
    if kernel != "linear":
        tails = heavy_tails(sample.X) if rescale and narrow else None
        if uneven or tails is not None:
            evened = _deviations(column_variances(compress_tails(sample.X, tails), sample.weights))
            trial.add_widths(Basis(None, natural_gamma(np.sign(variances)), evened, tails), WIDTHS, n_centers)
        if is_auto(gamma):
            trial.add_widths(Basis(gamma=natural_gamma(variances)), WIDTHS, n_centers)
        else:
            trial.add_widths(Basis(gamma=float(gamma)), {1.0: 0.0}, n_centers)
    if trial.failure and not trial.members:
        raise trial.failure
    # Vote twice: once a rough prior is known, the order among the surest positives is known to be luck.
    prior, _, _ = PriorPosterior(Blend(trial.members, trial.votes(1)).held_out, sample).prior()
    return Blend(trial.members, trial.votes(1 - SURE_SHARE * prior))


def with_trees(fitter: CrossFitter, smooth: Blend) -> Stack | None:
    """The stack of trees, the linear members and one Gaussian basis, if the trees help."""
    sample = fitter.sample
    if np.count_nonzero(sample.positives) < TREE_LABELS:
        return None
    gaussians = smooth.heaviest(gaussian=True).basis
    kept = [each for each in smooth.members if each.basis is gaussians or not each.score.gaussians]
    without, boosting = Stack.fit(fitter, kept), boosted(fitter)
    prior, _, _ = PriorPosterior(smooth.held_out, sample).prior()
    is_clean = true_auc(smooth.held_out, sample, prior) > CLEAN_AUC
    # The forest takes longest, and seldom wins by much where boosting does not.
    if is_clean and not _beats(Stack.fit(fitter, [boosting, *kept]), without, sample, CLEAN_GAIN):
        return None
    stack = Stack.fit(fitter, [boosting, bagged(fitter), *kept])
    return stack if is_clean or _beats(stack, without, sample, NOISY_GAIN) else None


def _beats(stack: Stack, other: Stack, sample: Sample, standard_errors: float) -> bool:
    """Whether its out-of-fold logistic risk is lower by so many."""
    gains = sum(
        (np.logaddexp(0, sign * other.held_out) - np.logaddexp(0, sign * stack.held_out))
        * shares
        / shares.sum()
        for sign, shares in ((-1, sample.positives), (1, sample.negatives))
    )
    by_group = np.bincount(sample.groups, gains)
    return bool(by_group.sum() > standard_errors * np.linalg.norm(by_group))


@dataclass
class _Trial:
    fitter: CrossFitter
    members: list[Member] = field(default_factory=list)
    handicaps: list[float] = field(default_factory=list)
    ranks: list[Floats] = field(default_factory=list)  # of the known positives
    failure: pm.NotSolvedError | None = None

    def add_widths(self, shape: Basis, widths: dict[float, float], n_centers: int) -> None:
        sample, most = self.fitter.sample, min(CENTERS, n_centers)
        # Chosen blind to the labels: a held-out positive must be no likelier in a centre than a hidden one.
        firsts = np.sort(np.unique(sample.groups, return_index=True)[1])
        rows = take(sample.X, distinct_rows(sample.X, firsts[: 4 * ROWS * most], ROWS * most))
        for tried, (factor, handicap) in enumerate(widths.items(), start=1):
            basis = private_basis(rows, replace(shape, gamma=factor * (shape.gamma or 1.0)), most)
            self.add(basis, handicap)
            if tried >= 2 and not (self.members and self.members[self.votes(1).argmax()].basis is basis):
                break

    def add(self, basis: Basis, handicap: float = 0.0) -> None:
        sample = self.fitter.sample
        phi = basis.features(sample.X)
        path = Path(basis, "squared", _penalties(basis, basis.variances(phi, sample.weights)), 0.5)
        stage = "trying a linear basis" if basis.gamma is None else f"trying gamma={basis.gamma:.3g}"
        classes = [(sample.positives, sample.negatives)] * (sample.folds.max() + 1)
        members, failure = self.fitter.members(stage, path, phi, classes)
        self.members, self.failure = self.members + members, self.failure or failure
        extras = dict(zip(path.lams, np.linspace(-0.5, 1.5, len(path.lams)).clip(0), strict=True))
        self.handicaps += [handicap + extras[each.lam] for each in members]
        self.ranks += [share_below(each.held_out, sample.weights)[sample.positives > 0] for each in members]

    def votes(self, highest: float) -> Floats:
        """Shares that fall with the risk ``−mean_P log(rank)``, in which no rank counts above `highest`.

        That is the zero-one PU risk summed over thresholds, less what all candidates share. The threshold
        above a share t of the rows has weight 1/t, so that a positive ranked last costs most.
        """
        sample = self.fitter.sample
        weights = sample.evidence * sample.positives[sample.positives > 0] / sample.positives.sum()
        losses = -np.log(np.minimum(self.ranks, highest))
        risks = losses @ weights / weights.sum()
        best = risks.argmin()
        # One imagined positive of no loss keeps the standard error above zero.
        noise = np.sqrt(weights @ (losses[best] - risks[best]) ** 2 + risks[best] ** 2) / weights.sum()
        handicaps = np.array(self.handicaps) * max(1, FEW_LABELS / sample.evidence)
        return np.asarray(softmax(-risks / (PATIENCE * noise) - handicaps))


def _uneven(variances: Floats) -> bool:
    """Whether a few columns would drown the others."""
    varying = variances[variances > 0]
    return bool(
        len(varying) and varying.max() > UNEVEN_SCALES**2 * np.quantile(varying, 0.25, method="lower")
    )


def _deviations(variances: Floats) -> Floats:
    return np.sqrt(np.where(variances > 0, variances, 1.0))


def _penalties(basis: Basis, variances: Floats) -> Floats:
    lams = PENALTIES * basis.total_variance(variances)
    if basis.centers is not None or not variances.any():
        return lams
    # Raw columns can differ by many powers of ten, and one counts only at a penalty below its variance.
    lowest = max(min(lams[-1], variances[variances > 0].min() / 10), lams[0] * 1e-12)
    return np.geomspace(lams[0], lowest, max(len(lams), int(np.log10(lams[0] / lowest)) + 1))
