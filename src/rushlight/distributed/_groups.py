"""Groups of ranks: making them, asking about them, and starting their operations."""

from __future__ import annotations

import operator
import os
import warnings
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import timedelta
from functools import cached_property, wraps
from typing import Any, NoReturn, TypeVar

from .._core import Tensor
from . import _placement
from ._probes import BACKENDS, check_is_available
from ._staging import Stage
from ._work import Steps, Work, default_pg_timeout, drain, launch

Function = TypeVar("Function", bound=Callable[..., Any])

OUTSIDE = -100  # What `new_group` returns on a rank that it leaves out.
world: ProcessGroup | None = None
_open_groups: list[ProcessGroup] = []


class Backend(str):
    """The name that a script gave for its back end. Whichever it is, MPI does the work."""

    GLOO, NCCL, MPI = BACKENDS
    UNDEFINED = "undefined"

    def __new__(cls, name: str) -> Any:
        # A name may list a back end for each device, as in "cpu:gloo,cuda:nccl".
        names = {each.rpartition(":")[2] for each in str(name).lower().split(",")}
        if not names <= {*BACKENDS, cls.UNDEFINED}:
            raise ValueError(f"there is no back end {name!r}; ask for one of {', '.join(BACKENDS)}")
        return name.lower()


class ProcessGroup:
    """Ranks that communicate with one another. `init_process_group` and `new_group` make them."""

    def __init__(self, ranks: Sequence[int], timeout: timedelta, backend: str) -> None:
        from . import _job

        self._ranks, self._timeout, self._backend, self._job = list(ranks), timeout, backend, _job
        self._channel = _job.connect(self._ranks, timeout)
        _open_groups.append(self)

    def rank(self) -> int:
        """This process's place in the group."""
        return self._channel.rank

    def size(self) -> int:
        """How many ranks the group has."""
        return self._channel.size

    def name(self) -> str:
        """The back end that was asked for."""
        return self._backend

    def __deepcopy__(self, memo: dict[int, Any]) -> ProcessGroup:
        return self

    def __reduce__(self) -> Any:
        if self is not world:
            raise TypeError("only the default process group can be pickled")
        return resolve, ()

    @cached_property
    def _twin(self) -> ProcessGroup:
        """The same ranks, for collectives whose order among the program's own may differ from rank to rank."""
        return ProcessGroup(self._ranks, self._timeout, self._backend)

    def _close(self) -> None:
        if "_twin" in vars(self) and self._twin in _open_groups:
            self._twin._close()
        _open_groups.remove(self)
        if drain(self):
            self._channel.close()

    def _place(self, role: str, overall: int | None, within: int | None, default: int | None = None) -> int:
        """A rank's place in the group, from the arguments `src` and `group_src`, or `dst` and `group_dst`."""
        if overall is None and within is None:
            within = default
        if (overall is None) == (within is None):
            raise ValueError(f"give either {role} or group_{role}")
        if within is None:
            return get_group_rank(self, overall)  # type: ignore[arg-type]
        get_global_rank(self, within)
        return operator.index(within)

    def _stage(self, name: str) -> Stage:
        return Stage(name, self._channel.takes_cuda)

    def _collective(
        self,
        call: str,
        steps: Iterable[bool],
        stage: Stage,
        results: list[Tensor],
        async_op: bool,
        balance: int = 0,
        details: Callable[[], str] = str,
        timeout: timedelta | None = None,
    ) -> Work | None:
        """Run `steps` once every rank has made the same `call`; see `Channel.agree`."""
        awaited: Collection[int] = self._ranks

        def agreed_steps() -> Steps:
            nonlocal awaited
            yield from self._channel.agree(call, balance, lambda: call + details())
            awaited = ()  # A rank that is done with its share may leave.
            yield from steps
            stage.store()

        work = Work(
            agreed_steps(),
            results,
            timeout or self._timeout,
            lambda: f"on rank {self._job.rank}, {call} among {self.size()} ranks",
            lambda: self._job.departed().intersection(awaited),
        )
        launch(work, self, async_op)
        return work if async_op else None


class _HasWorld(type):
    @property
    def WORLD(cls) -> ProcessGroup | None:
        return world


class group(metaclass=_HasWorld):
    """`group.WORLD` is the group of all ranks."""


class GroupMember(group):
    """`NON_GROUP_MEMBER` stands for a group that this rank is not in."""

    NON_GROUP_MEMBER = OUTSIDE


def resolve(group: Any = None) -> ProcessGroup:
    """The group that an argument means."""
    if group is None and world is None:
        check_is_available()
        raise ValueError("the default process group has not been initialized; call init_process_group() first")
    if group is not None and group not in _open_groups:
        raise ValueError(f"{group!r} is not a process group that this rank is in, or it has been destroyed")
    return group or world  # type: ignore[return-value]


def for_members(function: Function) -> Function:
    """Resolve the parameter `group`. On a rank outside it, warn in place of the call."""
    position = function.__code__.co_varnames.index("group")

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        is_positional = position < len(arguments)
        given = arguments[position] if is_positional else keywords.get("group")
        if given == OUTSIDE:
            return warnings.warn(f"{function.__name__}() does nothing on a rank outside the group", stacklevel=2)
        if is_positional:
            return function(*arguments[:position], resolve(given), *arguments[position + 1 :], **keywords)
        return function(*arguments, **keywords | {"group": resolve(given)})

    return call  # type: ignore[return-value]


def _refuse(name: str, argument: str) -> NoReturn:
    raise NotImplementedError(f"{name}(): {argument} is not supported, since MPI connects the ranks")


