"""Checkpoints whose pickles have been tampered with, under checksums that match."""

import numpy as np

import rushlight as torch
from tests import test_sparse_saving
from tests.fuzzing.spoiling import any_answer, fuzz
from tests.test_checkpoints import assorted, loaded, rewritten, saved

PIECES = [b"J\xff\xff\xff\x7f", b"\x8a\x08" + bytes(7) + b"\x40", b"K\x00", b"2", b"0", b"R", b"b", b"s", b"\x85", b"N"]


def tampered(rng, data):
    for _ in range(rng.choice([1, 1, 2, 3])):
        at, start = rng.randrange(len(data)), rng.randrange(len(data))
        new = rng.choice([rng.randbytes(1), data[start : start + rng.randrange(20)], rng.choice(PIECES)])
        data = data[:at] + new + data[at + rng.choice([0, 1, 2, len(new)]) :]
    return data


def trial(contents, rng, describe):
    if contents.startswith(b"PK"):
        contents = rewritten(contents, lambda record, data: tampered(rng, data) if record == "data.pkl" else data)
    else:
        contents = tampered(rng, contents)
    with any_answer():
        return repr(loaded(contents))


def test_a_tampered_pickle_never_crashes_the_loader():
    quantized = torch.quantize_per_channel(torch.ones(2), torch.ones(2), torch.arange(2), 0, torch.quint8)
    values = assorted(torch) | {"dtypes": None, "quantized": quantized, "meta": torch.ones(2, device="meta")}
    values["numpy"] = [np.float32(1), np.arange(4.0).reshape(2, 2).T, np.ones(1, ">i2"), np.dtype(bool)]
    values["sparse"] = [*test_sparse_saving.assorted(torch).values()][-3:]
    files = {(name, is_zip): saved(value, is_zip=is_zip) for name, value in values.items() for is_zip in (True, False)}
    fuzz(trial, {(*name, copy): contents for name, contents in files.items() for copy in range(70)}, 0.02)


def test_a_tampered_sparse_tensor_is_refused_or_is_sound():
    def trial(contents, rng, describe):
        def spoiled(record, data):
            if record == "data.pkl" or not data:
                return tampered(rng, data) if data and rng.random() < 0.3 else data
            at = rng.randrange(len(data))
            return data[:at] + rng.choice([b"\0", b"\1", b"\2", b"\xff"]) + data[at + 1 :]

        contents = rewritten(contents, lambda record, data: spoiled(record, data) if "data" in record else data)
        found = None
        with any_answer():
            found = loaded(contents)
        # Whatever has loaded must have indices that fit its size.
        return getattr(found, "layout", torch.strided) is not torch.strided and bool(repr(found.to_sparse().coalesce()))

    files = {name: saved(value) for name, value in test_sparse_saving.assorted(torch).items()}
    fuzz(trial, {(name, copy): contents for name, contents in files.items() for copy in range(30)})
