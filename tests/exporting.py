"""Small programs to export, written for either library, and ways to tamper with their files."""

import io
import json
import math
import zipfile
from collections import OrderedDict, defaultdict, deque
from pathlib import Path

import rushlight
from tests.compare import assert_same, handed_over

STORED = Path(__file__).parent / "exported"


def module_with(lib, function, **members):
    """A module whose `forward(x)` is `function(self, x)`. Plain tensors become its buffers."""

    class Program(lib.nn.Module):
        def forward(self, x):
            return function(self, x)

    module = Program()
    for name, member in members.items():
        module.register_buffer(name, member) if type(member) is lib.Tensor else setattr(module, name, member)
    return module


def rows(lib, count):
    return (lib.arange(count * 4.0).view(count, 4) * 7 % 19 - 8) / 8


def exported(lib, module, dim=None):
    """For inputs like `rows`, with any count."""
    return lib.export.export(module, (rows(lib, 6),), dynamic_shapes=({0: dim or lib.export.Dim.DYNAMIC},))


def saved(program, lib=rushlight, **options):
    lib.export.save(program, file := io.BytesIO(), **options)
    return file.getvalue()


def loaded(contents, lib=rushlight, **options):
    return lib.export.load(io.BytesIO(contents), **options)


def records_in(contents):
    with zipfile.ZipFile(io.BytesIO(contents)) as archive:
        return {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}


def zipped(records):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, contents in records.items():
            archive.writestr(f"archive/{name}", contents)
    return file.getvalue()


def edited(contents, edit, record="models/model.json"):
    """The file, once `edit` has changed the JSON of a record in place."""
    records = records_in(contents)
    edit(value := json.loads(records[record]))
    return zipped(records | {record: json.dumps(value)})


def assert_alike(module, lib, reference, counts=(8, 4)):
    """Call `lib`'s module and our reference in turn, and compare their results, their inputs and their state."""
    for count in counts:
        given, own = rows(lib, count), rows(rushlight, count)
        wanted = rushlight.utils._pytree.tree_leaves(reference(own)), own, reference.state_dict()
        found = lib.utils._pytree.tree_leaves(module(given)), given, [module.state_dict()[key] for key in wanted[2]]
        assert_same(handed_over(found, lib, rushlight), wanted)


def assorted(lib):
    """Tied weights, views, a buffer that is written, a constant, a branch, and a size that depends on data."""

    def forward(self, x):
        self.calls.add_(1)
        y = self.second(self.first(x)).relu() + self.part + lib.tensor([1.0, 2, 3, 4]) * self.calls
        y = lib.cond(y.sum() > 0, lambda y: y * self.whole[:4], lambda y: -y, (y,))
        return {"scores": y.view(x.shape[0] * 2, -1), "large": y[y > 3], "count": x.shape[0], "nothing": None}

    first, second, whole = lib.nn.Linear(4, 4), lib.nn.Linear(4, 4, bias=False), lib.arange(8.0)
    second.weight = first.weight
    first.load_state_dict({"weight": rows(lib, 4), "bias": lib.ones(4)})
    return module_with(lib, forward, first=first, second=second, calls=lib.zeros(()), whole=whole, part=whole[2:6])


def _writes(lib):
    def forward(self, x):
        x.mul_(2)
        self.state[1:3].add_(x.sum())
        square = self.state.view(2, 2).t()
        square[0] += 1
        y, short = x.clone(), x.half()
        y.chunk(2, 1)[1].relu_()
        y.unbind(1)[0].neg_()
        y.view(-1)[1] = 0
        short += x
        return x + self.state, square * 1, y, (x * 2).reshape(-1).add_(1), short

    return module_with(lib, forward, state=lib.ones(4))


def _regions(lib):
    def forward(self, x):
        x = x + 1
        with lib.no_grad():
            y = x * self.scale
        with lib.autocast("cpu", lib.bfloat16):
            z = x @ x.T
        return x * self.scale + y, z

    return module_with(lib, forward, scale=lib.nn.Parameter(lib.ones(4) * 2))


def _arguments(lib):
    def forward(self, x):
        pixels = lib.nn.functional.interpolate(x[None, None], scale_factor=(2.0, 1.5))
        return (
            *(x.masked_fill(x > 0, -math.inf), x.clamp(max=math.inf), x + math.nan, x * 1j, x.to(lib.float64)),
            *(x[:, lib.tensor([0, 2])], x.div(0.3, rounding_mode="floor"), x.max(1)[1], x.split(3, 1)[1], pixels),
            *(lib.full((2,), True, device="cpu"), lib.einsum("ab->ba", x), x.sum([]), 1.5, True),
            pixels.expand(1, 2, -1, -1).contiguous(memory_format=lib.channels_last).flatten(),
        )

    return module_with(lib, forward)


def _sizes(lib):
    def forward(self, x):
        n, found = x.shape[0], (x > 0).sum().item()
        whole = n**2 + n % 3 + n // 2 + lib.sym_max(n, 5) - lib.sym_min(n, 7) + (n << 1) + lib.sym_ite(n > 5, n, 2 * n)
        return x * (n / 3), x * lib.sym_sqrt(n), x + whole, x * x.max().item(), x + found, x.nonzero(), n * 2

    return module_with(lib, forward)


def _loop(lib):
    def forward(self, x):
        return lib.while_loop(lambda i, x: i < 3, lambda i, x: (i + 1, x * self.factor), (lib.tensor(0), x))

    return module_with(lib, forward, factor=lib.ones(4) * 2)


def _containers(self, x):
    return [OrderedDict(a=x + 1), {1: x * 2}, defaultdict(list, a=-x), deque([x.abs()], 3), x.shape]


def _network(lib):
    lib.manual_seed(0)
    nn = lib.nn
    layers = nn.Sequential(
        *(nn.Linear(4, 32), nn.BatchNorm1d(32), nn.ReLU(True), nn.Unflatten(1, (2, 4, 4)), nn.Conv2d(2, 4, 3, 1, 1)),
        *(nn.GroupNorm(2, 4), nn.SiLU(), nn.MaxPool2d(2), nn.Flatten(2), nn.LayerNorm(4), nn.LogSoftmax(-1)),
    )
    return module_with(lib, lambda self, x: self.layers(x), layers=layers)


PROGRAMS = {
    "assorted": assorted,
    "writes": _writes,
    "regions": _regions,
    "arguments": _arguments,
    "sizes": _sizes,
    "loop": _loop,
    "containers": lambda lib: module_with(lib, _containers),
    "network": _network,
}
