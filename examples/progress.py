"""A progress bar for the examples."""

import sys

WIDTH = 30


def show_progress(done: int, total: int, note: str) -> None:
    """Redraw the bar on a terminal. Elsewhere, print it at every tenth of the way."""
    filled = WIDTH * done // total
    line = f"[{'#' * filled:.<{WIDTH}}] {done}/{total} {note}"
    if sys.stdout.isatty():
        print(f"\r{line}", end="\n" if done == total else "", flush=True)
    elif 10 * done // total > 10 * (done - 1) // total:
        print(line, flush=True)
