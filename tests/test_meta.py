"""On the meta device nothing takes memory or time that grows with the number of elements.

By default the sweeps take a few forms of each sample. With `RUSHLIGHT_ALL_CASES=1` they take all of them.
"""

import copy
import io
import mmap
import pickle
import re
from itertools import chain, product

import numpy as np
import pytest

import rushlight
from rushlight import nn
from rushlight.nn.utils import prune
from tests.isolation import findings
from tests.layer_table import LAYERS
from tests.scaling import (
    REFUSALS,
    TAKES_ALL,
    Cost,
    TooLong,
    groups_of,
    grown,
    mapped,
    shuffled,
    specs_of,
    spelled,
    tensors_in,
)
from tests.table import ROWS, Named, T
from tests.test_layers import build as build_layer
from tests.test_operators import call, find, good_cases

# There is room for the first call of a formula, which traces it, and for copies of a generator's state.
MOST_CALLS, MOST_BYTES = 200_000, 1 << 16
# These rightly grow with an argument.
GROWING = {
    "they return that many tensors": "split split_copy chunk tensor_split hsplit vsplit dsplit unbind unbind_copy",
    "they return edges for each coordinate": "histogramdd",
    "they take as many steps as their order": "diff mvlgamma",
    "it takes a length for each sample": "ctc_loss",
    "it moves the tensor to the CPU": "Tensor.cpu",
}


def is_accepted(action):
    """Checks what the action costs, even if it ends by refusing sizes that no longer fit each other."""
    try:
        with Cost(MOST_CALLS) as cost:
            action()
    except REFUSALS as error:
        assert "not enough memory" not in str(error)
        return False
    finally:
        assert cost.peak <= MOST_BYTES
    return True


def differentiate(results):
    if outputs := [each for each in tensors_in(results) if each.requires_grad]:
        rushlight.autograd.backward(outputs, [rushlight.ones_like(each) for each in outputs])


def sweep(samples, forms_of, run, enough):
    """Returns the share of the samples of which a form was accepted."""
    accepted = mmap.mmap(-1, len(samples))

    def trial(at, describe):
        for text, form in forms_of(samples[at]):
            describe(text)
            accepted[at] = min(accepted[at] + is_accepted(lambda form=form: run(samples[at], form)), enough)
            if accepted[at] == enough and not TAKES_ALL:
                return

    assert findings(trial, range(len(samples)), must_finish=True) == []
    return sum(map(bool, accepted[:])) / len(samples)


def test_operators():
    def forms_of(row):
        forms = shuffled(row.name, chain.from_iterable(grown(case, 1 << 40) for case in good_cases(row)))
        return ((f"{row.name} {spelled(form)}", form) for form in forms)

    def run(row, case):
        def built(value):
            if not isinstance(value, T):
                return find(rushlight, value.name) if isinstance(value, Named) else value
            dtype = value.dtype or ("float32" if "float32" in row.dtypes else row.dtypes[0])
            shape = value.shape or value.array(dtype, np.random.default_rng(0)).shape
            tensor = rushlight.empty(shape, dtype=getattr(rushlight, dtype), device="meta")
            return tensor.requires_grad_().clone() if value.grad and tensor.dtype._is_inexact else tensor

        # Only a call with no tensor may rely on the default device.
        with rushlight.device("cpu" if specs_of(case) else "meta"):
            case = mapped(case, built)
            results = call(rushlight, row.name, case.arguments, case.keywords)
            if row.gradients:
                differentiate(results)

    growing = " ".join(GROWING.values()).split()
    assert sweep([row for row in ROWS if row.meta and row.name not in growing], forms_of, run, 3) > 0.8


