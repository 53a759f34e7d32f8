"""Plain-text tables for the terminal."""

from __future__ import annotations

from collections.abc import Collection, Sequence


def format_table(header: Sequence[str], rows: Sequence[Sequence[str]], right: Collection[str] = ()) -> str:
    """Aligned columns under a ruled header. ``right`` names the columns of numbers."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    layout = "  ".join(
        f"{{:{'>' if name in right else '<'}{w}}}" for name, w in zip(header, widths, strict=True)
    )
    return "\n".join(layout.format(*row).rstrip() for row in (header, ["-" * w for w in widths], *rows))
