"""Sparse tensors and gradients between ranks, beside what one process computes with dense ones."""

from contextlib import nullcontext

import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks
from torch.nn.parallel import DistributedDataParallel as DDP
from torch.testing import assert_close

RANK, SIZE = dist.get_rank(), dist.get_world_size()
RANKS = range(SIZE)


def share(rank, shape, sparse_dim, dtype):
    """The first rank stores nothing, and each later one more."""
    draws = torch.Generator().manual_seed(rank)
    indices = torch.randint(3, (sparse_dim, 4 * rank), generator=draws)
    values = torch.randint(9, (4 * rank, *shape[sparse_dim:]), generator=draws).to(dtype)
    return torch.sparse_coo_tensor(indices, values, shape)


@pytest.mark.parametrize("async_op", [False, True])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int64, torch.complex64], ids=str)
@pytest.mark.parametrize(("shape", "sparse_dim"), [((5,), 1), ((4, 3), 2), ((4, 3, 2), 1), ((3, 0), 1)])
def test_all_reduce(shape, sparse_dim, dtype, async_op):
    tensor = share(RANK, shape, sparse_dim, dtype)
    work = dist.all_reduce(tensor, async_op=async_op)
    assert work is None or (work.wait() and work.result()[0] is tensor)
    assert tensor.is_coalesced() and not tensor._values().is_inference()
    assert_close(tensor.to_dense(), sum(share(rank, shape, sparse_dim, dtype).to_dense() for rank in RANKS))


def test_an_average_in_a_shape_that_no_memory_could_hold():
    tensor = torch.sparse_coo_tensor([[RANK, 2**50]], [float(SIZE), 3.0], (2**50 + 1,))
    dist.all_reduce(tensor, dist.ReduceOp.AVG)
    assert (tensor.indices().tolist(), tensor.values().tolist()) == ([[*RANKS, 2**50]], [1] * SIZE + [3])


def test_what_cannot_be_sent():
    matrix = torch.eye(2).to_sparse()
    with pytest.raises(ValueError, match="SUM or AVG"):
        dist.all_reduce(matrix, dist.ReduceOp.MAX)
    with pytest.raises(RuntimeError, match="sparse_csr"):
        dist.all_reduce(matrix.to_sparse_csr())
    with pytest.raises(RuntimeError, match="sparse_coo cannot be sent"):
        dist.broadcast(matrix, 0)
    for other in torch.eye(2), torch.eye(3).to_sparse(), torch.eye(2).to_sparse(1):
        with pytest.raises(dist.DistBackendError, match="do not fit together"):
            dist.all_reduce(other if RANK else matrix)
    dist.all_gather_object(found := [None] * SIZE, (matrix * RANK).to_sparse_csr())
    assert [each.to_dense().trace() for each in found] == [2 * rank for rank in RANKS]


class Model(nn.Module):
    def __init__(self, sparse=True, seed=0):
        super().__init__()
        torch.manual_seed(seed)
        self.words, self.bags = nn.Embedding(9, 3, 0, sparse=sparse), nn.EmbeddingBag(9, 3, sparse=sparse)
        self.idle, self.head = nn.Embedding(9, 3, sparse=sparse), nn.Linear(3, 2)

    def forward(self, rank, step):
        """Each rank looks up another number of words, and only the last uses the bags."""
        words = (torch.arange(2 * rank + 2).view(-1, 2) * step + rank) % 9
        return self.head(self.words(words).sum(1) + (self.bags(words) if rank == SIZE - 1 else 0)).sin().sum()


def assert_same_gradients(shared, alone, **tolerances):
    assert shared.module.words.weight.grad.is_sparse and shared.module.idle.weight.grad is None
    found = [each.grad if each.grad is None else each.grad.to_dense() for each in shared.parameters()]
    assert_close(found, [each.grad for each in alone.parameters()], **tolerances)


@pytest.mark.parametrize("set_to_none", [True, False])
@pytest.mark.parametrize("kind", [torch.optim.SGD, torch.optim.Adagrad])
@pytest.mark.parametrize("options", [{"find_unused_parameters": True}, {"gradient_as_bucket_view": True}], ids=str)
def test_training_matches_one_process(options, kind, set_to_none):
    alone, shared = Model(sparse=False), DDP(Model(seed=RANK), **options)
    optimizers = [kind(model.parameters(), 0.1) for model in (alone, shared)]
    for step in range(0, 6, 2):
        for optimizer in optimizers:
            optimizer.zero_grad(set_to_none)
        for part in step, step + 1:
            (sum(alone(rank, part) for rank in RANKS) / SIZE).backward()
            with shared.no_sync() if part == 2 else nullcontext():
                shared(RANK, part).backward()
        assert_same_gradients(shared, alone)
        for optimizer in optimizers:
            optimizer.step()
    assert_close(shared.module.state_dict(), alone.state_dict())
    dist.all_gather_object(weights := [None] * SIZE, [each.tolist() for each in shared.parameters()])
    assert weights.count(weights[0]) == SIZE


def test_a_table_takes_no_room_in_the_buckets():
    table = nn.Embedding(1, 2, sparse=True)
    table.weight = nn.Parameter(torch.zeros(1, 2).expand(2**50, 2))
    shared = DDP(table, init_sync=False)
    shared(torch.tensor([RANK])).sum().backward()
    assert table.weight.grad.indices().tolist() == [list(RANKS)]


@pytest.mark.parametrize("hook", [default_hooks.allreduce_hook, default_hooks.fp16_compress_hook])
def test_a_hook_gets_the_sparse_gradients(hook):
    alone, shared, layouts = Model(sparse=False), DDP(Model()), []
    shared.register_comm_hook(None, lambda state, bucket: layouts.append(bucket.buffer().layout) or hook(state, bucket))
    (sum(alone(rank, 2) for rank in RANKS) / SIZE).backward()
    shared(RANK, 2).backward()
    assert_same_gradients(shared, alone, rtol=5e-3, atol=5e-3)
    assert layouts == [torch.strided] + [torch.sparse_coo] * 3


def test_ranks_with_fewer_batches_join():
    alone, shared = Model(sparse=False), DDP(Model())
    with shared.join():
        for step in range(RANK + 1):
            shared.zero_grad()
            shared(RANK, step).backward()
    (alone(SIZE - 1, SIZE - 1) / SIZE).backward()
    assert_same_gradients(shared, alone)


def test_a_gradient_of_another_layout_than_its_layer_promises_is_refused():
    tied = nn.Sequential(nn.Embedding(4, 2, sparse=True), nn.Linear(2, 4, bias=False))
    tied[1].weight = tied[0].weight
    shared = DDP(tied)
    with pytest.raises(RuntimeError, match="shares its weight"):
        shared(torch.tensor([1])).sum().backward()
    shared = DDP(nn.Embedding(4, 2))
    shared.module.sparse = True
    with pytest.raises(RuntimeError, match="is sparse"):
        shared(torch.tensor([1])).sum().backward()
