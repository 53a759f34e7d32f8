"""Property tests for formulations, ours or a user's own, and conformance checks for backends."""

from . import strategies
from .assertions import assert_backends_agree, assert_kkt, assert_strong_duality
from .atom_checks import check_atom
from .claims import check_claims
from .conformance import check_backend
from .matching import assert_matches
from .report import Check, Report

__all__ = [
    "Check",
    "Report",
    "assert_backends_agree",
    "assert_kkt",
    "assert_matches",
    "assert_strong_duality",
    "check_atom",
    "check_backend",
    "check_claims",
    "strategies",
]
