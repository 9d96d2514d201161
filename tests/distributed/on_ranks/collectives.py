"""Every rank can work out what the others hold, and so what each collective must give."""

import copy
import functools
import operator
import pickle
import time
from datetime import timedelta

import numpy
import pytest
import torch
import torch.distributed as dist
import torch.distributed.nn.functional as differentiable
from torch.distributed import ReduceOp

RANK, SIZE = dist.get_rank(), dist.get_world_size()
RANKS, LAST = range(SIZE), SIZE - 1
NEXT, PREVIOUS = (RANK + 1) % SIZE, (RANK - 1) % SIZE
REAL = "uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64"
DTYPES = [getattr(torch, name) for name in f"bool {REAL} uint16 uint32 uint64 complex32 complex64 complex128".split()]
LAYOUTS = {
    "dense": lambda x: x.clone(),
    "transposed": lambda x: x.t().contiguous().t(),
    "strided": lambda x: x.repeat_interleave(2, 1)[:, ::2],
    "offset": lambda x: torch.cat([x, x])[len(x) :],
    "reversed": lambda x: reversed_rows(x),
}
FOLDS = {
    ReduceOp.SUM: operator.add,
    ReduceOp.PRODUCT: operator.mul,
    ReduceOp.MIN: torch.minimum,
    ReduceOp.MAX: torch.maximum,
    ReduceOp.BAND: operator.and_,
    ReduceOp.BOR: operator.or_,
    ReduceOp.BXOR: operator.xor,
}


def reversed_rows(x):
    return torch.from_numpy(x.flip(0).view(torch.uint8).numpy()[::-1]).view(x.dtype)


def held(rank, dtype=torch.float32, to=0, rows=3):
    values = (torch.arange(rows * 4).view(rows, 4) * (rank + 1) + 2 * to) % 5
    return (values * (1 + 1j) if dtype.is_complex else values).to(dtype)


def assert_equal(actual, expected):
    if isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_equal(*pair)
    else:
        assert (actual.dtype, actual.tolist()) == (expected.dtype, expected.tolist())


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_dtype_moves_in_every_layout(layout):
    arranged = LAYOUTS[layout]
    for dtype in DTYPES:
        own, parts = arranged(held(RANK, dtype)), [arranged(held(RANK, dtype, to)) for to in RANKS]
        everyones, for_me = [held(rank, dtype) for rank in RANKS], [held(rank, dtype, RANK) for rank in RANKS]

        def blank(rows=3, dtype=dtype):
            return arranged(torch.zeros(rows, 4, dtype=dtype))

        dist.broadcast(out := arranged(held(RANK, dtype)), LAST)
        assert_equal(out, everyones[LAST])
        dist.all_gather(out := [blank() for _ in RANKS], own)
        assert_equal(out, everyones)
        dist.all_gather_into_tensor(out := blank(3 * SIZE), own)
        assert_equal(out, torch.cat(everyones))
        dist.gather(own, out := [blank() for _ in RANKS if RANK == 1], 1)
        assert_equal(out, everyones if RANK == 1 else [])
        dist.scatter(out := blank(), parts if RANK == 1 else None, 1)
        assert_equal(out, for_me[1])
        dist.all_to_all(out := [blank() for _ in RANKS], parts)
        assert_equal(out, for_me)
        dist.all_to_all_single(out := blank(3 * SIZE), arranged(torch.cat(parts)))
        assert_equal(out, torch.cat(for_me))
        sending, out = dist.isend(own, NEXT), blank()
        assert dist.recv(out, PREVIOUS) == PREVIOUS and sending.wait()
        assert_equal([out, own], [everyones[PREVIOUS], everyones[RANK]])


@pytest.mark.parametrize("op", [*FOLDS, ReduceOp.AVG])
def test_every_dtype_is_reduced(op):
    def expected(dtype, to=0):
        wide = torch.complex128 if dtype.is_complex else torch.float64 if dtype.is_floating_point else torch.int64
        total = functools.reduce(FOLDS.get(op, operator.add), [held(rank, dtype, to).to(wide) for rank in RANKS])
        return (total / SIZE if op is ReduceOp.AVG else total).to(dtype)

    for dtype in DTYPES:
        is_inexact = dtype.is_floating_point or dtype.is_complex
        if (
            (op.name.startswith("B") and is_inexact)
            or (op.name.startswith("M") and dtype.is_complex)
            or (op is ReduceOp.AVG and dtype is torch.bool)
        ):
            with pytest.raises((RuntimeError, ValueError), match="cannot be used"):
                dist.all_reduce(held(RANK, dtype), op)
            continue
        is_rounded_twice = op is ReduceOp.AVG and dtype.is_complex and dtype.itemsize > 4  # By complex division.
        check = torch.testing.assert_close if is_rounded_twice else assert_equal
        for arranged in LAYOUTS["dense"], LAYOUTS["strided"]:
            dist.all_reduce(out := arranged(held(RANK, dtype)), op)
            check(out, expected(dtype))
            dist.reduce(out := arranged(held(RANK, dtype)), LAST, op)
            check(out, expected(dtype) if RANK == LAST else held(RANK, dtype))
            parts = [arranged(held(RANK, dtype, to)) for to in RANKS]
            dist.reduce_scatter(out := arranged(held(7, dtype)), parts, op)
            check(out, expected(dtype, RANK))
            dist.reduce_scatter_tensor(out := arranged(held(7, dtype)), torch.cat(parts), op)
            check(out, expected(dtype, RANK))
            assert_equal(parts, [held(RANK, dtype, to) for to in RANKS])


