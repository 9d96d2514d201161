"""Names that libraries only look up, and the parts of PyTorch that libraries use but programs rarely do."""

import collections
import importlib
import operator
import typing

import pytest

import rushlight
from rushlight._names.lookups import table

from .compare import on_both

LISTED = [
    (module, name)
    for kind in (table.ALIASES, table.HINTS, table.UNSUPPORTED)
    for module, names in kind.items()
    for name in (names.split() if isinstance(names, str) else names)
]


def module_of(library, name):
    return importlib.import_module(f"{library.__name__}.{name}".rstrip("."))


def test_every_listed_name_can_be_imported_and_no_name_is_listed_twice():
    assert [each for each in LISTED if not hasattr(module_of(rushlight, each[0]), each[1])] == []
    assert len(set(LISTED)) == len(LISTED)


def test_unsupported_names_say_so_when_used():
    for module, names in table.UNSUPPORTED.items():
        for name in names.split():
            found = getattr(module_of(rushlight, module), name)
            if not name.endswith(("Error", "Warning")):
                with pytest.raises(NotImplementedError, match=f"{name} is not supported"):
                    found(rushlight.ones(1))
    with pytest.raises(AttributeError, match=r"torch\.nested\.absent is not supported"):
        _ = rushlight.nested.absent
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("rushlight.nested.absent")

    class Derived(rushlight.masked.MaskedTensor):
        pass

    with pytest.raises(NotImplementedError):
        Derived()
    assert not isinstance(rushlight.ones(1), rushlight.masked.MaskedTensor)


def test_hints_change_nothing():
    jit, layer = rushlight.jit, rushlight.nn.ReLU()
    assert jit.ignore(drop=True)(layer) is layer
    assert jit.unused(abs) is rushlight._dynamo.disable(abs) is abs and not jit.is_scripting()
    assert isinstance(jit.unused(property(abs)), property)
    assert rushlight.distributed.tensor.Shard(dim=0).dim == 0
    assert jit.wait(jit.fork(max, 1, 2)) == jit.annotate(int, 2) == 2
    with rushlight.profiler.record_function("step"), rushlight._dynamo.config.patch(verbose=True):
        rushlight._dynamo.config.cache_size_limit = 4
    assert rushlight._dynamo.config.cache_size_limit == 4


def test_symbolic_arithmetic_is_plain_arithmetic():
    on_both(lambda torch: (torch.sym_sum([1, 2]), torch.sym_sum(3, 4), torch.sym_ite(False, 1, 2), torch.sym_not(0)))


def test_absent_back_ends_say_so():
    assert not rushlight.backends.mps.is_macos_or_newer(13, 0)
    assert rushlight.backends.quantized.supported_engines == [rushlight.backends.quantized.engine] == ["none"]


def test_isinstance_looks_at_elements():
    kinds = list[int], tuple[int, str], dict[str, float], typing.Optional[int], int  # noqa: UP045
    values = [1, 2], [1, "a"], (1, "a"), (1, 2), {"a": 1.0}, {1: 1.0}, None, 3
    on_both(lambda library: [library.jit.isinstance(value, kind) for value in values for kind in kinds])


def test_version_compares_by_number():
    others = "2.8", "2.13", "2.13.0", "2.13.1", "2.13.0a0", "2.14.0.dev1", "10.0", (2, 9), (2, 13, 1)
    on_both(lambda library: [(library.__version__ >= each, library.__version__ < each) for each in others])
    assert rushlight.__version__ == str(rushlight.__version__) != None  # noqa: E711


@pytest.mark.parametrize("name", ["e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu"])
def test_float8_has_limits_but_no_tensors(name):
    facts = operator.attrgetter("bits", "max", "min", "tiny")
    on_both(lambda library: facts(library.finfo(getattr(library, f"float8_{name}"))))
    assert rushlight.finfo(getattr(rushlight, f"float8_{name}")).eps == 0.5 ** int(name[3])
    with pytest.raises(NotImplementedError, match=name):
        rushlight.ones(1).to(getattr(rushlight, f"float8_{name}"))


