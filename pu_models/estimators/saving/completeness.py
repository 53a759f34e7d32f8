"""What a saved estimator must hold, so that a gap shows at `load` and not in a prediction."""

from collections.abc import Collection
from typing import Any

import numpy as np
import scipy.sparse as sp

import pu_models as pm

from ..psvm.predictors import PSVMRegressor
from ..psvm.selector import PSVMSelector
from ..pu.classifier import PUClassifier
from ..pu.forest import Forest
from ..svm.weighted import WeightedSVC


def require_complete(estimator: Any, parameters: Collection[str], fitted: dict[str, Any]) -> None:
    """Raise a ValueError unless a file's `parameters` and `fitted` attributes make a whole `estimator`."""
    if missing := set(estimator.get_params(deep=False)) - set(parameters):
        raise ValueError(f"it lacks {', '.join(sorted(missing))}")
    if not all(name.endswith("_") and name[0] != "_" for name in fitted):
        raise ValueError("its fitted attributes are not those of an estimator")
    try:
        if not isinstance(fitted["certificate_"], pm.Certificate):
            raise ValueError("its certificate_ is no certificate")
        if not isinstance(fitted["multipliers_"], dict):
            raise ValueError("its multipliers_ are no dict")
        for name, shape in _shapes(estimator, fitted).items():
            value = fitted[name]
            if np.shape(value) != shape:
                raise ValueError(f"its {name} has shape {np.shape(value)} in place of {shape}")
            entries = np.asarray(value.data if sp.issparse(value) else value)
            labels = name in ("classes_", "pos_label_", "feature_names_in_")
            if not labels and not (entries.dtype.kind in "biuf" and np.isfinite(entries).all()):
                raise ValueError(f"its {name} does not hold finite numbers")
    except KeyError as error:
        raise ValueError(f"it lacks {error.args[0]}") from None


def _shapes(estimator: Any, fitted: dict[str, Any]) -> dict[str, tuple[int, ...]]:
    """The shape that each attribute must have, given the numbers of columns, classes and centres."""
    columns = fitted["n_features_in_"]
    shapes: dict[str, tuple[int, ...]] = (
        {"feature_names_in_": (columns,)} if "feature_names_in_" in fitted else {}
    )
    if isinstance(estimator, PUClassifier) and fitted["preparation_"] is not None:
        columns = len(fitted["preparation_"].features)
    if isinstance(estimator, PSVMSelector):
        scores = shapes["intercept_"] = np.shape(fitted["intercept_"])[:1]
        weights = (*scores, columns)
        return shapes | {"support_": (columns,), "weights_": weights, "coef_": weights, "epsilon_": ()}

    scores = ()
    if not isinstance(estimator, PSVMRegressor):
        classes = 2 if isinstance(estimator, PUClassifier) else max(len(fitted["classes_"]), 2)
        shapes["classes_"], scores = (classes,), (1 if classes == 2 else classes,)
    shapes["intercept_"] = scores
    if fitted["kernel_"] == "linear" and fitted["gamma_"] is None:
        shapes["coef_"] = (*scores, columns)
    elif fitted["kernel_"] == "trees" and isinstance(estimator, PUClassifier):
        Forest(**fitted["trees_"]).check(columns)
    elif fitted["kernel_"] != "rbf" or fitted["gamma_"] is None:
        raise ValueError(f"its kernel_ is {fitted['kernel_']!r} with gamma_ {fitted['gamma_']!r}")
    if fitted["gamma_"] is not None:
        centers = np.shape(fitted["centers_"])[0]
        shapes |= {"centers_": (centers, columns), "dual_coef_": (*scores, centers), "gamma_": ()}
        optional = {"column_scale_": (columns,), "column_tails_": (2, columns)}
        shapes |= {name: shape for name, shape in optional.items() if fitted[name] is not None}
    if isinstance(estimator, PUClassifier | WeightedSVC):
        shapes["lam_"] = ()
    if isinstance(estimator, PUClassifier):
        shapes |= {"pos_label_": (), "prior_": (), "prior_interval_": (2,), "probability_slopes_": (2,)}
        optional = {"feature_means_": (columns,), "n_hidden_": (), "n_hidden_interval_": (2,)}
        optional |= {"lift_curve_": (2, *np.shape(fitted["lift_curve_"])[-1:]), "marks_are_biased_": ()}
        optional |= {} if "coef_" in shapes else {"linear_coef_": (1, columns)}
        if fitted["level_"] not in (None, "marks", "prior", "review"):
            raise ValueError(f"its level_ is {fitted['level_']!r}")
        shapes |= {name: shape for name, shape in optional.items() if fitted[name] is not None}
        shapes["assumed_prior_"] = ()
        if "cv_risk_" in fitted or "cv_auc_" in fitted:
            shapes |= {"cv_risk_": (), "cv_auc_": ()}
    return shapes
