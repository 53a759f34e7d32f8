"""The examples and the Python in the docs run, and the docs' links lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("specs/*.md"))]


def code_of(page):
    blocks = re.findall(r"^(<!-- not run -->\n)?```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
    return "\n".join(block for skipped, block in blocks if not skipped)


def name(path):
    return path.relative_to(ROOT).as_posix()


def run(script, folder):
    done = subprocess.run([sys.executable, script], cwd=folder, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=name)
def test_an_example_runs(example, tmp_path):
    run(example, tmp_path)


@pytest.mark.parametrize("page", [page for page in PAGES if code_of(page)], ids=name)
def test_a_pages_python_runs(page, tmp_path):
    (script := tmp_path / "page.py").write_text(code_of(page), "utf-8")
    run(script, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_to_a_file_and_a_heading(page):
    prose = re.sub(r"^```.*?^```|`[^`\n]*`", "code", page.read_text("utf-8"), flags=re.M | re.S)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
