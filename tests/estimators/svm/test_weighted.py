import numpy as np
import pytest
from sklearn.svm import SVC

from pu_models.estimators import WeightedSVC
from tests.estimators.tasks import gaussians


@pytest.mark.parametrize("class_weight", [None, "balanced", {False: 1, True: 4}])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_the_weighted_hinge_is_libsvms_classifier(kernel, class_weight):
    X, _, y = gaussians(0, 120, shift=1)
    settings = {"kernel": kernel, "gamma": 0.5, "class_weight": class_weight}
    expected = SVC(tol=1e-8, **settings).fit(X, y).decision_function(X)
    np.testing.assert_allclose(WeightedSVC(**settings).fit(X, y).decision_function(X), expected, atol=1e-2)


def test_the_ramp_ignores_far_rows_with_wrong_labels():
    X, _, y = gaussians(0, 200, prior=0.5)
    noisy = np.vstack([X, np.tile([8.0, -2, -2], (12, 1)) + X[:12] / 4]), np.r_[y, [False] * 12]
    ramp, hinge = (WeightedSVC(loss, kernel="linear").fit(*noisy).score(X, y) for loss in ("ramp", "hinge"))
    assert ramp >= hinge
    assert ramp > 0.96


def test_class_weights_go_by_the_labels_as_they_are():
    X, _, y = gaussians(0, 80, shift=1)
    digits, expected = np.where(y, "7", "3"), WeightedSVC(class_weight={True: 4}).fit(X, y)
    model = WeightedSVC(class_weight={"7": 4}).fit(X, digits)
    np.testing.assert_array_equal(model.decision_function(X), expected.decision_function(X))
    with pytest.raises(ValueError, match=r"names \[7\], but y has \['3', '7'\]"):
        WeightedSVC(class_weight={7: 4}).fit(X, digits)
