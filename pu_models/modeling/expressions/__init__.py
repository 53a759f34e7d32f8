"""Arrays of expressions, and the scalar Pyomo expressions that are made from them."""

from . import numpy_functions

__all__ = ["numpy_functions"]  # It registers itself with the vectors.
