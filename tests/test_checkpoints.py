"""`save` and `load`: both ways with PyTorch, and on the files of earlier releases."""

import argparse
import copy
import io
import os
import pickle
import subprocess
import sys
import tempfile
import zipfile
from collections import Counter, OrderedDict
from pathlib import Path

import numpy as np
import pytest
import torch

import rushlight
from tests.compare import assert_same

FIXTURES = Path(__file__).parent / "checkpoints"
DTYPES = "bool uint8 uint16 uint32 uint64 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64 complex128"
DIRECTIONS = [(rushlight, rushlight), (rushlight, torch), (torch, rushlight)]
FORMATS = pytest.mark.parametrize("is_zip", [True, False])


def saved(value, library=rushlight, is_zip=True, **options):
    file = io.BytesIO()
    library.save(value, file, _use_new_zipfile_serialization=is_zip, **options)
    return file.getvalue()


def loaded(contents, library=rushlight, **options):
    return library.load(io.BytesIO(contents), **options)


def assorted(library, is_zip=True):
    """The fixtures hold this too, so it must not change."""
    base = library.arange(12.0)
    noted = library.nn.Parameter(base[:2], requires_grad=False)
    noted.note = "kept"
    dtypes = [name for name in DTYPES.split() if is_zip or name not in ("uint16", "uint32", "uint64")]
    return {
        "dtypes": OrderedDict((name, library.arange(3).to(getattr(library, name))) for name in dtypes),
        "views": [base, base.view(3, 4).t(), base[5::3], base[7], base[1:2].expand(2, 3), base[:0]],
        "leaves": (library.ones(2, requires_grad=True), library.nn.Parameter(library.ones(1, 2)), noted),
        "plain": [None, 2**70, 1j, "text", b"\xff", {1}, Counter("aab"), library.Size([2]), library.float16],
        "places": [library.device("cuda", 1), library.strided],
    }


def assert_is_assorted(found, library, is_zip=True):
    wanted = assorted(library, is_zip)
    assert repr(found) == repr(wanted)
    assert [view.stride() for view in found["views"]] == [view.stride() for view in wanted["views"]]
    assert (type(found["leaves"][1]), found["leaves"][2].note) == (library.nn.Parameter, "kept")
    found["views"][0].add_(1)
    assert (found["views"][3].item(), found["leaves"][2][0].item()) == (8, 1)


@FORMATS
@pytest.mark.parametrize(("writer", "reader"), DIRECTIONS)
def test_everything_comes_back(writer, reader, is_zip):
    assert_is_assorted(loaded(saved(assorted(writer, is_zip), writer, is_zip), reader), reader, is_zip)


@pytest.mark.parametrize("protocol", [-1, *range(1, pickle.HIGHEST_PROTOCOL + 1)])
@pytest.mark.parametrize(("writer", "reader"), DIRECTIONS)
def test_every_pickle_protocol(writer, reader, protocol):
    contents = saved(assorted(writer), writer, pickle_protocol=protocol)
    assert_is_assorted(loaded(contents, reader, weights_only=reader is rushlight), reader)


@pytest.mark.parametrize(("writer", "reader"), DIRECTIONS)
def test_mapped_files_are_never_written(writer, reader, tmp_path):
    path = tmp_path / "mapped.pt"
    writer.save(assorted(writer), path)
    for _ in range(2):
        assert_is_assorted(reader.load(path, mmap=True), reader)
    assert reader.load(path, mmap=True)["views"][0].data_ptr() % 64 == 0


def test_a_mapped_file_can_be_saved_over(tmp_path):
    rushlight.save(rushlight.arange(5000), tmp_path / "a")
    mapped = rushlight.load(tmp_path / "a", mmap=True)
    for value in mapped, mapped[:2].clone():
        rushlight.save(value, tmp_path / "a")
        assert rushlight.load(tmp_path / "a").equal(value) and mapped[-1] == 4999


@pytest.mark.parametrize(("name", "is_zip"), [("0.1-assorted.pt", True), ("0.1-assorted-older.pt", False)])
def test_files_from_earlier_releases_load(name, is_zip):
    assert_is_assorted(rushlight.load(FIXTURES / name), rushlight, is_zip)


def test_a_whole_model_and_optimizer_from_an_earlier_release_load():
    model, optimizer, scheduler, inputs, outputs = rushlight.load(FIXTURES / "0.1-training.pt", weights_only=False)
    model(inputs).square().sum().backward()
    optimizer.step()
    scheduler.step()
    assert_same(model(inputs), outputs)
    assert scheduler.get_last_lr() == [0.025]


