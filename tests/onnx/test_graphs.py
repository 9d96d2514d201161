"""Writes, guards, control flow and whole layers, exported at one size and run at another."""

import random

import pytest

import rushlight as torch
from rushlight import nn
from rushlight.nn import functional as F
from rushlight.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence
from rushlight.onnx import errors
from tests.compare import assert_same

from .running import FAILURES, assert_agrees, exported, module_of, older, operators_in

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
OPSETS = range(17, 29)


def through_slices(x):
    y = x * 2
    row, column = y[0], y[:, 1:3]
    y[1:, ::2] += x[:-1, ::2]
    column.mul_(3)
    return y, row, column + 1


def through_reshapes(x):
    y = x + 1
    shown, copied = y.reshape(-1), y.t().reshape(-1)
    shown[3:5] = 7
    copied.zero_()
    y.contiguous().float().detach().add_(1)
    y.t().contiguous().add_(1)
    return y, shown, copied


def through_pieces(x):
    y = x.clone()
    first, second = y.chunk(2, 1)
    first.add_(second)
    y.unbind(1)[3].fill_(5)
    y.diagonal().neg_()
    return y, first, second


def through_a_reshaped_tensor(x):
    y = x.clone()
    before = y[:, 0]
    y.unsqueeze_(0).transpose_(1, 2)
    y[0, 0] += 1
    torch.einsum("aij->ji", y)[1].mul_(2)
    return y, before


def through_an_expansion(x):
    y = x[:1].clone()
    y.expand(3, -1)[1, :2] = 4
    return y


def through_no_grad(x):
    y = x * 2
    with torch.no_grad():
        y.add_(1)[1:].mul_(2)
    y.data[0] = 3
    return y + 1


def by_indices(x):
    y = torch.zeros(x.size(0), 4, dtype=torch.int64)
    y[x > 0] = 3
    y[torch.arange(x.size(0)), x.argmax(1)] += 10
    y[:, [0, 2]] = (x[:, :2] * 5).long()
    y[-1][y[-1] < 0] *= 2
    return y


def in_another_dtype(x):
    y = x.half()
    y += x
    return y, torch.add(x, 1, out=torch.empty(x.shape, dtype=torch.float64))


