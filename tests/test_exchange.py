"""Memory shared with NumPy, and through DLPack."""

import ctypes
import gc
import os
import sys
import weakref

import numpy as np
import pytest
import torch

import rushlight
from tests.compare import on_both
from tests.table import ALL

NUMPY_DTYPES = "bool uint8 int8 int16 int32 int64 uint16 uint32 uint64 float16 float32 float64 complex64 complex128"


@pytest.mark.parametrize("dtype", NUMPY_DTYPES.split())
@pytest.mark.parametrize("share", [rushlight.from_numpy, rushlight.from_dlpack, rushlight.as_tensor])
def test_arrays_share_memory_both_ways(dtype, share):
    array = np.zeros((3, 4), dtype)
    tensor = share(array[::-1, 1::2])
    tensor[0, 1] = 1
    assert (tensor.dtype, tensor.stride(), array[2, 3]) == (getattr(rushlight, dtype), (-4, 2), 1)
    tensor.numpy()[2, 0] = 1
    assert array[0, 1] == 1 and np.count_nonzero(array) == 2


@pytest.mark.parametrize("dtype", ALL)
def test_dlpack_with_pytorch(dtype):
    theirs = torch.zeros(2, 3, dtype=getattr(torch, dtype)).t()
    ours = rushlight.from_dlpack(theirs)
    ours[2, 0] = 1
    torch.from_dlpack(ours)[0, 1] = 1
    torch.from_dlpack(rushlight.utils.dlpack.to_dlpack(ours))[1, 1] = 1
    assert ours.tolist() == theirs.tolist() == [[0, 1], [0, 1], [1, 0]]


def test_negative_strides_are_exported_as_a_copy():
    assert torch.from_dlpack(rushlight.arange(3)[::-1]).tolist() == [2, 1, 0]
    with pytest.raises(BufferError):
        rushlight.arange(3)[::-1].__dlpack__(copy=False)


def test_a_capsule_is_used_once_and_frees_its_memory():
    array = np.ones(3)
    alive = weakref.ref(array)
    capsule, unused = (rushlight.to_dlpack(rushlight.from_numpy(array)) for _ in range(2))
    tensor = rushlight.from_dlpack(capsule)
    with pytest.raises(RuntimeError):
        rushlight.from_dlpack(capsule)
    del array, capsule, unused
    assert alive() is not None and tensor.tolist() == [1, 1, 1]
    del tensor
    gc.collect()
    assert alive() is None


def test_read_only_memory_is_copied_on_the_first_write():
    frozen = bytes(4)
    tensor = rushlight.from_numpy(np.frombuffer(frozen, np.uint8))
    tail = tensor[2:]
    tensor += 7
    assert (tail.tolist(), frozen) == ([7, 7], bytes(4))


def read_only(array):
    array.flags.writeable = False
    return array


def dlpack_flags(tensor, **options):
    capsule = tensor.__dlpack__(max_version=(1, 0), **options)
    pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    package = pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")
    return ctypes.c_uint64.from_address(package + 24).value


def test_dlpack_says_what_is_read_only_and_what_is_a_copy():
    array, is_read_only, is_copied = read_only(np.ones(3)), 1, 2
    frozen, plain = rushlight.from_numpy(array), rushlight.ones(3)
    assert (dlpack_flags(frozen), dlpack_flags(frozen, copy=False)) == (is_read_only, is_read_only)
    assert (dlpack_flags(plain), dlpack_flags(plain, copy=False)) == (0, 0)
    assert dlpack_flags(frozen, copy=True) == dlpack_flags(plain, copy=True) == dlpack_flags(plain[::-1]) == is_copied
    exported = np.from_dlpack(frozen[1:])
    assert np.shares_memory(exported, array) and not exported.flags.writeable
    with pytest.raises(BufferError, match="read-only"):
        frozen.__dlpack__(copy=False)
    with pytest.raises(BufferError, match="only as a copy"):
        rushlight.from_dlpack(plain[::-1], copy=False)
    imported = rushlight.from_dlpack(array, copy=False)
    assert imported.data_ptr() == array.ctypes.data
    assert (imported.add_(1).tolist(), array.tolist()) == ([2, 2, 2], [1, 1, 1])


WRITABLE_EXPORTS = [
    rushlight.Tensor.numpy,
    np.asarray,
    lambda tensor: torch.from_dlpack(tensor.__dlpack__()),
    lambda tensor: torch.from_dlpack(rushlight.to_dlpack(tensor)),
]


@pytest.mark.parametrize("export", WRITABLE_EXPORTS)
def test_a_writable_export_of_read_only_memory_shares_with_the_tensor_alone(export):
    tensor = rushlight.from_numpy(array := read_only(np.zeros(3)))
    exported = export(tensor)
    exported[0], tensor[1] = 5, 6
    assert (tensor.tolist(), exported.tolist(), array.tolist()) == ([5, 6, 0], [5, 6, 0], [0, 0, 0])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux says which file an address is mapped to")
