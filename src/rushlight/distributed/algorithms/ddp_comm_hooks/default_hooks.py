"""Plain averaging, and averaging in 16 bits."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...._base.dtypes import bfloat16, float16
from ...._base.typing import DType, Tensor
from ....futures import Future
from ..._buckets import GradBucket
from ..._collectives import all_reduce
from ..._reductions import ReduceOp

__all__ = [
    "allreduce_hook", "bf16_compress_hook", "bf16_compress_wrapper", "fp16_compress_hook", "fp16_compress_wrapper",
]  # fmt: skip

Hook = Callable[[Any, GradBucket], Future[Tensor]]


def allreduce_hook(process_group: Any, bucket: GradBucket) -> Future[Tensor]:
    """Average the bucket, as happens with no hook."""
    work = all_reduce(bucket.buffer(), ReduceOp.AVG, process_group, async_op=True)
    return work.get_future().then(lambda done: done.value()[0])


def _compressed(dtype: DType, hook: Hook) -> Hook:
    def compress_hook(state: Any, bucket: GradBucket) -> Future[Tensor]:
        """Send the bucket in 16 bits, and convert the result back."""
        whole = bucket.buffer()
        bucket.set_buffer(whole.to(dtype))
        return hook(state, bucket).then(lambda done: whole.copy_(done.value()))

    return compress_hook


def fp16_compress_wrapper(hook: Hook) -> Hook:
    """A hook that gives `hook` the bucket in float16."""
    return _compressed(float16, hook)


def bf16_compress_wrapper(hook: Hook) -> Hook:
    """A hook that gives `hook` the bucket in bfloat16."""
    return _compressed(bfloat16, hook)


fp16_compress_hook, bf16_compress_hook = fp16_compress_wrapper(allreduce_hook), bf16_compress_wrapper(allreduce_hook)
