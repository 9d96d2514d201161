"""Exported programs whose JSON has been tampered with, under checksums that match."""

import copy
import json
import pickle

import rushlight as torch
from tests.exporting import PROGRAMS, STORED, exported, loaded, records_in, rows, saved, zipped
from tests.fuzzing.spoiling import FLOATS, INTEGERS, any_answer, fuzz

ODD = [None, True, "", "a.b", "__class__", "x\n", [], {}, [[]], {"as_none": True}, {"as_int": -1}, *FLOATS]


def places(value):
    """Each list or dict in it, with each of its keys."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def tamper(rng, value):
    everywhere = list(places(value))
    for holder, key in rng.choices(everywhere, k=rng.choice([1, 1, 2])):
        try:
            old, way = holder[key], rng.random()
        except LookupError:
            continue
        if way < 0.1:
            del holder[key]
        elif way < 0.25:
            holder[key] = copy.deepcopy(rng.choice(ODD))
        elif type(old) is int:
            holder[key] = rng.choice([*INTEGERS, old + 1])
        elif type(old) is str and way < 0.5:
            at, start = rng.randrange(len(old) + 1), rng.randrange(len(old) + 1)
            holder[key] = old[:at] + old[start : start + rng.randrange(20)] + old[at + rng.randrange(3) :]
        else:  # What stands under the same key elsewhere often makes sense here too.
            alike = [each[key] for each, other in everywhere if other == key and (type(key) is str and key in each)]
            holder[key] = copy.deepcopy(rng.choice(alike or [old]))


def trial(records, rng, describe):
    name = rng.choice(["models/model.json"] * 4 + [name for name in records if name.endswith("config.json")])
    tamper(rng, value := json.loads(records[name]))
    try:
        program = loaded(zipped(records | {name: json.dumps(value)}))
    except (RuntimeError, pickle.UnpicklingError):  # Any other exception is a finding.
        return False
    with any_answer():
        str(program)
        saved(program)
    with any_answer():
        return bool(program.module()(rows(torch, 6)) is not None)


def test_a_tampered_program_is_refused_or_runs():
    files = {path.stem: path.read_bytes() for path in sorted(STORED.iterdir())}
    files |= {name: saved(exported(torch, PROGRAMS[name](torch))) for name in ("arguments", "sizes", "containers")}
    fuzz(trial, {(name, copy): records_in(contents) for name, contents in files.items() for copy in range(40)})
