"""Gathers calls of ATen's operators that PyTorch accepts: those that it makes on the samples, and others by schema."""

import itertools
import re
from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

import torch
from torch.utils._python_dispatch import TorchDispatchMode

import rushlight
from tests import samples  # noqa: F401
from tests.compare import leaves
from tests.table import ROWS
from tests.test_operators import ERRORS, build, find, good_cases, tracked

COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
# PyTorch crashes on guessed indices, so `test_sparse.py` calls these.
SPARSE = (
    r"(?!.*(embedding|gather)).*(sparse_|_sparse|coalesce|_convert_indices).*"
    r"|(hspmm|smm|sspaddmm|native_norm|embedding_sparse_backward)\..*"
    r"|_?(nnz|dim[IV]|to_dense|values|(c?row_|c?col_)?indices)(_copy)?\..*"
)
# By type, a value that is unlike the defaults.
GUESSES = {
    "number": 2, "int": 1, "float": 0.25, "bool": True, "List[int]": [1], "ScalarType": torch.float32,
    "List[number]": [2, 3], "Device": "cpu", "Layout": torch.strided, "MemoryFormat": torch.contiguous_format,
}  # fmt: skip


def copied(value, lib):
    """The same value in memory of its own, with the same strides."""
    if isinstance(value, torch.Tensor):
        value = value.detach().resolve_conj().resolve_neg()
        data = torch.empty(0, dtype=torch.uint8).set_(value.untyped_storage()).numpy()
        blank = lib.empty(0, dtype=copied(value.dtype, lib))
        return blank.set_(lib.tensor(data).untyped_storage(), value.storage_offset(), value.shape, value.stride())
    if isinstance(value, list | tuple):
        return [copied(each, lib) for each in value]
    if isinstance(value, torch.dtype | torch.layout | torch.memory_format):
        return find(lib, str(value).removeprefix("torch."))
    return str(value) if isinstance(value, torch.device) else value


def is_plain(value):
    if not isinstance(value, torch.Tensor):
        return not isinstance(value, torch.Generator | torch.UntypedStorage)
    return value.layout is torch.strided and not (value.is_quantized or value.is_meta or value._is_zerotensor())


class Call(NamedTuple):
    name: str  # As in "add.Tensor".
    values: dict  # By parameter, in the schema's order.

    def arguments(self, lib):
        return {name: copied(value, lib) for name, value in self.values.items()}

    def run(self, lib, values):
        """The results, and the arguments as they are afterwards."""
        lib.default_generator.manual_seed(0)
        return find(lib.ops.aten, self.name)(**values), list(values.values())

    def is_accepted(self):
        try:
            self.run(torch, self.arguments(torch))
        except ERRORS:
            return False
        return True


def form(value):
    if isinstance(value, torch.Tensor):
        return value.dtype, value.ndim, not value.numel()
    return tuple(map(form, value)) if isinstance(value, list | tuple) else repr(value)


class Recorder(TorchDispatchMode):
    """Keeps up to `most` calls of each overload that differ in form. It sees composites in inference mode."""

    def __init__(self, most):
        super().__init__()
        self.most, self.calls = most, defaultdict(dict)

    def __torch_dispatch__(self, op, types, arguments=(), keywords=None):
        keywords, kept = keywords or {}, self.calls[op.__name__]
        if op.namespace == "aten" and len(kept) < self.most and all(map(is_plain, leaves([arguments, keywords]))):
            values = dict(zip((each.name for each in op._schema.arguments), arguments, strict=False)) | keywords
            key = *values, form(list(values.values()))
            kept.setdefault(key, Call(op.__name__, Call("", values).arguments(torch)))
        has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
        if op.namespace == "aten" and has_kernel(op.name(), COMPOSITE) and not has_kernel(op.name(), "CPU"):
            with self:
                return op._op_dk(COMPOSITE, *arguments, **keywords)
        return op(*arguments, **keywords)


def recorded(most, dtypes):
    """By overload, the calls that the table's cases lead to, forward and backward."""
    recorder = Recorder(most)
    for row in ROWS:
        for case, dtype in itertools.product(
            good_cases(row), [*filter(row.dtypes.__contains__, dtypes)] or row.dtypes[:1]
        ):
            with suppress(*ERRORS), torch.inference_mode():
                arguments, keywords = build(torch, case, dtype)
                with recorder:
                    find(torch, row.name)(*arguments, **keywords)
            with suppress(*ERRORS):
                (arguments, keywords), inputs = tracked(torch, case, dtype)
                results = leaves(find(torch, row.name)(*arguments, **keywords)) if inputs else []
                results = [each for each in results if getattr(each, "requires_grad", False)]
                seeds = [torch.randn_like(each) for each in results]
                with recorder:
                    torch.autograd.grad(results, inputs, seeds, allow_unused=True)
    return {name: list(calls.values()) for name, calls in recorder.calls.items() if calls}


