"""Time and peak memory of ``pu-models rank`` on 30 mixed columns: ``python -m benchmarks.rank_scale``.

CSV files of 100,000 and 1,000,000 rows by default. ``--parquet ROWS`` runs rank and predict on a folder of
Parquet files, and ``--cluster`` repeats both on two local Dask workers. Each run is a process of its own,
timed from start to exit.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

BLOCK_ROWS = 100_000
COMMAND = [sys.executable, "-c", "import sys; from pu_models.cli.main import main; sys.exit(main())"]
# By default Dask has glibc hand each freed array back to the system, to be faulted in again page by page.
WORKER_ALLOCATOR = {"MALLOC_TRIM_THRESHOLD_": "134217728", "MALLOC_MMAP_THRESHOLD_": "33554432"}
RANK = ["rank", "--prior", "auto", "--label", "bought"]


def is_positive(ids: np.ndarray) -> np.ndarray:
    return ids % 10 == 0


def block(start: int) -> pa.Table:
    """An id, 18 numbers (6 heavy-tailed, 3 with gaps), 8 texts, 2 dates; one positive in five is marked."""
    random, ids = np.random.default_rng(start), np.arange(start, start + BLOCK_ROWS)
    positive = is_positive(ids)
    columns = {"id": np.char.zfill(ids.astype(str), 10)}
    for place in range(18):
        values = random.normal(size=BLOCK_ROWS) + 0.9 * positive * (place % 2)
        values = (np.exp(2 * values + 5) if place < 6 else values).round(4)
        columns[f"number_{place}"] = pa.array(values, mask=random.random(BLOCK_ROWS) < 0.1 * (place >= 15))
    for place, levels in enumerate([2, 3, 4, 6, 8, 12, 50, 2000]):
        codes = (levels * random.random(BLOCK_ROWS) ** (1 + positive * (place % 2))).astype(int)
        columns[f"text_{place}"] = pa.array([f"kind {level}" for level in range(levels)]).take(codes)
    columns["joined"] = np.datetime64("2015-01-01") + random.integers(3000, size=BLOCK_ROWS)
    columns["seen"] = np.datetime64("2022-01-01T00:00:00") + random.integers(10**8, size=BLOCK_ROWS)
    columns["bought"] = pa.array(np.ones(BLOCK_ROWS, int), mask=ids % 50 != 0)
    return pa.table(columns)


def write(path: Path, rows: int) -> None:
    starts = range(0, rows, BLOCK_ROWS)
    if path.suffix == ".csv":
        with pyarrow.csv.CSVWriter(path, block(0).schema) as writer:
            for start in starts:
                writer.write_table(block(start))
    else:
        path.mkdir()
        for start in starts:
            pq.write_table(block(start), path / f"part-{start}.parquet")


def in_own_process(function, *arguments):
    """A child starts with its parent's peak memory, so the parent must never hold a table."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def quality(path: Path) -> tuple[float, float]:
    """The true AUC of a result's scores, and its expected finds over the positives among its rows."""
    result = pq.read_table(path, columns=["id", "score", "probability"])
    positive = is_positive(result["id"].cast(pa.int64()).to_numpy())
    ranked = positive[np.argsort(-result["score"].to_numpy())]
    return np.cumsum(ranked)[~ranked].mean() / ranked.sum(), result[
        "probability"
    ].to_numpy().sum() / positive.sum()


def measure(title: str, words: list, path: Path, rows: int) -> float:
    """Print one row of the table, and return the seconds."""
    output = path.with_name("result.parquet")
    started = time.perf_counter()
    with subprocess.Popen([*COMMAND, *words, path, "--id", "id", "-o", output, "--overwrite"]) as process:
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    if status:
        raise SystemExit(f"{title} failed on {path.name}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    size = sum(file.stat().st_size for file in (path.iterdir() if path.is_dir() else [path]))
    auc, finds = in_own_process(quality, output)
    form = "Parquet" if path.is_dir() else "CSV"
    print(
        f"| {title} | {rows:,} | {form}, {size / 1e9:.2f} GB | {seconds:.0f} s "
        f"| {usage.ru_utime + usage.ru_stime:.0f} s | {peak / 1e9:.2f} GB | {auc:.3f} | {finds:.2f} |",
        flush=True,
    )
    return seconds


@contextmanager
def local_scheduler():
    from distributed import LocalCluster

    os.environ.update(WORKER_ALLOCATOR)
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        memory_limit="1GB",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
    ) as cluster:
        yield cluster.scheduler_address


def text_files(folder: Path) -> None:
    seconds = []
    for rows in (100_000, 1_000_000):
        in_own_process(write, path := folder / f"{rows}.csv", rows)
        seconds.append(measure("`rank`", RANK, path, rows))
    print(f"\nTen times the rows take {seconds[1] / seconds[0]:.1f} times as long.")


def parquet_folder(folder: Path, rows: int, on_cluster: bool) -> None:
    in_own_process(write, path := folder / "parts", rows)
    commands = [[*RANK, "--save", folder / "model.pum"], ["predict", folder / "model.pum"]]
    for words in commands:
        measure(f"`{words[0]}`", words, path, rows)
    if on_cluster:
        with local_scheduler() as address:
            for words in commands:
                measure(f"`{words[0]} --scheduler`", [*words, "--scheduler", address], path, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parquet", metavar="ROWS", type=int, help="a multiple of 100,000")
    parser.add_argument("--cluster", action="store_true", help="with --parquet: also on two workers of 1 GB")
    arguments = parser.parse_args()
    print("| command | rows | input | time | CPU time | peak memory | true AUC | expected / true finds |")
    print("|---|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        if arguments.parquet:
            parquet_folder(Path(folder), arguments.parquet, arguments.cluster)
        else:
            text_files(Path(folder))


if __name__ == "__main__":
    main()
