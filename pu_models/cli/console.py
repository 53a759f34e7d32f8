"""Standard error: notes, warnings, and a progress bar when it is a terminal."""

import shutil
import sys
import threading
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from tqdm import tqdm

from pu_models.tables.messages import Notes, counted, listed
from pu_models.tables.table import Table

from .streams import tell

_QUIET_SECONDS = 0.5  # a stage shorter than this shows no bar
_TICK_SECONDS = 0.2
_MOST_WARNINGS = 20
_MOST_NAMES = 12


class _Stage:
    """A progress bar that a thread draws, so that its clock runs through one long step too."""

    def __init__(self, name: str, total: int) -> None:
        self.name, self.done = name, 0
        columns, lines = shutil.get_terminal_size()  # tqdm draws nothing on a terminal that reports no size
        self._bar = tqdm(
            desc=name[:1].upper() + name[1:],
            total=total or None,
            bar_format="{desc} {percentage:3.0f}% {bar:30} {elapsed}" if total else "{desc} {n:,} {elapsed}",
            delay=_QUIET_SECONDS,
            miniters=0,
            ncols=columns - 1,
            nrows=lines,
            leave=False,
            file=sys.stderr,
        )
        self._over = threading.Event()
        self._thread = threading.Thread(target=self._draw, daemon=True)
        self._thread.start()

    def _draw(self) -> None:
        while not self._over.wait(_TICK_SECONDS):
            self._bar.update(self.done - self._bar.n)

    def end(self) -> None:
        self._over.set()
        self._thread.join()
        self._bar.close()


class Console:
    """Holds a run's notes until ``flush``, so that a refusal stands alone."""

    def __init__(self) -> None:
        self.notes = Notes(progress=self.progress)
        self.warned: list[str] = []
        self._stage: _Stage | None = None

    def __enter__(self) -> "Console":
        return self

    def __exit__(self, *_: object) -> None:
        self._end_stage()

    def progress(self, stage: str, done: int, total: int) -> None:
        """Show that ``done`` of ``total`` steps are behind us; a total of 0 is not known."""
        if not sys.stderr.isatty():
            return
        if self._stage is None or self._stage.name != stage:
            self._end_stage()
            self._stage = _Stage(stage, total)
        self._stage.done = done

    def _end_stage(self) -> None:
        if self._stage:
            self._stage.end()
        self._stage = None

    def say(self, *lines: str) -> None:
        self._end_stage()
        for line in lines:
            tell(line)

    def introduce(self, table: Table, answer: str, summaries: Mapping[str, str]) -> None:
        """Print the table's size, a line on its label or target, and what was done with the other columns."""
        size = f"{table.name}: {counted(table.rows, 'row')}, {counted(len(table.columns), 'column')}"
        self.say(size, f"  {answer}", *_column_lines(summaries))
        self.flush()

    def flush(self) -> None:
        """Print the remarks and warnings that have gathered."""
        pending = [warning for warning in dict.fromkeys(self.notes.warnings) if warning not in self.warned]
        self.say(*self.notes.remarks, *(f"warning: {warning}" for warning in pending[:_MOST_WARNINGS]))
        if len(pending) > _MOST_WARNINGS:
            self.say(f"warning: and {len(pending) - _MOST_WARNINGS:,} more.")
        self.warned += pending
        self.notes.remarks.clear()

    @contextmanager
    def collecting_warnings(self) -> Iterator[None]:
        """Turn the estimators' Python warnings into ours."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            yield
        self.notes.warnings += [in_flags(str(warning.message)) for warning in caught]


def in_flags(message: str) -> str:
    """A message of the library, with the command's flags for its keywords.

    >>> in_flags("Only 19 columns gain weight, not n_features_to_select=50. Use solver='highs'.")
    "Only 19 columns gain weight, not --n-features 50. Use --solver 'highs'."
    """
    return message.replace("n_features_to_select=", "--n-features ").replace("solver=", "--solver ")


def by_treatment(summaries: Mapping[str, str]) -> dict[str, list[str]]:
    """The columns that share each summary, with those set aside last."""
    groups = defaultdict[str, list[str]](list)
    for name, summary in sorted(summaries.items(), key=lambda each: each[1].startswith("set aside")):
        groups[summary].append(name)
    return groups


def _column_lines(summaries: Mapping[str, str]) -> list[str]:
    """What was done with each column, in a line for each treatment."""
    groups = by_treatment(summaries)
    largest = max(groups, key=lambda summary: len(groups[summary]))
    rest = []
    if len(groups[largest]) > _MOST_NAMES and not largest.startswith("set aside"):
        count = len(groups.pop(largest))
        rest = [f"  {largest}: {'the other' if groups else 'all'} {count:,} columns"]
    return [f"  {summary}: {listed(names, 4 * _MOST_NAMES)}" for summary, names in groups.items()] + rest
