"""The wrapper that trains one model on several processes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from ... import _core
from ... import distributed as dist
from ..._base.dtypes import int64
from ..._base.scopes import Setting
from ..._base.typing import DeviceLike, Tensor
from ..._devices.device import device as Device
from ..._ops.memory.create import zeros
from ..._tensor.nested import tensors_in
from ...distributed._buckets import MEBIBYTE, broadcast_all
from ...distributed._groups import resolve
from ...distributed._reducer import Reducer
from ...distributed.algorithms.join import Join, Joinable, JoinHook
from ...utils._pytree import tree_map_only
from ..modules.module import Module
from ..modules.sparse import Embedding, EmbeddingBag
from ..parameter import is_lazy

__all__ = ["DistributedDataParallel"]


class DistributedDataParallel(Module, Joinable):
    """Starts every rank's `module` from the first rank's tensors, and averages their gradients during `backward`.

    A rank may leave parameters unused; only one that may use none at all needs `find_unused_parameters`. With
    `gradient_as_bucket_view`, each step reuses the gradients' memory. The other hints about speed change nothing.
    """

    def __init__(
        self,
        module: Module,
        device_ids: Sequence[DeviceLike] | None = None,
        output_device: DeviceLike | None = None,
        dim: int = 0,
        broadcast_buffers: bool | None = None,
        init_sync: bool = True,
        process_group: Any = None,
        bucket_cap_mb: float | None = None,
        find_unused_parameters: bool = False,
        check_reduction: bool = False,
        gradient_as_bucket_view: bool = False,
        static_graph: bool = False,
        *,
        skip_all_reduce_unused_params: bool = False,
        bucket_cap_mb_list: Sequence[float] | None = None,
        batched_grad_copy: bool = False,
        forward_sync_buffers: bool | None = None,
        **unsupported: Any,
    ) -> None:
        Module.__init__(self)
        Joinable.__init__(self)
        if names := [name for name, value in unsupported.items() if value is not None]:
            raise NotImplementedError(f"DistributedDataParallel does not support {names[0]}")
        self.module, self.process_group, self.dim = module, resolve(process_group), dim
        self.parameters_to_ignore = set(getattr(module, "_ddp_params_and_buffers_to_ignore", ()))
        self.find_unused_parameters, self.static_graph = find_unused_parameters, static_graph
        self.gradient_as_bucket_view = gradient_as_bucket_view
        self.require_backward_grad_sync = self.require_forward_param_sync = True
        shares_buffers = broadcast_buffers is not False
        self.broadcast_buffers = shares_buffers if forward_sync_buffers is None else forward_sync_buffers
        # By default the first bucket is small, so that sending begins early.
        caps = bucket_cap_mb_list or ([1, 25] if bucket_cap_mb is None else [bucket_cap_mb])
        self._bucket_limits = [cap * MEBIBYTE for cap in caps]
        self._divides_by_all = True
        self._check_module()
        self._place(device_ids, output_device)
        if init_sync:
            self._check_ranks_agree()
            self._copy_state_from(0, shares_buffers or self.broadcast_buffers)
        self._make_reducer()

    def _shared(self, named: Iterator[tuple[str, Tensor]]) -> list[Tensor]:
        return [tensor for name, tensor in named if name not in self.parameters_to_ignore]

    def _trained(self) -> list[Tensor]:
        return [each for each in self._shared(self.module.named_parameters()) if each.requires_grad]

    def _check_module(self) -> None:
        if any(map(is_lazy, self.module.parameters())):
            raise RuntimeError("the module has lazy parameters; run it once before DistributedDataParallel wraps it")
        if not self._trained():
            raise RuntimeError("DistributedDataParallel needs a module with a parameter that requires gradients")

    def _place(self, device_ids: Sequence[DeviceLike] | None, output_device: DeviceLike | None) -> None:
        self.device = self._trained()[0].device
        self.device_ids, self.output_device = list(device_ids or ()) or None, output_device
        named = [*(device_ids or ()), *([] if output_device is None else [output_device])]
        if named and (self.device.type == "cpu" or len(device_ids or ()) > 1):
            raise ValueError(
                f"device_ids and output_device can only name the one GPU that the module is on, but they name {named} "
                f"and it is on {self.device}"
            )

    def _check_ranks_agree(self) -> None:
        own = [
            f"{list(each.shape)} of {each.dtype}{'' if each.requires_grad else ', frozen'}"
            for each in self._shared(self.module.named_parameters())
        ]
        dist.all_gather_object(forms := [own] * self.process_group.size(), own, self.process_group)
        for rank, form in enumerate(forms):
            if form != forms[0]:
                pairs = enumerate(zip([*forms[0], "missing"], [*form, "missing"], strict=False))
                at, (first, other) = next((at, pair) for at, pair in pairs if pair[0] != pair[1])
                raise RuntimeError(
                    f"the models differ: parameter {at} is {first} on rank 0, but {other} on rank {rank}"
                )

    def _copy_state_from(self, root: int, with_buffers: bool) -> None:
        buffers = self._shared(self.module.named_buffers()) if with_buffers else []
        broadcast_all(self._shared(self.module.named_parameters()) + buffers, root, self.process_group)

    def _make_reducer(self) -> None:
        options = self._bucket_limits, self.gradient_as_bucket_view, self.find_unused_parameters
        self.reducer = Reducer(self.process_group, *options)
        tables = (each for each in self.module.modules() if isinstance(each, Embedding | EmbeddingBag) and each.sparse)
        self.reducer.sparse.update(each.weight for each in tables)
        self._has_buffers = bool(self._shared(self.module.named_buffers()))
        self._frozen = self._shared(self.module.named_parameters())
        self._notice_thawed()

    def _notice_thawed(self) -> None:
        if thawed := [each for each in self._frozen if each.requires_grad]:
            self._frozen = [each for each in self._frozen if not each.requires_grad]
            self.reducer.add(thawed)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name not in ("reducer", "_join")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._make_reducer()

    def will_sync_module_buffers(self) -> bool:
        """Whether the next forward pass begins with a broadcast of the buffers."""
        return self.require_forward_param_sync and self.broadcast_buffers and self._has_buffers

    def _copy_buffers_from(self, root: int) -> None:
        broadcast_all(self._shared(self.module.named_buffers()), root, self.process_group)

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        """Call `module`, and have the backward pass from its result average the gradients."""
        is_recorded = _core.is_grad_enabled()
        averages = is_recorded and self.require_backward_grad_sync
        root, self.reducer.scale = 0, 1.0
        if is_recorded:
            self._notice_thawed()
        if self._join:
            Join.notify_join_context(self)
            root, _, _ = self._share_plans(True, self.will_sync_module_buffers(), averages)
        if self.will_sync_module_buffers():
            self._copy_buffers_from(root)
        if self.device_ids:
            move = partial(Tensor.to, device=Device(self.device_ids[0]))
            inputs, kwargs = tree_map_only(Tensor, move, (inputs, kwargs))
        output = self.module(*inputs, **kwargs)
        self.require_forward_param_sync = averages
        if is_recorded:
            self.reducer.is_armed = averages
        for result in tensors_in(output) if averages else ():
            if result.grad_fn is not None:
                result.register_hook(self.reducer.rearm)
        return output

    @contextmanager
    def no_sync(self) -> Iterator[None]:
        """The gradients of forward passes made here add up on each rank, until a pass outside averages them."""
        with Setting(self, require_backward_grad_sync=False):
            yield

    def register_comm_hook(self, state: object, hook: Callable[[Any, dist.GradBucket], Any]) -> None:
        """Replace the averaging of each bucket by `hook(state, bucket)`, which returns a future of the new vector."""
        if not callable(hook):
            raise TypeError(f"a communication hook must be callable, not {type(hook).__name__}")
        if self.reducer.hook:
            raise RuntimeError("register_comm_hook() can be called only once")
        self.reducer.hook = partial(hook, state)

    def _set_static_graph(self) -> None:
        self.static_graph = True

    @staticmethod
    def _set_params_and_buffers_to_ignore_for_model(module: Module, params_and_buffers_to_ignore: Any) -> None:
        vars(module)["_ddp_params_and_buffers_to_ignore"] = params_and_buffers_to_ignore

    def join(
        self, divide_by_initial_world_size: bool = True, enable: bool = True, throw_on_early_termination: bool = False
    ) -> Join:
        """A context in which the ranks may have different numbers of batches."""
        return Join(
            [self], enable, throw_on_early_termination, divide_by_initial_world_size=divide_by_initial_world_size
        )

    def join_hook(self, **kwargs: Any) -> JoinHook:
        """What answers the others' collectives once this rank has no more batches."""
        self._divides_by_all = kwargs.get("divide_by_initial_world_size", True)
        return _StandIn(self)

    @property
    def join_device(self) -> Device:
        """The device of the parameters."""
        return self.device

    @property
    def join_process_group(self) -> Any:
        """The ranks that train together."""
        return self.process_group

    def _share_plans(self, *flags: bool) -> tuple[int, bool, bool]:
        """Given whether this rank has a batch, and two flags: the last rank that has one, and that rank's flags."""
        plans = zeros((self.process_group.size(), 3), dtype=int64, device="cpu")
        plans[self.process_group.rank(), : len(flags)] = plans.new_tensor(flags)
        dist.all_reduce(plans, group=self.process_group)
        active = plans[:, 0].nonzero().flatten().tolist()
        self.reducer.scale = 1.0 if self._divides_by_all else len(plans) / len(active)
        return active[-1], bool(plans[active[-1], 1]), bool(plans[active[-1], 2])


class _StandIn(JoinHook):
    def __init__(self, wrapper: DistributedDataParallel) -> None:
        self.wrapper = wrapper

    def main_hook(self) -> None:
        root, copies_buffers, averages = self.wrapper._share_plans(False)
        if copies_buffers:
            self.wrapper._copy_buffers_from(root)
        if averages:
            self.wrapper.reducer.stand_in()

    def post_hook(self, is_last_joiner: bool) -> None:
        root, _, _ = self.wrapper._share_plans(is_last_joiner)
        self.wrapper._copy_state_from(root, self.wrapper.broadcast_buffers)
        self.wrapper.require_forward_param_sync = True
