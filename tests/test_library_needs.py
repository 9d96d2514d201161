"""Small things that other libraries rely on."""

import numpy as np
import pytest
import torch

import rushlight

from .compare import assert_same

BOTH = rushlight, torch


def test_an_empty_container_calls_no_method_that_a_subclass_may_have_replaced():
    for name in "ModuleDict", "ModuleList", "ParameterDict", "ParameterList":
        assert not len(type("Own", (getattr(rushlight.nn, name),), {"update": None, "extend": None})())


def test_the_bases_of_module_register_nothing():
    module = rushlight.nn.Module()
    super(rushlight.nn.Module, module).__setattr__("activation", rushlight.nn.ReLU())
    assert "activation" in vars(module) and not list(module.children())


def test_tensors_come_from_anything_that_speaks_dlpack():
    class Exporter:
        array = np.zeros(2)
        __dlpack__, __dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    for make in rushlight.as_tensor, rushlight.asarray, rushlight.tensor:
        make(Exporter()).add_(1)
    assert Exporter.array.tolist() == [2, 2]
    assert rushlight.asarray(rushlight.UntypedStorage(0), dtype=rushlight.uint8).shape == (0,)


def test_dir_lists_the_submodules_that_are_not_loaded_yet():
    assert {"special", "testing", "signal"} <= set(dir(rushlight))


@pytest.mark.parametrize("layer", ["Conv2d", "ConvTranspose2d", "Linear"])
@pytest.mark.parametrize("bias", [False, True])
def test_fusing_batch_normalization(layer, bias):
    def fused(lib):
        lib.manual_seed(0)
        if layer == "Linear":
            first, norm, input = lib.nn.Linear(2, 3, bias), lib.nn.BatchNorm1d(3), lib.rand(4, 2)
        else:
            first, norm, input = getattr(lib.nn, layer)(2, 3, 2, bias=bias), lib.nn.BatchNorm2d(3), lib.rand(4, 2, 3, 3)
        lib.nn.init.normal_(norm.weight), lib.nn.init.normal_(norm.bias), norm(first(input))
        if layer == "Linear":
            return lib.nn.utils.fuse_linear_bn_eval(first.eval(), norm.eval())(input).detach()
        return lib.nn.utils.fuse_conv_bn_eval(first.eval(), norm.eval(), "Transpose" in layer)(input).detach()

    assert_same(*map(fused, BOTH))


def test_swapping_tensors():
    def swapped(lib):
        first, second = lib.nn.Parameter(lib.ones(2)), lib.arange(3)
        first.sum().backward()
        first.note = "first"
        lib.utils.swap_tensors(first, second)
        (second * 2).sum().backward()
        return repr((first, second, first.grad, second.grad, vars(first), vars(second)))

    assert swapped(rushlight) == swapped(torch)
    with pytest.raises(RuntimeError, match="only leaves"):
        rushlight.utils.swap_tensors(rushlight.ones(1, requires_grad=True) * 2, rushlight.ones(1))


@pytest.mark.parametrize("force_newline", [False, True])
def test_the_parts_of_printing(force_newline):
    def printed(lib):
        parts = lib._tensor_str
        text = "Edges(" + parts._tensor_str(lib.arange(36).view(2, 18), 6)
        return parts._add_suffixes(text, ["nnz=18", "sort_order=row"], 6, force_newline), parts.PRINT_OPTS.threshold

    assert printed(rushlight) == printed(torch)


def test_the_configuration_as_text():
    assert rushlight.__version__ in rushlight.__config__.show()
    assert f"Threads: {rushlight.get_num_threads()}," in rushlight.__config__.parallel_info()


def test_print_options_for_a_block():
    with rushlight._tensor_str.printoptions(precision=1):
        assert repr(rushlight.tensor(0.25001)) == "tensor(0.3)"
    assert repr(rushlight.tensor(0.25)) == "tensor(0.2500)"
