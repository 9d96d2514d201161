"""Files that are damaged, absurd or of another kind, and saves that fail."""

import bz2
import gzip
import io
import os
import pickle
import resource
import sys
import zipfile

import numpy as np
import pytest
import torch

import rushlight
from tests.isolation import findings
from tests.test_checkpoints import FORMATS, loaded, rewritten, saved


@pytest.mark.parametrize("writer", [rushlight, torch])
def test_no_changed_byte_gives_wrong_values(writer):
    contents = saved({"a": writer.arange(4.0), "b": 7}, writer)
    refused = 0
    for at in range(len(contents)):
        try:
            found = loaded(contents[:at] + bytes([contents[at] ^ 1 << at % 8]) + contents[at + 1 :])
        except RuntimeError:
            refused += 1
        else:
            assert repr(found) == "{'a': tensor([0., 1., 2., 3.]), 'b': 7}"
    assert refused > 200


@FORMATS
def test_every_truncation_raises(is_zip):
    contents = saved([rushlight.arange(4.0)], is_zip=is_zip)
    for length in range(1, len(contents)):
        with pytest.raises((RuntimeError, pickle.UnpicklingError)):
            loaded(contents[:length])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [(b"K\x05\x85", b"K\x06\x85", "outside"), (b"K\x01\x85", b"K\x02\x85", "outside"),
     (b"QK\x00", b"QK\x01", "outside"), (b"K\x01\x85", b"J\xff\xff\xff\xff\x85", "strides"),
     (b"K\x05t", b"J\xff\xff\xff\x7ft", "has 20")],
)  # fmt: skip
def test_geometry_is_checked_against_the_data(old, new, message):
    with pytest.raises(RuntimeError, match=message):
        loaded(rewritten(saved(rushlight.ones(5)), lambda _, data: data.replace(old, new)))


def test_a_file_cannot_alter_a_dtype():
    def with_state(name, data):
        return data[:-1] + b"}X\x08\0\0\0itemsizeK\x01sb." if name == "data.pkl" else data

    with pytest.raises(pickle.UnpicklingError, match="state of a dtype"):
        loaded(rewritten(saved(rushlight.float32), with_state))
    assert rushlight.float32.itemsize == 4


def number(value):
    return pickle.dumps(value, 2)[2:-1]


def calling(name, arguments):
    return b"c" + "\n".join(name.rsplit(".", 1)).encode() + b"\n(" + arguments + b"tR"


HUGE = (2**40).to_bytes(8, "little")
LONG_TENSOR = calling(
    "torch._utils._rebuild_meta_tensor_no_storage", b"ctorch\nfloat32\n" + number(2**40) + b"\x85K\x00\x85\x89"
)
MANY = b"](" + b"".join(map(number, range(3000))) + b"eq\x00"
DOUBLING_LISTS = b"]q\x00" + b"0](h\x00h\x00eq\x00" * 90
RIVALS = [number(at * sys.hash_info.modulus) for at in range(1, 5000)]
ABSURD_PICKLES = {
    "zeros": calling("builtins.bytearray", number(2**40)),
    "a long bytearray": b"\x96" + HUGE,
    "long bytes": b"\x8e" + HUGE,
    "a long frame": b"\x95" + b"\xff" * 7 + b"\x7f",
    "an empty tensor": calling("torch.Tensor", number(1000)),
    "an empty storage": calling("torch.FloatStorage", number(1000)),
    "an empty storage by NEWOBJ": b"ctorch.storage\nUntypedStorage\nK\x09\x85\x81",
    "an empty tensor by INST": b"(K\x09itorch\nTensor\n",
    "an empty tensor at second hand": calling("torch._tensor._rebuild_from_type_v2", b"ctorch\nTensor\n2K\x09\x85N"),
    "deep lists": b"]" * 3000 + b"a" * 2999,
    "a deep key": b"})" + b"\x85" * 2000 + b"Ns",
    "a doubling key": b"})" + b"2\x86" * 90 + b"Ns",
    "a doubling member": b"\x8f()" + b"2\x86" * 90 + b"\x90",
    "a doubling name of a device": calling("torch.device", DOUBLING_LISTS),
    "a doubling reference": DOUBLING_LISTS + b"Q",
    "many copies": MANY + calling("builtins.set", b"h\x00") * 3000,
    "a long key used often": number(2**800_000) + b"q\x00}" + b"h\x00Ns" * 1000,
    "keys with one hash": b"}(" + b"N".join(RIVALS) + b"Nu",
    "members with one hash": calling("builtins.frozenset", b"(" + b"".join(RIVALS) + b"l"),
    "a set of a long tensor": calling("builtins.set", LONG_TENSOR),
    "a long tensor as a pair": calling("collections.OrderedDict", LONG_TENSOR + b"\x85"),
    "a long tensor as arguments": b"cbuiltins\nset\n" + LONG_TENSOR + b"R",
    "a write to a tensor": LONG_TENSOR + b"K\x00K\x00s",
    "tuples with one hash": b"}(" + b"\x85N".join(RIVALS * 2) + b"\x85Nu",
    "a list of a long range": calling("builtins.list", calling("builtins.range", number(2**40))),
    "a size of a long range": calling("torch.Size", calling("builtins.range", number(2**40))),
    "a deque of a long tensor": calling("collections.deque", LONG_TENSOR),
    "results from a long tensor": calling("torch.return_types.max", LONG_TENSOR),
    "a filled defaultdict": calling("collections.defaultdict", b"N" + LONG_TENSOR),
    "an empty typed tensor": calling("torch.FloatTensor", number(1000)),
    "an empty array": calling("numpy.ndarray", number(1000)),
    "attributes for a layout": calling(
        "torch._tensor._rebuild_from_type_v2",
        b"ctorch.serialization\n_get_layout\nctorch\nTensor\nVtorch.strided\n\x85}V_name\nVother\ns",
    ),
    "a replaced method of a tensor": LONG_TENSOR + b"}Vsize\ncbuiltins\nset\nsb",
    "a tensor's interface": LONG_TENSOR + b"}V__array_interface__\n}sb",
    "a tensor's data": LONG_TENSOR + b"N}Vdata\n" + LONG_TENSOR + b"s\x86b",
    "a tensor's gradient dtype": LONG_TENSOR + b"}V_grad_dtype\nK\x01sb",
    "a replaced method": calling("collections.OrderedDict", b"") + b"}Vitems\ncbuiltins\nset\nsb",
}


