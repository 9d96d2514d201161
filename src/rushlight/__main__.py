"""`python -m rushlight [script.py | -m module | -c code] [arguments]`: Python, with `torch` meaning Rushlight."""

from ._names.launcher import main

if __name__ == "__main__":
    main()
