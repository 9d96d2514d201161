"""When and how gradients reach their leaves, and the attributes that steer that."""

import gc
from collections import OrderedDict

import pytest
import torch as pytorch

import rushlight
from tests.compare import on_both

both = pytest.mark.parametrize("torch", [rushlight, pytorch], ids=["rushlight", "pytorch"])
MODELS = {
    "mlp": lambda nn: (
        nn.Sequential(nn.Linear(4, 4), nn.LayerNorm(4), nn.Linear(4, 4, False), nn.Linear(4, 2)),
        (3, 4),
    ),
    "batched": lambda nn: (nn.Sequential(nn.Linear(4, 4), nn.RMSNorm(4), nn.PReLU(), nn.Linear(4, 2)), (2, 3, 4)),
    "vector": lambda nn: (nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 2)), (4,)),
    "images": lambda nn: (
        nn.Sequential(nn.Conv2d(2, 2, 1), nn.BatchNorm2d(2), nn.ConvTranspose2d(2, 2, 2), nn.GroupNorm(1, 2)),
        (2, 2, 3, 3),
    ),
    "transformer": lambda nn: (nn.TransformerEncoderLayer(4, 2, 4), (3, 2, 4)),
    "tied": lambda nn: (nn.Sequential(layer := nn.Linear(4, 4), nn.Linear(4, 4), layer), (3, 4)),
}


@pytest.mark.parametrize("name", MODELS)
def test_hooks_fire_in_pytorchs_order_while_the_last_loss_is_alive(name):
    def program(torch):
        (model, shape), log = MODELS[name](torch.nn), []
        x = torch.randn(shape, requires_grad=True)
        for label, each in [("input", x), *model.named_parameters()]:
            each.register_hook(lambda grad, label=label: log.append(f"gradient of {label}"))
            each.register_post_accumulate_grad_hook(lambda leaf, label=label: log.append(f"added to {label}"))
        for label, layer in model.named_children():
            layer.register_full_backward_hook(lambda *_, label=label: log.append(label))
        for _ in range(3):
            loss = model(x).sum()
            loss.backward()
        return log

    assert program(rushlight) == program(pytorch)