Point = collections.namedtuple("Point", "x y")


def test_pytrees():
    def program(library):
        trees, ones = module_of(library, "utils._pytree"), library.ones(2, 2)
        tree = {"b": [1, None, (2,)], "a": Point(3, collections.deque([4])), "c": collections.defaultdict(int, k=5)}
        leaves, form = trees.tree_flatten(tree)
        paths = [trees.keystr(path) for path, _ in trees.tree_flatten_with_path(tree)[0]]
        paired = trees.tree_map(lambda a, b: (a, b), {"x": 1, "y": [2]}, {"y": [[3]], "x": 4})
        with pytest.raises(ValueError):
            trees.tree_map(max, [1, 2], [1])
        doubled = trees.tree_map_only(library.Tensor, lambda each: 2 * each, [ones.max(0), "text"])
        return repr((leaves, form.num_leaves, paths, paired, trees.tree_unflatten(leaves, form))), doubled[0].values

    on_both(program)


def test_custom_operators():
    def program(library):
        def weigh(tensors, weight, power=2):
            return sum(each**power for each in tensors) * weight

        def setup(ctx, inputs, output):
            ctx.save_for_backward(*inputs[0], inputs[1])
            ctx.power = inputs[2]

        def backward(ctx, grad):
            *tensors, weight = ctx.saved_tensors
            return [grad * weight * ctx.power * each ** (ctx.power - 1) for each in tensors], 7 * grad, None

        schema = "(Tensor[] tensors, Tensor weight, int power=2) -> Tensor"
        op = library.library.custom_op("tests::weigh", weigh, mutates_args=(), schema=schema)
        a, b, weight = (library.randn(3, requires_grad=True) for _ in range(3))
        with pytest.raises(RuntimeError):
            op([a, b], weight).sum().backward()
        library.library.register_autograd("tests::weigh", backward, setup_context=setup)
        op.register_fake(lambda tensors, weight, power=2: weight.new_empty(5))
        result = library.ops.tests.weigh.default([a, b], weight, 3)
        result.sum().backward()
        return result, a.grad, b.grad, weight.grad, op([a.to("meta")], weight.to("meta")).shape

    on_both(program)


def test_library_defines_composites_that_record_their_own_history():
    def program(library):
        space = library.library.Library("composites", "DEF")
        space.define("cube(Tensor x) -> Tensor")
        space.impl("cube", lambda x: x * x * x, "CompositeImplicitAutograd")
        x = library.randn(3, requires_grad=True)
        return library.autograd.grad(library.ops.composites.cube(x).sum(), x)

    on_both(program)


def test_sdpa_kernel_sets_the_switches():
    def program(library):
        attention, switches = module_of(library, "nn.attention"), library.backends.cuda
        with attention.sdpa_kernel(attention.SDPBackend.MATH):
            inside = switches.math_sdp_enabled(), switches.flash_sdp_enabled()
        return inside, switches.flash_sdp_enabled()

    on_both(program)


FOR_EACH_CALLS = {
    "add": lambda a, b: ((a, b), {"alpha": 2}),
    "sub": lambda a, b: ((a, [1.0, 2.0]), {}),
    "mul": lambda a, b: ((a, b[0].sum()), {}),
    "addcmul": lambda a, b: ((a, b, b), {"value": 0.5}),
    "addcdiv": lambda a, b: ((a, b, b, b[0][:2]), {}),
    "lerp": lambda a, b: ((a, b, 0.25), {}),
    "maximum": lambda a, b: ((a, 0.5), {}),
    "minimum": lambda a, b: ((a, b), {}),
    "pow": lambda a, b: ((a, 3), {}),
    "sqrt": lambda a, b: ((a,), {}),
    "div": lambda a, b: ((a,), {"other": b}),
    "clamp_min": lambda a, b: ((a,), {"scalars": [0.2, 0.7]}),
    "clamp_max": lambda a, b: ((a,), {"scalar": 0.5}),
}


