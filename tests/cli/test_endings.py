"""However a run ends, status 0 means that every file is there, and nothing else is harmed or left."""

import os
import subprocess
import sys

import openpyxl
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
    assert "would replace a file that" in run.err


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.xlsx"])
def test_a_second_run_replaces_its_own_result_but_not_that_of_another_command(
    command, fitted, tmp_path, name
):
    words = ["predict", fitted / "model.pum", fitted / "clean.csv", "-o", tmp_path / name]
    assert command(*words, "--show", "name", "income", "--reasons", 1).status == 0
    before = (tmp_path / name).read_bytes()
    assert command("rank", fitted / "clean.csv", "--label", "bought", "-o", tmp_path / name).status == 2
    assert command(*words).status == 0
    assert (tmp_path / name).read_bytes() != before


def test_a_second_run_of_rank_replaces_its_own_files(command, fitted, saved):
    paths = [saved((fitted / each).read_bytes(), each) for each in ("model.pum", "report.html", "ranked.csv")]
    flags = ["--prior", 0.3, "--save", paths[0], "--report", paths[1], "-o", paths[2], "--top", 5]
    assert command("rank", fitted / "clean.csv", "--label", "bought", *flags).status == 0
    assert all(path.read_bytes() != (fitted / path.name).read_bytes() for path in paths)
    assert len(parsed(paths[2].read_text())) == 5


@pytest.mark.parametrize(
    "edit",
    [
        lambda lines: [lines[0] + ",checked", *(line + ",yes" for line in lines[1:])],
        lambda lines: [lines[0] + ",", lines[1] + ",call back", *(line + "," for line in lines[2:])],
        lambda lines: [*lines[:5], lines[5] + " (moved)", *lines[6:]],
        lambda lines: [*lines[:5], "00001,wrong,0,Ann", *lines[6:]],
        lambda lines: ["Done up to row 5", *lines],
        lambda lines: [*lines, "", "Ask Ann about the rest"],
        lambda _: CLEAN.splitlines(),
    ],
    ids=["column", "unnamed column", "shown cell", "figure", "title", "footnote", "another table"],
)
def test_a_result_that_was_worked_on_is_replaced_only_on_request(command, fitted, saved, edit):
    words = ["predict", fitted / "model.pum", fitted / "clean.csv", "--show", "name"]
    clean = command(*words).out
    path = saved(content := "\n".join(edit(clean.splitlines())), "out.csv")
    run = command(*words, "-o", path)
    assert (run.status, "--overwrite" in run.err, path.read_text("utf-8")) == (2, True, content)
    assert command(*words, "-o", path, "--overwrite").status == 0
    assert path.read_text("utf-8") == clean


def test_a_note_over_a_reason_and_a_league_table_are_not_replaced(command, fitted, saved):
    words = ["predict", fitted / "model.pum", fitted / "clean.csv", "--reasons", 3]
    path = saved(clean := command(*words).out, "out.csv")
    assert command(*words, "-o", path).status == 0
    path.write_text(clean + "99999,1,0.5,called twice,,\n", "utf-8")
    assert "something in 'reason_1'" in command(*words, "-o", path).err
    path.write_text("team,rank,score\nAjax,1,30\nPSV,2,20\n")
    assert "not a result" in command("rank", fitted / "clean.csv", "--label", "bought", "-o", path).err


def test_a_workbook_that_is_open_or_has_a_comment_is_not_replaced(command, fitted, tmp_path):
    words = ["predict", fitted / "model.pum", fitted / "clean.csv", "-o", tmp_path / "out.xlsx"]
    command(*words)
    book = openpyxl.load_workbook(words[-1])
    book.active["A2"].comment = openpyxl.comments.Comment("called", "Ann")
    book.save(words[-1])
    assert "is not as it was written" in command(*words).err
    (tmp_path / "~$out.xlsx").touch()
    assert "is open in another program" in command(*words, "--overwrite").err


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
