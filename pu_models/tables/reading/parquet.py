"""A Parquet file, or a folder of them. Only the footers are read at first; rows come part by part."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from .. import limits
from ..messages import InputError, NoRows, Notes, counted, listed, quoted
from ..names import distinct, tidy
from ..table import Table, block_rows
from .arrow import plain_cells, plain_type

PART_ROWS = 500_000  # row groups are gathered into parts of about this size


@dataclass(frozen=True)
class ParquetPart:
    """Some row groups of one file."""

    path: Path
    groups: Sequence[int]
    start: int
    rows: int
    schema: pa.Schema  # the whole table's
    stored: dict[str, str]  # the file's own name for each column
    constants: dict[str, str | None]  # columns that are empty, or stand in the path as in year=2024/

    def blocks(self, columns: Sequence[str]) -> Iterator[tuple[int, pa.Table]]:
        start, schema = self.start, pa.schema([self.schema.field(name) for name in columns])
        stored = [self.stored[name] for name in columns if name in self.stored]
        with _opened(self.path) as file:
            for batch in file.iter_batches(block_rows(len(columns)), self.groups, stored, use_threads=False):
                yield start, pa.table([self._column(batch, field) for field in schema], schema=schema)
                start += len(batch)

    def _column(self, batch: pa.RecordBatch, field: pa.Field) -> pa.Array:
        if field.name not in self.stored:
            return pa.repeat(pa.scalar(self.constants[field.name], field.type), len(batch))
        # Files may differ in their precision, and the last digits of a time or of a float decide nothing.
        is_rounded = pa.types.is_timestamp(field.type) or pa.types.is_floating(field.type)
        try:
            return plain_cells(batch[self.stored[field.name]], field.name).cast(
                field.type, safe=not is_rounded
            )
        except pa.ArrowInvalid as error:
            raise InputError(
                f"{quoted(field.name)} in {self.path} does not fit the other files ({error}). Export them "
                "with the same types."
            ) from error


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        # In nanoseconds, the 96-bit times of Spark and Hive would wrap round: 9999 to 1816.
        with pq.ParquetFile(
            path, buffer_size=1 << 18, pre_buffer=False, coerce_int96_timestamp_unit="us"
        ) as file:
            yield file
    except (pa.ArrowException, OSError, UnicodeError) as error:
        reason = " ".join(str(error).split()).rstrip(".")
        raise InputError(f"{path} cannot be read as Parquet ({reason}). Export or copy it again.") from error


def is_parquet(path: Path) -> bool:
    """Whether a path is a regular file that begins as Parquet does."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


def _files_in(folder: Path, notes: Notes) -> list[Path]:
    """A folder's Parquet files, with part-2 before part-10; markers like _SUCCESS are passed over."""
    files, others = [], []
    for path in sorted(folder.rglob("*"), key=_natural_order):
        inner = path.relative_to(folder)
        if any(step.startswith(("_", ".")) for step in inner.parts) or (
            path.is_dir() and not path.is_symlink()
        ):
            continue
        # The name counts too, so that a part which was cut short or left empty is refused, not skipped.
        if is_parquet(path) or (path.suffix.lower() == ".parquet" and not path.is_dir()):
            files.append(path)
        else:
            others.append(quoted(str(inner)))
    if others:
        notes.warnings.append(f"Left out what is not a Parquet file in {folder}: {listed(others)}.")
    if (folder / "_delta_log").exists() or (folder / ".hoodie").exists():
        notes.warnings.append(
            f"{folder} is a Delta or Hudi table, whose files may hold rows that were since changed or "
            "deleted. All were read; export the table as plain Parquet to rank only its present rows."
        )
    return files


def _natural_order(path: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))


