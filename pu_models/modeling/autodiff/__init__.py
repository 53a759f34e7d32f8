"""General smooth Pyomo expressions, compiled to functions with first and second derivatives."""

from .reader import compile_function

__all__ = ["compile_function"]
