import pytest
from sklearn.base import clone

from pu_models.estimators import PSVMClassifier, PSVMSelector, WarmStartSVC, WeightedSVC
from tests.estimators.tasks import three_classes

CLASSIFIERS = [
    WeightedSVC(),
    WeightedSVC("ramp"),
    PSVMClassifier(),
    WarmStartSVC(),
    WarmStartSVC(loss="hinge"),
]


@pytest.mark.parametrize("model", CLASSIFIERS, ids=repr)
def test_classifiers_take_three_classes_and_refuse_one(model):
    X, y = three_classes()
    model = clone(model).fit(X, y)
    assert model.score(*three_classes(seed=1)) > 0.95
    assert model.decision_function(X).shape == (60, 3)
    assert model.certificate_.ok
    with pytest.raises(ValueError, match="one class"):
        model.fit(X, ["a"] * 60)


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (PSVMSelector(epsilon=1, n_features_to_select=2), "epsilon and n_features_to_select"),
        (PSVMSelector(n_features_to_select=4), "n_features_to_select"),
        (PSVMClassifier(C=0), "C=0"),
        (PSVMClassifier(epsilon=-1), "epsilon"),
        (WeightedSVC(class_weight="even"), "class_weight"),
        (WeightedSVC(class_weight={"a": -1}), "class_weight"),
        (WarmStartSVC(scale=0), "scale"),
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(model, name):
    with pytest.raises(ValueError, match=name):
        model.fit(*three_classes())
