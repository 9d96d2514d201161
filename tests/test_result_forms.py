"""The dtypes, layouts and `out=` forms that programs rely on, one expression each."""

import pytest
import torch

import rushlight
from tests.compare import assert_same, leaves

EXPRESSIONS = """
turned.scatter(0, index, 2.0), turned.scatter_add(0, index, turned), turned.scatter_reduce(0, index, turned, "amax")
turned.index_add(0, index[0], turned[:2]), turned.index_copy(0, index[0], turned[:2])
turned.index_reduce(0, index[0], turned[:2], "prod"), turned.masked_scatter(turned > 0, turned)
turned.index_fill(0, index[0], 2.0), turned.index_put((index[0],), turned[:2])
torch.where(images > 0), turned.nonzero(as_tuple=True)
torch.einsum("ij,kj->ki", turned, turned[:2]), torch.einsum("bij,bkj->kib", images[0], images[1])
torch.einsum("ij->", bytes), torch.einsum("ij->i", bytes > 0), torch.einsum("ij,kl->ik", bytes, bytes)
torch.einsum("ij,ij->", bytes, bytes), torch.einsum("ij,ij->ij", bytes, bytes[:1])
F.avg_pool3d(volumes, 1), F.adaptive_avg_pool3d(volumes, 2), F.adaptive_max_pool3d(volumes, 2), F.max_pool3d(volumes, 1)
F.pad(images, (1, 1, 1, 1), "circular"), F.pad(images, (1, 1, 1, 1), "reflect"), torch.linalg.cross(images, images)
F.binary_cross_entropy_with_logits(turned, turned.sigmoid().contiguous(), reduction="none")
F.binary_cross_entropy_with_logits(turned, torch.rand(3, 8)[:, ::2], reduction="none")
torch.argmax(tracked, out=torch.empty((), dtype=int)), torch.any(tracked, out=torch.empty((), dtype=bool))
torch.gt(tracked, 0, out=torch.empty(3, 4)), torch.bucketize(tracked, torch.zeros(1), out=torch.empty(3, 4, dtype=int))
torch.norm(turned * 1j, out=torch.empty(())), torch.linalg.norm(turned * 1j, out=torch.empty(()))
torch.linalg.vector_norm(turned * 1j, out=torch.empty(())), torch.linalg.matrix_norm(turned * 1j, out=torch.empty(()))
torch.cat([images.mT, images.mT]), torch.stack([turned, turned]), images.roll(1, 2), images.roll(2, 2)
F.scaled_dot_product_attention(images, images, images), torch.einsum("abcd,dc->bc", images[:1, :, :, :1], turned[:1, :2])
F.logsigmoid(turned), (turned * 1j).angle(), torch.einsum("bijk->kb", images), F.interpolate(images[:, :2], (3, 3))
"""


def evaluate(lib, expression):
    lib.manual_seed(0)
    tensors = {
        "turned": lib.randn(4, 3).t(),
        "tracked": lib.randn(3, 4, requires_grad=True),
        "index": lib.tensor([[0, 2], [1, 0]]),
        "bytes": lib.full((2, 3), 200, dtype=lib.uint8),
        "images": lib.randn(2, 4, 2, 3).contiguous(memory_format=lib.channels_last),
        "volumes": lib.randn(2, 3, 2, 4, 4).contiguous(memory_format=lib.channels_last_3d),
    }
    return leaves(eval(expression, {"torch": lib, "F": lib.nn.functional, **tensors}))


@pytest.mark.parametrize("expression", EXPRESSIONS.strip().splitlines())
def test_values_and_strides(expression):
    ours, theirs = evaluate(rushlight, expression), evaluate(torch, expression)
    assert_same(ours, theirs)
    assert [each.stride() for each in ours] == [each.stride() for each in theirs]


def test_out_still_refuses_to_drop_a_history():
    for function in rushlight.sin, rushlight.sum, rushlight.square:
        with pytest.raises(RuntimeError, match="cannot record"):
            function(rushlight.ones((), requires_grad=True), out=rushlight.empty(()))


def test_integers_can_be_written_through_a_view_that_was_taken_without_gradients():
    counts = rushlight.zeros(3, dtype=int)
    with rushlight.no_grad():
        view = counts[1:]
    view.copy_(rushlight.ones(2, requires_grad=True))
    assert counts.tolist() == [0, 1, 1]
