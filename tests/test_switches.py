"""The lines that open most scripts, and `overrides`."""

import pytest
import torch as pytorch

import rushlight
from rushlight._devices import DeviceUnavailableError

pytestmark = pytest.mark.filterwarnings("ignore")
both = pytest.mark.parametrize("torch", [rushlight, pytorch], ids=["rushlight", "pytorch"])


def test_seeding_absent_gpus_leaves_the_cpu_generator_alone():
    before, cuda = rushlight.get_rng_state(), rushlight.cuda
    cuda.manual_seed(1), cuda.manual_seed_all(2), cuda.seed(), cuda.seed_all(), cuda.empty_cache()
    cuda.set_rng_state_all(cuda.get_rng_state_all())
    assert rushlight.equal(before, rushlight.get_rng_state())


def test_no_accelerator_is_claimed():
    torch, backends = rushlight, rushlight.backends
    absent = torch.cuda, torch.mps, torch.xpu, torch.accelerator, backends.cudnn, backends.mps, backends.mkldnn
    assert not any(each.is_available() for each in absent)
    assert not any([torch.cuda.is_initialized(), torch.cuda.is_bf16_supported(), backends.mps.is_built()])
    assert torch.version.cuda is torch.accelerator.current_accelerator() is backends.cudnn.version() is None
    assert torch.cpu.is_available()


@pytest.mark.parametrize("name", ["set_device", "get_device_name", "get_rng_state", "synchronize", "Event", "Stream"])
def test_what_needs_a_gpu_raises(name):
    with pytest.raises(DeviceUnavailableError):
        getattr(rushlight.cuda, name)(0)


@both
def test_switches_are_remembered(torch):
    torch.use_deterministic_algorithms(True, warn_only=True)
    state = torch.are_deterministic_algorithms_enabled(), torch.get_deterministic_debug_mode()
    torch.set_deterministic_debug_mode("default")
    assert (*state, torch.are_deterministic_algorithms_enabled()) == (True, 1, False)
    torch.backends.cuda.matmul.allow_tf32 = True
    precision = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("highest")
    assert (precision, torch.backends.cuda.matmul.allow_tf32) == ("high", False)
    with torch.backends.cudnn.flags(benchmark=True):
        assert (torch.backends.cudnn.benchmark, torch.backends.cudnn.enabled) == (True, False)
    assert (torch.backends.cudnn.benchmark, torch.backends.cudnn.enabled) == (False, True)
    with pytest.raises(TypeError):
        torch.use_deterministic_algorithms(1)
    with pytest.raises(RuntimeError):
        torch.set_num_interop_threads(0)
    assert isinstance(torch.device("cpu"), torch.types.Device)


@both
def test_the_default_tensor_type_sets_the_default_dtype(torch):
    torch.set_default_tensor_type("torch.DoubleTensor")
    made = torch.ones(1)
    torch.set_default_tensor_type(torch.FloatTensor)
    with pytest.raises(TypeError):
        torch.set_default_tensor_type(torch.IntTensor)
    assert (made.dtype, torch.get_default_dtype()) == (torch.float64, torch.float32)


@both
def test_modes_see_calls_from_the_inside_out_and_before_autocast(torch):
    seen, x = [], torch.ones(2, 2)

    class Log(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            if func is torch.mm:
                seen.append((self, args[0].dtype))
            return func(*args, **(kwargs or {}))

    with Log() as outer, torch.autocast("cpu"), Log() as inner:
        y = torch.mm(x, x)
    assert (y.dtype, torch.mm(x, x).dtype) == (torch.bfloat16, torch.float32)
    assert seen == [(inner, torch.float32), (outer, torch.float32)]


@both
def test_plain_functions_can_be_overridden(torch):
    overrides = torch.overrides

    @overrides.wrap_torch_function(lambda x: (x,))
    def double(x):
        return x * 2

    class Duck:
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            return func.__name__

    class Marked(torch.Tensor):
        pass

    x = torch.ones(1)
    assert (double(Duck()), double(x).item(), type(double(x.as_subclass(Marked)))) == ("double", 2, Marked)
    with overrides.BaseTorchFunctionMode():
        assert overrides.has_torch_function_unary(x)
        assert double(x).item() == 2
    assert not overrides.has_torch_function_variadic(x, torch.nn.Parameter(x), 1)
    assert [overrides.is_tensor_like(each) for each in (x, Duck(), 1)] == [True, True, False]


def test_flushing_subnormal_numbers_is_declined():
    assert rushlight.set_flush_denormal(True) is False
    assert (rushlight.tensor(1e-39) * 2).item() > 0


def test_functional_holds_the_same_functions_again():
    from rushlight.functional import F

    assert F is rushlight.nn.functional
    assert all(getattr(rushlight.functional, name) is getattr(rushlight, name) for name in pytorch.functional.__all__)


def test_only_gpus_have_device_states():
    with pytest.raises(ValueError, match="'xpu'"):
        rushlight.utils.checkpoint.set_device_states([0], [rushlight.get_rng_state()], device_type="xpu")
