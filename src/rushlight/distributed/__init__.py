"""Training on many processes and machines, over MPI. Nothing here loads MPI before `init_process_group`."""

from .._names.loading import submodule_loader
from ._probes import *

_NAMES = {
    "_collectives": """
        all_gather all_gather_into_tensor all_gather_single all_reduce all_to_all all_to_all_single barrier broadcast
        gather reduce reduce_scatter reduce_scatter_single reduce_scatter_tensor scatter
    """,
    "_groups": """
        Backend GroupMember ProcessGroup destroy_process_group get_backend get_global_rank get_group_rank
        get_node_local_rank get_process_group_ranks get_rank get_world_size group init_process_group new_group
        new_subgroups new_subgroups_by_enumeration
    """,
    "_messages": "P2POp batch_isend_irecv irecv isend monitored_barrier recv send",
    "_objects": """
        all_gather_object broadcast_object_list gather_object recv_object_list scatter_object_list send_object_list
    """,
    "_reductions": "ReduceOp",
    "_buckets": "GradBucket",
    "_work": "DistBackendError DistError Work default_pg_timeout",
}
_OWNERS = {name: owner for owner, names in _NAMES.items() for name in names.split()}

__getattr__ = submodule_loader(__name__, _OWNERS)
__all__ = [*_OWNERS, *(name for name in dir() if name.startswith("is_"))]
