"""Layers and optimizers that an older PyTorch pickled lack the attributes that were added since."""

import pytest
import torch

import rushlight
from tests.compare import assert_same, handed_over
from tests.test_checkpoints import loaded, rewritten, saved
from tests.test_layers import build

pytestmark = pytest.mark.filterwarnings("ignore")
ATTENDED = "*[x(3, 2, 4)] * 3"
CLASSES = "(4, 3), tensor([0, 2, 1, 2])"
# A layer, its inputs, and what its pickle lacks.
OLDER = [
    ("Conv2d(2, 3, 2)", "(1, 2, 4, 4),", "padding_mode _reversed_padding_repeated_twice"),
    ("Conv2d(2, 3, 2, 1, (1, 2), padding_mode='circular')", "(1, 2, 4, 4),", "_reversed_padding_repeated_twice"),
    ("Conv2d(2, 3, 2, 1, (1, 2), padding_mode='reflect')", "(1, 2, 4, 4),", "padding"),
    ("ConvTranspose1d(2, 3, 2)", "(1, 2, 4),", "padding_mode"),
    *((f"{kind}(2, 3, 2)", "(4, 1, 2),", "proj_size") for kind in ("RNN", "GRU", "LSTM")),
    ("LSTM(2, 3)", "(4, 1, 2),", "mode input_size"),
    ("GRUCell(2, 3)", "(4, 2),", "input_size hidden_size bias"),
    *((f"{kind}()", "(3, 2),", "dim") for kind in ("Softmax", "Softmin", "LogSoftmax")),
    *((f"{kind}()", "(3, 2),", "inplace") for kind in ("Hardswish", "Hardsigmoid", "AlphaDropout")),
    ("GELU()", "(3,),", "approximate"),
    ("Upsample(scale_factor=2)", "(1, 1, 2, 2),", "recompute_scale_factor align_corners"),
    ("AvgPool2d(2)", "(1, 4, 4),", "divisor_override"),
    ("BatchNorm1d(2)", "(3, 2),", "track_running_stats num_batches_tracked"),
    ("InstanceNorm1d(2, affine=True)", "(3, 2, 4),", "affine track_running_stats num_batches_tracked"),
    ("EmbeddingBag(5, 3)", "tensor([[1, 4]])", "include_last_offset padding_idx sparse"),
    ("MultiheadAttention(4, 2)", ATTENDED, "_qkv_same_embed_dim batch_first kdim vdim q_proj_weight k_proj_weight"),
    ("Transformer(4, 2, 1, 1, 6)", "(3, 2, 4), (3, 2, 4)", "activation norm_first batch_first"),
    ("CrossEntropyLoss()", CLASSES, "label_smoothing ignore_index"),
    ("SmoothL1Loss()", "(3,), (3,)", "beta"),
    ("KLDivLoss(reduction='sum')", "(3,), rand(3)", "log_target"),
    ("BCEWithLogitsLoss()", "(3,), rand(3)", "pos_weight"),
]


def result(library, module, layer, inputs):
    library.manual_seed(1)
    arguments = build(library, layer, inputs)[1]()
    return module(*arguments)


@pytest.mark.parametrize(("layer", "inputs", "absent"), OLDER, ids=[row[0] for row in OLDER])
def test_older_layers_run_as_new_ones_do(layer, inputs, absent):
    module = build(torch, layer, inputs)[0]
    whole = handed_over(module, torch, rushlight)
    for each in module.modules():
        for table in vars(each), each._parameters, each._buffers:
            for name in absent.split():
                table.pop(name, None)
    older = handed_over(module, torch, rushlight)
    assert_same(*(result(rushlight, each, layer, inputs) for each in (older, whole)))
    assert repr(older) == repr(whole)
    older.load_state_dict(older.state_dict())


@pytest.mark.parametrize(
    ("settings", "wanted"),
    [({"reduction": "elementwise_mean"}, 2), ({"size_average": True}, 2), ({"size_average": False, "reduce": True}, 4),
     ({"size_average": True, "reduce": False}, [1, 3])],
)  # fmt: skip
def test_older_spellings_of_a_reduction(settings, wanted):
    loss = torch.nn.L1Loss()
    del loss.reduction
    vars(loss).update(settings)
    assert handed_over(loss, torch, rushlight)(rushlight.zeros(2), rushlight.tensor([1.0, 3.0])).tolist() == wanted


def test_older_containers_of_parameters():
    both = torch.nn.ParameterList([torch.ones(1)]), torch.nn.ParameterDict({"a": torch.ones(1)})
    del both[0]._size, both[1]._keys
    listed, named = handed_over(both, torch, rushlight)
    assert ([each.item() for each in listed], list(named)) == ([1], ["a"])


def test_layers_once_named_a_back_end():
    layer = torch.nn.ReLU()
    layer._backend = "placeholder"
    call = b"ctorch.nn.backends.thnn\n_get_thnn_function_backend\n)R"
    contents = rewritten(saved(layer, torch), lambda _, data: data.replace(b"X\x0b\0\0\0placeholder", call))
    assert vars(loaded(contents, weights_only=False))["_backend"] is None


LATER_OPTIONS = "foreach maximize capturable differentiable fused amsgrad nesterov centered decoupled_weight_decay"
OPTIMIZERS = "SGD Adam AdamW Adamax NAdam RAdam RMSprop Rprop Adagrad Adadelta ASGD"


@pytest.mark.parametrize("is_whole", [True, False])
@pytest.mark.parametrize("name", OPTIMIZERS.split())
def test_older_optimizers_step_as_new_ones_do(name, is_whole):
    def step(optimizer):
        (param,) = optimizer.param_groups[0]["params"]
        param.grad = param.detach() * 2
        optimizer.step()
        return param.tolist()

    optimizer = getattr(torch.optim, name)([torch.tensor([1.0, -2.0], requires_grad=True)], lr=0.1)
    step(optimizer)
    current = handed_over(optimizer, torch, rushlight)
    for options in optimizer.defaults, *optimizer.param_groups:
        for option in LATER_OPTIONS.split():
            options.pop(option, None)
    for state in optimizer.state.values():
        state.update({key: each.item() for key, each in state.items() if not each.ndim})
    older = handed_over(optimizer if is_whole else current, torch if is_whole else rushlight, rushlight)
    if not is_whole:
        older.load_state_dict(loaded(saved(optimizer.state_dict(), torch)))
    assert (step(older), repr(older)) == (step(current), repr(current))


@pytest.mark.parametrize(("writer", "reader"), [(torch, rushlight), (rushlight, torch)])
def test_a_pickled_handle_still_removes_its_hook(writer, reader):
    layer = writer.nn.ReLU()
    layer.handle = layer.register_forward_hook(max, with_kwargs=True)
    twin = handed_over(layer, writer, reader)
    twin.handle.remove()
    assert not twin._forward_hooks and not twin._forward_hooks_with_kwargs


def test_a_new_hook_never_takes_the_place_of_a_pickled_one():
    layer = rushlight.nn.ReLU()
    taken = layer.register_forward_hook(max).id + 1
    layer._forward_hooks[taken] = min
    layer.register_forward_hook(sum)
    assert list(layer._forward_hooks.values()) == [max, min, sum]