@pytest.mark.parametrize("name", ABSURD_PICKLES)
def test_absurd_pickles_are_refused(name, tmp_path):
    absurd, older = b"\x80\x02" + ABSURD_PICKLES[name] + b".", saved(None, is_zip=False)
    (tmp_path / "zip").write_bytes(
        rewritten(saved(None), lambda record, data: absurd if record == "data.pkl" else data)
    )
    (tmp_path / "older").write_bytes(older.replace(b"\x80\x02N.", absurd))

    def trial(form, describe):
        with pytest.raises((pickle.UnpicklingError, EOFError, RuntimeError)):
            rushlight.load(tmp_path / form)

    assert findings(trial, ["zip", "older"][: 1 + (len(absurd) < 200)], must_finish=True) == []


def test_a_lazily_negated_tensor_of_any_size_takes_only_its_storage():
    lazy = torch.tensor([1 + 2j]).conj().imag.expand(2**40)
    assert loaded(saved(lazy, torch))[-1] == -2


@pytest.mark.parametrize("record", ["data.pkl", "byteorder", "data/0"])
@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
def test_zip_bombs_are_refused_unopened(record, method):
    bomb = rewritten(saved(rushlight.ones(2)), lambda name, data: b"(" * 2**21 if name == record else data, method)
    with pytest.raises(RuntimeError, match=r"would unpack|should have 8 bytes|unknown method"):
        loaded(bomb)


@pytest.mark.parametrize("mmap", [False, True])
def test_a_record_cannot_claim_more_than_the_file_holds(mmap, tmp_path):
    contents = bytearray(saved(rushlight.ones(5)))
    sizes = contents.rindex(b"PK\x01\x02") + 20
    for start in sizes + 4, sizes:
        contents[start : start + 4] = (2**31).to_bytes(4, "little")
        (tmp_path / "a").write_bytes(contents)
        with pytest.raises(RuntimeError, match=r"claims? 21474\d+ bytes"):
            rushlight.load(tmp_path / "a", mmap=mmap)


@pytest.mark.parametrize("name", ["_import_module", "_operator", "__getattr__", "distributed", "max.__init__"])
def test_only_results_are_found_among_the_named_results(name):
    contents = rewritten(
        saved(None), lambda record, data: data.replace(b"N.", b"ctorch.return_types\n%b\n." % name.encode())
    )
    with pytest.raises((AttributeError, pickle.UnpicklingError)):
        loaded(contents)


def written_by(write, value):
    write(file := io.BytesIO(), value)
    return file.getvalue()


OTHER_KINDS = {
    "Git LFS": lambda: b"version https://git-lfs.github.com/spec/v1",
    "safetensors": lambda: b'\x02\0\0\0\0\0\0\0{"',
    "plain pickle": lambda: pickle.dumps([1]),
    "HTML": lambda: b"\n<!DOCTYPE html>",
    "web page": lambda: b"\xef\xbb\xbf<head><title>404",
    "XML": lambda: b'<?xml version="1.0"?><Error>',
    "JSON": lambda: b'{"error": "not found"}',
    "gzip": lambda: gzip.compress(saved(1)),
    "bzip2": lambda: bz2.compress(saved(1)),
    "zeros": lambda: bytes(4096),
    "numpy.load": lambda: written_by(np.save, np.ones(2)),
    "holds .*arr_0.npy": lambda: written_by(np.savez, np.ones(2)),
    "TorchScript": lambda: torch.jit.trace(torch.nn.ReLU(), torch.ones(1)).save_to_buffer(),
    "file is empty": lambda: b"",
    "begins with b'hello'": lambda: b"hello",
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", OTHER_KINDS)
def test_other_kinds_of_file_are_named(name):
    with pytest.raises(EOFError if "empty" in name else RuntimeError, match=name):
        loaded(OTHER_KINDS[name]())


@FORMATS
def test_a_full_disk_or_a_failed_pickle_leaves_the_old_file(is_zip, tmp_path):
    path, new = tmp_path / "model.pt", rushlight.ones(5000)
    rushlight.save("old", path)
    size = len(saved(new, is_zip=is_zip))

    def trial(room, describe):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, size))
        with pytest.raises(OSError, match="File too large"):
            rushlight.save(new, path, _use_new_zipfile_serialization=is_zip)

    assert findings(trial, [*range(0, size, 997), size - 1], must_finish=True) == []
    with pytest.raises((pickle.PicklingError, AttributeError)):
        rushlight.save(lambda: None, path)
    assert (rushlight.load(path), os.listdir(tmp_path)) == ("old", ["model.pt"])
