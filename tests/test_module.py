"""`Module`, its containers, `nn.init` and `nn.utils`."""

import copy
import gc
import pickle
import weakref
from collections import OrderedDict

import pytest

import rushlight
from rushlight import nn

from .compare import assert_same, on_both

pytestmark = pytest.mark.filterwarnings("ignore")


def outcome(action):
    try:
        return action()
    except Exception as error:
        return type(error).__name__


def small_model(library):
    nn = library.nn
    model = nn.Sequential(OrderedDict(a=nn.Linear(2, 2), norm=nn.BatchNorm1d(2), b=nn.Linear(2, 2)))
    model.b.weight = model.a.weight
    model.register_buffer("scratch", library.ones(1), persistent=False)
    model.count = nn.Buffer(library.tensor(3))
    return model


@pytest.mark.parametrize(
    "source",
    [
        "list(m.named_parameters(prefix='p', remove_duplicate=False))", "list(m.named_buffers(recurse=False))",
        "list(m.named_modules())", "m.state_dict(prefix='p.')", "repr(m.a.bias)", "repr(m.count)",
        "m.get_submodule('norm'), m.get_parameter('b.bias'), m.get_buffer('norm.running_var')",
        "m.get_parameter('norm.running_var')", "m.get_submodule('a.weight')", "m.missing", "m.train(1)",
        "m.set_submodule('c', nn.Tanh()), m", "m.set_submodule('c', nn.Tanh(), True)", "setattr(m, 'a', 3)",
        "setattr(m.a, 'weight', t.ones(2))", "setattr(m.a, 'bias', None), m", "setattr(m, 'count', 3)",
        "setattr(m, 'scratch', t.zeros(2)), m.state_dict()", "setattr(m, 'a', nn.Parameter(t.ones(1))), m.state_dict()",
        "m.register_buffer('a.b', None)", "m.register_parameter('train', None)", "m.add_module(3, None)",
        "delattr(m, 'norm'), m", "m.double().state_dict()", "m.to('cpu', t.half).state_dict()", "m.to(t.int32)",
        "m.type(t.float64).state_dict()", "m.to('meta').to('cpu')", "m.to('meta').to_empty(device='cpu').a.bias.shape",
        "[p.requires_grad for p in m.requires_grad_(False).parameters()]", "nn.Module()(1)", "nn.Module(1)",
        "m.load_state_dict({'x': 1, 'a.x': 1, 'a.bias.x': 1, 'c.x': 1, 'scratch': 1}, False)",
        "m.load_state_dict({'a.bias': t.ones(3)}, False)", "m.load_state_dict({})", "m.load_state_dict([])",
        "m.load_state_dict({'a.bias': t.ones(2).double(), 'count': t.ones(1)}, False, True), m.state_dict()",
        "str(m.load_state_dict(dict(m.state_dict())))", "str(m[1:]), str(m[-1]), str(m + m), str(m * 2)", "m[3]",
        "m.pop(0), str(m)", "str(m.append(nn.Tanh()))", "str(nn.ModuleList([m.a, m.b, m.norm, m.a])[:3])",
        "(s := nn.ModuleList(m)).insert(1, nn.Tanh()) and None, str(s), s.pop(-1), str(s + s)",
        "str(d := nn.ModuleDict({'b': m.a, 'a': m.norm})), d.pop('b'), 'a' in d, list(d.items())",
        "str(p := nn.ParameterList([t.ones(2, 3), 1])), p[0], str(p[1:]), p.state_dict()",
        "str(p := nn.ParameterDict({'b': t.ones(2), 'a': 1})), str(p | p), p.popitem(), p.get('b', 2), len(p)",
    ],
)  # fmt: skip
def test_module_behaves_as_in_pytorch(source):
    def program(library):
        result = outcome(lambda: eval(source, {"m": small_model(library), "nn": library.nn, "t": library}))
        return str(result)

    on_both(program)


