"""The default `load` takes whatever `save` wrote of tensors and plain data, and the other files that people have."""

import io
import json
import pickle
import sys
from collections import Counter, OrderedDict, defaultdict, deque

import numpy as np
import pytest
import torch

import rushlight
from rushlight.serialization import safe_globals
from tests.test_checkpoints import FORMATS, loaded, rewritten, saved

PROTOCOLS = pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))


@FORMATS
@PROTOCOLS
def test_plain_data_comes_back(protocol, is_zip):
    values = [
        b"", b"\xff" * 300, bytearray(), bytearray(b"ab"), set(), {1, (2, "a")}, frozenset({frozenset({1j})}),
        "\udc80", range(2, 10**30, 3), slice(1, None), ..., deque([1, [2]], 5), defaultdict(list, a=[1]), Counter(a=2),
        -(2**3000),
        OrderedDict(a=1), float("inf"), rushlight.channels_last, rushlight.per_tensor_symmetric, rushlight.FloatTensor,
        rushlight.sparse_coo, rushlight.nn.LazyBatchNorm1d().state_dict(),
        rushlight.__version__, rushlight.ones(2).max(0), rushlight.linalg.slogdet(rushlight.eye(1)),
    ]  # fmt: skip
    assert repr(loaded(saved(values, is_zip=is_zip, pickle_protocol=protocol))) == repr(values)


TEXT, TOKENS = "word " * 200_000, tuple(range(2000))
REPETITIVE = {
    "long strings in keys": lambda: {(at, TEXT): at for at in range(3000)},
    "a long string as the key": lambda: [{TEXT: at} for at in range(3000)],
    "long bytes in members": lambda: {(at, text) for text in [TEXT.encode()] for at in range(3000)},
    "long tuples in keys": lambda: Counter({(at, TOKENS): at for at in range(3000)}),
    "a frozenset in keys": lambda: OrderedDict({(at, kept): at for kept in [frozenset(TOKENS)] for at in range(3000)}),
    "shared values in counters": lambda: [Counter(a=shared) for shared in [list(TOKENS)] for _ in range(3000)],
    "shared members of sets": lambda: [{TOKENS, at} for at in range(3000)],
    "boards": lambda: {tuple(-1 - (at >> bit & 1) for bit in range(9)): at for at in range(512)},
    "powers of two": lambda: {2**at: at for at in range(3000)},
}


@pytest.mark.parametrize("protocol", [2, 4])
@pytest.mark.parametrize("name", REPETITIVE)
def test_repetitive_data_is_within_the_budget(name, protocol):
    value = REPETITIVE[name]()
    found = loaded(saved(value, pickle_protocol=protocol))
    assert (type(found), len(found), next(iter(found)) in value) == (type(value), len(value), True)


def test_data_as_deep_as_the_program_can_save():
    before, value = sys.getrecursionlimit(), []
    for _ in range(1200):
        value = (value,)
    sys.setrecursionlimit(10_000)
    try:
        try:
            contents = saved(value)
        except RecursionError:
            pytest.skip("this Python's pickler has a limit of its own")
        assert loaded(contents) == value
    finally:
        sys.setrecursionlimit(before)


@pytest.mark.parametrize("make", [rushlight.Tensor.clone, rushlight.nn.Parameter])
def test_attributes_may_be_shared_circular_or_named_as_methods(make):
    tensors, words = [make(rushlight.ones(1)) for _ in range(300)], dict.fromkeys(map(str, range(5000)))
    for tensor in tensors:
        tensor.words, tensor.mean = words, 0.5
    first, second = tensors[:2]
    first.twin, second.twin, first.group = second, (first,), [first]
    state = OrderedDict(enumerate(tensors))
    state.circle = circle = []
    circle.append(circle)
    first, second, *_, last = loaded(saved(state)).values()
    assert first.twin is second and second.twin[0] is first is first.group[0]
    assert (last.words is first.words, last.words == words, last.mean) == (True, True, 0.5)


class Extended(rushlight.Tensor):
    def __reduce_ex__(self, protocol):
        rebuild, arguments = super().__reduce_ex__(protocol)
        return with_unit, (rebuild, arguments, "metres")


def with_unit(rebuild, arguments, unit):
    tensor = rebuild(*arguments)
    tensor.note = unit
    return tensor


class Slotted(rushlight.Tensor):
    __slots__ = ("note",)


class Stateful(rushlight.Tensor):
    def __getstate__(self):
        return [self.note, rushlight.arange(3)]

    def __setstate__(self, state):
        self.note = state[0] if state[1].tolist() == [0, 1, 2] else None


class StatefulParameter(rushlight.nn.Parameter):
    __getstate__, __setstate__ = Stateful.__getstate__, Stateful.__setstate__


class ExtendedParameter(rushlight.nn.Parameter):
    __reduce_ex__ = lambda self, protocol: (with_unit, (*super().__reduce_ex__(protocol), "metres"))  # noqa: E731


