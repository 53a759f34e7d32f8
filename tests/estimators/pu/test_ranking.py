"""Trees, groups, reviews and reasons, and what a saved model gives away."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyomo.environ as pyo
import pytest
import scipy.sparse as sp
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

import pu_models as pm
from pu_models.estimators import PriorWarning, PUClassifier, load, save
from pu_models.estimators.pu import boosting
from pu_models.estimators.pu.forest import Forest
from pu_models.estimators.pu.review import Bands, Survey, Totals, draw_for_review
from pu_models.estimators.pu.sample import draw_sample, group_numbers, split_sides
from pu_models.tables import TableWarning
from tests.estimators.saving.test_saving import rewrite
from tests.estimators.tasks import gaussians, ring

pytestmark = pytest.mark.filterwarnings("ignore::pu_models.estimators.PriorWarning")


def rules(count=1200, seed=0):
    """Positives follow either of two sharp rules, among six columns of noise."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(count, 9))
    truth = (X[:, 0] > 1.2) | ((X[:, 1] > 0.5) & (np.abs(X[:, 2]) < 0.5))
    return X, truth & (random.random(count) < 0.4), truth


def sample_of(X, y, **known):
    random, weights = np.random.default_rng(0), np.ones(len(y))
    return draw_sample(X, split_sides(y, weights, None, random), weights, random, **known)


def review_of(scores, marked, truth, count):
    top = np.argsort(-np.where(marked, -np.inf, scores))[:count]
    return np.where(np.isin(np.arange(len(truth)), top), truth, np.nan)


@pytest.fixture(scope="module")
def with_trees():
    return PUClassifier(random_state=0).fit(*rules()[:2])


def test_trees_are_chosen_where_they_help_and_the_printed_auc_is_theirs(with_trees):
    X, _, truth = rules(3000, seed=1)
    auc = roc_auc_score(truth, with_trees.decision_function(X))
    assert (with_trees.kernel_, with_trees.certificate_.ok) == ("trees", True)
    assert auc > 0.975
    assert with_trees.cv_auc_ == pytest.approx(auc, abs=0.03)
    assert np.mean(with_trees.predict(X) == truth) > 0.93


def test_a_forest_scores_as_the_scikit_learn_model_that_it_was_read_from(monkeypatch):
    kind = HistGradientBoostingClassifier
    X, y, _ = rules(500)
    codes, grown, fit = (8 * X + 40).astype(np.uint8), [], kind.fit
    monkeypatch.setattr(kind, "fit", lambda self, *data, **more: grown.append(fit(self, *data, **more)))
    forest = Forest.joined(boosting._boost(codes, y, np.ones(len(y)), 0))
    expected = grown[0].decision_function(codes)
    assert np.ptp(forest.scores(codes) - expected) < 1e-9 < np.ptp(expected)


def test_trees_are_saved_as_arrays_that_are_checked_and_hold_no_record(with_trees, tmp_path):
    X, path = rules()[0], tmp_path / "m.pum"
    save(with_trees, path)
    loaded = load(path)
    np.testing.assert_array_equal(loaded.explain(X[:50]), with_trees.explain(X[:50]))
    np.testing.assert_allclose(loaded.predict_proba(sp.csr_array(X)), with_trees.predict_proba(X), atol=1e-9)
    assert not hasattr(loaded, "oof_scores_")
    assert not np.isin(X, loaded.trees_["cut"]).any()
    with np.load(path) as archive:
        arrays = dict(json.loads(archive["model.json"])["fitted"]["trees_"]["dict"])
        right = archive.zip.read(f"arrays/{arrays['right']['array']}.npy")
    rewrite(path, f"arrays/{arrays['left']['array']}.npy", lambda _: right[:-1000] + bytes(1000))
    with pytest.raises(pm.ModelError, match="leads nowhere"):
        load(path)


def test_a_node_with_two_parents_is_refused():
    stump = Forest(*map(np.array, ([3], [0, -1, -1], [0.0] * 3, [1, 0, 0], [2, 0, 0], [0.0, -1, 1])))
    stump.check(1)
    assert stump.scores(np.array([[0.0], [0.1], [-2]])).tolist() == [-1, 1, -1]
    with pytest.raises(ValueError, match="exactly one parent"):
        Forest(**vars(stump) | {"left": stump.right}).check(1)


