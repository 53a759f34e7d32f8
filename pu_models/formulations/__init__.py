"""The catalogue of models. Each builder reads like its equation, and knows nothing of solvers."""

from .centring import warm_start_transform
from .features import gaussian_basis, psvm_normalize
from .hinge import ramp_step, weighted_hinge, weighted_ramp
from .psvm import psvm_dual, psvm_primal, psvm_selection_dual, psvm_selection_primal
from .pu import pnu_model, pu_double_hinge, pu_hinge, pu_logistic, pu_model, pu_ramp, pu_squared
from .qp import quadratic_program
from .warm_start import warm_start_svm

__all__ = [
    "gaussian_basis",
    "pnu_model",
    "psvm_dual",
    "psvm_normalize",
    "psvm_primal",
    "psvm_selection_dual",
    "psvm_selection_primal",
    "pu_double_hinge",
    "pu_hinge",
    "pu_logistic",
    "pu_model",
    "pu_ramp",
    "pu_squared",
    "quadratic_program",
    "ramp_step",
    "warm_start_svm",
    "warm_start_transform",
    "weighted_hinge",
    "weighted_ramp",
]
