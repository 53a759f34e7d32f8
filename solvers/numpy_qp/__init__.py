"""The ``numpy`` backend: fast routes for structure that it recognises, and an interior-point method."""

from .backend import NumpyBackend

__all__ = ["NumpyBackend"]
