"""The ``ipopt`` backend."""

from .backend import IpoptBackend

__all__ = ["IpoptBackend"]
