"""Each layer and loss beside PyTorch's, from one seed."""

import pickle
import re

import pytest
import torch

import rushlight
from rushlight import nn

from .compare import assert_same, handed_over, leaves, on_both
from .layer_table import LAYERS

pytestmark = pytest.mark.filterwarnings("ignore")
ROWS = pytest.mark.parametrize(("layer", "inputs"), LAYERS, ids=[layer for layer, _ in LAYERS])


def build(library, layer, inputs):
    """The module, a function that gives its arguments, and the leaves behind those."""
    sources = []

    def x(*shape):
        sources.append(library.randn(shape, requires_grad=True))
        return sources[-1] * 1  # Not a leaf, so that a layer may write to it.

    names = {**vars(library.nn), "x": x, **{name: getattr(library, name) for name in ("tensor", "rand", "randn")}}
    module = eval(layer, names)
    return module, lambda: [x(*each) if type(each) is tuple else each for each in eval(f"[{inputs}]", names)], sources


def weighted_sum(library, result):
    parts = [each for each in leaves(result) if isinstance(each, library.Tensor) and each.requires_grad]
    return sum((part * library.randn(part.shape)).sum() for part in parts)


def snapshot(module):
    state = module.state_dict()
    values = [each.clone() for each in state.values() if "Uninitialized" not in type(each).__name__]
    return [repr(module), str(list(state)), str(state._metadata), values]


@ROWS
def test_layer(layer, inputs):
    def program(library):
        module, arguments, sources = build(library, layer, inputs)
        first = snapshot(module)
        result = module(*arguments())
        weighted_sum(library, result).backward()
        grads = [each.grad for each in (*sources, *module.parameters())]
        nodes = [type(getattr(each, "grad_fn", None)).__name__ for each in leaves(result)]
        return first, result, nodes, grads, snapshot(module), module.eval()(*arguments()), library.rand(1)

    on_both(program, slack=3)


@ROWS
def test_a_pickled_layer_gives_the_same_result_without_gradients(layer, inputs):
    module, arguments, _ = build(rushlight, layer, inputs)
    results = []
    for each, records in (pickle.loads(pickle.dumps(module)), False), (module, True):
        rushlight.manual_seed(1)
        with rushlight.set_grad_enabled(records):
            results.append(each.eval()(*arguments()))
    assert_same(*results)


@pytest.mark.parametrize(("first", "second"), [(rushlight, torch), (torch, rushlight)], ids=["ours", "theirs"])
def test_either_library_runs_the_others_pickled_layers(first, second):
    for layer, inputs in (row for row in LAYERS if not re.search("parametrizations", row[0])):
        results, module = [], build(first, layer, inputs)[0]
        for library, each in (second, handed_over(module, first, second)), (first, module):
            arguments = build(library, layer, inputs)[1]
            library.manual_seed(1)
            results.append([each(*arguments()), snapshot(each)])
        assert_same(*(results if second is rushlight else results[::-1]), 3)


def test_the_table_covers_every_layer():
    theirs = {
        name for name, each in vars(torch.nn).items() if isinstance(each, type) and issubclass(each, torch.nn.Module)
    }
    holders = {"Module", "ModuleDict", "ModuleList", "ParameterDict", "ParameterList", "RNNBase", "RNNCellBase"}
    covered = {word for layer, _ in LAYERS for word in re.findall(r"\w+", layer)}
    assert theirs - covered - holders == {"Container", "CrossMapLRN2d"}


def test_cross_map_normalisation_is_local_response_normalisation():
    """PyTorch's own class fails its gradient check, and so cannot be the oracle."""
    kinds = {rushlight: nn.CrossMapLRN2d, torch: torch.nn.LocalResponseNorm}
    on_both(lambda library: kinds[library](3, 0.3)(library.randn(2, 5, 2, 2)))


@pytest.mark.parametrize(("layer", "inputs"), [row for row in LAYERS if row[0].startswith(("RNN", "GRU", "LSTM"))])
def test_second_derivatives_of_recurrent_layers(layer, inputs):
    def program(library):
        module, arguments, _ = build(library, layer, inputs)
        weights = list(module.parameters())
        grads = library.autograd.grad(weighted_sum(library, module(*arguments())), weights, create_graph=True)
        return grads, library.autograd.grad(sum(each.square().sum() for each in grads), weights, materialize_grads=True)

    on_both(program, slack=5)


