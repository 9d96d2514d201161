"""Less usual spellings from tutorials and training scripts, and the averaging of weights."""

import pytest
import torch as pytorch

import rushlight
from tests.test_habits import outcome

LINES = """
torch.xlogy_(x, x), torch.ldexp_(x, n), torch.gcd_(n.clone(), n * 2), torch.lcm_(n, n + 1)
torch.addmv_(x[:, 0].clone(), x, x[0]), torch.fill_(n, 7), torch.fill(x, 2), torch.as_strided_(x, (2,), (3,))
torch.index_put_(x, (n[1:2],), one), x
x.unsafe_chunk(2), torch.unsafe_split(x, 2, 1), x.unsafe_split_with_sizes([1, 2], 1)
np.float64(2) - w, np.sqrt(2) / w, np.float32(2) - w, torch.dist(w, x)
torch.Tensor(data=[1, 2]), torch.LongTensor(data=[[3]]), x.new(data=[1])
torch.Tensor(2, data=[1])
torch.Tensor(data=2)
x.pin_memory()
x.is_sparse_csr, x.is_xla, x.to_dense() is x, x.resize(6).data_ptr() == x.data_ptr(), w.resize(3, 1)
[torch.typename(each) for each in (x, n, 1, None, len, int, np.ndarray, a, copy.deepcopy, pickle.PickleError())]
torch.is_storage(x), torch.is_storage(x.untyped_storage()), torch.is_storage(x.storage()), torch.is_storage(b"")
type(x.max(0)) is torch.return_types.max, type(x.max(0)) is torch.return_types.min, type(x.topk(1)) is torch.return_types.topk
type(torch.linalg.svd(x)) is torch.return_types.linalg_svd, type(x.svd()) is torch.return_types.svd
hasattr(torch.return_types, "exp"), hasattr(torch.return_types, "linalg_max"), torch.return_types.sort((n, n)).indices
torch.nn.common_types._size_2_t.__args__, torch.nn.common_types._ratio_any_t.__args__
""".strip().splitlines()  # noqa: E501


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("line", LINES)
def test_line(line):
    assert outcome(rushlight, line) == outcome(pytorch, line)


def averaged(torch, rule, use_buffers):
    swa = torch.optim.swa_utils
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.BatchNorm1d(2))
    options = {rule.partition("_")[2]: getattr(swa, f"get_{rule}")(*[0.75] * rule.startswith("ema"))} if rule else {}
    # Only the floating-point buffers have an average that both libraries define.
    model[1].num_batches_tracked = None if use_buffers else model[1].num_batches_tracked
    average = swa.AveragedModel(model, use_buffers=use_buffers, **options)
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    batches = [(torch.randn(8, 3), torch.randn(8, 2)) for _ in range(4)]
    for input, target in batches:
        optimizer.zero_grad()
        (model(input) - target).square().mean().backward()
        optimizer.step()
        average.update_parameters(model)
    states = [{name: value.flatten().tolist() for name, value in average.state_dict().items()}]
    if not use_buffers:
        swa.update_bn(batches, average.eval())
        assert (average.training, average.module[1].momentum) == (False, 0.1)
        states.append({"output": average(batches[0][0]).flatten().tolist()})
    return {name: value for state in states for name, value in state.items()}


@pytest.mark.parametrize("use_buffers", [False, True])
@pytest.mark.parametrize("rule", ["", "swa_avg_fn", "ema_avg_fn", "swa_multi_avg_fn", "ema_multi_avg_fn"])
def test_averaged_weights(rule, use_buffers):
    ours, theirs = averaged(rushlight, rule, use_buffers), averaged(pytorch, rule, use_buffers)
    assert list(ours) == list(theirs)
    for name, value in theirs.items():
        assert ours[name] == pytest.approx(value, abs=1e-5), name


@pytest.mark.parametrize("strategy", ["cos", "linear"])
@pytest.mark.parametrize("epochs", [0, 1, 4])
def test_rates_for_averaging(strategy, epochs):
    def rates(torch):
        optimizer = torch.optim.SGD([{"params": [torch.ones(1, requires_grad=True)]} for _ in range(2)], 0.1)
        scheduler = torch.optim.swa_utils.SWALR(optimizer, [0.01, 0.5], epochs, strategy)
        for _ in range(7):
            yield from scheduler.get_last_lr()
            optimizer.step()
            scheduler.step()

    assert list(rates(rushlight)) == pytest.approx(list(rates(pytorch)))


def test_averaging_refuses_bad_options():
    swa, model = rushlight.optim.swa_utils, rushlight.nn.Linear(1, 1)
    optimizer = rushlight.optim.SGD(model.parameters(), 0.1)
    for options in {"swa_lr": [1, 2]}, {"swa_lr": 1, "anneal_epochs": -1}, {"swa_lr": 1, "anneal_strategy": "step"}:
        with pytest.raises(ValueError, match=list(options)[-1]):
            swa.SWALR(optimizer, **options)
    assert "swa_lr" not in optimizer.param_groups[0]
    with pytest.raises(ValueError, match="decay"):
        swa.get_ema_multi_avg_fn(1.5)
    with pytest.raises(AssertionError, match="not both"):
        swa.AveragedModel(model, avg_fn=swa.get_swa_avg_fn(), multi_avg_fn=swa.get_swa_multi_avg_fn())