def _checked(timeout: timedelta) -> timedelta:
    if not isinstance(timeout, timedelta):
        raise TypeError(f"timeout must be a datetime.timedelta, not {timeout!r}")
    return timeout


def init_process_group(
    backend: str | None = None,
    init_method: str | None = None,
    timeout: timedelta | None = None,
    world_size: int = -1,
    rank: int = -1,
    store: Any = None,
    group_name: str = "",
    pg_options: Any = None,
    device_id: Any = None,
) -> None:
    """Join the ranks that the launcher, `mpiexec` or `srun` started.

    MPI introduces them and takes any device, so `init_method` and `device_id` have nothing left to decide.
    """
    global world
    check_is_available()
    if world is not None:
        raise ValueError("init_process_group(): the default process group has already been initialized")
    if store is not None or pg_options is not None:
        _refuse("init_process_group", "pg_options" if store is None else "store")
    backend, timeout = Backend(backend or Backend.GLOO), _checked(timeout or default_pg_timeout)
    size = _placement.join(init_method, rank, world_size, timeout)
    world = ProcessGroup(range(size), timeout, backend)


def destroy_process_group(group: Any = None) -> None:
    """Finish a group's collectives and close it. Closing the default group closes all."""
    global world
    if group == OUTSIDE:
        return
    if (group := resolve(group)) is not world:
        return group._close()
    while _open_groups:
        _open_groups[0]._close()
    world = None


def new_group(
    ranks: Sequence[int] | None = None,
    timeout: timedelta | None = None,
    backend: str | None = None,
    pg_options: Any = None,
    use_local_synchronization: bool = False,
    group_desc: str | None = None,
    device_id: Any = None,
    sort_ranks: bool = True,
) -> Any:
    """A group of some ranks, by default all. Only they wait for one another, and the rest get `NON_GROUP_MEMBER`."""
    everyone = resolve()
    if pg_options is not None:
        _refuse("new_group", "pg_options")
    ranks = everyone._ranks if ranks is None else list(map(operator.index, ranks))
    if len(set(ranks)) < len(ranks) or not set(ranks).issubset(everyone._ranks):
        raise ValueError(f"new_group(): expected distinct ranks from 0 to {everyone.size() - 1}, not {ranks}")
    backend, timeout = Backend(backend or everyone._backend), _checked(timeout or everyone._timeout)
    if everyone.rank() not in ranks:
        return OUTSIDE
    return ProcessGroup(sorted(ranks) if sort_ranks else ranks, timeout, backend)


def new_subgroups_by_enumeration(
    ranks_per_subgroup_list: Sequence[Sequence[int]],
    timeout: timedelta | None = None,
    backend: str | None = None,
    pg_options: Any = None,
    group_desc: str | None = None,
) -> tuple[ProcessGroup | None, list[Any]]:
    """Make a group of each list of ranks. Return the one that this rank is in, and all of them."""
    listed = [rank for ranks in ranks_per_subgroup_list for rank in ranks]
    if not listed or len(set(listed)) < len(listed):
        raise ValueError(f"expected lists of ranks that do not overlap, not {ranks_per_subgroup_list}")
    groups = [new_group(ranks, timeout, backend, pg_options) for ranks in ranks_per_subgroup_list]
    return next((each for each in groups if each != OUTSIDE), None), groups


def new_subgroups(
    group_size: int | None = None,
    group: Any = None,
    timeout: timedelta | None = None,
    backend: str | None = None,
    pg_options: Any = None,
    group_desc: str | None = None,
) -> tuple[ProcessGroup | None, list[Any]]:
    """Cut a group into equal ones, by default one to a machine. It returns as `new_subgroups_by_enumeration`."""
    ranks = resolve(group)._ranks
    size = int(os.environ["LOCAL_WORLD_SIZE"]) if group_size is None else group_size
    if size < 1 or len(ranks) % size:
        raise ValueError(f"new_subgroups(): {len(ranks)} ranks cannot be cut into groups of {size}")
    runs = [ranks[start : start + size] for start in range(0, len(ranks), size)]
    return new_subgroups_by_enumeration(runs, timeout, backend, pg_options)


def get_rank(group: Any = None) -> int:
    """This process's place in the group, or -1 if it is outside."""
    return -1 if group == OUTSIDE else resolve(group).rank()


def get_world_size(group: Any = None) -> int:
    """How many ranks the group has, or -1 if this one is outside."""
    return -1 if group == OUTSIDE else resolve(group).size()


def get_backend(group: Any = None) -> str:
    """The back end that was asked for."""
    return resolve(group).name()


def get_process_group_ranks(group: Any) -> list[int]:
    """The group's members, by their ranks among all."""
    return list(resolve(group)._ranks)


def get_group_rank(group: Any, global_rank: int) -> int:
    """The place in the group of a rank among all."""
    ranks = resolve(group)._ranks
    if global_rank not in ranks:
        raise ValueError(f"the rank {global_rank} is not in the group, whose ranks are {ranks}")
    return ranks.index(global_rank)


def get_global_rank(group: Any, group_rank: int) -> int:
    """The rank among all of a place in the group."""
    ranks = resolve(group)._ranks
    if not 0 <= group_rank < len(ranks):
        raise ValueError(f"a group of {len(ranks)} has no rank {group_rank}")
    return ranks[group_rank]


def get_node_local_rank(fallback_rank: int | None = None) -> int:
    """This process's place among those of its machine."""
    if "LOCAL_RANK" not in os.environ and fallback_rank is None:
        raise RuntimeError("get_node_local_rank(): LOCAL_RANK is not set, and there is no fallback_rank")
    return int(os.environ.get("LOCAL_RANK", str(fallback_rank)))
