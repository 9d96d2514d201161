"""What a model costs before it runs at full speed: starting, a new shape, and exporting."""

import subprocess
import sys
import time
import warnings
from pathlib import Path

from .models import SENTENCE, Case, build
from .process import import_as_torch, seconds_of

BERT = Case("bert", (1, 16))
TOKENS = [list(range(SENTENCE.shape[1]))], [[1] * SENTENCE.shape[1]]
# Each is a whole program, whose argument is the folder of the model.
FIRST_ANSWERS = {
    "onnxruntime": f"""
import sys, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1] + "/model.onnx")
feed = dict(zip((each.name for each in session.get_inputs()), {TOKENS}))
print(session.run(None, feed)[0][0, 0, 0].item(), flush=True)
""",
    "rushlight": f"""
import sys, rushlight as torch
model = torch.jit.load(sys.argv[1] + "/frozen.pt")
print(model(*map(torch.tensor, {TOKENS}))[0, 0, 0].item(), flush=True)
""",
}


def first_answer(engine: str, folder: Path) -> tuple[float, float]:
    """The seconds until a new process prints a number of the answer, and that number."""
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, "-c", FIRST_ANSWERS[engine], folder], stdout=subprocess.PIPE) as process:
        assert process.stdout
        answer = float(process.stdout.readline())
        return time.perf_counter() - start, answer


def new_shape_seconds(folder: Path) -> float:
    """By how much the first call with a new length outlasts later ones: the median of several lengths."""
    import rushlight as torch

    model = torch.jit.load(folder / "frozen.pt")

    def extra(length: int) -> float:
        tokens = torch.ones(1, length, dtype=torch.int64)
        first, *later = (seconds_of(lambda: model(tokens, tokens)) for _ in range(4))
        return first - min(later)

    extra(BERT.shape[1])
    return sorted(map(extra, range(5, 12)))[3]


def export_seconds(library: str) -> float:
    """That of a process's first export, which loads the exporter."""
    import_as_torch(library)
    import torch

    warnings.simplefilter("ignore")
    model, inputs = build(BERT)
    return seconds_of(lambda: torch.export.export(model, inputs))