@pytest.mark.parametrize("needs_grad", [False, True])
def test_hooks_run_in_order_and_replace_values(needs_grad):
    def program(library):
        module, log = library.nn.Bilinear(2, 2, 1), []
        every = library.nn.modules.module

        def note(name, result=None):
            return lambda module, *values: log.append((name, values)) or (result and result(*values))

        module.register_forward_pre_hook(note("pre", lambda args: args[0] * 2))
        module.register_forward_pre_hook(note("first", lambda *both: both), prepend=True, with_kwargs=True)
        module.register_forward_hook(note("post", lambda args, kwargs, output: output + 1), with_kwargs=True)
        module.register_forward_hook(note("removed")).remove()
        module.register_full_backward_pre_hook(note("before", lambda grads: (grads[0] * 3,)))
        module.register_full_backward_hook(note("after", lambda grads, _: (grads[0] * 5,) if needs_grad else None))
        input = library.randn(3, 2, requires_grad=needs_grad)
        with every.register_module_forward_hook(note("global")), every.register_module_forward_pre_hook(note("early")):
            module(input, input2=library.randn(3, 2)).sum().backward()
        module.register_forward_hook(note("always"), always_call=True)
        return outcome(lambda: module(input)), log, input.grad, module.weight.grad

    on_both(program)


def test_a_backward_hook_refuses_a_write_to_the_input():
    module = nn.ReLU(inplace=True)
    module.register_full_backward_hook(lambda *values: None)
    with pytest.raises(RuntimeError, match="must not write"):
        module(rushlight.ones(2, requires_grad=True) * 2)


def test_state_hooks_and_extra_state():
    def program(library):
        log = []

        class Noted(library.nn.Linear):
            _version = 4

            def get_extra_state(self):
                return "note"

            def set_extra_state(self, state):
                log.append(state)

        model = library.nn.Sequential(Noted(1, 1))
        model[0].register_state_dict_pre_hook(lambda module, *rest: log.append(rest))
        model[0].register_state_dict_post_hook(
            lambda module, state, prefix, notes: state.update(spare=notes["version"])
        )
        model[0].register_load_state_dict_pre_hook(
            lambda module, state, prefix, notes, *_: log.append(notes["version"])
        )
        model.register_load_state_dict_post_hook(lambda module, keys: log.append(keys.unexpected_keys.pop()))
        state = model.state_dict()
        return list(state), state, str(model.load_state_dict(state)), log

    on_both(program)


def test_listing_follows_overrides_and_refuses_a_circle():
    def program(library):
        class Closed(library.nn.Sequential):
            def named_modules(self, memo=None, prefix="", remove_duplicate=True):
                yield f"{prefix}!", self

        nn, shared = library.nn, library.nn.PReLU()
        model = nn.Sequential(nn.Sequential(shared, Closed(nn.PReLU()), None, shared), shared, nn.PReLU())
        names = [[name for name, _ in model.named_modules(None, "top", flag)] for flag in (True, False)]
        model[0].append(model)
        with pytest.raises(RecursionError):
            list(model.named_modules(remove_duplicate=False))
        return names, [name for name, _ in model.named_modules()]

    on_both(program)


def test_a_nested_module_may_rename_the_keys_below_it():
    def program(library):
        def rename(module, state, prefix, *_):
            state.update({key.replace("old", "0.0"): state.pop(key) for key in [*state] if "old" in key})

        nn = library.nn
        model = nn.Sequential(nn.Sequential(nn.Sequential(nn.Sequential(nn.Linear(1, 1)), nn.PReLU())))
        model[0][0].register_load_state_dict_pre_hook(rename)
        keys = "0.0.old.weight", "0.0.old.spare", "0.0.1.weight", "0.0.2.weight", "0.1.a.b", "0.0.0.0.bias.x", "1."
        result = model.load_state_dict({key: library.ones(1, 1)[0 if "1.w" in key else ...] for key in keys}, False)
        return [sorted(each) for each in result], model.state_dict()

    on_both(program)