def stem(name):
    """What an overload shares with its relatives, whose arguments may suit it."""
    packet = name.partition(".")[0].removesuffix("_copy").strip("_")
    return "batch_norm" if "batch_norm" in packet else packet


def parameters(name):
    return find(torch.ops.aten, name)._schema.arguments


def plain_type(parameter):
    return re.sub(r"^Optional\[(.*)\]$", r"\1", str(parameter.real_type))


def guessed(name, relatives):
    """Calls of an overload, made of the arguments of its relatives' calls, and of guesses by type."""
    floats, integers = torch.rand(3, 3, dtype=torch.float64) * 0.8 + 0.1, torch.randint(1, 3, (3, 3))
    tensors = [(floats, floats.T * 0.9), (integers, integers.T), (floats, floats[0, 0]), (floats, integers[0, 0])]
    bases = [(each.values, tensors[0]) for each in relatives] + [({}, each) for each in tensors]
    for base, (first, other) in bases:
        values = {}
        for each in parameters(name):
            kind, tensor = plain_type(each), other if values else first
            if each.name in base and not each.is_out:
                values[each.name] = base[each.name]
            elif not each.has_default_value() and not each.is_out:
                is_optional = each.type.kind() == "OptionalType"
                values[each.name] = {**GUESSES, "Tensor": tensor, "List[Tensor]": [tensor, tensor / 2]}.get(kind)
                values[each.name] = None if is_optional and kind in ("Tensor", "Generator") else values[each.name]
        # Outside training PyTorch crashes if there are no statistics.
        if "batch_norm" not in name or values.get("running_mean") is not None or values.get("training"):
            yield Call(name, values)


def with_outs(made, functional):
    """An `out=` call, with empty tensors of the dtypes that the call of a functional overload gives."""
    results, _ = functional.run(torch, functional.arguments(torch))
    outs = [each for each in parameters(made.name) if each.is_out]
    results = results if len(outs) > 1 else [results]

    def blank(result):
        return result.new_empty(0) if isinstance(result, torch.Tensor) else [torch.empty_like(each) for each in result]

    return Call(made.name, made.values | {each.name: blank(result) for each, result in zip(outs, results, strict=True)})


def by_schema(name, known):
    """A call that PyTorch accepts of an overload that it did not call, if one is found."""
    relatives = [each for other in known.by_stem[stem(name)] for each in known[other][:3]]
    takes_out = any(each.is_out for each in parameters(name))
    for at, made in enumerate(guessed(name, relatives)):
        if takes_out:
            if at >= len(relatives):
                break
            try:
                made = with_outs(made, relatives[at])
            except (*ERRORS, AttributeError):
                continue
        if made.is_accepted():
            return made
    return None


def variations(made):
    """The call with each option that it leaves out, in turn, set to something else than its default."""
    takes_out = any(each.is_out for each in parameters(made.name))
    for each in parameters(made.name):
        # An `out=` overload shares its kernel with a functional one, and there is no driver to pin memory.
        if each.name == "pin_memory" or (takes_out and each.name != "dtype"):
            continue
        if each.name not in made.values and (kind := plain_type(each)) in GUESSES:
            value = not each.default_value if kind == "bool" else GUESSES[kind]
            varied = Call(made.name, made.values | {each.name: 0 if value == each.default_value == 1 else value})
            if kind not in ("Device", "Layout") and varied.is_accepted():
                yield varied


class Known(dict):
    def __init__(self):
        self.by_stem = defaultdict(list)

    def add(self, name, calls):
        self[name] = calls
        self.by_stem[stem(name)].append(name)


def has_kernel(overload):
    try:
        return bool(overload._kernel.run)
    except NotImplementedError:
        return False


def our_overloads():
    return [each for name in rushlight.ops.aten for each in getattr(rushlight.ops.aten, name).op_overloads()]


