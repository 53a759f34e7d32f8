"""Hypothesis strategies for each family's data, made to reach the cases that break solvers.

They reach one row, duplicate and constant columns, rank deficiency, more columns than rows, zero
weights, points on a kink, priors near 0 and 1, and scales from 1e-3 to 1e3. Each such case is
recorded as an event, which ``pytest --hypothesis-show-statistics`` counts.
"""

from .arrays import matrices
from .families import (
    HingeData,
    MulticlassData,
    PSVMData,
    PUData,
    RegressionData,
    WarmStartData,
    hinge_data,
    multiclass_data,
    psvm_data,
    pu_data,
    regression_data,
    warm_start_data,
)

__all__ = [
    "HingeData",
    "MulticlassData",
    "PSVMData",
    "PUData",
    "RegressionData",
    "WarmStartData",
    "hinge_data",
    "matrices",
    "multiclass_data",
    "psvm_data",
    "pu_data",
    "regression_data",
    "warm_start_data",
]
