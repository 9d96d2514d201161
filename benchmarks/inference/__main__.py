"""Times inference beside ONNX Runtime, OpenVINO and llama.cpp, and prints their time over ours."""

import argparse
import math
import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np

from . import costs, language, models
from .engines import ENGINES
from .process import Process, best_seconds

FILES = Path(__file__).parents[2] / "build-inference"
MEAN_TARGET, WORST_TARGET = 1.1, 0.9
MOST_NEW_SHAPE_SECONDS, EXPORT_TARGET = 0.01, 5
# By title: our work, and the least share of llama.cpp's speed.
LANGUAGE = {
    "smollm2 prompt": (language.prompt, 1),
    "smollm2 exported step": (language.exported_step, 1),
    "smollm2 generate": (language.generate, 0.5),
}
# Of the largest value. bfloat16 activations have eight bits, and llama.cpp keeps its own in float32.
FLOAT32_TOLERANCE, BFLOAT16_TOLERANCE = 1e-3, 5e-2


def files_of(name: object, process: Process, write: Callable[..., None], *arguments: Any) -> Path:
    """The folder that `write` fills, on the first run only."""
    folder = FILES / str(name)
    if not folder.exists():
        FILES.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=FILES) as scratch:
            process.call(write, *arguments, Path(scratch))
            Path(scratch).rename(folder)
    return folder


def files_of_cases(cases: Sequence[models.Case]) -> list[Path]:
    with Process() as process:
        return [files_of(case, process, models.write_files, case) for case in cases]


def check_agreement(title: str, answer: Any, expected: Any, tolerance: float) -> None:
    error = np.abs(answer - expected).max() / np.abs(expected).max() if answer.shape == expected.shape else math.inf
    if not error <= tolerance:
        sys.exit(f"the results for {title} differ by {error:.2g} of the largest")


def time_frozen(folder: Path, rounds: int) -> tuple[float, bool]:
    """The faster peer's time over ours, and whether we took less memory than ONNX Runtime."""
    with ExitStack() as stack:
        processes = [stack.enter_context(Process()) for _ in ENGINES]
        for process, engine in zip(processes, ENGINES, strict=True):
            answer, title = process.load(engine, folder), f"{folder.name} under {engine.__name__}"
            check_agreement(title, answer, np.load(folder / "expected.npy"), FLOAT32_TOLERANCE)
        times, peaks = best_seconds(processes, rounds), [each.peak_mebibytes() for each in processes]
    ratio = min(times[:-1]) / times[-1]
    columns = [*(f"{each * 1e3:12.2f}" for each in times), f"{ratio:7.2f}x", *(f"{each:6.0f}" for each in peaks)]
    print(f"  {folder.name:34}", *columns, flush=True)
    return ratio, peaks[-1] < peaks[0]


def check_frozen(cases: Sequence[models.Case], rounds: int) -> bool:
    folders = files_of_cases(cases)
    print(
        f"{'frozen, in float32: ms':36}", *(f"{each.__name__:>12}" for each in ENGINES), "   ratio     peak MiB of each"
    )
    ratios, are_smaller = zip(*(time_frozen(folder, rounds) for folder in folders), strict=True)
    mean, worst = geometric_mean(ratios), min(ratios)
    print(f"mean {mean:.2f}x (target {MEAN_TARGET}x), worst {worst:.2f}x (target {WORST_TARGET}x)")
    print(f"less memory than ONNX Runtime in {sum(are_smaller)} of {len(cases)} cases", flush=True)
    return mean >= MEAN_TARGET and worst >= WORST_TARGET and all(are_smaller)


def check_language(titles: Sequence[str], rounds: int) -> bool:
    with Process() as process:
        folder, passes = files_of("smollm2", process, language.write_files), True
    with Process() as plain, Process() as flash, Process() as ours:
        for title in titles:
            work, target = LANGUAGE[title]
            is_prompt, answer = work is language.prompt, ours.load(work, folder)
            expected, _ = (each.load(language.llama_cpp, folder, is_prompt, each is flash) for each in (plain, flash))
            if work is language.generate:
                # Near ties may go either way, but each token must be about the best by llama.cpp's logits too.
                logits = plain.call(language.logits_along, folder, answer[:-1].tolist())
                logits[:, language.END_OF_TEXT] = -math.inf
                answer, expected = logits[np.arange(len(logits)), answer[1:]], logits.max(1)
            check_agreement(title, answer, expected, BFLOAT16_TOLERANCE)
            count = language.PROMPT_TOKENS if is_prompt else language.NEW_TOKENS
            *theirs, own = (count / each for each in best_seconds((plain, flash, ours), rounds))
            ratio = own / max(theirs)
            print(
                f"{title}, tokens/s: {max(theirs):.1f} against {own:.1f}, {ratio:.2f}x (target {target}x)", flush=True
            )
            passes &= ratio >= target
    return passes


def check_first_answer(rounds: int) -> bool:
    (folder,) = files_of_cases([models.SENTENCE])
    runs = [[costs.first_answer(engine, folder) for engine in costs.FIRST_ANSWERS] for _ in range(rounds + 2)]
    (theirs, expected), (ours, answer) = map(min, zip(*runs, strict=True))
    check_agreement("the first answer", np.array(answer), np.array(expected), FLOAT32_TOLERANCE)
    print(
        f"first answer, ms: {theirs * 1e3:.0f} against {ours * 1e3:.0f}, {theirs / ours:.2f}x (target 1x)", flush=True
    )
    return ours <= theirs


def check_new_shape(_rounds: int) -> bool:
    with Process() as process:
        seconds = process.call(costs.new_shape_seconds, *files_of_cases([costs.BERT]))
    print(f"new shape, ms: {seconds * 1e3:.1f} (target {MOST_NEW_SHAPE_SECONDS * 1e3:.0f})", flush=True)
    return seconds < MOST_NEW_SHAPE_SECONDS


def check_export(_rounds: int) -> bool:
    with Process() as first, Process() as second:
        theirs, ours = first.call(costs.export_seconds, "torch"), second.call(costs.export_seconds, "rushlight")
    print(f"export time, s: {theirs:.2f} against {ours:.2f}, {theirs / ours:.1f}x (target {EXPORT_TARGET}x)")
    return theirs / ours >= EXPORT_TARGET


COSTS = {"first answer": check_first_answer, "new shape": check_new_shape, "export time": check_export}


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench inference", description=__doc__)
    parser.add_argument("--only", nargs="+", default=[""], help="run only what has one of these texts in its title")
    parser.add_argument("--rounds", type=int, default=3, help="how many turns each engine has")
    arguments = parser.parse_args()
    cases, titles, others = (
        [each for each in group if any(text in str(each) for text in arguments.only)]
        for group in (models.CASES, LANGUAGE, COSTS)
    )
    if not (cases or titles or others):
        parser.error(f"the titles are {', '.join(map(str, (*models.CASES, *LANGUAGE, *COSTS)))}")
    os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")
    os.environ.update(HF_HUB_DISABLE_PROGRESS_BARS="1", TRANSFORMERS_VERBOSITY="error")
    verdicts = [check_frozen(cases, arguments.rounds)] if cases else []
    verdicts += [check_language(titles, arguments.rounds)] if titles else []
    verdicts += [COSTS[title](arguments.rounds) for title in others]
    return int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main())