def test_stepping_inside_the_pass_holds_one_gradient_at_a_time():
    model, held = rushlight.nn.Sequential(*(rushlight.nn.Linear(300, 300, False) for _ in range(5))), []

    def step(leaf):
        held.append((rushlight._core.held_bytes() - before) // leaf.nbytes)
        with rushlight.no_grad():
            leaf -= leaf.grad
        leaf.grad = None

    for layer in model:
        layer.weight.register_post_accumulate_grad_hook(step)
    for _ in range(2):
        gc.collect()
        before = rushlight._core.held_bytes() - 50_000
        loss = model(rushlight.ones(1, 300)).sum()
        loss.backward()
    assert held == [1] * 10


@both
def test_a_callback_runs_when_the_pass_has_ended(torch):
    x, seen, engine = torch.ones((), requires_grad=True), [], torch.autograd.Variable._execution_engine
    y = x * 2
    y.register_hook(lambda grad: engine.queue_callback(lambda: seen.append(x.grad is None)))
    torch.autograd.grad(y, x, retain_graph=True)
    y.backward()
    assert seen == [True, False]
    with pytest.raises(RuntimeError):
        engine.queue_callback(print)


@both
def test_the_private_name_of_grad_is_the_same_attribute(torch):
    shared, local = torch.nn.Parameter(torch.ones(2)), torch.nn.Parameter(torch.ones(2))
    local.sum().backward()
    shared._grad = local._grad
    torch.optim.SGD([shared], lr=0.5).step()
    assert shared.grad is local.grad and shared.tolist() == [0.5, 0.5]


@pytest.mark.parametrize("name", ["float32", "float64", None])
def test_gradients_take_the_grad_dtype(name):
    def program(torch):
        weight, seen = torch.ones(2, dtype=torch.bfloat16, requires_grad=True), []
        early = (weight * torch.ones(2)).sum()
        weight.grad_dtype = name and getattr(torch, name)
        weight.register_hook(lambda grad: seen.append(grad.dtype))
        early.backward()
        for _ in range(300):
            weight[:].sum().backward()
        return weight.grad, weight.grad_dtype, seen[:2], torch.autograd.grad((weight * 2).sum(), weight)

    on_both(program)


@both
def test_a_grad_dtype_is_checked(torch):
    weight = torch.ones(2, requires_grad=True)
    assert weight.grad_dtype == torch.float32
    weight.grad_dtype = torch.float64
    weight.backward(torch.full((2,), 0.1, dtype=torch.float64))
    assert weight.grad.tolist() == [0.1, 0.1]
    for target, name, value in [
        (weight, "grad", torch.ones(2)),
        (weight, "grad_dtype", torch.float16),
        (weight, "grad_dtype", "float64"),
        (weight * 2, "grad_dtype", torch.float64),
    ]:
        with pytest.raises(RuntimeError):
            setattr(target, name, value)


@pytest.mark.parametrize("optimizer", ["SGD", "Adam", "AdamW", "RMSprop", "Adagrad"])
def test_a_layer_with_wider_gradients_is_cast_and_trained(optimizer):
    layer = rushlight.nn.Linear(2, 1, bias=False).half()
    layer.weight.grad_dtype = rushlight.float32
    layer(rushlight.ones(2).half()).backward()
    before = layer.bfloat16().weight.detach().clone()
    assert layer.weight.grad.dtype == layer.weight.grad_dtype == rushlight.float32
    getattr(rushlight.optim, optimizer)(layer.parameters(), lr=0.5).step()
    assert (layer.weight < before - 0.4).all()


@both
def test_tables_of_hooks_can_be_read_assigned_and_cleared(torch):
    x, seen = torch.ones(()), []
    assert x._backward_hooks is None and x._post_accumulate_grad_hooks is None
    x._backward_hooks = OrderedDict({-1: lambda grad: grad * 2})
    x._post_accumulate_grad_hooks = OrderedDict({-1: lambda leaf: seen.append(leaf.grad.item())})
    handle = x.requires_grad_().register_hook(lambda grad: grad * 3)
    assert list(x._backward_hooks) == [-1, handle.id]
    for change in [lambda: None, handle.remove, lambda: setattr(x, "_backward_hooks", None)]:
        change()
        x.grad = None
        (x * 1).backward()
    x._post_accumulate_grad_hooks.clear()
    (x * 1).backward()
    assert seen == [6, 2, 1]


def settable(kind):
    members = {name: member for base in reversed(kind.__mro__) for name, member in vars(base).items()}
    return [name for name, member in members.items() if hasattr(member, "__set__") and not name.startswith("__")]


def test_no_attribute_of_pytorchs_tensors_is_assigned_in_vain():
    # These belong to PyTorch's insides or mean nothing, so here they are a program's own.
    free = {"_cdata", "_has_symbolic_sizes_strides", "_python_dispatch", "name"}
    assert set(settable(pytorch.Tensor)) - set(settable(rushlight.Tensor)) == free
    y = rushlight.ones(2, requires_grad=True) * 2
    y._grad_fn = None
    assert not y.requires_grad
    for name in "layout", "is_sparse", "is_quantized", "retains_grad":
        with pytest.raises(AttributeError):
            setattr(y, name, getattr(y, name))
    with pytest.raises(RuntimeError, match="no_grad"):
        y.volatile = True


@both
def test_a_node_takes_metadata_but_no_attributes(torch):
    node = (torch.ones(2, requires_grad=True) * torch.ones(2)).grad_fn
    for each in node, node.next_functions[0][0]:
        each.metadata["note"] = 1
        assert each.metadata == {"note": 1}
        for name in "_saved_other", "next_functions", "requires_grad", "metadata":
            with pytest.raises(AttributeError):
                setattr(each, name, None)


@both
def test_a_function_may_decline_zeros_for_its_constant_outputs(torch):
    seen = []

    class Three(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.mark_non_differentiable(constant := x + 1)
            ctx._materialize_non_diff_grads = False
            return x + 2, x + 3, constant

        @staticmethod
        def backward(ctx, *grads):
            seen.extend(each is None for each in grads)
            return grads[0]

    Three.apply(torch.ones((), requires_grad=True))[0].backward()
    assert seen == [False, False, True]


@both
def test_reading_the_grad_of_a_non_leaf_says_why_there_is_none(torch, recwarn):
    x = torch.ones((), requires_grad=True)
    kept = x * 2
    kept.retain_grad()
    assert x.grad is None and kept.grad is None and not recwarn
    with pytest.warns(UserWarning, match="not a leaf") as caught:
        assert (x * 2).grad is None
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    "mixing",
    [
        "ours * theirs",
        "theirs * ours",
        "ours == theirs",
        "theirs == ours",
        "ours @ pytorch.nn.Parameter(theirs)",
        "ours[theirs > 0]",
        "ours.copy_(theirs)",
        "rushlight.cat([ours, theirs])",
        "pytorch.cat([ours, ours])",
        "pytorch.nn.functional.relu(ours)",
        "theirs.add(ours)",
        "rushlight.nn.Linear(2, 2)(theirs)",
        "pytorch.nn.Linear(2, 2)(ours)",
        "rushlight.nn.functional.mse_loss(ours, theirs)",
        "rushlight.nn.functional.cross_entropy(ours[None], theirs[:1].long())",
        "rushlight.nn.Parameter(theirs)",
        "rushlight.nn.Linear(2, 2).load_state_dict(pytorch.nn.Linear(2, 2).state_dict())",
        "rushlight.nn.utils.clip_grad_norm_(trained.parameters(), 1)",
        "rushlight.optim.SGD(trained.parameters())",
        "rushlight.autograd.backward(theirs)",
        "rushlight.autograd.grad(ours.sum(), [theirs])",
        "ours.backward(theirs)",
        "setattr(ours, 'grad', theirs)",
        "setattr(ours, 'data', theirs)",
    ],
)
def test_a_tensor_of_pytorch_is_refused_by_name(mixing):
    trained = pytorch.nn.Linear(2, 1)
    trained(pytorch.ones(2)).backward()
    tensors = {"ours": rushlight.ones(2, requires_grad=True) * 1, "theirs": pytorch.ones(2), "trained": trained}
    with pytest.raises((TypeError, RuntimeError), match=r"PyTorch.*Rushlight"):
        eval(mixing, globals(), tensors)