def read_parquet(path: Path, notes: Notes) -> Table:
    """The table in a file, or in all the files of a folder one after another."""
    files = _files_in(path, notes) if path.is_dir() else [path]
    if not files:
        raise InputError(
            f"The folder {path} has no Parquet files. Name a file, or a folder of .parquet files."
        )
    footers = [_Footer(file, path) for file in files]
    schema = _common_schema(footers)
    limits.check_columns(len(schema), limits.COLUMNS, str(path))
    parts, start = [], 0
    for footer in footers:
        for groups, rows in footer.runs():
            parts.append(
                ParquetPart(
                    footer.path.resolve(), groups, start, rows, schema, footer.stored, footer.constants
                )
            )
            start += rows
    if not parts:
        raise NoRows(f"{path} has no rows of data. Export it again.")
    if path.is_dir():
        notes.remarks.append(f"Read {counted(len(files), 'Parquet file')}, in the order of their names.")
    return Table(str(path), schema, parts, "parquet")


class _Footer:
    """What one file says of itself."""

    def __init__(self, path: Path, root: Path) -> None:
        self.path = path
        with _opened(path) as file:
            fields = list(file.schema_arrow)
            self.sizes = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
        if len({field.name for field in fields}) < len(fields):
            raise InputError(f"{path} has two columns of the same name. Rename one of them.")
        names = distinct([tidy(field.name) or f"column {place}" for place, field in enumerate(fields, 1)])
        self.stored = {name: field.name for name, field in zip(names, fields, strict=True)}
        pairs = [unquote(step).split("=", 1) for step in path.relative_to(root).parts[:-1] if "=" in step]
        self.constants = {
            name: None if value == "__HIVE_DEFAULT_PARTITION__" else value
            for name, value in pairs
            if name not in self.stored
        }
        types = [plain_type(field.type) for field in fields] + [pa.string()] * len(self.constants)
        self.types = dict(zip([*names, *self.constants], types, strict=True))

    def untype_if_empty(self, names: set[str]) -> None:
        """A column with no value in this file has whatever type its writer fell back on."""
        names = {name for name in names if name in self.stored}
        with _opened(self.path) as file:
            for name in names:
                batches = file.iter_batches(columns=[self.stored[name]])
                if all(batch[0].null_count == len(batch) for batch in batches):
                    del self.stored[name]
                    self.constants[name], self.types[name] = None, pa.null()

    def runs(self) -> Iterator[tuple[list[int], int]]:
        groups, rows = [], 0
        for group, size in enumerate(self.sizes):
            groups.append(group)
            rows += size
            if rows >= PART_ROWS:
                yield groups, rows
                groups, rows = [], 0
        if rows:
            yield groups, rows


def _common_schema(footers: Sequence[_Footer]) -> pa.Schema:
    first = footers[0]
    shared = [name for name in first.types if all(name in footer.types for footer in footers)]
    for footer in footers[1:]:
        # pandas stores its index in just those files in which it is not 0, 1, 2 and so on.
        if odd := {name for name in set(first.types) ^ set(footer.types) if "__index_level_" not in name}:
            raise InputError(
                f"Only one of {first.path} and {footer.path} has {listed(map(quoted, sorted(odd)))}. "
                "Keep only the files of one table in the folder."
            )
    contested = {name for name in shared if any(each.types[name] != first.types[name] for each in footers)}
    schema = pa.schema([])
    for footer in footers:
        if contested:
            footer.untype_if_empty(contested)
        try:
            types = footer.types | {name: _coarser(footer.types[name]) for name in contested}
            own = pa.schema([(name, types[name]) for name in shared])
            schema = pa.unify_schemas([schema, own], promote_options="permissive")
        except pa.ArrowException as error:
            raise InputError(
                f"{footer.path} does not fit the files before it ({error}). Export them with the same types."
            ) from error
    return schema


def _coarser(kind: pa.DataType) -> pa.DataType:
    """Nanoseconds end in 2262, and another file may hold the year 9999."""
    return pa.timestamp("us", kind.tz) if pa.types.is_timestamp(kind) and kind.unit == "ns" else kind
