"""scikit-learn estimators, each of which fits by building a Pyomo model and solving it to a certificate."""

from .prior import PriorEstimate, PriorWarning, estimate_prior
from .psvm import PSVMClassifier, PSVMRegressor
from .pu import PUClassifier
from .saving import load, save
from .scoring import pu_scorer
from .selector import PSVMSelector
from .svm import WeightedSVC
from .warm_start import WarmStartSVC

__all__ = [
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