def written_out():
    """The calls whose arguments must suit each other in ways that no guess does."""
    x, rows, bags = torch.rand(3, 4, dtype=torch.float64), torch.tensor([2, 0, 2]), torch.tensor([0, 2])
    grad, image, bits = torch.rand_like(x), torch.rand(1, 2, 4, 4, 4, dtype=torch.float64), (x * 20).to(torch.int8)
    steps, square, scale = image[0, :, 0], image[0, 0, 0], x[0]
    attention, padding = (
        (4, 2, image[0, 0, :3].flatten(0, 1), x.flatten(), square, scale),
        torch.arange(4) > bags[:, None],
    )
    calls = {
        "_masked_softmax.default": (image[0].contiguous(), padding, 3, 1),
        "_native_multi_head_attention.default": (steps, steps / 2, steps / 3, *attention, padding, True, False, 1),
        "_transformer_encoder_layer_fwd.default": (
            *(steps, *attention, True, True, 0.1),
            *(*grad, scale, square, scale, square.T, scale, padding, 1),
        ),
        "_pack_padded_sequence.default": (steps, torch.tensor([3, 2]), True),
        "_pad_packed_sequence.default": (x, torch.tensor([2, 1]), True, 0.5, 3),
        "_weight_norm.default": (x, x[:, :1], 0),
        "_weight_norm_interface.default": (x, x[:1], 1),
        "_weight_norm_interface_backward.default": (grad, x, grad[:, :1].clone(), x.norm(dim=1, keepdim=True), 0),
        "_weight_int8pack_mm.default": (x.float().repeat(1, 8), bits.repeat(1, 8), grad[:, 0].float()),
        "gather_backward.default": (grad[:1, :3], x, 0, rows[None], False),
        "index_select_backward.default": (grad, [5, 4], 0, rows),
        "value_selecting_reduction_backward.default": (grad[:, 0], 1, rows, [3, 4], False),
        "masked_select_backward.default": (grad[x > 0.5], x, x > 0.5),
        "trace_backward.default": (grad[0, 0], [3, 3]),
        "embedding_backward.default": (grad, rows, 5, 0, False, False),
        "affine_grid_generator_backward.default": (image[:, 0, :, :, :2], [1, 1, 4, 4], False),
        "adaptive_avg_pool3d_backward.grad_input": (image[..., :2, :3, :1], image, image.new_empty(0)),
        "_reshape_alias.default": (x, [4, 3], [3, 1]),
        "_reshape_copy.default": (x.T, [2, 6]),
        "_unsafe_index.Tensor": (x, [None, rows]),
        "index.Tensor": (image, [None, rows[1], None, rows]),
        "_unsafe_index_put.default": (x, [None, rows], grad[:, :3], True),
        "_index_put_impl_.default": (x, [rows], grad, True),
        "_pad_enum.default": (x, [1, 2], 1),
        "_int_mm.default": (bits, bits.T),
        "_convolution.default": (image, image, None, [1], [1], [1], False, [0], 1, False, False, True, True),
        "_assert_tensor_metadata.default": (x, [3, 4], [4, 1], torch.float64),
        "_assert_scalar.default": (True, "never"),
        "_assert_async.msg": (x[0, 0], "never"),
        "conv3d.padding": (image, image[..., :3, :3, :3], None, [1], "same"),
        "elu.default": (x - 0.5, 0.5, 2, 3),
        "elu_backward.default": (grad, 0.5, 2, 3, True, x - 0.5),
        "nll_loss_backward.default": (grad[0, 0], x, rows, None, 1, 0, x[1, 1]),
        "set_.source_Tensor_storage_offset": (x, grad, 1, [2, 2], [3, 1]),
        "_foreach_addcdiv.Tensor": ([x, x], [grad, x], [x, grad], x[0, :2]),
        "_is_all_true.default": (x > 0.5,),
        "_is_any_true.default": (x > 0.5,),
        "clip.Tensor": (x, grad),
        "gradient.tensorarray": (x, [x[0].cumsum(0)], [1]),
        "index_copy_.default": (x, 0, bags, grad[:2]),
        "linspace.Tensor_Tensor": (x[0, 0], x[0, 1], 3),
        "linspace.Tensor_Scalar": (x[0, 0], 2, 3),
        "logspace.Tensor_Tensor": (x[0, 0], x[0, 1], 3),
        "logspace.Tensor_Scalar": (x[0, 0], 2, 3),
        "native_channel_shuffle.default": (image, 2),
        "norm.ScalarOpt_dim_dtype": (x.float(), 3, [1], True, torch.float64),
        "norm.ScalarOpt_dtype": (x.float(), 3, torch.float64),
        "split.sizes": (x, [1, 2]),
        "unsafe_split_with_sizes.default": (x, [1, 2]),
        "narrow.Tensor": (x, 1, rows[0], 2),
        "tensor_split.tensor_indices_or_sections": (x, bags),
        "div.Scalar_mode": (x, 0.3, "floor"),
        "_foreach_addcmul.Tensor": ([x, x], [grad, x], [x, grad], x[0, :2]),
    }
    for name, values in calls.items():
        yield Call(name, dict(zip((each.name for each in parameters(name)), values, strict=False)))


def gathered(most, dtypes):
    """By overload, its calls. Those that write to `out=` come last, since they are made from the others."""
    torch.manual_seed(0)
    known = Known()
    for name, calls in recorded(most, dtypes).items():
        if calls := [each for each in calls if each.is_accepted()]:
            known.add(name, calls)
    for made in written_out():
        known.add(made.name, [*known.get(made.name, ()), made])
    names = [each.__name__ for each in our_overloads() if has_kernel(each) and each.__name__ not in known]
    for name in sorted(
        (name for name in names if not re.fullmatch(SPARSE, name)),
        key=lambda name: any(each.is_out for each in parameters(name)),
    ):
        if made := by_schema(name, known):
            known.add(name, [made])
    return known
