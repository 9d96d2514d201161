"""Runs a PyTorch program on Rushlight and the double: `python -m tests.cuda.double script.py`."""

from rushlight._names.launcher import main
from tests.cuda.double import install

install()
main()