def test_trees_alone_take_constraints_and_either_positive_label():
    X, y, truth = rules(500)

    def cap(model, context):
        model.cap = pyo.Constraint(expr=context.scores(X[truth][:1])[0] <= -0.5)

    model = PUClassifier(kernel="trees", pos_label=0, constraints=cap, random_state=0).fit(X, 1 - y)
    assert (model.gamma_, model.linear_coef_, list(model.multipliers_)) == (None, None, ["cap"])
    assert model.decision_function(X[truth][:1]) >= 0.5 - 1e-6
    assert roc_auc_score(~truth, model.oof_scores_) > 0.9


def test_yes_no_columns_give_a_graded_list():
    random = np.random.default_rng(0)
    truth = random.random(1500) < 0.2
    X = random.random((1500, 7)) < np.where(truth[:, None], [0.55, *[0.3] * 6], [0.02, *[0.15] * 6])
    scores = PUClassifier(random_state=0).fit(X, truth & (random.random(1500) < 0.4)).decision_function(X)
    assert len(np.unique(scores.round(6))) > 0.9 * len(np.unique(X, axis=0))
    assert roc_auc_score(truth, scores) > 0.84


def test_on_noise_no_row_is_flattered_and_few_are_called_positive():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(400, 40)), np.arange(400) < 50
    with pytest.warns(PriorWarning):
        model = PUClassifier(kernel="linear", random_state=0).fit(X, y)
    assert roc_auc_score(y, model.oof_scores_) < roc_auc_score(y, model.decision_function(X)) - 0.15
    assert model.predict(X).mean() < 0.2
    assert model.predict_proba(X[~y])[:, 1].mean() == pytest.approx(model.assumed_prior_, abs=0.02)
    assert model.n_hidden_interval_ == (0, 350)


def test_a_clear_majority_of_positives_is_still_called():
    X, y, truth = gaussians(100, 500, prior=0.8)
    assert np.mean(PUClassifier(kernel="linear", random_state=0).fit(X, y).predict(X) == truth) > 0.94


def test_a_group_stays_in_one_fold_and_counts_once():
    random, customer = np.random.default_rng(0), np.repeat(np.arange(100), 6)
    X = random.normal(size=(100, 5))[customer] + 0.1 * random.normal(size=(600, 5))
    y = customer < 15
    sample = sample_of(X, y, groups=customer)
    assert len(set(zip(customer[sample.rows], sample.folds, strict=True))) == 100
    assert sample.positive_weights.sum() == pytest.approx(15)
    model = PUClassifier(kernel="trees", random_state=0)
    assert roc_auc_score(y, model.fit(X, y).oof_scores_) > 0.9
    assert roc_auc_score(y, model.fit(X, y, groups=customer.astype(str)).oof_scores_) < 0.7
    with pytest.raises(pm.ModelError, match="labelled rows are in one group"):
        model.fit(X, y, groups=y)


def test_rows_without_a_group_are_each_their_own():
    groups = np.array(["a", None, None, np.nan, pd.NA, "", "a"], dtype=object)
    assert group_numbers(groups).tolist() == [0, 1, 2, 3, 4, 5, 0]


@pytest.mark.parametrize("chosen_by", ["score", "chance"])
def test_the_count_from_a_review_is_right_where_no_region_is_pure(chosen_by):
    errors, held = [], []
    for seed in range(60):
        random = np.random.default_rng(seed)
        scores = random.normal(size=3000)
        truth = random.random(3000) < 0.5 / (1 + np.exp(1 - 2 * scores))
        marked = truth & (random.random(3000) < 0.4)
        verdicts = review_of(scores if chosen_by == "score" else random.random(3000), marked, truth, 200)
        sample, totals = (
            sample_of(scores[:, None], marked, review=(verdicts, np.full(3000, np.nan))),
            Totals.of(marked, np.ones(3000), verdicts),
        )
        estimate, prior = Bands(scores[sample.rows], sample, totals).estimate(), truth[~marked].mean()
        errors.append(np.log(estimate.value / prior))
        held.append(estimate.interval[0] <= prior <= estimate.interval[1])
    assert abs(np.mean(errors)) < 0.06
    assert np.median(np.abs(errors)) < 0.2
    assert np.mean(held) >= 0.88


@pytest.mark.parametrize("settings", [{}, {"lam": 0.01, "loss": "logistic"}])
def test_a_review_gives_the_count_and_improves_a_model_of_few_marks(settings):
    X, y, truth = gaussians(12, 900, prior=0.15, shift=0.9, columns=15)
    model, marked = PUClassifier(kernel="linear", random_state=0, **settings).fit(X, y), y == 1
    reviewed, (new, _, new_truth) = (
        review_of(model.decision_function(X), marked, truth, 300),
        gaussians(0, 3000, 0.15, 0.9, 15, 1),
    )
    before = roc_auc_score(new_truth, model.decision_function(new))
    model.fit(X, y, reviewed=pd.array(reviewed, "Int64"))
    assert roc_auc_score(new_truth, model.decision_function(new)) > before + 0.02
    low, high = model.n_hidden_interval_
    assert 0 < low <= np.sum(truth & ~marked & np.isnan(reviewed)) <= high
    assert low <= model.n_hidden_ <= high


