"""Time and peak memory of ``pu-models rank`` on 30 mixed columns: ``python -m benchmarks.rank_scale``.

CSV files of 100,000 and 1,000,000 rows by default; ``--parquet ROWS`` ranks a folder of Parquet files.
Each run is a process of its own, timed from start to exit.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

BLOCK_ROWS = 100_000
COMMAND = [sys.executable, "-c", "import sys; from pu_models.cli.main import main; sys.exit(main())"]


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
    """The true AUC of a ranking, and its expected finds over the hidden positives."""
    result = pq.read_table(path, columns=["id", "probability"])
    hidden = is_positive(result["id"].cast(pa.int64()).to_numpy())
    auc = np.cumsum(hidden)[~hidden].mean() / hidden.sum()
    return auc, result["probability"].to_numpy().sum() / hidden.sum()


def measure(path: Path, rows: int) -> float:
    """Print one row of the table, and return the seconds."""
    in_own_process(write, path, rows)
    output = path.with_name("ranked.parquet")
    started = time.perf_counter()
    with subprocess.Popen(
        [*COMMAND, "rank", path, "--label", "bought", "--id", "id", "-o", output]
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    if status:
        raise SystemExit(f"rank failed on {path.name}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    size = sum(file.stat().st_size for file in (path.iterdir() if path.is_dir() else [path]))
    auc, finds = in_own_process(quality, output)
    form = "Parquet folder" if path.is_dir() else "CSV"
    print(
        f"| {rows:,} | {form}, {size / 1e9:.2f} GB | {seconds:.0f} s | {peak / 1e9:.2f} GB "
        f"| {auc:.3f} | {finds:.2f} |",
        flush=True,
    )
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parquet", metavar="ROWS", type=int, help="a multiple of 100,000")
    arguments = parser.parse_args()
    print("| rows | input | time | peak memory | true AUC | expected finds / hidden positives |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        if arguments.parquet:
            measure(Path(folder) / "parts", arguments.parquet)
        else:
            small, large = (measure(Path(folder) / f"{rows}.csv", rows) for rows in (100_000, 1_000_000))
            print(f"\nTen times the rows take {large / small:.1f} times as long.")


if __name__ == "__main__":
    main()
