"""Products, solvers and attention in which the samples share an operand."""

import pytest

import rushlight
from rushlight.nn.functional import scaled_dot_product_attention as attention
from tests.cuda.compare import agree

CALLS = {
    "thin columns": (rushlight.matmul, (2, 1, 16, 16), (3, 16, 1)),
    "thin rows": (rushlight.matmul, (6, 1, 1, 16), (2, 16, 16)),
    "solve": (lambda a, b: rushlight.linalg.solve(a + 9 * a.new_ones(4).diag(), b), (2, 1, 4, 4), (3, 4, 2)),
    "bilinear": (rushlight.bilinear, (7, 3), (7, 2), (4, 3, 2)),
    "attention as one": (attention, (12, 2, 1, 8), (2, 20, 8), (2, 20, 8)),
    "attention in parts": (
        lambda *all: attention(*all, is_causal=True, enable_gqa=True),
        (12, 2, 8),
        *[(2, 20, 8)] * 2,
    ),
}


@pytest.mark.parametrize("name", CALLS)
def test_results_and_gradients_agree_with_the_cpu(name, monkeypatch):
    monkeypatch.setattr("rushlight._ops.products.matrix.FEWEST_FOLDED", 1)
    monkeypatch.setattr("rushlight._ops.products.bilinear.MOST_GPU_HALFWAY", 1)
    monkeypatch.setattr("rushlight._ops.functional.flash_attention.MOST_GPU_REPEATED", 1)
    function, *shapes = CALLS[name]

    def program(*inputs):
        result = function(*(each.requires_grad_() for each in inputs))
        return result, rushlight.autograd.grad(result, inputs, result.detach().sin())

    rushlight.manual_seed(0)
    agree(program, *map(rushlight.randn, shapes), slack=10)
