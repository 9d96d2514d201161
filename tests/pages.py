"""Runs the code on a page of the manual."""

import contextlib
import io
import re
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def blocks_in(text):
    """The language and the text of each fenced block."""
    return re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL)


def run_page(page):
    """Run the Python in this Markdown as `train.py` in the working directory, and return the program's names.

    Each `text` block must be what the code before it prints.
    """
    blocks = blocks_in(page)
    Path("train.py").write_text("".join(text for kind, text in blocks if kind == "python"))
    names, done = {"__name__": "__main__"}, 0
    for kind, text in blocks:
        if kind == "python":
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                exec(compile("\n" * done + text, "train.py", "exec"), names)
            done += text.count("\n")
        elif kind == "text":
            assert printed.getvalue() == text, f"it should say:\n{printed.getvalue()}"
    return names
