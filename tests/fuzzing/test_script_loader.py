"""TorchScript archives whose code or pickles have been tampered with, under checksums that match."""

import io
import re
import sys
import zipfile
from pathlib import Path

import rushlight as torch
from tests.fuzzing.spoiling import any_answer, fuzz
from tests.fuzzing.test_loader import tampered

FILES = {path.name: path.read_bytes() for path in sorted(Path(__file__).parents[1].glob("scripts/*.pt"))}
WORDS = """
    None self 0 -1 9223372036854775807 nan "" [] () {} Any Tensor __class__ __dict__ _parameters CONSTANTS.c0
    torch ops __torch__ ( ) [ ] , : = . lambda
"""
# Python announces each of these before it does it.
FORBIDDEN = re.compile(r"os\.(system|exec|posix_spawn|remove|rename)|subprocess\.|socket\.|ctypes\.")


def reworded(rng, code):
    """A word gives way to another, or a line is dropped or repeated."""
    if rng.random() < 0.3:
        lines = code.splitlines(keepends=True)
        at = rng.randrange(len(lines))
        lines[at : at + 1] = rng.choice([[], [rng.choice(lines)], [lines[at]] * 2])
        return b"".join(lines)
    words = list(re.finditer(rb"\w+", code))
    old, new = rng.choice(words), rng.choice([rng.choice(words)[0], rng.choice(WORDS.split()).encode()])
    return code[: old.start()] + new + code[old.end() :]


def spoiled(rng, contents):
    with zipfile.ZipFile(io.BytesIO(contents)) as old, zipfile.ZipFile(stream := io.BytesIO(), "w") as new:
        names = [name for name in old.namelist() if name.endswith((".py", ".pkl"))]
        (chosen,) = rng.choices(names, [len(old.read(name)) for name in names])
        for name in old.namelist():
            spoil = reworded if name.endswith(".py") and rng.random() < 0.8 else tampered
            new.writestr(name, spoil(rng, old.read(name)) if name == chosen else old.read(name))
    return tampered(rng, contents) if rng.random() < 0.1 else stream.getvalue()


def refuse(event, details):
    is_writing = event == "open" and re.search("[wax+]", str(details[1])) and not str(details[0]).count("__pycache__")
    if is_writing or FORBIDDEN.match(event):
        raise SystemError(f"a script caused {event}")


def trial(contents, rng, describe, watching=[]):  # noqa: B006
    if not watching:  # This is a forked child, so the hook ends with it.
        watching.append(sys.addaudithook(refuse))
    try:
        module = torch.jit.load(io.BytesIO(spoiled(rng, contents)))
    except RuntimeError:
        return False
    with any_answer():
        repr(module), module.state_dict(), module.save_to_buffer()
        module(torch.ones(2, 3))
    return True


def test_a_tampered_script_loads_or_raises_a_runtime_error():
    assert FILES
    fuzz(trial, {(name, copy): contents for name, contents in FILES.items() for copy in range(40)}, 0.05)