@pytest.mark.parametrize("is_removed", [False, True])
@pytest.mark.parametrize("export", WRITABLE_EXPORTS)
def test_a_writable_export_of_a_read_only_map_copies_only_what_is_written(export, is_removed, tmp_path):
    np.save(path := tmp_path / "a.npy", np.arange(1_000_000).reshape(1000, 1000))
    array = np.load(path, mmap_mode="r")
    if is_removed:
        os.remove(path)
    tensor, before = rushlight.from_numpy(array[1:]), rushlight._core.held_bytes()
    export(tensor[6])[0] = -1
    assert rushlight._core.held_bytes() - before < 1000
    assert (tensor[6, :2].tolist(), tensor[-1, -1], array[7, 0]) == ([-1, 7001], 999_999, 7000)


def test_a_conversion_leaves_read_only_memory_where_it_is():
    tensor = rushlight.from_numpy(array := read_only(np.zeros(3)))
    assert np.array(tensor).flags.writeable and np.asarray(tensor, "f4").flags.writeable
    assert tensor.data_ptr() == array.ctypes.data


@pytest.mark.parametrize("make", ["tensor", "as_tensor", "asarray"])
def test_the_bytes_of_an_untyped_storage_are_reinterpreted(make):
    for dtype in "float32", "int16", "uint8", None:
        on_both(
            lambda torch, dtype=dtype: getattr(torch, make)(
                torch.tensor([1.0, 2.0]).untyped_storage(), dtype=dtype and getattr(torch, dtype)
            )
        )
    source, make = rushlight.tensor([1.0, 2.0]), getattr(rushlight, make)
    for storage in source.untyped_storage(), source.storage():
        made = make(storage, dtype=source.dtype)
        assert made.equal(source) and (made.data_ptr() == source.data_ptr()) == (make is not rushlight.tensor)
    with pytest.raises(ValueError, match="7 bytes"):
        make(rushlight.UntypedStorage(7), dtype=source.dtype)


def test_the_size_of_a_storage_counts_its_bytes():
    tensor = rushlight.ones(1000)
    assert 4000 <= sys.getsizeof(tensor.untyped_storage()) < 4200 and 4000 <= sys.getsizeof(tensor.storage()) < 4200


@pytest.mark.filterwarnings("ignore:TypedStorage is deprecated")
@pytest.mark.parametrize("kind", ["untyped_storage", "storage"])
def test_an_assignment_to_a_storage_works_or_raises(kind):
    ours, theirs = getattr(rushlight.ones(2), kind)(), getattr(torch.ones(2), kind)()
    names = {name for name in dir(theirs) if not name.startswith("__") and not callable(getattr(theirs, name))}
    for name in names - {"dtype", "_untyped_storage"}:
        with pytest.raises(AttributeError):
            setattr(ours, name, None)
    if kind == "storage":
        ours.dtype, ours._untyped_storage = rushlight.int16, rushlight.UntypedStorage([1, 0, 2, 0])
        assert ours.tolist() == [1, 2]


def test_two_tensors_over_one_array_are_seen_to_overlap():
    array = np.arange(4.0).reshape(2, 2)
    rushlight.from_numpy(array).add_(rushlight.from_numpy(array[0]))
    assert array.tolist() == [[0, 2], [2, 4]]


def test_what_cannot_be_shared_raises():
    for call, error in [
        (lambda: rushlight.from_numpy([1]), TypeError),
        (lambda: rushlight.from_numpy(np.array(["a"])), TypeError),
        (lambda: rushlight.from_numpy(np.ones(2, ">f4")), ValueError),
        (lambda: rushlight.from_numpy(np.ones(2, "f4,u1")["f0"]), ValueError),
        (lambda: rushlight.ones(1).bfloat16().numpy(), TypeError),
        (lambda: rushlight.ones(1, device="meta").numpy(), TypeError),
        (lambda: rushlight.ones(1, requires_grad=True).__dlpack__(), BufferError),
    ]:
        with pytest.raises(error):
            call()
    assert rushlight.tensor(np.ones(2, ">f4")).tolist() == [1, 1]


def test_a_mapped_file_changes_only_if_it_is_shared(tmp_path):
    name = str(tmp_path / "numbers")
    rushlight.from_file(name, True, 3, dtype=rushlight.int16).copy_(rushlight.arange(3))
    assert rushlight.from_file(name, size=2, dtype=rushlight.int16).add_(5).tolist() == [5, 6]
    assert np.fromfile(name, np.int16).tolist() == [0, 1, 2]
    with pytest.raises(RuntimeError, match="6 bytes"):
        rushlight.from_file(name, size=2)


def test_a_product_with_an_array_of_another_dtype_is_promoted():
    on_both(lambda torch: torch.ones(2, 3) @ np.ones((3, 2)))


def test_a_tensor_of_pytorch_is_data_and_no_operand():
    theirs = torch.arange(3.0)
    assert rushlight.as_tensor(theirs).data_ptr() == rushlight.asarray(theirs).data_ptr() == theirs.data_ptr()
    copied = rushlight.tensor(theirs)
    assert copied.tolist() == [0, 1, 2] and copied.data_ptr() != theirs.data_ptr()
    with pytest.raises(TypeError, match="belongs to PyTorch"):
        rushlight.sum(theirs)
