"""The ``numpy`` backend: a folder for each method, and in `backend` the choice among them."""

from .backend import NumpyBackend

__all__ = ["NumpyBackend"]