@FORMATS
@pytest.mark.parametrize("kind", [Extended, Slotted, Stateful, StatefulParameter, ExtendedParameter])
@pytest.mark.parametrize("dtype", [rushlight.float32, rushlight.int32, rushlight.uint32])
def test_subclasses_that_choose_how_they_are_saved(dtype, kind, is_zip):
    base = rushlight.arange(4.0)
    tensor = rushlight.Tensor._make_subclass(kind, base.view(dtype)[1:])
    tensor.note = "metres"
    contents = saved([base, tensor], is_zip=is_zip)
    with safe_globals([kind, with_unit]):
        results = loaded(contents), loaded(contents, weights_only=False), pickle.loads(pickle.dumps([base, tensor]))
    for its_base, found in results:
        assert type(found) is (rushlight.nn.Parameter if kind is ExtendedParameter else kind)
        assert (found.note, found.dtype, found.tolist()) == ("metres", dtype, tensor.tolist())
        assert found.data_ptr() == its_base.data_ptr() + 4


def test_the_older_format_reads_elements_before_it_makes_objects():
    packed = rushlight.quantize_per_tensor(rushlight.tensor([0.0, 0.5, 1.0]), 0.25, 1, rushlight.quint4x2)
    assert loaded(saved(packed, is_zip=False)).tolist() == [0, 0.5, 1]
    assert loaded(saved(torch.tensor([1 + 2j]).conj(), torch, is_zip=False)).tolist() == [1 - 2j]


def numbers():
    grid = np.arange(24).reshape(2, 3, 4)
    codes = "? i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8 g c8 c16 G >i2 >f8 >c8"
    typed = [part for code in codes.split() for part in (grid.astype(code), np.dtype(code), np.ones(1, code)[0])]
    arranged = [np.asfortranarray(grid), grid.transpose(1, 0, 2), grid[:, ::-2], np.broadcast_to(1.5, (3, 2))]
    return [*typed, *arranged, np.array(7), np.empty((0, 3)), np.zeros(900), {np.int64(1): np.float32}]


@PROTOCOLS
@pytest.mark.parametrize("core", ["core", "_core"])
def test_numpy_numbers_load_as_numpy_loads_them(core, protocol):
    def respelt(record, data):
        old, new = (f"numpy.{name}.".encode() for name in ("_core", core))
        return data.replace(old, new) if protocol < 4 else data

    contents = saved(numbers(), pickle_protocol=protocol)
    for found, wanted in zip(loaded(rewritten(contents, respelt)), loaded(contents, weights_only=False), strict=True):
        assert (type(found), repr(found)) == (type(wanted), repr(wanted))
        assert getattr(found, "strides", None) == getattr(wanted, "strides", None)


@pytest.mark.parametrize("allowed", [[], [np.ndarray], [np.dtype], [np.ndarray, np.dtype, np.dtypes.Float64DType]])
def test_numpy_may_also_be_allowed_by_hand(allowed):
    with safe_globals(allowed):
        array, number = loaded(saved([np.ones(2), np.float64(0.5)], torch))
    assert (array.tolist(), number) == ([1, 1], 0.5)


class Forged:
    def __init__(self, *reduced):
        self.reduced = reduced

    def __reduce__(self):
        return self.reduced


RECONSTRUCT, BLANK, _ = np.ones(1).__reduce__()
SCALAR, FROM_BUFFER = np.float64(1).__reduce__()[0], np.ones(1).__reduce_ex__(5)[0]
DOUBLE = np.dtype("f8")


def forged_array(*state):
    return Forged(RECONSTRUCT, BLANK, (1, *state))


def forged_dtype(*state):
    return Forged(np.dtype, ("f8", False, True), (3, *state))


NOT_NUMBERS = {
    "objects": np.array([None]),
    "a dtype of objects": np.dtype(object),
    "records": np.zeros(1, "i4,f4"),
    "text": np.array(["a"]),
    "a subclass": np.ma.array([1]),
    "objects by name": Forged(SCALAR, ("O", bytes(8))),
    "the flags of objects": forged_dtype("<", None, None, None, -1, -1, 63),
    "fields": forged_dtype("|", None, ("a",), {"a": (DOUBLE, 4096)}, 8, 1, 16),
    "a subarray": forged_dtype("<", (DOUBLE, (99,)), None, None, -1, -1, 0),
    "another size": forged_dtype("<", None, None, None, 4096, 8, 0),
    "too few bytes": forged_array((2**40,), DOUBLE, False, bytes(8)),
    "a list of elements": forged_array((1,), DOUBLE, False, [1.0]),
    "negative sizes": forged_array((-1, -1), DOUBLE, False, bytes(8)),
    "no contents": Forged(RECONSTRUCT, (np.ndarray, (1000,), b"b")),
    "a short scalar": Forged(SCALAR, (DOUBLE, b"")),
    "a short buffer": Forged(FROM_BUFFER, (bytes(8), DOUBLE, (2,), "C")),
    "a buffer that is an array": Forged(FROM_BUFFER, (np.ones(8), DOUBLE, (1,), "C")),
    "a second state": Forged(FROM_BUFFER, (bytes(8), DOUBLE, (1,), "C"), (1, (1,), DOUBLE, False, bytes(8))),
    "many copies": [forged_array((10_000,), DOUBLE, False, data) for data in [bytes(80_000)] * 999],
}


