# Written by tools/generate_stubs.py.
# ruff: noqa
# fmt: off
"""Training on many processes and machines, over MPI. Nothing here loads MPI before `init_process_group`."""
from typing import Any

from . import algorithms as algorithms
from . import distributed_c10d as distributed_c10d
from . import launch as launch
from . import nn as nn
from . import optim as optim
from . import run as run
from rushlight.distributed._groups import Backend as Backend
from rushlight.distributed._work import DistBackendError as DistBackendError
from rushlight.distributed._work import DistError as DistError
from rushlight.distributed._buckets import GradBucket as GradBucket
from rushlight.distributed._groups import GroupMember as GroupMember
from rushlight.distributed._messages import P2POp as P2POp
from rushlight.distributed._groups import ProcessGroup as ProcessGroup
from rushlight.distributed._reductions import ReduceOp as ReduceOp
from rushlight.distributed._work import Work as Work
from rushlight.distributed._collectives import all_gather as all_gather
from rushlight.distributed._collectives import all_gather_into_tensor as all_gather_into_tensor
from rushlight.distributed._objects import all_gather_object as all_gather_object
from rushlight.distributed._collectives import all_gather_single as all_gather_single
from rushlight.distributed._collectives import all_reduce as all_reduce
from rushlight.distributed._collectives import all_to_all as all_to_all
from rushlight.distributed._collectives import all_to_all_single as all_to_all_single
from rushlight.distributed._collectives import barrier as barrier
from rushlight.distributed._messages import batch_isend_irecv as batch_isend_irecv
from rushlight.distributed._collectives import broadcast as broadcast
from rushlight.distributed._objects import broadcast_object_list as broadcast_object_list
from rushlight.distributed._work import default_pg_timeout as default_pg_timeout
from rushlight.distributed._groups import destroy_process_group as destroy_process_group
from rushlight.distributed._collectives import gather as gather
from rushlight.distributed._objects import gather_object as gather_object
from rushlight.distributed._groups import get_backend as get_backend
from rushlight.distributed._groups import get_global_rank as get_global_rank
from rushlight.distributed._groups import get_group_rank as get_group_rank
from rushlight.distributed._groups import get_node_local_rank as get_node_local_rank
from rushlight.distributed._groups import get_process_group_ranks as get_process_group_ranks
from rushlight.distributed._groups import get_rank as get_rank
from rushlight.distributed._groups import get_world_size as get_world_size
from rushlight.distributed._groups import group as group
from rushlight.distributed._groups import init_process_group as init_process_group
from rushlight.distributed._messages import irecv as irecv
from rushlight.distributed._probes import is_available as is_available
from rushlight.distributed._probes import is_backend_available as is_backend_available
from rushlight.distributed._probes import is_gloo_available as is_gloo_available
from rushlight.distributed._probes import is_initialized as is_initialized
from rushlight.distributed._probes import is_mpi_available as is_mpi_available
from rushlight.distributed._probes import is_nccl_available as is_nccl_available
from rushlight.distributed._probes import is_torchelastic_launched as is_torchelastic_launched
from rushlight.distributed._messages import isend as isend
from rushlight.distributed._messages import monitored_barrier as monitored_barrier
from rushlight.distributed._groups import new_group as new_group
from rushlight.distributed._groups import new_subgroups as new_subgroups
from rushlight.distributed._groups import new_subgroups_by_enumeration as new_subgroups_by_enumeration
from rushlight.distributed._messages import recv as recv
from rushlight.distributed._objects import recv_object_list as recv_object_list
from rushlight.distributed._collectives import reduce as reduce
from rushlight.distributed._collectives import reduce_scatter as reduce_scatter
from rushlight.distributed._collectives import reduce_scatter_single as reduce_scatter_single
from rushlight.distributed._collectives import reduce_scatter_tensor as reduce_scatter_tensor
from rushlight.distributed._collectives import scatter as scatter
from rushlight.distributed._objects import scatter_object_list as scatter_object_list
from rushlight.distributed._messages import send as send
from rushlight.distributed._objects import send_object_list as send_object_list
DeviceMesh: Any
FileStore: Any
HashStore: Any
PrefixStore: Any
Store: Any
TCPStore: Any
checkpoint: Any
constants: Any
device_mesh: Any
elastic: Any
fsdp: Any
init_device_mesh: Any
rpc: Any
tensor: Any