def test_short_floats_are_rounded_once_and_nans_spread():
    dist.all_reduce(large := torch.tensor([60000.0]).half(), ReduceOp.AVG)
    assert large.item() == 60000
    dist.all_reduce(total := torch.tensor(256.0 if RANK == 0 else 2 / LAST).bfloat16())
    assert total.item() == 258
    for op in ReduceOp.MIN, ReduceOp.MAX:
        dist.all_reduce(values := torch.ones(SIZE).index_fill(0, torch.tensor(RANK), torch.nan), op)
        assert values.isnan().all()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("count", [0, 1, SIZE << 17, (SIZE << 19) + 5])
def test_sizes_around_those_of_the_pieces(count, dtype):
    pattern = (torch.arange(count) % 31).to(dtype)
    dist.all_reduce(total := pattern * (RANK + 1))
    assert torch.equal(total, pattern * sum(range(SIZE + 1)))


def test_messages_in_several_pieces(monkeypatch):
    monkeypatch.setattr("rushlight.distributed._channel.LONGEST_MESSAGE", 48)
    test_every_dtype_moves_in_every_layout("dense")
    test_every_dtype_is_reduced(ReduceOp.SUM)


def test_uneven_and_overlapping_tensors():
    dist.all_gather(out := [torch.empty(rank, 4) for rank in RANKS], held(RANK, rows=RANK))
    assert_equal(out, [held(rank, rows=rank) for rank in RANKS])
    sent = torch.cat([held(RANK, to=to, rows=RANK + to) for to in RANKS])
    sizes = [RANK + rank for rank in RANKS]
    dist.all_to_all_single(sent, sent, sizes, sizes)
    assert_equal(sent, torch.cat([held(rank, to=RANK, rows=RANK + rank) for rank in RANKS]))
    whole = torch.full((SIZE,), RANK)
    dist.all_gather_into_tensor(whole, whole[RANK])
    assert whole.tolist() == list(RANKS)
    dist.reduce_scatter_tensor(whole[RANK], whole)
    assert whole[RANK] == RANK * SIZE
    dist.all_gather(out := [torch.empty(2) for _ in RANKS], torch.tensor(float(RANK)).expand(2))
    assert [each.tolist() for each in out] == [[rank, rank] for rank in RANKS]


def test_tensors_of_any_standing():
    weight = torch.nn.Parameter(torch.ones(2))
    loss = (weight * weight).sum()
    dist.all_reduce(loss)
    dist.broadcast(weight, 0)
    loss.backward()
    assert loss.item() == 2 * SIZE and weight.grad.tolist() == [2, 2]
    with torch.inference_mode():
        inferred = torch.ones(2, 2).t()
    with torch.device("meta"):
        dist.all_reduce(inferred)
    assert inferred.tolist() == [[SIZE] * 2] * 2
    frozen = bytes([1, 2])
    dist.all_reduce(borrowed := torch.frombuffer(frozen, dtype=torch.uint8))
    assert borrowed.tolist() == [SIZE, 2 * SIZE] and list(frozen) == [1, 2]
    dist.all_reduce(grown := torch.ones(200))
    assert grown.resize_(900)[:200].eq(SIZE).all()


def test_asynchronous_operations_keep_their_order():
    tensors = [torch.full((100_000,), float(RANK + step)).to(DTYPES[6 + step]) for step in range(4)]
    works = [dist.all_reduce(each, async_op=True) for each in tensors]
    works.append(dist.broadcast(last := torch.tensor(RANK), LAST, async_op=True))
    for work in works if RANK else works[::-1]:
        assert work.wait() and work.is_completed() and work.is_success()
    assert [each[-1].item() for each in tensors] == [sum(RANKS) + SIZE * step for step in range(4)]
    assert works[-1].result()[0] is last and last == LAST
    futures = [dist.all_reduce(torch.ones(()), async_op=True).get_future() for _ in range(2)]
    assert futures[0].then(lambda done: done.value()[0] + 1).wait() == SIZE + 1
    assert torch.futures.collect_all(futures).wait() == futures