@pytest.mark.parametrize("name", NOT_NUMBERS)
def test_numpy_values_that_are_not_plain_numbers_are_refused(name):
    with pytest.raises(pickle.UnpicklingError):
        loaded(saved(NOT_NUMBERS[name]))


def test_arrays_made_of_the_same_bytes_share_no_memory():
    first, second = loaded(saved([forged_array((500,), DOUBLE, False, data) for data in [bytes(4000)] * 2]))
    assert not np.shares_memory(first, second)


@pytest.mark.parametrize("weights_only", [True, False])
@pytest.mark.parametrize("form", ["device_tensor_from_cpu_tensor", "device_tensor_from_numpy", "xla_tensor"])
def test_tensors_that_were_saved_through_the_cpu(form, weights_only):
    data = torch.tensor([1, 2], dtype=torch.bfloat16) if "cpu" in form else np.array([1, 2], "f4")
    contents = saved(Forged(getattr(torch._utils, f"_rebuild_{form}"), (data, torch.bfloat16, "xla:0", True)), torch)
    for place in None, "cpu", {"xla:0": "cpu"}, lambda storage, location: storage:
        found = loaded(contents, map_location=place, weights_only=weights_only)
        assert repr(found) == "tensor([1., 2.], dtype=torch.bfloat16, requires_grad=True)"
    for place in "meta", {"xla:0": "meta"}:
        assert loaded(contents, map_location=place, weights_only=weights_only).is_meta


def safetensors(header, data=b"", padding=8):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    text += b" " * (-len(text) % 8 + padding % 8)
    return len(text).to_bytes(8, "little") + text + data


def entry(dtype="F32", shape=(1,), offsets=(0, 4)):
    return {"dtype": dtype, "shape": shape, "data_offsets": offsets}


@pytest.mark.parametrize("mmap", [False, True])
@pytest.mark.parametrize("padding", [0, 1])
def test_safetensors_files(padding, mmap, tmp_path):
    header = {
        "__metadata__": {"format": "pt"}, "flag": entry("BOOL", [], (20, 21)), "half": entry("BF16", [2], (16, 20)),
        "grid": entry("I32", [2, 2], (0, 16)), "none": entry("F64", [0, 3], (21, 21)),
    }  # fmt: skip
    contents = safetensors(header, np.arange(4, dtype="<i4").tobytes() + b"\x80\x3f\x00\xc0\x01", padding)
    (path := tmp_path / "model.safetensors").write_bytes(contents)
    found = rushlight.load(path, mmap=mmap)
    assert {name: (str(each.dtype), each.shape, each.tolist()) for name, each in found.items()} == {
        "grid": ("torch.int32", (2, 2), [[0, 1], [2, 3]]),
        "half": ("torch.bfloat16", (2,), [1, -2]),
        "flag": ("torch.bool", (), True),
        "none": ("torch.float64", (0, 3), []),
    }
    assert found["grid"].add_(1).data_ptr() % 4 == 0 and path.read_bytes() == contents
    assert all(each.is_meta for each in rushlight.load(path, "meta", mmap=mmap).values())
    assert rushlight.load(io.BytesIO(contents))["half"].tolist() == [1, -2]
    rushlight.save(found, path)
    assert rushlight.load(path)["grid"].tolist() == found["grid"].tolist() == [[1, 2], [3, 4]]


MALFORMED = {
    "a long header": (2**30).to_bytes(8, "little") + b"{}",
    "no JSON": safetensors(b"{'a': 1}"),
    "no text": safetensors(b'{"\xff": 1}'),
    "a list": safetensors([]),
    "deep JSON": safetensors(b'{"a":' + b"[" * 100_000),
    "a name twice": safetensors(b'{"a": %b, "a": %b}' % ((json.dumps(entry()).encode(),) * 2), bytes(4)),
    "no entry": safetensors({"a": 1}),
    "too few bytes": safetensors({"a": entry()}, bytes(3)),
    "too many bytes": safetensors({"a": entry()}, bytes(5)),
    "a wrong shape": safetensors({"a": entry(shape=[2])}, bytes(4)),
    "a negative shape": safetensors({"a": entry(shape=[-1, -1])}, bytes(4)),
    "a shape of floats": safetensors({"a": entry(shape=[1.0])}, bytes(4)),
    "a huge tensor": safetensors({"a": entry(shape=[2**50], offsets=[0, 2**52])}, bytes(4)),
    "an overlap": safetensors({"a": entry(), "b": entry()}, bytes(4)),
    "a gap": safetensors({"a": entry(offsets=[4, 8])}, bytes(8)),
    "an unknown dtype": safetensors({"a": entry("F31")}, bytes(4)),
    "a web page": b"<!DOCTYPE html>",
}


@pytest.mark.parametrize("name", MALFORMED)
def test_malformed_safetensors_files_are_refused(name, tmp_path):
    (tmp_path / "a.safetensors").write_bytes(MALFORMED[name])
    with pytest.raises(RuntimeError, match=r"load\(\).* safetensors"):
        rushlight.load(tmp_path / "a.safetensors")
