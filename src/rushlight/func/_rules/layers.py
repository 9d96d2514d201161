"""Convolution, pooling, normalisation, attention and losses. The batch mostly joins the one that they already have."""

from __future__ import annotations

from copy import copy
from typing import Any

from ..._core import Tensor
from ..._ops.precision import widened
from ..._typing import Ints
from .._call import Call, map_results, rule


def _run_folded(call: Call, names: tuple[str, ...], **changes: Any) -> Any:
    """Merge the batch into the first dimension of the named tensors, and take it out of the results again."""
    if not call.size:
        return NotImplemented
    results = call.run(**{name: call.rows(call.arguments[name]).flatten(0, 1) for name in names}, **changes)
    return map_results(lambda each: each.unflatten(0, (call.size, len(each) // call.size)), results)


@rule("find_maxima _maxima_alone average pad_from_inside channel_shuffle _resize _unfold _fold")
def _planes(call: Call, input: Tensor) -> Any:
    is_simple = input.ndim > 1 and not call.varies(call.arguments.get("sizes"))
    return _run_folded(call, ("input",)) if is_simple else NotImplemented


@rule("_unpool _sample")
def _pairs(call: Call) -> Any:
    return _run_folded(call, tuple(call.tensors()))


def _times(call: Call, shape: Ints) -> Ints:
    return call.size * shape[0], *shape[1:]


@rule("grids._spread")
def _spread(call: Call, shape: Ints) -> Any:
    return _run_folded(call, ("samples", "grid"), shape=_times(call, shape))


@rule("affine_grid_generator")
def _affine_grid(call: Call, theta: Tensor, size: Ints) -> Any:
    return _run_folded(call, ("theta",), size=_times(call, size)) if theta.ndim == 3 and size else NotImplemented


def _side_by_side(call: Call, images: Tensor) -> Tensor:
    """The samples as groups of channels."""
    return call.rows(images).transpose(0, 1).flatten(1, 2)


def _grouped(call: Call, geometry: tuple[Any, ...]) -> tuple[Any, ...]:
    return *geometry[:3], geometry[3] * call.size


def _convolve_shared(
    call: Call, weight: Tensor, bias: Tensor | None, groups: int, transposed: bool, shape: Ints
) -> Any:
    """Where the samples share the input, each group of channels gets the filters of them all."""

    def by_group(tensor: Tensor) -> Tensor:
        return call.rows(tensor).unflatten(1, (groups, len(tensor) // groups)).transpose(0, 1).flatten(0, 2)

    wide = call.run(
        weight=call.rows(weight).transpose(0, 1).flatten(1, 2) if transposed else by_group(weight),
        bias=None if bias is None else by_group(bias),
        shape=(shape[0], call.size * shape[1], *shape[2:]),
    )
    return wide.unflatten(1, (groups, call.size, shape[1] // groups)).movedim(2, 0).flatten(2, 3).contiguous()


@rule("_convolve")
def _convolve(
    call: Call, input: Tensor, weight: Tensor, bias: Tensor | None, geometry: Any, transposed: bool, shape: Ints
) -> Any:
    if not call.varies(weight) and not call.varies(bias):
        return _run_folded(call, ("input",), shape=_times(call, shape))
    if not call.size:
        return NotImplemented
    if not call.varies(input):
        return _convolve_shared(call, weight, bias, geometry[3], transposed, shape)
    wide = call.run(
        input=_side_by_side(call, input),
        weight=call.rows(weight).flatten(0, 1),
        bias=None if bias is None else call.rows(bias).flatten(),
        geometry=_grouped(call, geometry),
        shape=(shape[0], call.size * shape[1], *shape[2:]),
    )
    return wide.unflatten(1, (call.size, shape[1])).transpose(0, 1).contiguous()


@rule("convolution._weight_gradient")
def _weight_gradient(call: Call, input: Tensor, incoming: Tensor, geometry: Any, shape: Ints) -> Any:
    if not call.size:
        return NotImplemented
    wide = call.run(
        input=_side_by_side(call, input),
        incoming=_side_by_side(call, incoming),
        geometry=_grouped(call, geometry),
        shape=_times(call, shape),
    )
    return wide.unflatten(0, (call.size, shape[0]))


@rule("_normalize")
def _normalize(
    call: Call, input: Tensor, weight: Tensor | None, bias: Tensor | None, known: Tensor | None, cut: Any
) -> Any:
    samples, rows, channels, inner, groups = cut.form
    source = input.permute(0, *range(2, input.ndim), 1) if cut.moves_channels else input
    is_affine_apart = any(map(call.varies, (weight, bias, known)))
    if known is not None and call.varies(known):
        moments = known.to(input.dtype._computed_as).view(2, 1, groups).expand(2, samples, groups)
        mean, variance = moments[:, 0, :, None]
        out = (source.reshape(samples * rows, channels, inner) - mean) * (variance + cut.eps).rsqrt()
    else:
        whole = copy(cut)
        whole.form, whole.moves_channels = _times(call, cut.form), False
        affine = {"weight": None, "bias": None} if is_affine_apart else {}
        out, moments = call.run(input=call.rows(source), cut=whole, **affine)
        out, moments = call.batched((out, moments.unflatten(1, (call.size, samples)).transpose(0, 1)))
    if is_affine_apart:
        out = out.reshape(samples * rows, channels, inner)
        out = out if weight is None else out * weight.reshape(channels, 1)
        out = out if bias is None else out + bias.reshape(channels, 1)
        out = out.reshape(source.shape).to(input.dtype)
    return cut.restored(out), moments


@rule("_attend")
def _attend(call: Call, setting: Any) -> Any:
    whole, ndim = setting._replace(batch=(call.size, *setting.batch)), len(setting.batch) + 2
    return call.run(**{name: call.aligned(each, ndim) for name, each in call.tensors().items()}, setting=whole)


def _reduced(losses: Tensor, reduction: str) -> Tensor:
    return losses if reduction == "none" else losses.mean() if reduction == "mean" else losses.sum()


@rule("_loss")
def _loss(call: Call, input: Tensor, target: Tensor, reduction: str) -> Any:
    short, (input, target) = widened(input, target)
    tensors = call.tensors() | {"input": input, "target": target}
    ndim = max(each.ndim for each in tensors.values())
    losses = call.run(**{name: call.rows(each, ndim) for name, each in tensors.items()}, reduction="none")
    return _reduced(call.batched(losses), reduction).to(short)


@rule("_nll_loss")
def _nll_loss(
    call: Call, input: Tensor, target: Tensor, weight: Tensor | None, ignore_index: int, reduction: str
) -> Any:
    if call.varies(weight) or not call.size:
        return NotImplemented
    if input.ndim == 1:
        losses = call.run(input=call.rows(input), target=call.rows(target), weight=None, reduction="none")
    else:
        losses = _run_folded(call, ("input", "target"), weight=None, reduction="none")
    # The weights come in here, where their products with short floats can be wide.
    counts, wide = target != ignore_index, input.dtype._computed_as
    shares = counts if weight is None else weight.to(wide)[target * counts].where(counts, 0)
    losses = call.batched(losses).to(wide)
    losses = losses if weight is None else losses * shares
    loss = losses.sum() / shares.sum(dtype=wide) if reduction == "mean" else _reduced(losses, reduction)
    return loss.to(input.dtype)