def with_sizes(x):
    n = x.size(0)
    sized = x.new_full((n // 2, -n % 3 + 1), n**0.5), x[-n // 2 : 2 * n], x[: max(n - 4, 1)] / (n / 3)
    return *sized, torch.arange(0, 1, 1 / n), n, n > 3, torch.tensor([n, 2]), x.roll(n - 1, 0)


def with_data_as_sizes(x):
    count = (x > 0).sum().item()
    return x[x > 0].sum(), x.new_ones(count), x.nonzero(), x[x[:, 0] > 100].mean(0), x[x[:, 0] > 100].reshape(-1, 2)


def with_rotations(x):
    turns = torch.polar(torch.ones(x.size(0), 2), torch.arange(x.size(0))[:, None] * torch.tensor([1.0, 0.1]))
    turned = torch.view_as_complex(x.view(-1, 2, 2)) * turns
    return torch.view_as_real(turned).flatten(1), torch.fft.irfft(torch.fft.rfft(x) * 1j), turned.abs()


def with_vmap(x):
    return torch.vmap(torch.dot)(x, x.sin())


def with_a_branch(x):
    y = x + 1
    return torch.cond(x.sum() > 0, lambda x: (x[:2].sin() * y.size(0), y), lambda x: (x.cos(), y * 2), (x,))


def with_a_loop(x):
    def step(count, total):
        return count + 1, torch.cond(count % 2 == 0, lambda: total * 2 + x, lambda: total - 1)

    return torch.while_loop(lambda count, total: count < x.size(0), step, (torch.tensor(0), x.clone()))


PROGRAMS = [each for name, each in dict(globals()).items() if name.startswith(("through_", "by_", "in_", "with_"))]


@pytest.mark.parametrize("function", PROGRAMS, ids=lambda each: each.__name__)
def test_programs(function):
    torch.manual_seed(0)
    program = exported(function, torch.randn(6, 4))
    for rows in 6, 2, 3, 9, 10:
        assert_agrees(program, function, torch.randn(rows, 4))


def test_a_mixture_of_experts():
    def forward(self, x):
        chosen, order = x[:, :3].argmax(1).sort()
        ends = torch.histc(chosen.float(), 3, 0, 2).cumsum(0).int()
        return F.grouped_mm(x[order], self.experts, offs=ends)

    model = module_of(forward, experts=nn.Parameter(torch.randn(3, 4, 5)))
    program = exported(model, torch.randn(6, 4))
    for rows in 1, 2, 20:
        assert_agrees(program, model, torch.randn(rows, 4))


def test_fake_quantization_gives_the_pair_that_runtimes_look_for():
    def snapped(x):
        by_channel = torch.fake_quantize_per_channel_affine(
            x, torch.tensor([0.1, 0.02]), torch.zeros(2).int(), 1, -128, 127
        )
        return by_channel, torch.fake_quantize_per_tensor_affine(x, 0.01, 100, 0, 255)

    program = exported(snapped, torch.randn(3, 2, 4))
    assert operators_in(program) == ["QuantizeLinear", "DequantizeLinear"] * 2
    assert_agrees(program, snapped, torch.linspace(-3, 3, 40).view(5, 2, 4))


def test_a_guard_makes_the_model_fail():
    program = exported(module_of(lambda self, x: x * 2 if x.size(0) > 3 else x), torch.ones(5))
    assert_same(program(torch.ones(4)), [torch.full((4,), 2.0)])
    with pytest.raises(FAILURES, match="the graph needs s0 > 3"):
        program(torch.ones(3))


def test_a_harmless_shortcut_for_one_step_leaves_no_guard():
    def forward(self, new, past, mask):
        weights = torch.cat([past, new]) * mask
        return weights.cumsum(0)[-new.size(0) :] if new.size(0) > 1 else weights.sum(0, True)

    program = exported(model := module_of(forward), torch.randn(3), torch.randn(4), torch.randn(7))
    assert_agrees(program, model, torch.randn(1), torch.randn(9), torch.randn(10))


def test_a_check_inside_a_branch_holds_only_there():
    def checked(x):
        torch._check_tensor_all(x < 5, lambda: "too large")
        return x * 2

    program = exported(lambda x: torch.cond(x.sum() > 0, checked, torch.neg, (x,)), torch.ones(2))
    assert_same(program(torch.tensor([9.0, -10])), [torch.tensor([-9.0, 10])])
    with pytest.raises(FAILURES, match="too large"):
        program(torch.tensor([9.0, 1]))


def test_state_that_the_results_depend_on_is_refused():
    def counting(self, x):
        self.calls[...].add_(1)
        return x * self.calls

    def noting(self, x):
        self.calls += 1
        self.last.copy_(x.sum())
        return x * self.last

    buffers = {name: nn.Buffer(torch.zeros(())) for name in ("calls", "last")}
    with pytest.raises(errors.UnsupportedOperatorError, match=r"(?s)add_\(\) writes to calls.*\.add_\(1\)"):
        exported(module_of(counting, **buffers), torch.ones(2))
    assert_agrees(exported(model := module_of(noting, **buffers), torch.ones(2)), model, torch.randn(3))


def test_a_written_attribute_is_refused_by_the_older_exporter_too():
    with pytest.raises(errors.UnsupportedOperatorError, match="writes to total"):
        older(module_of(lambda self, x: x * self.total.add_(1), total=torch.zeros(())), torch.ones(2))


def test_running_statistics_are_not_read_stale():
    def twice(self, x):
        return F.batch_norm(F.batch_norm(x, self.mean, self.var, training=True), self.mean, self.var)

    with pytest.raises(errors.UnsupportedOperatorError, match="running statistics"):
        exported(module_of(twice, mean=nn.Buffer(torch.zeros(3)), var=nn.Buffer(torch.ones(3))), torch.randn(4, 3))


def test_a_write_to_an_input_is_warned_of():
    with pytest.warns(errors.OnnxExporterWarning, match="leaves its inputs as they are"):
        program = exported(lambda x: x.mul_(2)[0] + x, torch.ones(2))
    assert_same(program(torch.ones(3)), [torch.full((3,), 4.0)])


def test_an_operator_with_no_form_is_named_with_its_line_if_a_result_needs_it():
    def forward(x, is_used):
        special = x.lgamma() + 1
        return special if is_used else x * 2

    with pytest.raises(errors.UnsupportedOperatorError, match=r"(?s)lgamma\(\) has no ONNX form.*x.lgamma\(\) \+ 1"):
        exported(lambda x: forward(x, True), torch.ones(2))
    assert operators_in(exported(lambda x: forward(x, False), torch.ones(2))) == ["Mul"]
    with pytest.raises(errors.UnsupportedOperatorError, match=r"bitwise_and\(\) has no ONNX form before opset 18"):
        exported(torch.bitwise_and, *torch.ones(2, 3, dtype=torch.int64), opset_version=17)


def test_a_librarys_operator_is_exported_by_its_parts():
    @torch.library.custom_op("onnx_test::scaled", mutates_args=())
    def scaled(x: torch.Tensor, by: float) -> torch.Tensor:
        return x.sin() * by

    assert_agrees(exported(function := lambda x: scaled(x, 3.0), torch.ones(2)), function, torch.randn(5))


class Layers(nn.Module):
    """What has another form in some opset."""

    def __init__(self):
        super().__init__()
        self.images = nn.Sequential(
            nn.Conv2d(3, 8, 3, padding=1, padding_mode="reflect"), nn.GroupNorm(2, 8), nn.Mish(), nn.InstanceNorm2d(8),
            nn.AvgPool2d(3, 2, 1, ceil_mode=True), nn.ConvTranspose2d(8, 8, 2, 2), nn.PReLU(8), nn.Upsample(None, 2),
            nn.MaxPool2d(3, 2, ceil_mode=True), nn.PixelShuffle(2), nn.Hardswish(), nn.Upsample(None, 1.5, "bicubic"),
        )  # fmt: skip
        self.encoder = nn.TransformerEncoderLayer(8, 2, 16, activation="gelu", batch_first=True)
        self.norm, self.recurrent = nn.RMSNorm(8), nn.LSTM(8, 4, batch_first=True)

    def forward(self, x):
        images = self.images(x)
        grid = F.affine_grid(images[:, :, 0, :3].tanh(), (x.size(0), 2, 8, 8), False)
        words = F.grid_sample(images, grid, align_corners=False).flatten(1, 2)
        words = self.norm(self.encoder(words, src_key_padding_mask=words[..., 0] > 1))
        values, indices = self.recurrent(words)[0].softmax(-1).topk(2)
        pooled = F.adaptive_avg_pool2d(images, 3).amax((2, 3)), x.mean(1).norm(dim=1), x.prod(1).tril().cumsum(1)
        return values, indices, *pooled, *words.split(5, -1)


@pytest.mark.parametrize("opset", OPSETS)
def test_every_opset(opset):
    torch.manual_seed(0)
    program = exported(model := Layers().eval(), torch.randn(2, 3, 8, 10), dynamic=(0, 2, 3), opset_version=opset)
    assert program.model_proto.opset_import[0].version == opset
    assert {"Conv", "LayerNormalization", "LSTM", "Resize", "GridSample", "Softmax"} <= {*operators_in(program)}
    assert_agrees(program, model, torch.randn(3, 3, 13, 7), slack=20)


@pytest.mark.parametrize("opset", range(11, 17))
def test_older_opsets_serve_what_they_have(opset):
    def forward(self, x):
        images = self.images(x)
        words = images.flatten(2).transpose(1, 2)
        words = self.recurrent(self.encoder(words, torch.ones(words.size(1), words.size(1)).triu(1).bool()))[0]
        return words.softmax(1), F.interpolate(images, x.shape[2:], mode="bilinear")[..., : max(x.size(0), 3)]

    torch.manual_seed(0)
    images = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.Hardswish(), nn.MaxPool2d(2), nn.Upsample(None, 2))
    model = module_of(forward, images=images, encoder=Layers().encoder, recurrent=nn.GRU(8, 4, batch_first=True))
    program = exported(model, torch.randn(2, 3, 8, 10), dynamic=(0, 2, 3), opset_version=opset)
    assert_agrees(program, model, torch.randn(4, 3, 11, 7), slack=20)
    with pytest.raises(errors.UnsupportedOperatorError, match="before opset 17"):
        exported(lambda x: torch.fft.rfft(x).real, torch.ones(2, 4), opset_version=opset)


@pytest.mark.parametrize("kind", ["LSTM", "GRU", "RNN", "projected"])
@pytest.mark.parametrize("is_packed", [False, True])
def test_recurrent_layers(kind, is_packed):
    def forward(self, x, lengths):
        output, state = self.layers(pack_padded_sequence(x, lengths, True, False) if is_packed else x)
        return pad_packed_sequence(output, True) if is_packed else output, state

    torch.manual_seed(0)
    options = {"proj_size": 3} if kind == "projected" else {}
    layers = getattr(nn, kind, nn.LSTM)(4, 5, 2, batch_first=True, bidirectional=True, **options)
    model = module_of(forward, layers=layers)
    program = exported(model, torch.randn(2, 3, 4), torch.tensor([2, 3]), dynamic=(0, 1))
    assert operators_in(program).count(kind) == (0 if options else 2)
    assert_agrees(program, model, torch.randn(4, 7, 4), torch.tensor([1, 6, 3, 6]))


def test_nearest_neighbours_are_the_kernels_at_every_ratio():
    def resized(x, like):
        return [F.interpolate(x, like.shape, mode=mode) for mode in ("nearest", "nearest-exact")]

    program = exported(resized, torch.ones(1, 1, 5), torch.ones(7), dynamic=(-1,))
    for before in range(1, 50):
        for after in range(1, 50):
            assert_agrees(program, resized, torch.arange(float(before)).view(1, 1, -1), torch.ones(after))


def test_draws_differ_and_have_their_distributions():
    def draws(x):
        weights = torch.tensor([1.0, 0, 3])
        made = torch.rand_like(x), torch.rand_like(x), torch.normal(x + 2, 3), torch.randint(2, 5, x.shape)
        return (
            *made,
            (x + 0.2).bernoulli(),
            weights.expand(x.size(0), 3).multinomial(1),
            F.alpha_dropout(made[2] / 3 - 2 / 3, 0.3, True),
        )

    found = [each.float() for each in exported(draws, torch.zeros(3))(torch.zeros(20000))]
    assert not found[0].equal(found[1])
    moments = [(0.5, 12**-0.5), (0.5, 12**-0.5), (2, 3), (3, (2 / 3) ** 0.5), (0.2, 0.4), (1.5, 0.75**0.5), (0, 1)]
    for each, (mean, deviation) in zip(found, moments, strict=True):
        assert abs(each.mean() - mean) < 0.05 * deviation and abs(each.std() - deviation) < 0.05 * deviation


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_short_floats(dtype):
    def forward(self, x):
        return self.layers(x.to(dtype)).float()

    torch.manual_seed(0)
    layers = nn.Sequential(nn.Conv1d(3, 4, 2), nn.BatchNorm1d(4), nn.Linear(7, 8), nn.GELU(), nn.LayerNorm(8))
    model = module_of(forward, layers=layers.to(dtype))
    x = torch.randn(5, 3, 8)
    assert exported(model, torch.randn(2, 3, 8))(x)[0].allclose(model(x), atol=10 * torch.finfo(dtype).eps)


VIEWS = [
    lambda x: x[1:], lambda x: x[..., ::2], lambda x: x[-1], lambda x: x.transpose(0, -1), lambda x: x[None],
    lambda x: x.reshape(-1), lambda x: x.flatten(), lambda x: x.contiguous(), lambda x: x.detach(), lambda x: x.clone(),
    lambda x: x.diagonal(), lambda x: x.chunk(2, -1)[0], lambda x: x.unfold(-1, 1, 2), lambda x: x.narrow(0, -1, 1),
    lambda x: x.float(), lambda x: x.movedim(0, -1), lambda x: x * 2, lambda x: x[[0]],
    lambda x: F.dropout(x, 0.5, False),
]  # fmt: skip
WRITES = [
    lambda x, y: x.add_(y.sum()), lambda x, y: x.mul_(-0.5), lambda x, y: x.fill_(y.mean()), lambda x, y: x.relu_(),
    lambda x, y: x.masked_fill_(x > 0, 1), lambda x, y: x.copy_(x.flip(-1)), lambda x, y: x.unsqueeze_(0),
    lambda x, y: x.__setitem__(x < 0, x[x < 0] - 1), lambda x, y: x.cumsum_(0),
]  # fmt: skip


@pytest.mark.parametrize("seed", range(40))
def test_random_programs_of_views_and_writes(seed):
    def program(x):
        draws, tensors = random.Random(seed), [x + 1]
        for _ in range(14):
            first, second = (draws.choice([each for each in tensors if each.ndim]) for _ in range(2))
            if draws.random() < 0.35:
                draws.choice(WRITES)(first, second)
            elif (view := draws.choice(VIEWS)) is not VIEWS[10] or first.ndim > 1:
                tensors.append(view(first))
        return tensors

    torch.manual_seed(seed)
    assert_agrees(exported(program, torch.randn(7, 6, 4)), program, torch.randn(9, 6, 4), slack=20)
