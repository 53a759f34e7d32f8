"""Refuse an allocation that cannot succeed, before the operating system ends the process for it."""

from pathlib import Path

from .errors import TooLargeError

_ALWAYS_FITS = 2**26  # bytes; asking the system costs more than a small solve


def available_memory() -> int:
    """Bytes that this process can still allocate, within its container's limit if it has one."""
    import psutil

    available = int(psutil.virtual_memory().available)
    try:
        limit = int(Path("/sys/fs/cgroup/memory.max").read_text())
    except (OSError, ValueError):  # no such file, or it reads "max"
        return available
    return min(available, limit - int(psutil.Process().memory_info().rss))


def require_memory(size: float, purpose: str, remedy: str = "Use fewer rows or columns") -> None:
    """Raise unless ``size`` more bytes are free for ``purpose``, a noun phrase."""
    if size > _ALWAYS_FITS and size > (available := available_memory()):
        raise TooLargeError(
            f"{purpose} needs {size / 1e9:,.1f} GB of memory, and {available / 1e9:,.1f} GB is free. "
            f"{remedy}."
        )
