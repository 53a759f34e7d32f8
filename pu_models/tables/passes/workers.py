"""Running a function on each part of a table: in this process, or on a Dask cluster."""

import logging
import os
import pkgutil
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pu_models import __version__

from ..messages import InputError, Notes
from ..table import Part, Table

Outcome = TypeVar("Outcome")
CONNECT_SECONDS = 10
WORKER_SECONDS = 120
POLL_SECONDS = 5


@dataclass(frozen=True)
class Workers:
    """Whoever does the passes over a table."""

    notes: Notes
    client: Any = None

    def map(
        self, stage: str, function: Callable[[Part], Outcome], parts: Sequence[Part]
    ) -> Iterator[Outcome]:
        """The outcome for each part, in order. Only a few exist at any time."""
        outcomes = map(function, parts) if self.client is None else self._on_cluster(function, parts)
        self.notes.progress(stage, 0, len(parts))
        for done, outcome in enumerate(outcomes, 1):
            self.notes.progress(stage, done, len(parts))
            yield outcome

    def _on_cluster(self, function: Callable[[Part], Outcome], parts: Sequence[Part]) -> Iterator[Outcome]:
        from distributed import KilledWorker
        from distributed.client import FutureCancelledError

        # Enough tasks to keep every thread busy, but not so many that outcomes pile up on the workers.
        window = 2 * max(sum(self.client.nthreads().values()), 1)
        pending: deque[Any] = deque()
        try:
            for part in parts:
                pending.append(self.client.submit(function, part, pure=False))
                if len(pending) >= window:
                    yield self._outcome(pending.popleft())
            while pending:
                yield self._outcome(pending.popleft())
        except (KilledWorker, FutureCancelledError, ImportError, RuntimeError) as error:
            raise InputError(
                f"The cluster could not do the work ({str(error).splitlines()[0]}). Its scheduler and "
                "workers need this version of pu-models, and each worker about 1 GB a thread."
            ) from error

    def _outcome(self, future: Any) -> Any:
        """Dask would wait for ever on a cluster that has lost all its workers."""
        while True:
            try:
                return future.result(timeout=POLL_SECONDS)
            except TimeoutError:
                if future.status == "error":
                    raise
                _wait_for_a_worker(self.client)


@contextmanager
def workers_for(table: Table, address: str | None, notes: Notes) -> Iterator[Workers]:
    """This process or, given its scheduler's address, a cluster."""
    if address is None:
        yield Workers(notes)
        return
    if table.form != "parquet":
        raise InputError(
            f"--scheduler is for Parquet, and {table.name} is not. Leave it out, or convert the file."
        )
    with _connect(address) as client:
        _wait_for_a_worker(client)
        _check_workers(client, Path(table.name).resolve())
        yield Workers(notes, client)


def _wait_for_a_worker(client: Any) -> None:
    try:
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except TimeoutError as error:
        address = client.scheduler.address
        raise InputError(
            f"The cluster at {address} has no workers. Start one: dask worker {address}"
        ) from error


def _check_workers(client: Any, path: Path) -> None:
    """Ask with the standard library alone: a worker dies of a task that it cannot import."""
    for worker, version in client.run(
        pkgutil.resolve_name, "pu_models:__version__", on_error="return"
    ).items():
        if version != __version__:
            found = (
                f"pu-models {version}" if isinstance(version, str) else f"no working pu-models ({version})"
            )
            raise InputError(f"The worker {worker} has {found}. Install version {__version__} there.")
    for worker, exists in client.run(os.path.exists, str(path)).items():
        if not exists:
            raise InputError(
                f"The worker {worker} does not see {path}. Put the files on a shared file system."
            )


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError(
            '--scheduler needs Dask. Run pip install ".[dask]" in a clone of pu-models.'
        ) from error
    logging.getLogger("distributed.client").setLevel(logging.ERROR)
    if not address.strip():
        raise InputError("--scheduler is empty. Give an address like tcp://127.0.0.1:8786.")
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Give the address that dask scheduler printed."
        ) from error
