"""Devices, streams, memory, autocast and exchange with other libraries."""

import copy
import gc
import io
import pickle
import threading

import numpy as np
import pytest

import rushlight as torch
from rushlight import cuda

MIB = 1 << 20


def test_devices():
    x = torch.ones(2, device="cuda")
    assert cuda.is_available() and cuda.is_initialized() and torch.accelerator.current_accelerator().type == "cuda"
    assert (x.device, x.is_cuda, x.get_device(), cuda.current_device()) == (torch.device("cuda:0"), True, 0, 0)
    assert x.cuda() is x.to(0) is x.to("cuda:0") is x and isinstance(x, cuda.FloatTensor)
    assert torch.ones(1).type(cuda.HalfTensor).type() == "torch.cuda.HalfTensor"
    properties = cuda.get_device_properties(0)
    assert properties.name == cuda.get_device_name() != "" and properties.total_memory >= cuda.mem_get_info()[0] > 0
    assert cuda.get_device_capability() == (properties.major, properties.minor)
    with torch.device("cuda"):
        assert torch.nn.Linear(2, 2).weight.is_cuda and torch.tensor([1]).is_cuda
    assert (x * torch.tensor(3.0)).tolist() == [3, 3]
    assert (
        repr(torch.arange(2000, device="cuda")) == "tensor([   0,    1,    2,  ..., 1997, 1998, 1999], device='cuda:0')"
    )


def test_gradients_cross_devices():
    x, scale = torch.ones(3, requires_grad=True), torch.tensor(2.0, requires_grad=True)
    (x.cuda() * scale).sum().backward()
    assert x.grad.is_cpu and x.grad.tolist() == [2, 2, 2] and scale.grad.is_cpu and scale.grad.item() == 3


@pytest.mark.parametrize("fast_mode", [False, True])
def test_gradcheck(fast_mode):
    x = torch.rand(3, dtype=torch.float64, device="cuda", requires_grad=True)
    assert x.untyped_storage().is_cuda and torch.autograd.gradgradcheck(torch.sin, (x,), fast_mode=fast_mode)


def test_data_parallel_moves_its_inputs():
    model = torch.nn.DataParallel(torch.nn.PReLU())
    assert model(-torch.ones(1)).is_cuda and model(input=-torch.ones(1)).item() == -0.25


def test_a_second_gpu():
    if cuda.device_count() < 2:
        pytest.skip("there is one GPU")
    first = torch.arange(6.0, device="cuda").view(2, 3) + 1
    with cuda.device(1):
        second = first.t().to("cuda", torch.float64) * 2
    assert (str(second.device), cuda.current_device()) == ("cuda:1", 0) and second.tolist() == (2 * first.t()).tolist()
    with pytest.raises(RuntimeError, match="cuda:0 and cuda:1"):
        first + second.t()


def test_streams_and_events():
    side, start, end = cuda.Stream(), cuda.Event(enable_timing=True), torch.Event(device="cuda", enable_timing=True)
    with pytest.raises(ValueError, match="expected a cuda device"):
        torch.Event(device="meta")
    start.record()
    x = torch.ones(5000, device="cuda")
    side.wait_stream(cuda.current_stream())
    with cuda.stream(side):
        assert cuda.current_stream() == side != cuda.default_stream()
        y = x * 3
        done = side.record_event()
    done.wait()
    total = y.sum()
    end.record()
    end.synchronize()
    assert end.query() and side.query() and start.elapsed_time(end) > 0 and total.item() == 15000
    with pytest.raises(ValueError, match="enable_timing"):
        start.elapsed_time(done)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("values", [[11, 12, 13], 14])
def test_any_stream_can_read_what_a_blocking_copy_sent(values, dtype):
    side, x = cuda.Stream(), torch.tensor(values, dtype=torch.float32).to("cuda", dtype)
    with side:
        assert x.tolist() == values


def test_a_backward_pass_follows_a_forward_pass_in_another_stream():
    side, x = cuda.Stream(), torch.zeros(999, device="cuda", requires_grad=True)
    side.wait_stream(cuda.current_stream())
    with side:
        loss = (x + 1).square().sum()
    loss.backward()
    with side:
        assert (torch.zeros(999, device="cuda") + x.grad).tolist() == [2] * 999


