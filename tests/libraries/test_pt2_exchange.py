"""`.pt2` files that PyTorch's own exporter writes, and ours where PyTorch's loader is particular."""

import math

import pytest
import torch
from torch._higher_order_ops import map as map_rows
from torch._higher_order_ops import scan

import rushlight
from tests.compare import assert_same, handed_over
from tests.exporting import (
    PROGRAMS,
    assert_alike,
    exported,
    loaded,
    module_with,
    rows,
    saved,
)

pytestmark = pytest.mark.filterwarnings("ignore")
every_program = pytest.mark.parametrize("name", PROGRAMS)


@every_program
def test_pytorchs_files_run_here_and_can_be_saved_again(name):
    contents = saved(exported(torch, PROGRAMS[name](torch)), torch)
    assert_alike(loaded(contents).module(), rushlight, PROGRAMS[name](rushlight))
    assert_alike(loaded(saved(loaded(contents)), torch).module(), torch, PROGRAMS[name](rushlight))


@pytest.mark.parametrize("saver, loader", [(torch, rushlight), (rushlight, torch)])
@pytest.mark.parametrize("name", ["writes", "network"])
def test_decomposed_programs_write_their_state_back(name, saver, loader):
    contents = saved(exported(saver, PROGRAMS[name](saver)).run_decompositions(), saver)
    assert_alike(loaded(contents, loader).module(), loader, PROGRAMS[name](rushlight), counts=(6, 6))


def test_pytorch_gets_what_its_format_has_no_words_for():
    def forward(self, x):
        n = x.shape[0]
        sizes = [math.floor(n / 3), math.floor(-n / 3), math.ceil(n * 0.3), round(n / 4), abs(n - 5), n ^ 3]
        long = n
        for _ in range(12):
            long = (long + long % 3) // 2 + n
        y = rushlight.cond(x.sum() > 0, lambda x: x * n, lambda x: x - long, (x,))
        count, z = rushlight.while_loop(lambda i, x: i < n, lambda i, x: (i + 1, x + i), (0, x))
        return *(x + each for each in sizes), x.new_ones(long), y, z * count

    module = module_with(rushlight, forward)
    contents = saved(exported(rushlight, module))
    for lib in rushlight, torch:
        assert_alike(loaded(contents, lib).module(), lib, module, counts=(2, 6, 7, 10))


def test_pytorch_checks_the_sizes_of_our_inputs():
    class Sum(rushlight.nn.Module):
        def forward(self, x, y, z):
            return x.sum() + y.sum() + z.sum()

    n = rushlight.export.Dim("n", max=8)
    example, shapes = tuple(map(rushlight.ones, (3, 3, 7))), ({0: n}, {0: n}, {0: 2 * n + 1})
    module = loaded(saved(rushlight.export.export(Sum(), example, dynamic_shapes=shapes)), torch).module()
    assert module(*map(torch.ones, (4, 4, 9))) == 17
    for sizes in (4, 5, 9), (4, 4, 7), (9, 9, 19):
        with pytest.raises(AssertionError, match="Guard failed"):
            module(*map(torch.ones, sizes))


def test_pytorchs_conditions_on_inputs_are_checked():
    class Choosy(torch.nn.Module):
        def forward(self, pair, n, *rest):
            is_even = pair["x"].shape[0] % 2 == 0 and n % 3 == 0 and rest[0].shape[0] * 1.5 != 6
            return pair["x"].sum() * n + rest[0].sum() if is_even else None

    def arguments(lib, first, n, second):
        return {"x": lib.ones(first)}, n, lib.ones(second)

    free = torch.export.Dim.DYNAMIC
    shapes = {"pair": {"x": [free]}, "n": free, "rest": ([free],)}
    program = loaded(saved(torch.export.export(Choosy(), arguments(torch, 4, 3, 5), dynamic_shapes=shapes), torch))
    for each in program, loaded(saved(program)):
        assert each.module()(*arguments(rushlight, 2, 6, 1)) == 13
        for sizes in (3, 3, 5), (4, 4, 5), (4, 3, 4):
            with pytest.raises(RuntimeError, match="Guard failed"):
                each.module()(*arguments(rushlight, *sizes))
    assert program.module(check_guards=False)(*arguments(rushlight, 3, 4, 4)) == 16


def test_pytorchs_other_operators_on_graphs(capsys):
    def forward(self, x):
        carried, steps = scan(lambda total, row: (total + row, total * row), torch.zeros(4), x)
        torch.ops.aten._print("here")
        return carried, steps, map_rows(lambda row, y: row * y, x, carried), torch.linalg.inv(x[:2, :2])

    module = module_with(torch, forward)
    contents = saved(exported(torch, module).run_decompositions(), torch)
    wanted, _ = module(rows(torch, 5)), capsys.readouterr()
    assert_same(loaded(contents).module()(rows(rushlight, 5)), wanted)
    assert capsys.readouterr().out == "here\n"


def test_pytorchs_vmap():
    def forward(self, x):
        compare = torch.vmap(lambda row, column: (row <= column) & (x[0, 0] < 0), (None, 0))
        return torch.vmap(compare, (0, None))(x[:, 0], x[1]), torch.vmap(torch.sum, 1)(x)

    module = module_with(torch, forward)
    wanted = module(rows(torch, 5))
    program = loaded(saved(exported(torch, module), torch))
    for each in program, exported(rushlight, program.module()):
        assert_same(each.module()(rows(rushlight, 5)), wanted)
        assert_same(handed_over(loaded(saved(each), torch).module()(rows(torch, 5)), torch, rushlight), wanted)


def test_custom_operators_are_called_once_they_are_defined():
    def define(lib):
        library = lib.library.Library("shipped", "DEF")
        library.define("fill(Tensor(a!) x, float k) -> Tensor")
        library.define("times(Tensor x, int[] n) -> (Tensor, Tensor[])")
        for key in "CPU", "Meta":
            library.impl("fill", lambda x, k: x.fill_(k) + 1, key)
            library.impl("times", lambda x, n: (x + 1, [x * each for each in n]), key)
        return library

    def forward(self, x):
        y = x.clone()
        return torch.ops.shipped.fill(y[1], 2.0), torch.ops.shipped.times(y, [3, 4])

    module, libraries = module_with(torch, forward), [define(torch)]
    program = exported(torch, module)
    with pytest.raises(NotImplementedError, match=r"shipped\.fill.*torch\.library"):
        loaded(saved(program, torch))
    libraries.append(define(rushlight))
    for each in program, program.run_decompositions():
        assert_same(loaded(saved(each, torch)).module()(rows(rushlight, 3)), module(rows(torch, 3)))


def test_pytorch_can_decompose_our_files():
    for name in "assorted", "sizes":
        program = loaded(saved(exported(rushlight, PROGRAMS[name](rushlight))), torch).run_decompositions()
        assert_alike(program.module(), torch, PROGRAMS[name](rushlight))
