import socket
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pu_models.tables.columns.labels import Labels
from pu_models.tables.messages import InputError, Notes
from pu_models.tables.passes import ordering, sampling, workers
from pu_models.tables.reading.opening import open_table
from pu_models.tables.table import Request

from .samples import HEADER, ROWS, typed

TABLE = pa.table(list(zip(*typed(), strict=True)), names=HEADER)


def split(folder, table, pieces):
    folder.mkdir()
    (folder / "_SUCCESS").touch()
    edges = np.linspace(0, len(table), pieces + 1).astype(int)
    for piece in range(pieces):
        pq.write_table(
            table[edges[piece] : edges[piece + 1]], folder / f"part-{piece}.parquet", row_group_size=97
        )
    return folder


@pytest.fixture
def folder(tmp_path):
    return split(tmp_path / "parts", TABLE, 12)


def opened(path):
    return open_table(path, Request(), Notes())


def test_a_folder_ranks_as_one_file_does_even_through_many_buckets(
    command, folder, fitted, tmp_path, monkeypatch
):
    monkeypatch.setattr(ordering, "BUCKET_ROWS", 25)
    run = command("rank", folder, "--label", "bought", "--id", "customer_id", "--report", tmp_path / "r.html")
    assert run.out == (fitted / "ranked.csv").read_text(encoding="utf-8")


def test_a_table_longer_than_the_sample_is_ranked_in_full(command, folder, monkeypatch):
    monkeypatch.setattr(sampling, "MOST_ROWS", 80)
    run = command("rank", folder, "--label", "bought", "--id", "customer_id")
    assert sorted(row["customer_id"] for row in run.rows) == sorted(row[0] for row in ROWS if not row[-1])
    assert "a random sample of" in run.err


def test_the_sample_is_bounded_keeps_every_rare_mark_and_ignores_the_split(tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "MOST_ROWS", 200)
    table = pa.table({"place": np.arange(5000), "mark": np.arange(5000) % 100 == 0})
    labels, here = Labels("mark", {"yes": 50, "no": 4950}, frozenset(["yes"])), workers.Workers(Notes())
    one, many = (
        sampling.draw(opened(split(tmp_path / str(pieces), table, pieces)), ["place", "mark"], here, labels)
        for pieces in (1, 7)
    )
    assert one.rows.tolist() == many.rows.tolist() == many.cells["place"].to_pylist()
    assert set(range(0, 5000, 100)) <= set(one.rows)
    assert len(one.rows) - 50 == pytest.approx(200, abs=4 * 200**0.5)


def test_ties_do_not_crowd_one_bucket_and_keep_the_order_of_the_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(ordering, "BUCKET_ROWS", 100)
    rows, scores = np.arange(1000), np.random.default_rng(0).integers(2, size=1000).astype(float)
    ranking = ordering.Ranking(tmp_path, 1000, scores[::3], rows[::3])
    ranking.fill(
        pa.table({"row": rows[at : at + 70], "score": scores[at : at + 70]}) for at in range(0, 1000, 70)
    )
    assert max(map(len, ranking)) < 150
    assert pa.concat_tables(ranking)["row"].to_pylist() == sorted(rows, key=lambda row: -scores[row])


def test_folder_names_like_region_equals_north_are_a_column(command, fitted, tmp_path):
    pq.write_to_dataset(TABLE, tmp_path / "hive", partition_cols=["region"])

    def scores(path):
        rows = command("predict", fitted / "model.pum", path, "--id", "customer_id").rows
        return {row["customer_id"]: row["score"] for row in rows}

    assert scores(tmp_path / "hive") == scores(fitted / "clean.csv")


def test_files_may_differ_in_column_order_and_in_number_types(tmp_path):
    pq.write_table(pa.table({"a": [1], "b": [None]}), tmp_path / "1.parquet")
    pq.write_table(pa.table({"b": ["x"], "a": [2.5]}), tmp_path / "2.parquet")
    blocks = [block for part in opened(tmp_path).parts for _, block in part.blocks(["a", "b"])]
    assert pa.concat_tables(blocks).to_pydict() == {"a": [1, 2.5], "b": [None, "x"]}