def test_layers():
    # A stack's number of layers stays, and so does a packed sequence, whose sizes are data on the CPU.
    number = r"(?<![\w.])(?<!RNN\(4, 6, )(?<!GRU\(4, 6, )(?<!LSTM\(4, 6, )\d+(?![\w.])"
    layers = [row for row in LAYERS if not re.search(r"Transformer(Encoder|Decoder)?\(|pack_|\] \* 3", " ".join(row))]

    def scaled(text, group):
        factor = 1 << min(20, 40 // len(group))
        return re.sub(number, lambda found: str(int(found[0]) * factor) if int(found[0]) in group else found[0], text)

    def forms_of(row):
        for group in groups_of(map(int, re.findall(number, " ".join(row))))[::-1]:
            form = [scaled(text, group) for text in row]
            yield " on ".join(form), form

    def run(_, form):
        with rushlight.device("meta"):
            module, arguments, _ = build_layer(rushlight, *form)
            inputs = arguments()
        differentiate(module(*inputs))
        repr(module.double().state_dict())
        if "utils" not in form[0]:
            pickle.loads(pickle.dumps(copy.deepcopy(module)))

    assert sweep(layers, forms_of, run, 2) > 0.9


N = 1 << 20
INITIALISERS = "uniform normal trunc_normal ones zeros eye xavier_uniform xavier_normal kaiming_uniform orthogonal"
OPTIMIZERS = "SGD Adam AdamW Adagrad RMSprop Muon Rprop NAdam RAdam ASGD Adamax Adadelta"
FACTORIES = """
    arange(N*N) linspace(0,1,N*N) logspace(0,1,N*N) eye(N) randperm(N*N) randint(5,(N,N)) normal(0.,1.,(N,N))
    kaiser_window(N*N) signal.windows.blackman(N*N) fft.fftfreq(N*N) tril_indices(N,N) triu_indices(N,N)
    nn.Transformer.generate_square_subsequent_mask(N) tensor(np.broadcast_to(1.,(N,N)))
    asarray(np.broadcast_to(1,(N,N)))
"""
PROGRAMS = [
    *(f"nn.init.{name}_(x(N, N))" for name in INITIALISERS.split()),
    *(f"stepped(torch.optim.{name})" for name in OPTIMIZERS.split()),
    *(f"torch.{source[:-1]}, device='meta')" for source in FACTORIES.split()),
    "nn.init.dirac_(x(N, N, 3), N // 2)",
    "nn.init.sparse_(x(N, N), 0.5)",
    "prune.l1_unstructured(layer(), 'weight', 0.5).weight",
    "prune.random_structured(layer(), 'weight', 0.5, 0).weight",
    "nn.utils.parametrizations.orthogonal(layer()).weight",
    "layer().to_empty(device='meta').weight",
    "nn.Transformer(N, 2, 1, 1, N, device='meta')(x(N, 2, N), x(N, 2, N))",
    "nn.LSTM(2, 2, 2, device='meta', dtype=torch.cfloat)(x(N, 2, 2).cfloat())[0]",
    "torch.ones(1).expand(N, N).to('meta', torch.half)",
    "x(N, N).copy_(torch.ones(1).expand(N, N))",
    "torch.randn_like(torch.ones(1).expand(N, N), device='meta')",
    "saved_and_loaded(x(N, N))",
    "x(1).resize_(N, N)",
    "torch.combinations(x(N))",
    "x(N, N).requires_grad_().masked_scatter(x(N, N) > 0, x(N, N).requires_grad_())",
    "nn.EmbeddingBag(N, N, device='meta')(x(N, N).long())",
    "nn.functional.fold(x(1, N * N, 1), N, N)",
    "nn.functional.scaled_dot_product_attention(x(N, 1, 8).requires_grad_(), x(N, 8), x(N, 8), dropout_p=0.1)",
    "torch.vmap(torch.histc)(x(N, N))",
    "torch.func.jacfwd(torch.sin)(x(N))",
    "torch.compile(lambda each: each.sin() + 1)(x(N, N))",
]


def x(*shape):
    return rushlight.empty(shape, device="meta")


def layer():
    return nn.Linear(N, N, device="meta")


def stepped(optimizer):
    parameter = nn.Parameter(x(N, N))
    parameter.grad = x(N, N)
    optimizer([parameter], lr=0.1).step()
    return parameter


def saved_and_loaded(tensor):
    rushlight.save(tensor, file := io.BytesIO())
    return rushlight.load(io.BytesIO(file.getvalue()))


def test_initialisers_optimizers_copies_and_transforms():
    def trial(source, describe):
        with Cost(5 * MOST_CALLS) as cost:
            result = eval(source, {**globals(), "torch": rushlight, "prune": prune})
            differentiate(result)
            repr(result)
        assert result.is_meta and cost.peak <= MOST_BYTES

    assert findings(trial, PROGRAMS, must_finish=True) == []


def test_counts_that_are_worked_out_agree_with_the_cpu():
    for make, rows, columns, offset in product(
        (rushlight.tril_indices, rushlight.triu_indices), range(4), range(4), range(-5, 6)
    ):
        assert make(rows, columns, offset, device="meta").shape == make(rows, columns, offset).shape
    for size, count, repeats in product(range(4), range(5), (False, True)):
        on_meta, on_cpu = (rushlight.combinations(each, count, repeats) for each in (x(size), rushlight.ones(size)))
        assert on_meta.shape == on_cpu.shape


def test_the_measure_sees_memory_and_loops():
    with Cost() as cost:
        rushlight.ones(N).sum()
    assert cost.peak >= 4 * N
    with pytest.raises(TooLong), Cost(MOST_CALLS):
        [each.sin() for each in x(N).split(8)]
