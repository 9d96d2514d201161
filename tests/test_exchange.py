"""Memory shared with NumPy, and through DLPack."""

import gc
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
    with pytest.raises(TypeError, match="must be a tensor"):
        rushlight.sum(theirs)
