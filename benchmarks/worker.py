"""Serves one library's side of the benchmark: it reads requests, and answers each with a line of JSON."""

import importlib
import json
import sys
import time
import timeit
from typing import Any

ROUND_SECONDS = 0.02


def fingerprint(result: Any) -> list[float]:
    """A few numbers that two libraries agree on only if their results do."""
    if isinstance(result, tuple | list):
        return [number for part in result for number in fingerprint(part)]
    if not hasattr(result, "shape"):
        return [float(result or 0)]
    flat = result.detach().double().flatten()
    return [*result.shape, flat.abs().mean().item(), *flat[:: max(len(flat) // 7, 1)].tolist()]


def main() -> None:
    library = importlib.import_module(sys.argv[1])
    names: dict[str, Any] = {}
    for line in sys.stdin:
        request, source = json.loads(line)
        answer: Any = None
        if request == "setup":
            library.manual_seed(0)
            names = {"torch": library}
            exec(source, names)
        elif request == "check":
            library.manual_seed(0)
            answer = fingerprint(eval(source, names))
        else:
            timer = timeit.Timer(source, "import gc; gc.enable()", globals=names)
            repeats = 1
            while (elapsed := timer.timeit(repeats)) < ROUND_SECONDS:
                repeats *= 2
            answer = min(elapsed, *timer.repeat(2, repeats)) / repeats
            time.sleep(0.02)  # Lets this library's idle threads stop spinning before the other's turn.
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