def test_lent_memory_is_not_reused_early():
    side, x = cuda.Stream(), torch.ones(777, device="cuda")
    side.wait_stream(cuda.current_stream())
    with side:
        y = x + 1
    x.record_stream(side)
    address = x.data_ptr()
    del x
    assert torch.zeros(777, device="cuda").data_ptr() == address
    cuda.synchronize()
    assert y.tolist() == [2] * 777


def test_each_thread_has_its_own_stream():
    seen = []
    with cuda.Stream():
        thread = threading.Thread(
            target=lambda: seen.extend([cuda.current_stream(), torch.ones(3).cuda().sum().item()])
        )
        thread.start()
        thread.join()
    assert seen == [cuda.default_stream(), 3]


def test_memory_is_counted_cached_and_given_back():
    gc.collect(), cuda.empty_cache(), cuda.reset_peak_memory_stats()
    allocated, reserved = cuda.memory_allocated(), cuda.memory_reserved()
    x = torch.empty(MIB, device="cuda")
    address = x.data_ptr()
    assert cuda.memory_allocated() - allocated == cuda.memory_reserved() - reserved == 4 * MIB
    del x
    assert (cuda.memory_allocated(), cuda.max_memory_allocated() - allocated) == (allocated, 4 * MIB)
    again = torch.empty(MIB, device="cuda").data_ptr()
    larger, smaller = (torch.empty(count, device="cuda").data_ptr() for count in (5 * MIB, 9 * MIB // 2))
    assert again == address and larger == smaller
    cuda.empty_cache()
    assert cuda.memory_reserved() == reserved and "num_ooms" in cuda.memory_summary()


def test_the_cache_is_freed_before_memory_runs_out():
    gc.collect(), cuda.empty_cache()
    total, before = cuda.mem_get_info()[1], cuda.memory_stats()
    cuda.set_per_process_memory_fraction((cuda.memory_reserved() + 10 * MIB) / total)
    try:
        torch.empty(MIB, device="cuda")
        kept = torch.ones(2 * MIB, device="cuda")
        with pytest.raises(torch.OutOfMemoryError, match=r"empty\(\): CUDA out of memory\. Tried to allocate 4.0 MiB"):
            torch.empty(MIB, device="cuda")
    finally:
        cuda.set_per_process_memory_fraction(1)
    after = cuda.memory_stats()
    assert [after[name] - before[name] for name in ("num_alloc_retries", "num_ooms")] == [2, 1]
    with pytest.raises(cuda.OutOfMemoryError):
        torch.empty(2 * total, dtype=torch.uint8, device="cuda")
    assert kept[-1].item() == 1


def test_pinned_memory():
    host = torch.arange(6.0).view(2, 3).t().pin_memory()
    assert host.is_pinned() and host[1:].is_pinned() and host.pin_memory() is host and host.stride() == (1, 3)
    assert not torch.ones(2).is_pinned() and torch.ones(2, pin_memory=True).is_pinned()
    card = host.cuda()
    host.zero_()
    assert card.sum().item() == 15
    host.copy_(card + 1, non_blocking=True)
    cuda.synchronize()
    assert host.sum().item() == 21
    # Memory that a copy has yet to read is not handed out again.
    copies = [torch.full((9,), value).pin_memory().to("cuda", non_blocking=True) for value in range(3)]
    assert [each[0].item() for each in copies] == [0, 1, 2]
    (batch,) = torch.utils.data.DataLoader([{"x": torch.ones(1), "name": "a"}], pin_memory=True)
    assert batch["x"].is_pinned() and batch["name"] == ["a"]


def test_autocast():
    x, layer = torch.ones(2, 4, device="cuda"), torch.nn.Linear(4, 4).cuda()
    with torch.autocast("cuda"):
        assert torch.is_autocast_enabled() and not torch.is_autocast_enabled("cpu")
        short = layer(x)
        assert short.dtype is short.relu().dtype is torch.float16 and (x.cpu() @ x.cpu().t()).dtype is torch.float32
        assert short.softmax(1).dtype is short.sum().dtype is short.exp().dtype is torch.float32
        with torch.autocast("cpu"), torch.autocast("cuda", enabled=False):
            assert (layer(x).dtype, (x.cpu() @ x.cpu().t()).dtype) == (torch.float32, torch.bfloat16)
        loss = short.sum()
    scaler, optimizer = torch.amp.GradScaler(init_scale=4), torch.optim.SGD(layer.parameters(), 1)
    before = layer.bias.detach().clone()
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    assert torch.allclose(before - layer.bias, x.new_tensor(2.0))


def test_checkpoints_and_copies():
    x = torch.arange(6.0, device="cuda")
    torch.save({"whole": x, "part": x[2:]}, file := io.BytesIO())

    def load(**options):
        return torch.load(io.BytesIO(file.getvalue()), **options)

    loaded = load()
    assert loaded["whole"].equal(x) and loaded["part"].data_ptr() == loaded["whole"][2:].data_ptr()
    assert load(map_location="cpu")["part"].is_cpu and load(map_location={"cuda:0": "cpu"})["whole"].is_cpu
    torch.save(x.cpu(), file := io.BytesIO())
    assert load(map_location="cuda").equal(x) and load(map_location=lambda storage, _: storage.cuda(0)).equal(x)
    assert copy.deepcopy(x).equal(x) and pickle.loads(pickle.dumps(x)).equal(x)


def test_dlpack():
    x = torch.arange(6.0, device="cuda").view(2, 3).t() * 1
    capsule = x.__dlpack__(stream=(side := cuda.Stream()).cuda_stream)
    with side:
        assert torch.from_dlpack(capsule).tolist() == [[0, 3], [1, 4], [2, 5]]
    shared = torch.from_dlpack(x)
    assert x.__dlpack_device__() == (2, 0) and (shared.data_ptr(), shared.stride()) == (x.data_ptr(), x.stride())
    assert np.from_dlpack(x, device="cpu").tolist() == x.tolist()
    with pytest.raises(BufferError, match="names no CUDA stream"):
        x.__dlpack__(stream=0)


def test_cuda_array_interface():
    class Foreign:
        def __init__(self, tensor):
            self.tensor, self.__cuda_array_interface__ = tensor, tensor.__cuda_array_interface__

    with cuda.Stream():
        foreign = Foreign(torch.arange(6, device="cuda").view(2, 3)[:, 1:])
    described = foreign.__cuda_array_interface__
    assert (described["shape"], described["strides"], described["typestr"]) == ((2, 2), (24, 8), "<i8")
    shared = torch.as_tensor(foreign)
    assert shared.tolist() == [[1, 2], [4, 5]] and shared.data_ptr() == described["data"][0]
    assert torch.tensor(foreign).data_ptr() != shared.data_ptr()
    described["data"] = described["data"][0], True
    assert torch.as_tensor(foreign).add_(1).tolist() == [[2, 3], [5, 6]] and shared[0, 0].item() == 1
    assert not hasattr(torch.ones(1), "__cuda_array_interface__")


def test_conjugated_views():
    def program(device):
        z = torch.tensor([[1 + 2j, 3 - 4j], [5j, 6]], device=device, requires_grad=True)
        w = z.clone()
        w.mH[0].mul_(1j)
        w.conj().imag.add_(1)
        results = w.mH @ w.conj(), torch.fft.fft(w.conj()), torch.linalg.svdvals(w.mH), w.conj().cpu(), w.conj().imag
        sum(each.abs().sum().cpu() for each in results).backward()
        return [*(each.detach().cpu() for each in results), z.grad.cpu(), w.conj()[0, 1].item(), w.conj().tolist()]

    torch.testing.assert_close(program("cuda"), program("cpu"), rtol=1e-4, atol=1e-4)
    view = torch.ones(2, dtype=torch.cfloat, device="cuda").conj()
    with pytest.raises(RuntimeError, match="resolve_conj"):
        _ = view.__cuda_array_interface__
