"""The table that a command's flags describe."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass

from pu_models.backend.registry import why_unavailable
from pu_models.tables.columns.cells import is_plain
from pu_models.tables.columns.style import Clues
from pu_models.tables.messages import InputError, Notes, quoted
from pu_models.tables.reading.opening import open_table
from pu_models.tables.table import Request, Table


@dataclass(frozen=True)
class Source:
    """An opened table, with the columns that ``--id``, ``--drop`` and ``--show`` name."""

    table: Table
    id: str | None
    dropped: Sequence[str]
    shown: Sequence[str]
    clues: Clues

    @classmethod
    def open(cls, arguments: Namespace, wanted: Sequence[str], notes: Notes) -> "Source":
        """Open ``arguments.file``, whose header has the columns ``wanted``."""
        if arguments.solver != "auto" and (reason := why_unavailable(arguments.solver)):
            raise InputError(reason)
        wanted = [*wanted, arguments.id] if arguments.id else wanted
        request = Request(wanted, arguments.sep, arguments.encoding, arguments.sheet, arguments.header_row)
        table = open_table(arguments.file, request, notes)
        types = {single_column(table, name, "--type"): kind for name, kind in arguments.types}
        kept = [table.find(name, "--keep") for name in arguments.keep]
        return cls(
            table,
            None if arguments.id is None else single_column(table, arguments.id, "--id"),
            [name for given in arguments.drop for name in _named(table, given, "--drop")],
            [
                single_column(table, name, "--show")
                for given in arguments.show
                for name in _named(table, given, "--show")
            ],
            Clues(table.form, arguments.decimal, arguments.date_order, arguments.zone, types, kept),
        )

    def describing(self, answer: str, flag: str) -> list[str]:
        """The columns that may be learnt from, if ``answer`` is the label or the target."""
        if answer == self.id or answer in self.dropped:
            raise InputError(f"{quoted(answer)} is given to both {flag} and --id or --drop. Give it to one.")
        spoken_for = {answer, self.id, *self.dropped}
        return [name for name in self.table.columns if name not in spoken_for]


def single_column(table: Table, wanted: str, flag: str) -> str:
    """The table's name for a label, target or id column."""
    name = table.find_single(wanted, flag)
    if not is_plain(kind := table.schema.field(name).type):
        raise InputError(f"The column {quoted(name)} holds {kind}, but {flag} needs single values.")
    return name


def _named(table: Table, given: str, flag: str) -> list[str]:
    names = [given] if table.index.matches(given) else given.split(",")
    return [table.find(name, flag) for name in names]
