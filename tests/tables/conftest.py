import argparse
from typing import NamedTuple

import pytest

from pu_models.cli.source import Source
from pu_models.cli.table_commands import register
from pu_models.cli.training import Training, prepare
from pu_models.tables.messages import Notes
from pu_models.tables.passes.workers import Workers

from .samples import parsed, text


class Run(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def rows(self):
        assert self.status == 0, self.err
        return parsed(self.out)


class Prepared(NamedTuple):
    source: Source
    training: Training
    notes: Notes

    def feature(self, name):
        return self.training.features[:, self.training.preparation.features.index(name)]


@pytest.fixture
def saved(tmp_path):
    """Writes text or bytes to a file. Its name says nothing of its form."""

    def save(content, name="table.dat"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.fixture
def command(capsys):
    """Runs pu-models in this process."""
    from pu_models.cli.main import main

    def run(*words):
        try:
            status = main([str(word) for word in words])
        except SystemExit as stop:
            status = stop.code
        return Run(status, *capsys.readouterr())

    return run


@pytest.fixture
def prepared(saved):
    """Does all that rank does before it fits."""
    parser = argparse.ArgumentParser()
    register(parser.add_subparsers())

    def run(content, *flags):
        arguments, notes = (
            parser.parse_args(["rank", str(saved(content)), "--label", "bought", *flags]),
            Notes(),
        )
        source = Source.open(arguments, [arguments.label], notes)
        return Prepared(source, prepare(source, arguments, Workers(notes)), notes)

    return run


@pytest.fixture(scope="session")
def fitted(tmp_path_factory):
    """A folder with the clean table, and the ranking, model and report of one run of rank on it."""
    from pu_models.cli.main import main

    folder = tmp_path_factory.mktemp("fitted")
    (folder / "clean.csv").write_text(text(), encoding="utf-8")
    words = ["rank", folder / "clean.csv", "--label", "bought", "--id", "customer_id"]
    words += ["-o", folder / "ranked.csv", "--save", folder / "model.pum", "--report", folder / "report.html"]
    assert main([str(word) for word in words]) == 0
    return folder