@FORMATS
@pytest.mark.parametrize(("writer", "reader"), DIRECTIONS)
@pytest.mark.filterwarnings("ignore:Couldn't retrieve source")
def test_whole_objects_change_library(writer, reader, is_zip):
    nn = writer.nn
    model = nn.Sequential(nn.Linear(3, 4), nn.LayerNorm(4), nn.ReLU(), nn.Dropout(0.0), nn.Linear(4, 1))
    model.functions = [nn.functional.relu, nn.functional.gelu, writer.tanh, writer.Tensor.add]
    optimizer = writer.optim.AdamW(model.parameters())
    things = model, optimizer, writer.optim.lr_scheduler.StepLR(optimizer, 1), writer.Generator().manual_seed(5)
    if not is_zip and reader is torch:  # It would give the generator its state before that has been read.
        things = things[:3]
    twin, its_optimizer, scheduler, *generator = loaded(saved(things, writer, is_zip), reader, weights_only=False)
    assert (type(twin), type(scheduler)) == (reader.nn.Sequential, reader.optim.lr_scheduler.StepLR)
    assert twin.functions == [reader.nn.functional.relu, reader.nn.functional.gelu, reader.tanh, reader.Tensor.add]
    for library, net, stepper in (writer, model, optimizer), (reader, twin, its_optimizer):
        net(library.eye(3)).sum().backward()
        stepper.step()
    np.testing.assert_allclose(twin[4].weight.tolist(), model[4].weight.tolist(), 1e-5)
    if generator:
        assert reader.rand(2, generator=generator[0]).tolist() == writer.rand(2, generator=things[3]).tolist()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("writer", "reader"), DIRECTIONS)
def test_unusual_tensors(writer, reader):
    def unusual(library):
        values = library.tensor([0.0, 0.5, 1.0])
        quantized = [library.quantize_per_tensor(values, 0.25, 1, dtype) for dtype in (library.qint8, library.quint4x2)]
        by_channel = library.quantize_per_channel(values, values + 0.25, library.arange(3), 0, library.quint8)
        lazy = library.tensor([1 + 2j]).conj()
        return [
            library.empty(2, 3, device="meta").t(),
            quantized[0],
            quantized[1].int_repr(),
            lazy,
            lazy.clone().conj().imag,
            by_channel,
            values.max(0),
        ], quantized[1]

    found, packed = loaded(saved(unusual(writer), writer), reader, weights_only=False)
    assert (repr(found), packed.int_repr().tolist()) == (repr(unusual(reader)[0]), [0x31, 5])


@pytest.mark.parametrize("reader", [rushlight, torch])
def test_what_pytorch_cannot_save(reader):
    numbers = rushlight.ones(2)
    backward, same, bits = loaded(
        saved([rushlight.from_numpy(np.arange(3)[::-1]), numbers, numbers.view(rushlight.int32)]), reader
    )
    same.zero_()
    assert (backward.tolist(), bits.tolist(), bits.dtype) == ([2, 1, 0], [0, 0], reader.int32)


def test_pytorchs_version_loads_as_text():
    assert str(loaded(saved(torch.__version__, torch))) == str(torch.__version__)


def test_saving_and_loading_leave_tensors_resizable():
    tensor = rushlight.ones(1000)
    assert [each.resize_(2000).shape for each in (loaded(saved(tensor)), tensor)] == [(2000,)] * 2


def rewritten(contents, change, compression=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(contents)) as old, zipfile.ZipFile(file, "w", compression) as new:
        for name in old.namelist():
            new.writestr(name, change(name.partition("/")[2], old.read(name)))
    return file.getvalue()


def test_map_location():
    from_gpu = rewritten(saved(rushlight.ones(2)), lambda _, data: data.replace(b"\x03\0\0\0cpu", b"\x06\0\0\0cuda:9"))
    for place in "cpu", rushlight.device("cpu"), {"cuda:9": "cpu"}, lambda storage, location: storage:
        assert loaded(from_gpu, map_location=place).tolist() == [1, 1]
    assert loaded(from_gpu, map_location="meta").is_meta
    assert loaded(saved(rushlight.ones(2), is_zip=False), map_location="meta").is_meta
    with pytest.raises(RuntimeError, match="map_location='cpu'"):
        loaded(from_gpu)


@FORMATS
def test_saves_into_one_stream_load_in_order(is_zip):
    file = io.BytesIO()
    file.write(b"header")
    for count in range(3):
        rushlight.save(rushlight.arange(count), file, _use_new_zipfile_serialization=is_zip)
    file.seek(6)
    assert [rushlight.load(file).tolist() for _ in range(3)] == [[], [0], [0, 1]]
    with pytest.raises(EOFError, match=r"seek\(0\)"):
        rushlight.load(file)


def test_large_and_much_shared_plain_data_is_within_the_budget():
    keys = [(at, "a long name " * 9, 2**70 + at) for at in range(300)]
    circle = [keys]
    circle.append(circle)
    value = [[dict.fromkeys(keys) for _ in range(10)], set(keys), [keys] * 10_000, bytes(10**6), Counter(keys)]
    found, its_circle = loaded(saved([value, circle]))
    assert found == value and its_circle[1] is its_circle


def test_compressed_and_unsummed_files_load():
    assert loaded(rewritten(saved(rushlight.ones(2)), lambda _, data: data, zipfile.ZIP_DEFLATED)).tolist() == [1, 1]
    torch.serialization.set_crc32_options(False)
    try:
        assert loaded(saved(torch.ones(2), torch)).tolist() == [1, 1]
    finally:
        torch.serialization.set_crc32_options(True)