@pytest.mark.parametrize("name", [f"{name}{end}" for name in FOR_EACH_CALLS for end in ("", "_")])
def test_operators_on_lists(name):
    def program(library):
        a, b = ([library.rand(3), library.rand(2, 2)] for _ in range(2))
        arguments, keywords = FOR_EACH_CALLS[name.rstrip("_")](a, b)
        with pytest.raises(RuntimeError):
            library._foreach_add_(a, b[:1])
        return getattr(library, f"_foreach_{name}")(*arguments, **keywords), a, library._foreach_norm(a, 1)

    on_both(program)


@pytest.mark.parametrize("shape, error", [((3, 2, 1), IndexError), ((2, 3), RuntimeError)])
def test_a_mask_cannot_enlarge_the_input(shape, error):
    def program(library):
        with pytest.raises(error):
            library.masked.mean(library.ones(2, 1), 0, mask=library.ones(shape, dtype=library.bool))

    on_both(program)


@pytest.mark.parametrize("unbiased", [None, False, True, 0, 1])
def test_a_masked_variance_takes_numbers_as_flags(unbiased):
    on_both(lambda library: library.masked.var(library.arange(3.0), 0, unbiased))


@pytest.mark.parametrize("name", rushlight.masked.__all__)
def test_masked_reductions(name):
    def program(library):
        x, mask = library.randn(2, 3, 4, requires_grad=True), library.tensor([True, False, True, True])
        reduce = getattr(library.masked, name)
        if "softmax" in name:
            return reduce(x, 2, mask=mask)
        results = reduce(x, 2, mask=mask), reduce(x, (0, 2), keepdim=True, mask=mask), reduce(x, 1)
        return results, library.autograd.grad(results[0].sum(), x)

    on_both(program)


def test_private_functions_that_libraries_call():
    def program(library):
        grad, output = library.randn(2, 3), library.randn(2, 3).softmax(-1)
        return (
            library._softmax_backward_data(grad, output, -1, output.dtype),
            library._C._nn._parse_to("cpu", library.half),
            library._C._nn._parse_to(dtype=library.half, non_blocking=True),
            library.get_device_module() is library.cpu,
        )

    on_both(program)


def test_flex_attention_is_attention_with_its_functions_written_out():
    from rushlight.nn.attention import flex_attention as flex

    def program(library):
        inputs = [library.randn(2, heads, 5, 8, requires_grad=True) for heads in (4, 2, 2)]
        slopes, places = library.randn(4, requires_grad=True), library.arange(5)
        if library is rushlight:
            earlier = flex.or_masks(lambda b, h, q, k: k < q - 1, lambda b, h, q, k: k == q - 1)
            mask = flex.create_block_mask(flex.and_masks(earlier, lambda b, h, q, k: k != 2), None, None, 5, 5)
            output = flex.flex_attention(*inputs, lambda s, b, h, q, k: s + slopes[h] * (q - k), mask, enable_gqa=True)
        else:
            distances = places[:, None] - places
            bias = (slopes[:, None, None] * distances).masked_fill((distances <= 0) | (places == 2), -library.inf)
            output = library.nn.functional.scaled_dot_product_attention(*inputs, bias, enable_gqa=True)
        return output, library.autograd.grad(output.square().sum(), [*inputs, slopes])

    on_both(program)
    ones = rushlight.ones(1, 1, 3, 4)
    extras = flex.flex_attention(ones, ones, ones, return_aux=flex.AuxRequest(True, True))[1]
    assert extras.max_scores.tolist() == [[[2, 2, 2]]] and extras.lse[0, 0, 0].item() == pytest.approx(3.098612)


def test_grouped_products_have_gradients_and_zeros_past_the_last_group():
    def program(library):
        rows, experts = library.randn(6, 3, requires_grad=True), library.randn(3, 3, 2, requires_grad=True)
        if library is rushlight:
            output = library.nn.functional.grouped_mm(rows, experts, offs=library.tensor([2, 2, 5]))
        else:
            output = library.cat([rows[:2] @ experts[0], rows[2:5] @ experts[2], library.zeros(1, 2)])
        return output, library.autograd.grad(output.square().sum(), [rows, experts])

    on_both(program)