def test_operations_go_on_while_the_program_does_something_else():
    future = dist.all_reduce(total := torch.ones(1 << 20), async_op=True).get_future()
    deadline = time.monotonic() + 30
    while not future.done() and time.monotonic() < deadline:
        time.sleep(0.01)
    assert future.done() and total.eq(SIZE).all()


def test_a_waiting_rank_leaves_its_core_alone():
    dist.barrier()
    start = time.process_time()
    time.sleep(0 if RANK else 1)
    dist.barrier()
    assert time.process_time() - start < 0.3


def test_messages():
    if RANK:
        for work in [dist.isend(torch.tensor([RANK, tag]), 0, tag=tag) for tag in (5, 0)]:
            work.wait()
    for tag in () if RANK else (0, 5):
        heard = {dist.recv(out := torch.empty(2, dtype=torch.int64), tag=tag): out.tolist() for _ in range(LAST)}
        assert heard == {rank: [rank, tag] for rank in RANKS[1:]}
    dist.barrier()
    pair = dist.P2POp(dist.isend, held(RANK), NEXT), dist.P2POp(dist.irecv, out := torch.empty(3, 4), PREVIOUS)
    assert [work.wait() for work in dist.batch_isend_irecv(pair)] == [True, True]
    assert_equal(out, held(PREVIOUS))
    for count, misfit in (1, "shorter"), (3, "longer"):
        sending = dist.isend(torch.ones(count), NEXT)
        with pytest.raises(dist.DistBackendError, match=misfit):
            dist.recv(torch.ones(2), PREVIOUS)
        sending.wait()


def test_objects():
    def of(rank):
        return {"rank": rank, "text": "é" * 1000 * rank, "list": [None, 2.5]}

    dist.all_gather_object(out := [None] * SIZE, of(RANK))
    assert out == [of(rank) for rank in RANKS]
    dist.gather_object(of(RANK), out := [None] * SIZE if RANK == 1 else None, 1)
    assert out == ([of(rank) for rank in RANKS] if RANK == 1 else None)
    dist.scatter_object_list(out := [None], None if RANK else [of(rank) for rank in RANKS])
    assert out == [of(RANK)]
    dist.broadcast_object_list(out := [of(RANK), held(RANK), numpy.arange(RANK)], LAST)
    assert out[0] == of(LAST) and torch.equal(out[1], held(LAST)) and len(out[2]) == LAST
    if RANK == 0:
        dist.send_object_list([of(3), 4], 1)
    elif RANK == 1:
        sender = dist.recv_object_list(out := [None, None])
        assert sender == 0 and out == [of(3), 4]


def test_groups():
    ends, alone = dist.new_group([LAST, 0]), dist.new_group([1])
    value = torch.tensor(RANK + 1)
    if RANK in (0, LAST):
        assert dist.get_process_group_ranks(ends) == [0, LAST] and dist.get_world_size(ends) == 2
        assert dist.get_rank(ends) == dist.get_group_rank(ends, RANK) == (RANK > 0)
        assert dist.get_global_rank(ends, 1) == LAST and copy.deepcopy(ends) is ends
        dist.broadcast(value, LAST, ends)
        dist.all_reduce(value, group=ends)
        assert value == 2 * SIZE
    else:
        assert ends == dist.GroupMember.NON_GROUP_MEMBER and dist.get_rank(ends) == -1
        with pytest.warns(UserWarning, match="outside the group"):
            dist.all_reduce(value, group=ends)
    if RANK == 1:
        dist.all_reduce(half := torch.tensor(3.0).half(), ReduceOp.AVG, alone)
        assert half == 3
        dist.destroy_process_group(alone)
        with pytest.raises(ValueError, match="destroyed"):
            dist.barrier(alone)
    own, _ = dist.new_subgroups(1)
    assert dist.get_process_group_ranks(own) == [RANK]
    assert dist.get_rank(dist.new_group(RANKS[::-1], sort_ranks=False)) == LAST - RANK
    assert pickle.loads(pickle.dumps(dist.group.WORLD)) is dist.group.WORLD
    dist.monitored_barrier()


def test_the_world_can_be_made_again():
    dist.destroy_process_group()
    assert not dist.is_initialized() and dist.group.WORLD is None
    with pytest.raises(ValueError, match="init_process_group"):
        dist.get_rank()
    with pytest.raises(ValueError, match="no back end"):
        dist.init_process_group("pigeon")
    with pytest.raises(RuntimeError, match="gives the rank"):
        dist.init_process_group(rank=NEXT)
    dist.init_process_group("cpu:gloo,cuda:nccl", "env://", timedelta(seconds=60), SIZE, RANK)
    with pytest.raises(ValueError, match="already"):
        dist.init_process_group()
    dist.all_reduce(one := torch.ones(()))
    assert one == SIZE