def test_lookup_follows_the_tables_and_the_class_hierarchy():
    class Fixed:
        weight = "fixed"

    class Mixed(nn.Linear, Fixed):
        def __init__(self):
            nn.Module.__init__(self)
            self._parameters["weight"] = None

    layer = nn.Linear(1, 1)
    assert layer.weight is layer.weight
    assert not hasattr(nn.Linear, "weight")
    assert Mixed().weight == "fixed"
    layer._parameters["weight"] = 3
    assert layer.weight == 3
    del layer.weight
    assert not hasattr(layer, "weight")
    assert "weight" not in dir(layer)
    layer.register_buffer("weight", rushlight.ones(1))
    assert layer.weight.tolist() == [1]


def test_casts_keep_parameters_and_copies_keep_ties():
    model = small_model(rushlight)
    weight = model.a.weight
    model(rushlight.randn(3, 2)).sum().backward()
    assert model.double().b.weight is weight
    assert weight.dtype is weight.grad.dtype is rushlight.float64
    for twin in copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
        assert twin.a.weight is twin.b.weight is not weight
        assert type(twin.a.weight) is nn.Parameter
        assert_same(twin.state_dict(), model.state_dict())


def test_a_module_is_freed_without_the_collector():
    model = small_model(rushlight)
    model.register_load_state_dict_pre_hook(lambda *values: None)
    model.load_state_dict(model.state_dict())
    reference = weakref.ref(model)
    gc.disable()
    del model
    is_freed = reference() is None
    gc.enable()
    assert is_freed


def test_a_lazy_module_keeps_what_was_loaded():
    trained, lazy, input = nn.Linear(3, 2), nn.LazyLinear(2).double().float(), rushlight.randn(4, 3)
    lazy.load_state_dict(trained.state_dict())
    assert_same(lazy(input), trained(input))
    assert repr(lazy) == repr(trained)


@pytest.mark.parametrize(
    "call",
    [
        "uniform_(w, -1, 2)", "normal_(w, 1, 2)", "constant_(w, 3)", "ones_(w)", "zeros_(w)", "eye_(w[:, :, 0])",
        "dirac_(w, 2)", "xavier_uniform_(w, 2)", "xavier_normal_(w)", "kaiming_uniform_(w, 0.2, 'fan_out')",
        "kaiming_normal_(w, nonlinearity='tanh')", "orthogonal_(w, 2)", "orthogonal_(w[:, 0])", "sparse_(w[:, 0], 0.4)",
        "trunc_normal_(w)", "trunc_normal_(w, 1, 2, 3, 6)", "trunc_normal_(w, 0, 1, -0.3, 0.4)",
    ],
)  # fmt: skip
def test_init(call):
    on_both(lambda t: (eval(call, {**vars(t.nn.init), "w": t.zeros(6, 4, 3)}), t.rand(1)))


@pytest.mark.parametrize(
    "call",
    [
        "clip_grad_norm_(ps, 0.5)", "clip_grad_norm_(iter(ps), 100)", "clip_grad_norm_(ps, 0.5, 'inf')",
        "clip_grad_norm_(ps[0], 0.5, 1)", "clip_grad_norm_([], 1)", "clip_grad_value_(ps, 0.3)",
        "get_total_norm([ps[0] / 0], error_if_nonfinite=True)",
        "vector_to_parameters(parameters_to_vector(ps) * 2, ps)",
        "convert_conv2d_weight_memory_format(t.nn.Conv2d(2, 3, 2), t.channels_last).weight.stride()",
        "rnn.pad_sequence([each.requires_grad_() for each in seqs], True, 2.0, 'left'), rnn.pad_sequence(seqs)",
        "rnn.pad_sequence([each.requires_grad_() for each in seqs]).grad_fn.name().endswith('CopySlices')",
        "skip_init(t.nn.Linear, 2, 3).weight.shape, t.rand(1)", "rnn.pad_sequence(seqs, True, 2.0, 'left')",
        "rnn.pack_sequence(seqs, False).double()", "rnn.unpack_sequence(rnn.pack_sequence(seqs, False))",
        "rnn.pad_packed_sequence(rnn.pack_sequence(seqs, False), True, -1.0, 6)", "rnn.pack_sequence(seqs[1:])",
    ],
)  # fmt: skip
def test_utils(call):
    def program(library):
        parameters = list(library.nn.Linear(3, 2).parameters())
        for each in parameters:
            each.grad = library.randn(each.shape)
        names = {"t": library, "ps": parameters, "seqs": [library.randn(length, 2) for length in (2, 4, 2, 1)]}
        result = outcome(lambda: eval(call, {**vars(library.nn.utils), **names}))
        return result, parameters, [each.grad for each in parameters]

    on_both(program)


