"""Batches of sequences of unequal length: padded to one length, or packed without the padding."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from ..._base.dtypes import int64
from ..._base.offering import offered_to_proxies
from ..._base.typing import Tensor
from ..._core import thread_state
from ..._dispatch.definitions import with_node_name
from ..._ops.checks import happens
from ..._ops.memory.data import as_tensor
from ..._ops.memory.ranges import arange
from ..._ops.shape.join import cat, stack


class _Packed(NamedTuple):
    data: Tensor
    batch_sizes: Tensor
    sorted_indices: Tensor | None
    unsorted_indices: Tensor | None


class PackedSequence(_Packed):
    """The rows of every step, one step after another and the longest sequence first. `batch_sizes` counts them."""

    def __new__(
        cls,
        data: Any,
        batch_sizes: Any = None,
        sorted_indices: Tensor | None = None,
        unsorted_indices: Tensor | None = None,
    ) -> PackedSequence:
        if batch_sizes is None:  # Code that maps over tuples passes the fields as one.
            return cls(*data)
        if isinstance(batch_sizes, Tensor) and not batch_sizes.is_cpu:
            raise ValueError(f"batch_sizes must be on the CPU, but is on {batch_sizes.device}")
        inverse = invert_permutation(sorted_indices) if unsorted_indices is None else unsorted_indices
        return super().__new__(cls, data, batch_sizes, sorted_indices, inverse)

    def to(self, *args: Any, **kwargs: Any) -> PackedSequence:
        """Move or cast the data, with the arguments of `Tensor.to`."""
        data = self.data.to(*args, **kwargs)
        orders = (None if each is None else each.to(data.device) for each in self[2:])
        return self if data is self.data else type(self)(data, self.batch_sizes, *orders)

    def cpu(self) -> PackedSequence:
        """Move to main memory."""
        return self.to("cpu")

    def cuda(self, device: Any = None) -> PackedSequence:
        """Move to a GPU."""
        return self.to(self.data[:0].cuda(device).device)

    def pin_memory(self) -> PackedSequence:
        """Copy to memory from which a GPU reads faster."""
        orders = (None if each is None else each.pin_memory() for each in self[2:])
        return type(self)(self.data.pin_memory(), self.batch_sizes, *orders)

    def is_pinned(self) -> bool:
        """Whether the data is in such memory."""
        return self.data.is_pinned()

    @property
    def is_cuda(self) -> bool:
        """Whether the data is on a GPU."""
        return self.data.is_cuda


def _define_cast(name: str) -> None:
    def cast(self: PackedSequence) -> PackedSequence:
        """Cast the data."""
        return self._replace(data=getattr(self.data, name)())

    setattr(PackedSequence, name, cast)


for _name in "double", "float", "half", "long", "int", "short", "char", "byte":
    _define_cast(_name)


def invert_permutation(permutation: Tensor | None) -> Tensor | None:
    """The order that undoes another."""
    return None if permutation is None else permutation.argsort()


def first_count(counts: Tensor) -> int:
    """A captured graph reads it on each call."""
    return thread_state.capture.number_in(counts[0]) if thread_state.capture else int(counts[0])


def _presence(counts: Tensor) -> Tensor:
    """For counts that never rise, a mask whose row `i` starts with `counts[i]` marks."""
    return arange(first_count(counts), device="cpu") < counts[:, None]


def pack_padded_sequence(
    input: Tensor, lengths: Tensor | Sequence[int], batch_first: bool = False, enforce_sorted: bool = True
) -> PackedSequence:
    """Drop the padding. Unless `enforce_sorted` is False, the longest sequences must come first."""
    steps, counts = input.transpose(0, 1) if batch_first else input, as_tensor(lengths, dtype=int64, device="cpu")
    if not input.numel() or counts.shape != steps.shape[1:2] or happens((counts < 1) | (counts > steps.size(0))):
        raise RuntimeError(
            f"pack_padded_sequence(): expected {steps.size(1)} lengths from 1 to {len(steps)}, got {counts.tolist()}"
        )
    if enforce_sorted and happens(counts[:-1] < counts[1:]):
        raise RuntimeError(
            f"pack_padded_sequence(): the lengths {counts.tolist()} rise; sort them or pass enforce_sorted=False"
        )
    counts, order = counts.sort(descending=True, stable=True)
    present = _presence(counts).T
    times, ranks = present.nonzero().unbind(1)
    data = steps[times.to(input.device), order[ranks].to(input.device)]
    return PackedSequence(data, present.sum(1), None if enforce_sorted else order.to(input.device))


def pad_packed_sequence(
    sequence: PackedSequence, batch_first: bool = False, padding_value: float = 0.0, total_length: int | None = None
) -> tuple[Tensor, Tensor]:
    """Undo `pack_padded_sequence`: the padded batch, in its first order, and the lengths."""
    data, present = sequence.data, _presence(sequence.batch_sizes)
    longest, batch = present.shape
    if total_length is not None and total_length < longest:
        raise ValueError(f"pad_packed_sequence(): total_length={total_length} cannot hold {longest} steps")
    lengths, (times, places) = present.sum(0), present.nonzero().to(data.device).unbind(1)
    if sequence.sorted_indices is not None and sequence.unsorted_indices is not None:
        lengths, places = lengths[sequence.unsorted_indices.cpu()], sequence.sorted_indices[places]
    order = -1 if batch_first else 1
    padded = data.new_full((*(total_length or longest, batch)[::order], *data.shape[1:]), padding_value)
    padded[(times, places)[::order]] = data
    return padded, lengths


@offered_to_proxies
def pad_sequence(
    sequences: Iterable[Tensor], batch_first: bool = False, padding_value: float = 0.0, padding_side: str = "right"
) -> Tensor:
    """Stack tensors that differ in their first dimension, padding each to the longest."""
    if padding_side not in ("left", "right"):
        raise RuntimeError(f"pad_sequence(): padding_side must be 'left' or 'right', got {padding_side!r}")
    if not (parts := list(sequences)):
        raise RuntimeError("pad_sequence(): expected at least one sequence")
    longest = max(each.size(0) for each in parts)
    first, is_left, dim = parts[0], padding_side == "left", 0 if batch_first else 1
    if any(each.requires_grad for each in parts):
        # Joining is slower than writing to slices, but the gradient of each write would copy that of the whole batch.
        filler = first.new_full((longest, *first.shape[1:]), padding_value)
        pairs = ((part.to(first).expand(-1, *first.shape[1:]), filler[len(part) :]) for part in parts)
        return with_node_name(stack([cat(pair[::-1] if is_left else pair) for pair in pairs], dim), "CopySlices")
    sizes = (len(parts), longest) if batch_first else (longest, len(parts))
    padded = first.new_full((*sizes, *first.shape[1:]), padding_value)
    for at, part in enumerate(parts):
        padded.select(dim, at).narrow(0, longest - len(part) if is_left else 0, len(part)).copy_(part)
    return padded


def unpad_sequence(padded_sequences: Tensor, lengths: Tensor, batch_first: bool = False) -> list[Tensor]:
    """Undo `pad_sequence`."""
    parts = padded_sequences.unbind(0 if batch_first else 1)
    return [part[: int(length)].clone() for part, length in zip(parts, lengths, strict=True)]


def pack_sequence(sequences: Sequence[Tensor], enforce_sorted: bool = True) -> PackedSequence:
    """Pack a list of sequences."""
    return pack_padded_sequence(pad_sequence(sequences), [len(each) for each in sequences], False, enforce_sorted)


def unpack_sequence(packed_sequences: PackedSequence) -> list[Tensor]:
    """Undo `pack_sequence`."""
    return unpad_sequence(*pad_packed_sequence(packed_sequences, True), True)
