"""scikit-learn estimators, each of which fits by building a Pyomo model and solving it to a certificate."""

from .from_model import ModelClassifier, ModelRegressor
from .psvm.predictors import PSVMClassifier, PSVMRegressor
from .psvm.selector import PSVMSelector
from .pu.classifier import PUClassifier, estimate_prior
from .pu.prior import PriorEstimate, PriorWarning
from .pu.scoring import pu_scorer
from .saving.archive import load, save
from .svm.warm_start import WarmStartSVC
from .svm.weighted import WeightedSVC

__all__ = [
    "ModelClassifier",
    "ModelRegressor",
    "PSVMClassifier",
    "PSVMRegressor",
    "PSVMSelector",
    "PUClassifier",
    "PriorEstimate",
    "PriorWarning",
    "WarmStartSVC",
    "WeightedSVC",
    "estimate_prior",
    "load",
    "pu_scorer",
    "save",
]