@pytest.mark.parametrize(
    ("reviewed", "message"),
    [
        ([np.nan, 1], "shape"),
        ([np.nan, np.nan, 2, 0], "has 2 in row 2"),
        (["", "", "yes", "no"], "numbers"),
        ([0, np.nan, 1, 0], "Row 0 is a labelled positive"),
        ([1, np.nan, np.nan, 0], "must stay as they were"),
    ],
)
def test_a_review_that_cannot_be_right_is_refused(reviewed, message):
    with pytest.raises(pm.ModelError, match=message):
        PUClassifier().fit(np.eye(4), [1, 1, 0, 0], reviewed=reviewed)


def test_contributions_add_up_and_name_the_rule_that_a_row_meets(with_trees):
    X = rules(400, seed=1)[0]
    parts = with_trees.explain(X)
    assert np.ptp(parts.sum(axis=1) - with_trees.decision_function(X)) < 1e-8
    first, second = X[:, 0] > 1.4, (X[:, 1] > 0.7) & (np.abs(X[:, 2]) < 0.4)
    assert (parts[first & (X[:, 1] < 0)].argmax(axis=1) == 0).all()
    assert np.isin(parts[second & (X[:, 0] < 1)].argmax(axis=1), [1, 2]).all()


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_table_is_explained_in_its_own_columns(kernel):
    X, y, truth = ring() if kernel == "rbf" else gaussians(columns=2)
    noise = np.random.default_rng(0).choice(["p", "q", "r"], len(y))
    table = pd.DataFrame(
        {"kind": noise, "b": X[:, 1], "a": X[:, 0], "same": 1}, index=np.arange(len(y))[::-1]
    )
    model = PUClassifier("logistic", prior=0.35, lam=1e-3, kernel=kernel, gamma=1, n_centers=60).fit(table, y)
    parts = model.explain(table)
    assert (list(parts), list(parts.index), parts["same"].any()) == (list(table), list(table.index), False)
    assert np.ptp(parts.sum(axis=1) - model.decision_function(table)) < 1e-8
    assert parts[truth].idxmax(axis=1).isin(["a", "b"]).mean() > 0.9
    np.testing.assert_allclose(model.explain(pa.Table.from_pandas(table))["a"], parts["a"])


@pytest.mark.parametrize("rows", [8, 300])
def test_no_centre_is_a_record_nor_one_customers_mean(rows):
    random, customer = np.random.default_rng(0), np.repeat(np.arange(rows), 6)
    records = random.normal(size=(rows, 4))
    X, y = records[customer] + 1e-6 * random.normal(size=(6 * rows, 4)), customer % 4 == 0
    model = PUClassifier("squared", prior=0.3, lam=0.1, kernel="rbf", gamma=0.5).fit(X, y, groups=customer)
    assert np.linalg.norm(model.centers_[:, None] - records, axis=2).min() > 1e-3
    assert len(model.centers_) >= 20


def test_a_saved_model_holds_no_rare_text_and_no_leak_until_it_is_kept(tmp_path):
    X, y, _ = gaussians(60, 300)
    customer, place = np.arange(360) // 12, np.arange(360)
    table = pd.DataFrame({"x": X[:, 0], "fee": np.where(y, 50 + place, np.nan)})
    table["ward"] = np.where(place < 12, "Hospice", np.where(place % 50 == 0, "Isolation", "General"))
    table.loc[place % 2 == 1, "ward"] = "Surgery"
    model = PUClassifier(prior=0.3, lam=0.1, kernel="linear")
    with pytest.warns(TableWarning, match=r"'fee' gives the label away.*keep=\['fee'\]"):
        save(model.fit(table, y, groups=customer), tmp_path / "m")
    content = (tmp_path / "m").read_bytes().lower()
    assert [word in content for word in (b"general", b"hospice", b"isolation")] == [True, False, False]
    assert model.preparation_.sources == ["ward", "x"]
    assert "fee" in model.set_params(keep=["fee"]).fit(table, y).preparation_.sources


