"""Tensors are resized and re-pointed under their views and graphs, also from inside hooks and conversions."""

import gc

import rushlight as torch
from tests.compare import leaves
from tests.fuzzing.spoiling import any_answer, fuzz, operators


def meddling_program(_, rng, describe):
    pool = [torch.randn(rng.choice([(3, 4), (200,), (2, 3, 40)])).requires_grad_(rng.random() < 0.5) for _ in range(3)]
    steps_left = [60]

    def any_tensor():
        return rng.choice(pool)

    def any_shape():
        return [rng.choice([0, 1, 2, 3, 4, 40, 200]) for _ in range(rng.randrange(4))]

    def meddle(*_):
        steps_left[0] -= 1
        if steps_left[0] > 0:
            step = rng.randrange(len(steps))
            with any_answer():
                pool.extend(each for each in leaves(steps[step](any_tensor())) if isinstance(each, torch.Tensor))
            pool[:] = [each for each in pool[-8:] if each.numel() < 10**6] or [torch.ones(3)]

    class Meddler:
        def __index__(self):
            meddle()
            return rng.choice([0, 1, -1])

        def __del__(self):
            meddle()

    class Meddling(torch.Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            meddle()
            return super().__torch_function__(func, types, args, kwargs)

    class Wayward(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            meddle()
            ctx.save_for_backward(x, other := any_tensor())
            ctx.mark_dirty(*rng.choice([(), (), (x,), (other,)]))
            return rng.choice([x, other, (x, x), (x * 2, other, None)])

        @staticmethod
        def backward(ctx, *grads):
            meddle()
            return rng.choice([grads[0], any_tensor(), *ctx.saved_tensors])

    def while_packing(x):
        with torch.autograd.graph.saved_tensors_hooks(lambda x: meddle() or x, lambda x: meddle() or x):
            return x.exp() * x

    def leave_garbage(x):
        Meddler().cycle = cycle = [Meddler()]
        cycle.append(cycle)

    steps = [
        *(lambda x: x.detach().resize_(any_shape()), lambda x: x.resize_(any_shape()), lambda x: x.set_(any_tensor())),
        *(lambda x: x.set_(), lambda x: x.untyped_storage().resize_(rng.choice([0, 4, 10_000])), leave_garbage),
        lambda x: x.set_(any_tensor().untyped_storage(), rng.choice([0, 1, 50]), any_shape()),
        lambda x: x.as_strided(shape := any_shape(), [rng.choice([0, 1, 5, -1]) for _ in shape], rng.choice([0, 7])),
        *(lambda x: setattr(x, "data", any_tensor().detach()), lambda x: setattr(x, "data", x.detach().double())),
        *(lambda x: setattr(x, "grad", any_tensor()), lambda x: x.requires_grad_(), lambda x: x.detach_()),
        *(lambda x: x[1:], lambda x: x.view(-1), lambda x: x.t_(), lambda x: x.unsqueeze_(0), lambda x: x.unbind()[:2]),
        *(lambda x: x[Meddler()], lambda x: x.sum(Meddler()), lambda x: x.permute(Meddler(), Meddler())),
        *(
            lambda x: x.narrow(0, 0, Meddler()),
            lambda x: torch.cat([x, x], Meddler()),
            lambda x: x.as_subclass(Meddling),
        ),
        *(
            lambda x: x * any_tensor(),
            lambda x: x.exp(),
            lambda x: x @ x.mT,
            lambda x: x.softmax(0),
            lambda x: x.sort(),
        ),
        *(lambda x: x.mul_(any_tensor()), lambda x: x.copy_(any_tensor()), lambda x: x.zero_(), lambda x: x[x > 0]),
        *(
            lambda x: x.tolist(),
            lambda x: torch.from_numpy(x.detach().numpy()),
            lambda x: torch.stack([x, any_tensor()]),
        ),
        *(lambda x: x.register_hook(meddle), lambda x: x.register_hook(lambda grad: 1 / 0), lambda x: x.retain_grad()),
        *(
            lambda x: x.register_hook(lambda grad: any_tensor()),
            lambda x: x.grad_fn and x.grad_fn.register_prehook(meddle),
        ),
        *[lambda x: x.sum().backward(retain_graph=rng.random() < 0.7, create_graph=rng.random() < 0.2)] * 5,
        *(Wayward.apply, while_packing, lambda x: torch.utils.swap_tensors(x, any_tensor())),
        *(
            lambda x: x.share_memory_(),
            lambda x: torch.from_dlpack(x.detach()),
            lambda x: torch.exp(x, out=any_tensor()),
        ),
        *(lambda x: x.detach().apply_(lambda value: meddle() or value), lambda x: x.view(torch.int16)),
        lambda x: torch.func.grad(lambda y: meddle() or pool.append(y) or y.sin().sum())(x),
        lambda x: torch.func.vmap(lambda y: meddle() or pool.append(y) or y * any_tensor())(x),
        lambda x: torch.utils.checkpoint.checkpoint(lambda y: meddle() or y.sin(), x, use_reentrant=False),
        lambda x: torch.compile(lambda: [(x * 2 + 1).tanh(), meddle(), meddle(), x.add_(1)])(),
    ]
    gc.set_threshold(rng.choice([1, 5, 700]), 10, 10**9)
    while steps_left[0] > 0:
        meddle()
    return len(pool) > 3


def test_meddling_programs(defers_small_tensors):
    operators()
    fuzz(meddling_program, dict.fromkeys(range(200)))
