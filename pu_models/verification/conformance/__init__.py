"""The conformance kit: problems with known answers, by which one call tells whether a backend is right."""

from .kit import check_backend

__all__ = ["check_backend"]
