"""The size limits. Each is checked before the work that it guards; docs/tables.md lists them."""

from .messages import InputError

TEXT_BYTES = 2 * 10**9  # unpacked; a text file or a workbook is held in memory
COLUMNS = 100_000
RANK_COLUMNS = 5_000
RANK_FEATURES = 20_000
SHEET_ROWS = 1_048_575  # an xlsx sheet's, below the header
CELL_CHARACTERS = 32_767  # an xlsx cell's


def check_bytes(size: float, name: str) -> None:
    """Refuse a text file or a workbook that unpacks to ``size`` bytes, if that is too many."""
    if size > TEXT_BYTES:
        raise InputError(
            f"{name} holds about {size / 1e9:.1f} GB, and the limit for text files and workbooks is "
            f"{TEXT_BYTES / 1e9:g} GB. Save it as Parquet, which is read piece by piece at any size."
        )


def check_features(count: int) -> None:
    """Refuse columns that make too many features to rank by."""
    if count > RANK_FEATURES:
        raise InputError(
            f"The columns make {count:,} features, and the limit is {RANK_FEATURES:,}. "
            "Leave out some columns of text with --drop."
        )


def check_columns(count: int, limit: int, name: str) -> None:
    """Refuse a table that is too wide."""
    if count > limit:
        raise InputError(f"{name} has {count:,} columns, and the limit is {limit:,}. Export fewer columns.")
