"""A write whose target shares memory with its inputs gives the out-of-place answer, or raises and changes nothing."""

import rushlight as torch
from tests.compare import assert_same, leaves
from tests.fuzzing.spoiling import conditions, fuzz, good_call, operators, shown
from tests.test_operators import find

SHOW_THE_MEMORY_AROUND = {"as_strided", "as_strided_copy", "as_strided_scatter", "resize", "resize_as", "set"}
# As in PyTorch, a strided tensor gets its normal draws by another method.
DRAW_BY_LAYOUT = {"normal"}


def cutter(memory, rng):
    """A function that gives a view of `memory` with a tensor's shape, if that has its dtype."""

    def cut(like):
        if isinstance(like, list | tuple):
            return type(like)(map(cut, like))
        if not isinstance(like, torch.Tensor) or like.dtype != memory.dtype or 2 * like.numel() + 3 > len(memory):
            return like
        # Through DLPack it is the same memory in another storage.
        flat = (memory if rng.random() < 0.7 else torch.from_dlpack(memory))[rng.choice([0, 0, 1, 3]) :]
        flat = flat[:: rng.choice([1, 1, 1, 2])][: like.numel()][:: rng.choice([1, 1, 1, -1])]
        return flat.view(like.shape) if rng.random() < 0.7 else flat.view(like.shape[::-1]).T

    return cut


def cloned(value):
    if isinstance(value, list | tuple):
        return [*map(cloned, value)] if isinstance(value, list) else (*map(cloned, value),)
    return value.detach().clone() if isinstance(value, torch.Tensor) else value


def trial(rows, rng, describe):
    """All the tensors of one dtype, and `out`, are cut from one short stretch of memory."""
    row, arguments, keywords = good_call(rows, rng)
    first, stem = next(iter(leaves(arguments)), None), row.name.removeprefix("Tensor.").removesuffix("_")
    if not isinstance(first, torch.Tensor) or not row.is_initialised or stem in SHOW_THE_MEMORY_AROUND:
        return False
    memory = torch.cat([first.flatten(), first.flatten().flip(0), first.new_ones(600)])
    cut, seed = cutter(memory, rng), rng.getrandbits(32)
    arguments, keywords = cut(arguments), {name: cut(value) for name, value in keywords.items()}
    name = f"Tensor.{stem}_" if hasattr(torch.Tensor, f"{stem}_") and rng.random() < 0.6 else row.name

    def call(arguments, keywords):
        torch.manual_seed(seed)
        result = find(torch, name)(*arguments, **keywords)
        return arguments[0] if result is None else result

    apart = cloned(arguments)
    try:
        expected = call(apart, {name: cloned(value) for name, value in keywords.items()})
    except Exception:
        return False
    if not all(isinstance(each, torch.Tensor) and not each.is_quantized for each in leaves(expected)):
        return False
    if expected is not apart[0]:
        is_resized = isinstance(expected, torch.Tensor) and expected.dtype == memory.dtype and rng.random() < 0.2
        keywords["out"] = memory[rng.choice([0, 2]) : 2] if is_resized else cut(cloned(expected))
    describe(f"{name} of {shown(arguments)}, {shown(keywords)}")
    tensors = [each for each in leaves([arguments, keywords]) if isinstance(each, torch.Tensor)]
    before = conditions(tensors)
    try:
        result = call(arguments, keywords)
    except (RuntimeError, TypeError):
        # Running statistics are updated before `out=` is looked at, which is a stated limit.
        assert conditions(tensors) == before or stem == "native_batch_norm", "a refused call changed a tensor"
        return False
    if stem not in DRAW_BY_LAYOUT or leaves(result)[0].is_contiguous():
        assert_same(result, expected, 10 * row.slack)
    return True


def test_overlapping_writes_are_right_or_refused():
    fuzz(trial, operators())
