"""The examples and the programs in the docs run, and the docs' links lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.integration.pages import BLOCK

ROOT = Path(__file__).parents[2]
PAGES = sorted(
    page for folder in (".", "docs", "docs/reference", "specs") for page in (ROOT / folder).glob("*.md")
)
RUNNER = Path(__file__).with_name("pages.py")


def name(path):
    return path.relative_to(ROOT).as_posix()


def run(folder, *command):
    return subprocess.run([sys.executable, *command], cwd=folder, capture_output=True, text=True, timeout=900)


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=name)
def test_an_example_runs(example, tmp_path):
    done = run(tmp_path, example)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=name)
def test_a_pages_programs_run(page, tmp_path):
    done = run(tmp_path, RUNNER, page)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("text", "passes"),
    [
        ("```python\nprint(1)\n```\n\n```text\n1\n```\n", True),
        ("```python\nprint(1)\n```\n\n```text\n2\n```\n", False),
        ("```console\n$ exit 1\n```\n", False),
        ("<!-- not run -->\n```console\n$ exit 1\n```\n", True),
    ],
)
def test_a_wrong_output_or_a_failing_command_fails_its_page(text, passes, tmp_path):
    (tmp_path / "page.md").write_text(text)
    assert (run(tmp_path, RUNNER, "page.md").returncode == 0) == passes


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