def test_a_leak_among_numbers_alone_is_set_aside():
    X, y, _ = gaussians(60, 300)
    table = pd.DataFrame({"x": X[:, 0], "fee": np.where(y & (np.arange(360) % 3 > 0), 50.0, 0)})
    with pytest.warns(TableWarning, match="'fee' gives the label away") as caught:
        model = PUClassifier(prior=0.3, lam=0.1, kernel="linear").fit(table, y)
    assert (caught[0].filename, model.explain(table)["fee"].any()) == (__file__, False)


def test_each_row_is_drawn_for_review_as_often_as_its_chance_says():
    lifts, random = np.r_[4000, 400, np.geomspace(5, 0.01, 58)], np.random.default_rng(0)
    counts, said = np.zeros((2, 60))
    for _ in range(2000):
        rows, chances = draw_for_review(lifts, 12, random)
        assert len(rows) == 12
        counts[rows], said[rows] = counts[rows] + 1, chances
    np.testing.assert_allclose(counts / 2000, said, atol=0.035)
    assert said[0] == 1 > said[2] > 1.5 * said[-1]
    assert draw_for_review(lifts, 99, random)[1].tolist() == [1] * 60


@pytest.mark.parametrize("case", ["random marks", "obvious marks", "blanks low in the list", "top reviewed"])
def test_the_count_from_a_random_sample_holds_however_the_marks_were_chosen(case):
    errors, held, biased = [], [], []
    for seed in range(60):
        random = np.random.default_rng(seed)
        scores = random.normal(size=2000)
        truth = random.random(2000) < 0.6 / (1 + np.exp(1 - 2 * scores))
        marked = truth & (scores > 1 if case == "obvious marks" else random.random(2000) < 0.4)
        drawn, chance = draw_for_review(np.exp(2 * scores[~marked]), 200, random)
        verdicts, chances = np.full((2, 2000), np.nan)
        drawn = np.flatnonzero(~marked)[drawn]
        if case == "top reviewed":
            verdicts = review_of(scores, marked, truth, 150)
        verdicts[drawn], chances[drawn] = truth[drawn], chance
        if case == "blanks low in the list":
            verdicts[(scores < 0.3) & (random.random(2000) < 0.5)] = np.nan
        sample = sample_of(scores[:, None], marked, review=(verdicts, chances))
        survey = Survey(scores[sample.rows], sample, Totals.of(marked, np.ones(2000), verdicts))
        estimate, prior = survey.estimate(), truth[~marked].mean()
        errors.append(estimate.value / prior - 1)
        held.append(estimate.interval[0] <= prior <= estimate.interval[1])
        biased.append(survey.marks_are_biased())
    assert abs(np.mean(errors)) < 0.06
    assert np.median(np.abs(errors)) < 0.15
    assert np.mean(held) >= 0.9
    assert np.mean(biased) == pytest.approx(float(case == "obvious marks"), abs=0.05)


def test_a_drawn_row_counts_alike_once_it_is_marked_and_is_not_drawn_again():
    X, y, truth = gaussians(60, 500, shift=1)
    model = PUClassifier(kernel="linear", random_state=0).fit(X, y)
    rows, chance = model.review_sample(120)
    reviewed, chances = np.full((2, len(y)), np.nan)
    reviewed[rows], chances[rows] = truth[rows], chance
    assert (y[rows].any(), model.level_) == (False, None)
    low, high = model.fit(X, y, reviewed=reviewed, review_chances=chances).n_hidden_interval_
    assert low <= 150 - truth[rows].sum() <= high
    model.fit(X, y | (reviewed == 1), reviewed=reviewed, review_chances=chances)
    assert (model.n_hidden_interval_, model.level_) == ((low, high), "review")
    assert not np.isin(model.review_sample(120)[0], rows).any()
    for wrong, message in [(chance, "review_chances has shape"), (100 * chances, "review_chances has")]:
        with pytest.raises(pm.ModelError, match=message):
            model.fit(X, y, reviewed=reviewed, review_chances=wrong)


@pytest.mark.parametrize("prior", ["auto", 0.6])
def test_the_lift_is_right_where_the_level_is_not(prior):
    X, y, _ = gaussians(500, 3000, prior=0.05, shift=0.5)
    model = PUClassifier(kernel="linear", prior=prior, random_state=0).fit(X, y)
    X, _, truth = gaussians(0, 100_000, prior=0.05, shift=0.5, seed=1)
    lifts = np.interp(model.decision_function(X), *model.lift_curve_)
    for band in np.split(np.argsort(lifts), [50_000, 90_000]):
        assert lifts[band].mean() == pytest.approx(truth[band].mean() / 0.05, rel=0.2)
