"""Programs written against the user docs of commits 79bc4b8 and be2e15f keep working, unedited."""

import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize("program", sorted(Path(__file__).parent.glob("programs/*.py")), ids=lambda p: p.stem)
def test_a_program_runs(program, tmp_path):
    done = subprocess.run(
        [sys.executable, program], cwd=tmp_path, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stdout + done.stderr
