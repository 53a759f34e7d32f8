"""Run the programs of a page in the working directory: ``python pages.py PAGE``.

Its ``python`` blocks share one namespace, and a ``text`` block straight after one is what that must print.
In a ``console`` block, each line after a prompt must succeed. This file needs no test tool, so that it also
runs where only the package is installed.
"""

import contextlib
import io
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

BLOCK = re.compile(
    r"(?<!<!-- not run -->\n)^```(python|console)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.M | re.S
)


def run(page, names):
    text = page.read_text("utf-8")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    for block in BLOCK.finditer(text):
        language, code, shown = block.groups()
        if language == "console":
            for command in re.findall(r"^\$ (.*)", code, re.M):
                subprocess.run(command, shell=True, check=True, env={**os.environ, "PATH": path})
            continue
        lines_above = "\n" * text.count("\n", 0, block.start(2))
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile(lines_above + code, page, "exec"), names)
        print(printed.getvalue(), end="")
        assert shown in (None, printed.getvalue()), f"{page} shows instead:\n{shown}"


def run_in(folder, path):
    """A page or a program, for a process of its own. Its output goes to ``output.txt``."""
    os.chdir(folder)
    with open("output.txt", "w") as file:
        for descriptor in (1, 2):
            os.dup2(file.fileno(), descriptor)
    if path.suffix == ".py":
        runpy.run_path(str(path), run_name="__main__")
    else:
        run(path, {"__name__": "__main__"})


if __name__ == "__main__":
    run(Path(sys.argv[1]), {"__name__": "__main__"})