@pytest.mark.parametrize("stranger", [TABLE.drop(["age"]), TABLE.set_column(2, "age", TABLE["name"])])
def test_a_file_of_another_table_is_named(folder, stranger):
    pq.write_table(stranger, folder / "stranger.parquet")
    with pytest.raises(InputError, match=r"stranger\.parquet.*age"):
        opened(folder)


def test_parts_are_known_by_content_and_other_files_are_named(folder):
    (folder / "part-3.parquet").rename(folder / "part-3.parquet.gzip")
    (folder / "late.csv").write_text("age\n30\n")
    (folder / "_delta_log").mkdir()
    notes = Notes()
    assert open_table(folder, Request(), notes).rows == len(ROWS)
    assert "'late.csv'" in notes.warnings[0]
    assert "Delta" in notes.warnings[1]


def test_a_part_left_empty_is_refused(folder):
    (folder / "part-3.parquet").write_bytes(b"")
    with pytest.raises(InputError, match=r"part-3\.parquet cannot be read"):
        opened(folder)


@pytest.fixture
def cluster(request, monkeypatch):
    """Worker threads or, where a test asks for them, processes."""
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(workers, "POLL_SECONDS", 0.1)
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=getattr(request, "param", False),
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
    ) as cluster:
        yield cluster


@pytest.mark.parametrize("cluster", [True], indirect=True, ids=["processes"])
def test_a_cluster_does_the_passes_and_gives_the_same_rows(command, folder, fitted, cluster):
    flags = ["--id", "customer_id", "--scheduler", cluster.scheduler_address]
    ranked = command("rank", folder, "--label", "bought", *flags)
    predicted = command("predict", fitted / "model.pum", folder, *flags)
    assert ranked.out == (fitted / "ranked.csv").read_text(encoding="utf-8")
    assert predicted.rows == command("predict", fitted / "model.pum", fitted / "clean.csv", *flags[:2]).rows
    # Three passes for rank and two for predict, over twelve files.
    assert cluster.scheduler.n_tasks == 5 * 12


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda patch: patch.setattr("pu_models.__version__", "0.0.1"), "has pu-models 0.0.1"),
        (lambda patch: patch.delattr("pu_models.__version__"), "has no working pu-models"),
    ],
    ids=["older", "missing"],
)
def test_a_worker_without_this_version_is_named(folder, cluster, monkeypatch, spoil, message):
    spoil(monkeypatch)
    with pytest.raises(InputError, match=message), workers_on(cluster, opened(folder)):
        pass


def workers_on(cluster, table):
    return workers.workers_for(table, cluster.scheduler_address, Notes())


def test_a_worker_that_does_not_see_the_folder_is_named(folder, cluster):
    table = opened(folder)
    folder.rename(folder.with_name("elsewhere"))
    with pytest.raises(InputError, match=r"does not see .*parts"), workers_on(cluster, table):
        pass


def test_a_cluster_that_loses_all_its_workers_ends_the_run(folder, cluster, monkeypatch):
    table = opened(folder)
    with workers_on(cluster, table) as remote:
        monkeypatch.setattr(workers, "WORKER_SECONDS", 0.3)
        for worker in list(cluster.workers.values()):
            cluster.sync(worker.close)
        with pytest.raises(InputError, match="has no workers"):
            sampling.count_labels(table, "bought", [], remote)


def test_a_scheduler_that_does_not_answer_is_one_message(command, folder, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(workers, "CONNECT_SECONDS", 0.3)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # held, but not listening
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        run = command("rank", folder, "--label", "bought", "--scheduler", address)
    assert (run.status, len(run.err.splitlines())) == (2, 1)
    assert f"No Dask scheduler answers at {address}" in run.err


def test_without_dask_the_message_names_the_extra(command, folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "[dask]" in command("rank", folder, "--label", "bought", "--scheduler", "unused").err
