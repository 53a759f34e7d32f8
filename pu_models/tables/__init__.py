"""Tables as people keep them: reading files, turning columns into features, and writing results."""

from .loading import read_table
from .messages import TableWarning

__all__ = ["TableWarning", "read_table"]
