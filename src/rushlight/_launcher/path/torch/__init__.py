"""Importing this replaces it with Rushlight."""

from rushlight._launcher.finder import stand_in

stand_in()
