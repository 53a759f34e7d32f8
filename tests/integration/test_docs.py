"""The examples and the programs in the docs run, and the docs' links lead somewhere."""

import multiprocessing
import re
from pathlib import Path

import pytest

from tests.integration.pages import BLOCK, run_in

ROOT = Path(__file__).parents[2]
PAGES = sorted(
    page for folder in (".", "docs", "docs/reference", "specs") for page in (ROOT / folder).glob("*.md")
)


def name(path):
    return path.relative_to(ROOT).as_posix()


def passes(folder, path):
    """In a fork of a process that has only imported the libraries, which takes longer than most programs."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["pu_models.estimators", "pu_models.verification"])
    process = context.Process(target=run_in, args=(folder, path))
    process.start()
    process.join(900)
    process.kill()
    print((folder / "output.txt").read_text("utf-8"))
    return process.exitcode == 0


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=name)
def test_an_example_runs(example, tmp_path):
    assert passes(tmp_path, example)


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=name)
def test_a_pages_programs_run(page, tmp_path):
    assert passes(tmp_path, page)


@pytest.mark.parametrize(
    ("text", "right"),
    [
        ("```python\nprint(1)\n```\n\n```text\n1\n```\n", True),
        ("```python\nprint(1)\n```\n\n```text\n2\n```\n", False),
        ("```console\n$ exit 1\n```\n", False),
        ("<!-- not run -->\n```console\n$ exit 1\n```\n", True),
    ],
)
def test_a_wrong_output_or_a_failing_command_fails_its_page(text, right, tmp_path):
    (tmp_path / "page.md").write_text(text)
    assert passes(tmp_path, tmp_path / "page.md") == right


def test_the_gallery_shows_every_model():
    shown = re.findall(r"^ +(examples/.*)", (ROOT / "docs" / "gallery.md").read_text("utf-8"), re.M)
    assert sorted(shown) == sorted(map(name, ROOT.glob("examples/gallery/*.py")))


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_to_a_file_and_a_heading(page):
    prose = re.sub(r"^```.*?^```|`[^`\n]*`", "code", page.read_text("utf-8"), flags=re.M | re.S)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