MISMATCHES = [
    lambda: dist.all_reduce(torch.ones(2 + (RANK == LAST))),
    lambda: dist.all_reduce(torch.ones(2, dtype=torch.int32 if RANK else torch.float32)),
    lambda: dist.all_reduce(torch.ones(2), ReduceOp.MAX if RANK else ReduceOp.SUM),
    lambda: dist.broadcast(torch.ones(2), RANK),
    lambda: dist.barrier() if RANK else dist.all_reduce(torch.ones(2)),
    lambda: dist.all_gather([torch.ones(2) for _ in RANKS], torch.ones(2 + RANK)),
    lambda: dist.gather(torch.ones(2), [torch.ones(2) for _ in RANKS], RANK),
]


@pytest.mark.parametrize("call", MISMATCHES)
def test_calls_that_do_not_match_raise_on_every_rank(call):
    with pytest.raises(dist.DistBackendError, match=r"do not fit together:\n  rank 0: .*\n  rank [12]: "):
        call()


ONE = torch.ones(1)
BAD_CALLS = [
    (TypeError, lambda: dist.all_reduce([1.0])),
    (TypeError, lambda: dist.all_reduce(ONE, "sum")),
    (TypeError, lambda: dist.all_gather(ONE, ONE)),
    (RuntimeError, lambda: dist.all_reduce(ONE.expand(2))),
    (RuntimeError, lambda: dist.all_gather([ONE], ONE)),
    (RuntimeError, lambda: dist.all_to_all_single(torch.ones(7), torch.ones(7))),
    (NotImplementedError, lambda: dist.all_reduce(ONE.to("meta"))),
    (ValueError, lambda: dist.all_gather([ONE.double()] * SIZE, ONE)),
    (ValueError, lambda: dist.broadcast(ONE, SIZE)),
    (ValueError, lambda: dist.broadcast(ONE)),
    (ValueError, lambda: dist.gather(ONE, None, RANK)),
    (ValueError, lambda: dist.send(ONE, RANK)),
    (ValueError, lambda: dist.send(ONE, NEXT, tag=-1)),
    (ValueError, lambda: dist.new_group([0, 0])),
    (ValueError, lambda: dist.all_gather_object([], 1)),
]


@pytest.mark.parametrize(("error", "call"), BAD_CALLS)
def test_bad_calls_raise_before_anything_is_sent(error, call):
    with pytest.raises(error):
        call()


def test_gradients_flow_through_the_differentiable_collectives():
    """Each result is weighed differently on each rank, and one process does the same for all of them."""
    inputs = [held(rank, rows=SIZE).requires_grad_() for rank in RANKS]
    pairs = [
        (differentiable.all_reduce, lambda rank: sum(inputs)),
        (lambda x: differentiable.broadcast(x, 1), lambda rank: inputs[1]),
        (lambda x: torch.cat(differentiable.all_gather(x)), lambda rank: torch.cat(inputs)),
        (lambda x: differentiable.reduce_scatter(torch.empty(4), list(x)), lambda rank: sum(inputs)[rank]),
        (
            lambda x: differentiable.all_to_all_single(torch.empty(SIZE, 4), x),
            lambda rank: torch.stack(inputs)[:, rank],
        ),
    ]
    for shared, alone in pairs:
        total = sum(alone(rank).square().sum() * (rank + 1) for rank in RANKS)
        expected = torch.autograd.grad(total, inputs[RANK], materialize_grads=True)
        result = shared(inputs[RANK])
        assert_equal(result, alone(RANK))
        assert_equal(torch.autograd.grad(result.square().sum() * (RANK + 1), inputs[RANK])[0], expected[0])


@pytest.mark.parametrize("take", [torch.conj, lambda z: z.conj().imag])
def test_conjugated_and_negated_views(take):
    def view_of(rank):
        return take(held(rank, torch.complex64))

    # Ranks whose memory differs in sign must still agree on the values.
    total = view_of(RANK) if RANK % 2 else view_of(RANK).clone()
    dist.all_reduce(total)
    assert torch.equal(total, sum(map(view_of, RANKS)))
    gathered = [view_of(RANK) for _ in RANKS]
    dist.all_gather(gathered, view_of(RANK))
    assert all(map(torch.equal, gathered, map(view_of, RANKS)))
    whole = take(torch.zeros(3 * SIZE, 4, dtype=torch.complex64))
    dist.all_gather_into_tensor(whole, view_of(RANK))
    assert torch.equal(whole, torch.cat(list(map(view_of, RANKS))))
    sent = view_of(RANK)
    dist.broadcast(sent, LAST)
    assert torch.equal(sent, view_of(LAST))
