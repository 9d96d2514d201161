"""Importing this replaces it with Rushlight."""

import sys

del sys.modules[__name__]  # Other threads then wait for the replacement.

import rushlight  # noqa: E402
from rushlight._names.launcher.finder import stand_in  # noqa: E402


def __getattr__(name):
    """Serves a thread that found this module before the first statement ran."""
    return getattr(rushlight, name)


stand_in()