@pytest.mark.parametrize("leave", [False, True])
def test_parametrize(leave):
    def program(library):
        class Doubled(library.nn.Module):
            def forward(self, value):
                return value * 2

            def right_inverse(self, value):
                return value / 2

        tools, layer = library.nn.utils.parametrize, library.nn.Linear(2, 2)
        weight = layer.weight
        for name in "weight", "weight", "bias":
            tools.register_parametrization(layer, name, Doubled())
        layer.weight = library.ones(2, 2)
        with tools.cached():
            log = [layer.weight is layer.weight, repr(layer), weight.clone()]
        log.append(outcome(lambda: tools.register_parametrization(layer, "bias", library.nn.Linear(2, 3))))
        log.append(tools.transfer_parametrizations_and_params(layer, library.nn.Linear(2, 2), "bias").bias)
        for name in "weight", "bias":
            tools.remove_parametrizations(layer, name, leave)
        return log, layer.weight is weight, repr(layer), layer.state_dict()

    on_both(program)


def test_unparametrizing_a_copy_leaves_the_original_alone():
    layer = nn.utils.parametrizations.weight_norm(nn.Linear(2, 2))
    twin = nn.utils.parametrize.remove_parametrizations(copy.deepcopy(layer), "weight")
    assert_same(layer.weight, twin.weight)


def test_older_norms_come_off_and_their_checkpoints_load():
    def program(library):
        utils, new = library.nn.utils, lambda: library.nn.Linear(3, 2)
        older, newer = utils.weight_norm(new()), utils.parametrizations.weight_norm(new())
        newer.load_state_dict(older.state_dict())
        plain = utils.remove_weight_norm(older), utils.remove_spectral_norm(utils.spectral_norm(new()))
        return newer.weight, [(list(each.state_dict()), each.state_dict()) for each in plain]

    on_both(program)


def test_initialisers_answer_to_their_older_names():
    constant = rushlight.nn.init.constant
    with pytest.warns(FutureWarning, match="constant_"):
        assert constant(rushlight.empty(2), 3).tolist() == [3, 3]


def test_zero_grad_fills_gradients_that_are_views():
    def program(library):
        model, flat = library.nn.Linear(2, 1), library.ones(4)
        model.weight.grad, model.bias.grad = flat[:2].view(1, 2), flat[2:3]
        model.zero_grad(set_to_none=False)
        return flat

    on_both(program)


def test_a_handle_knows_its_table():
    def program(library):
        model = library.nn.ReLU()
        return model.register_forward_hook(print).hooks_dict_ref() is model._forward_hooks

    on_both(program)


def test_a_stacked_parametrization_inverts_its_own_output():
    class Positive(nn.Module):
        def forward(self, x):
            return x.exp()

        def right_inverse(self, y):
            if (y <= 0).any():
                raise ValueError("not positive")
            return y.log()

    layer = nn.Linear(2, 2)
    nn.init.constant_(layer.weight, -1)
    for step in nn.Identity(), Positive():
        nn.utils.parametrize.register_parametrization(layer, "weight", step)
    assert_same(layer.weight.detach(), rushlight.full((2, 2), -1.0).exp())