class Tagged(rushlight.Tensor):
    pass


@FORMATS
def test_only_what_is_allowed_is_used(is_zip, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    with pytest.raises(pickle.UnpicklingError, match=r"mkdir.*weights_only=False"):
        loaded(saved(MakesFolder(), is_zip=is_zip))
    assert not os.listdir(tmp_path)

    contents = saved([argparse.Namespace(size=3), rushlight.ones(1).as_subclass(Tagged)], is_zip=is_zip)
    with rushlight.serialization.safe_globals([argparse.Namespace, Tagged]):
        options, tagged = loaded(contents)
    assert (options.size, type(tagged)) == (3, Tagged)
    with pytest.raises(pickle.UnpicklingError, match="Namespace"):
        loaded(contents)


def test_saving_keeps_links_and_permissions(tmp_path):
    rushlight.save(1, tmp_path / "real")
    (tmp_path / "real").chmod(0o640)
    (tmp_path / "link").symlink_to("real")
    rushlight.save(2, tmp_path / "link")
    assert (rushlight.load(tmp_path / "real"), (tmp_path / "real").stat().st_mode & 0o777) == (2, 0o640)
    with pytest.raises(RuntimeError, match="does not exist"):
        rushlight.save(3, tmp_path / "missing" / "file")


def test_a_raw_stream_may_take_a_little_at_a_time():
    class Sipping(io.FileIO):
        def write(self, data):
            return super().write(data[:100])

    for is_zip in True, False:
        with tempfile.TemporaryFile() as file:
            rushlight.save(
                rushlight.arange(99), Sipping(file.fileno(), "w", False), _use_new_zipfile_serialization=is_zip
            )
            file.seek(0)
            assert rushlight.load(file).tolist() == list(range(99))


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a descriptor's path is no link")
def test_saving_to_an_open_file_that_has_no_name(tmp_path):
    with tempfile.TemporaryFile(dir=tmp_path) as file:
        rushlight.save(5, f"/dev/fd/{file.fileno()}")
        assert (rushlight.load(file), os.listdir(tmp_path)) == (5, [])


def test_names_are_the_same_while_standing_in_for_torch(tmp_path):
    program = (
        "import pickle, sys, torch; layer = torch.nn.Linear(1, 2); layer.extra = pickle.load(sys.stdin.buffer);"
        "torch.save((layer, torch.int8), sys.argv[1]); print(torch.load(sys.argv[1], weights_only=False)[0])"
    )
    command = [sys.executable, "-m", "rushlight", "-c", program, tmp_path / "a"]
    assert subprocess.check_output(command, input=pickle.dumps(torch.arange(2))).startswith(b"Linear(")
    layer, dtype = torch.load(tmp_path / "a", weights_only=False)
    assert (type(layer), layer.extra.tolist(), dtype) == (torch.nn.Linear, [0, 1], torch.int8)


@pytest.mark.filterwarnings("ignore:TypedStorage is deprecated")
def test_typed_storages():
    ours, theirs = (library.arange(4, dtype=library.int16)[1:].storage() for library in (rushlight, torch))
    assert (repr(ours), len(ours), ours[2]) == (repr(theirs), 4, 2)
    assert repr(loaded(saved(ours), torch)) == repr(loaded(saved(theirs, torch))) == repr(copy.deepcopy(ours))
    assert rushlight.FloatStorage([1, 2]).resize_(3).tolist()[:-1] == [1.0, 2.0]


@pytest.mark.parametrize("shared", [False, True])
def test_a_storage_maps_a_file(shared, tmp_path):
    path = tmp_path / "bytes"
    path.write_bytes(b"abcd")
    storage = rushlight.UntypedStorage.from_file(str(path), shared=shared, nbytes=3)
    rushlight.asarray(storage[1:3], dtype=rushlight.uint8).fill_(ord("x"))
    assert (bytes(storage.tolist()), path.read_bytes()) == (b"axx", b"axxd" if shared else b"abcd")
    with pytest.raises(RuntimeError, match="has 4 bytes"):
        rushlight.UntypedStorage.from_file(path, nbytes=5)


@pytest.mark.filterwarnings("ignore:.*WEIGHTS_ONLY_LOAD")
@pytest.mark.parametrize("options", [{}, {"weights_only": True}, {"weights_only": False}, {"pickle_module": pickle}])
@pytest.mark.parametrize(("forced", "waived"), [("1", "0"), ("YES", ""), ("on", "true"), ("0", "0"), ("y", "1")])
def test_the_environment_can_force_or_waive_weights_only(forced, waived, options, monkeypatch):
    monkeypatch.setenv("TORCH_FORCE_WEIGHTS_ONLY_LOAD", forced)
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", waived)

    def outcome(library):
        try:
            return loaded(saved(argparse.Namespace(rate=1)), library, **options)
        except (RuntimeError, pickle.UnpicklingError) as error:
            return type(error)

    assert outcome(rushlight) == outcome(torch)