@pytest.mark.parametrize("dtype", ["float64", "bfloat16", "complex64"])
@pytest.mark.parametrize("kind", ["GRU", "LSTM"])
def test_recurrent_dtypes(kind, dtype):
    def program(library):
        module = getattr(library.nn, kind)(3, 4).to(getattr(library, dtype))
        output = module(library.rand(5, 2, 3).to(getattr(library, dtype)))[0]
        return output, library.autograd.grad(output.abs().sum(), list(module.parameters()))

    on_both(program)


def test_recurrent_layers_on_empty_batches_and_on_meta():
    assert nn.LSTM(3, 4)(rushlight.zeros(5, 0, 3))[0].shape == (5, 0, 4)
    with rushlight.device("meta"):
        module = nn.GRU(3, 4, bidirectional=True)
        module(rushlight.zeros(5, 2, 3))[0].sum().backward()
    assert module.weight_hh_l0.grad.shape == (12, 4)


def test_encoder_layer_adds_a_float_mask_during_inference():
    layer = nn.TransformerEncoderLayer(4, 2, 6, dropout=0.0, batch_first=True)
    tokens, mask = rushlight.randn(2, 3, 4), -rushlight.rand(3, 3)
    trained = layer(tokens, mask)
    with rushlight.no_grad():
        assert_same(layer.eval()(tokens, mask), trained)


def test_adaptive_softmax_scores_every_class():
    def program(library):
        module, vectors = library.nn.AdaptiveLogSoftmaxWithLoss(8, 10, [2, 5], 2.0), library.randn(9, 8)
        return module.log_prob(vectors), module.predict(vectors), module(vectors[0], library.tensor(7))

    on_both(program)


@pytest.mark.parametrize(
    "source",
    [
        "Conv2d(3, 4, 1, groups=2)", "Conv1d(2, 2, 3, 2, 'same')", "Conv1d(2, 2, 3, padding_mode='wrap')",
        "ConvTranspose1d(2, 2, 3, 2)(ones(2, 4), [20])", "BatchNorm2d(2)(ones(2, 2))", "Dropout(2)", "GroupNorm(2, 3)",
        "InstanceNorm1d(2, affine=True)(ones(3, 4))", "Embedding(3, 2, 3)", "MultiheadAttention(5, 2)",
        "LSTM(2, 3, proj_size=3)", "GRU(2, 3, proj_size=1)", "RNN(2, 3, nonlinearity='elu')",
        "GRU(2, 3)(ones(4, 1, 5))",
        "GRU(2, 3)(ones(4, 1, 2), ones(1, 2, 3))", "LSTM(2, 3)(ones(2))", "GRU(2, 3)(ones(0, 1, 2))",
        "GRU(2, 3)(ones(4, 1, 2), ones(1, 1, 3).double())",
        "Hardtanh(1, 0)", "Unflatten(0, 3)", "FractionalMaxPool2d(2)", "LazyLinear(2).weight + 1",
        "LazyLinear(2).weight.numel()",
        "utils.rnn.pack_padded_sequence(ones(3, 2), [1, 2])", "utils.rnn.pack_padded_sequence(ones(3, 2), [2, 0])",
        "init.eye_(ones(2))", "init.xavier_normal_(ones(2))", "init.calculate_gain('elu')",
    ],
)  # fmt: skip
def test_bad_arguments_raise_as_in_pytorch(source):
    with pytest.raises(Exception) as theirs:
        eval(source, {**vars(torch.nn), "ones": torch.ones})
    with pytest.raises(theirs.type):
        eval(source, {**vars(nn), "ones": rushlight.ones})


@pytest.mark.parametrize("options", [{}, {"affine": False}, {"bias": False}, {"track_running_stats": False}])
def test_a_converted_batch_norm_shares_only_its_tensors(options):
    def program(library):
        original = library.nn.BatchNorm1d(2, 0.5, None, **options).eval()
        twin = library.nn.SyncBatchNorm.convert_sync_batchnorm(original)
        mine, theirs = (each.state_dict(keep_vars=True) for each in (twin, original))
        assert mine.keys() == theirs.keys() and all(mine[name] is theirs[name] for name in mine)
        twin.weight = library.nn.Parameter(library.zeros(2))
        twin.register_forward_hook(lambda module, inputs, output: output + 1)
        x = library.randn(3, 2)
        return twin.training, twin.momentum, twin(x), original(x)

    on_both(program)
