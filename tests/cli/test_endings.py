"""However a run ends, status 0 means that every file is there, and nothing else is harmed or left."""

import os
import subprocess
import sys

import pytest

from tests.tables.forms import CLEAN, FORMS
from tests.tables.samples import parsed, workbook

posix = pytest.mark.skipif(sys.platform == "win32", reason="it needs signals and limits")
OTHERS = {
    "mine.xlsx": workbook(**{"pu-models": [["row"]], "notes": [["mine"]]}),
    "one.xlsx": FORMS["xlsx"],
    "book.csv": FORMS["xlsx"],
    "text.parquet": CLEAN.encode(),
}


@pytest.mark.parametrize("flag", ["-o", "--save", "--report"])
@pytest.mark.parametrize("name", OTHERS)
def test_a_file_of_another_kind_is_not_replaced(command, saved, fitted, flag, name):
    path = saved(OTHERS[name], name)
    run = command("rank", fitted / "clean.csv", "--label", "bought", flag, path)
    assert (run.status, path.read_bytes()) == (2, OTHERS[name])
    assert "would replace a file that is not" in run.err


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.xlsx"])
def test_a_second_run_replaces_its_own_files(command, fitted, saved, tmp_path, name):
    model, page = (saved((fitted / each).read_bytes(), each) for each in ("model.pum", "report.html"))
    assert command("predict", model, fitted / "clean.csv", "-o", tmp_path / name).status == 0
    before = [path.read_bytes() for path in (model, page, tmp_path / name)]
    flags = ["--prior", 0.3, "--save", model, "--report", page, "-o", tmp_path / name]
    assert command("rank", fitted / "clean.csv", "--label", "bought", *flags).status == 0
    assert not {path.read_bytes() for path in (model, page, tmp_path / name)} & set(before)


def rank(fitted, folder, *flags, prelude="", **options):
    """rank in a process of its own, whose outputs and temporary files all go to `folder`."""
    program = f"import os, sys\nfrom pu_models.cli.main import main\n{prelude}\nsys.exit(main())"
    words = ["rank", fitted / "clean.csv", "--label", "bought", "--prior", "0.3", "--save", folder / "m.pum"]
    return subprocess.run(
        [sys.executable, "-c", program, *words, *flags], env=os.environ | {"TMPDIR": str(folder)}, **options
    )


@posix
def test_the_files_are_written_although_nobody_reads_standard_error(fitted, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    done = rank(fitted, tmp_path, "-o", tmp_path / "out.csv", stdout=writer, stderr=writer)
    os.close(writer)
    assert done.returncode == 0
    assert len(parsed((tmp_path / "out.csv").read_text())) == 128


def test_without_standard_error_the_summary_stays_out_of_the_result(command, fitted, monkeypatch):
    words = ["predict", fitted / "model.pum", fitted / "clean.csv"]
    expected = command(*words).out
    monkeypatch.setattr(sys, "stderr", None)
    assert command(*words).out == expected
    sys.stderr.close()


@posix
@pytest.mark.parametrize(
    ("mishap", "status"),
    [
        ("os.kill(os.getpid(), signal.SIGTERM)", 143),
        ("resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))", 2),
    ],
    ids=["SIGTERM", "no room"],
)
def test_a_mishap_in_the_last_file_leaves_none(fitted, tmp_path, mishap, status):
    prelude = f"""
import resource, signal, xlsxwriter
close = xlsxwriter.Workbook.close
xlsxwriter.Workbook.close = lambda book: ({mishap}, close(book))
"""
    done = rank(
        fitted, tmp_path, "-o", tmp_path / "out.xlsx", prelude=prelude, capture_output=True, text=True
    )
    assert (done.returncode, list(tmp_path.iterdir())) == (status, [])
    assert "Traceback" not in done.stderr
    assert ("out.xlsx" in done.stderr) == (status == 2)
