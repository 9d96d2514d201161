"""What a script raises, and what is raised about one."""

from __future__ import annotations


class Error(RuntimeError):
    """A script ran a `raise`, or failed an `assert`. The message names the exception that it meant."""

    __module__ = "rushlight.jit"


class InvalidScriptError(RuntimeError):
    """The code is not TorchScript as PyTorch prints it, or asks for what the interpreter does not offer."""

    is_located = False  # Whether the message shows the line.


def excerpt(text: str) -> str:
    """A file's text can have any length, and a message should not."""
    return text if len(text) <= 200 else f"{text[:200]}..."
