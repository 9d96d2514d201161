"""Every looked-up name, by its module. The key "" is the top of the package."""

from __future__ import annotations

from enum import Flag
from typing import Any

from ..._base.layouts import layout
from .hints import (
    NullContext,
    Settings,
    decorator,
    never,
    nothing,
    unchanged,
)


def _all(value: Any, names: str) -> dict[str, Any]:
    return dict.fromkeys(names.split(), value)


_SCRIPT_CLASSES = {
    **{name: f".jit:{name}" for name in ("ScriptFunction", "ScriptModule")},
    **{name: f"._graph.torchscript.objects:{name}" for name in ("ScriptMethod", "ScriptObject")},
}

SPARSE_HELPERS = """
    _coalesce _convert_indices_from_coo_to_csr _convert_indices_from_csr_to_coo _sparse_broadcast_to _sparse_csr_sum
    _sparse_sparse_matmul _sparse_sum _validate_sparse_bsc_tensor_args _validate_sparse_bsr_tensor_args
    _validate_sparse_compressed_tensor_args _validate_sparse_coo_tensor_args _validate_sparse_csc_tensor_args
    _validate_sparse_csr_tensor_args
"""

# Other names for things that exist, by their place in the package.
ALIASES = {
    "": {
        "Event": ".cuda:Event", "Stream": ".cuda:Stream", "legacy_contiguous_format": ":contiguous_format",
        **_SCRIPT_CLASSES,
        "_int_mm": ".ops:aten._int_mm", "_segment_reduce": ":segment_reduce",
        **{name: f".ops:aten.{name}" for name in SPARSE_HELPERS.split()},
        "_grouped_mm": "._names.lookups.adapters:grouped_mm",
        "_softmax_backward_data": "._ops.layers.softmax:softmax_backward",
    },
    "_C": {
        "Generator": ":Generator", "TensorBase": ":Tensor", "_TensorBase": ":Tensor", "device": ":device",
        **_SCRIPT_CLASSES,
        "_LinAlgError": ".linalg:LinAlgError", "_VariableFunctionsClass": ":",
        **{
            name: f".autograd._passes:{name}"
            for name in ("_current_autograd_node", "_current_graph_task_id", "_will_engine_execute_node")
        },
        "_get_default_device": "._names.lookups.adapters:default_device_type",
        "_get_accelerator": "._top_level.device_modules:_get_accelerator",
        "_get_tracing_state": ".jit._state:_get_tracing_state",
        "_disabled_torch_function_impl": "._tensor.subclasses:no_override",
        "_disabled_torch_dispatch_impl": "._tensor.subclasses:no_dispatch_override",
        "DisableTorchFunction": ".overrides:_WithoutOverrides",
        "DisableTorchFunctionSubclass": ".overrides:_WithoutSubclasses",
        **{name: f".overrides:{name}" for name in ("_is_torch_function_enabled", "_is_torch_function_mode_enabled")},
        "_DisableTorchDispatch": "._tensor.wrappers:no_dispatch", "_AutoDispatchBelowAutograd": ":no_grad",
        "_len_torch_dispatch_stack": ".utils._python_dispatch:_len_torch_dispatch_stack",
        "FunctionSchema": "._dispatch.schema:FunctionSchema", "parse_schema": "._dispatch.schema:FunctionSchema",
        "Argument": "._dispatch.schema:Argument", "Tag": "._dispatch.overloads:Tag",
        **{f"{name}Type": f"._dispatch.schema_types:{name}Type" for name in ("List", "Optional", "Tensor")},
    },
    "__future__": {
        name: f".utils._swap:{name}"
        for verb in ("get_swap", "set_swap", "get_overwrite", "set_overwrite")
        for name in [f"{verb}_module_params_on_conversion"]
    },
    "_jit_internal": {name: f".jit:{name}" for name in ("Final", "export", "ignore", "is_scripting", "unused")},
    "jit": {
        "Future": ".futures:Future",
        **{f"_{name}": f".jit:{name}" for name in ("fork", "wait", "script_if_tracing")},
    },
    "_library.custom_ops": {name: f".library:{name}" for name in ("CustomOpDef", "custom_op")},
    "_library.infer_schema": {"infer_schema": ".library:infer_schema"},
    "library": {"impl_abstract": ".library:register_fake"},
    "utils._mode_utils": {"no_dispatch": "._tensor.wrappers:no_dispatch"},
    "autograd": {name: f".profiler:{name}" for name in ("DeviceType", "ProfilerActivity", "kineto_available")},
    "autograd.profiler_util": {
        name: f".profiler._events:{name}" for name in ("EventList", "FunctionEvent", "FunctionEventAvg")
    },
    "distributed.constants": {"default_pg_timeout": ".distributed._work:default_pg_timeout"},
    "_C._nn": {"_parse_to": "._names.lookups.adapters:parse_to", "log_sigmoid": ".nn.functional:logsigmoid"},
    **_all({"FakeTensor": "._graph.abstract:FakeTensor"}, "_subclasses _subclasses.fake_tensor"),
    "_higher_order_ops": {"cond": ":cond", "while_loop": ":while_loop"},
    "fx._symbolic_trace": {"ScriptObject": ":ScriptObject"},
    "_lobpcg": {"lobpcg": ":lobpcg"},
    "_lowrank": {"pca_lowrank": ":pca_lowrank", "svd_lowrank": ":svd_lowrank"},
    "nn.modules.linear_cross_entropy_options": {"LinearCrossEntropyOptions": ".nn:LinearCrossEntropyOptions"},
    "_dynamo": {
        "OptimizedModule": "._graph.compile.module:OptimizedModule",
        **{name: f".compiler:{name}" for name in ("is_compiling", "reset")},
    },
    "_dynamo.eval_frame": {"OptimizedModule": "._graph.compile.module:OptimizedModule"},
    **_all(
        {name: f"._names.lookups.placements:{name}" for name in ("Partial", "Placement", "Replicate", "Shard")},
        "distributed.tensor distributed.tensor.placement_types",
    ),
    # These two only mark where a later conversion would quantize.
    **_all(_all(".nn:Identity", "DeQuantStub QuantStub"), "ao.quantization quantization"),
}  # fmt: skip

# PyTorch defines the operators of a public module in one of these, with a prefix, and its pickles name them there.
FORWARDS = {
    "_C._nn": (".nn.functional", ""),
    **{f"_C._{name}": (f".{name}", f"{name}_") for name in ("fft", "linalg", "special")},
}

# Names that do nothing.
HINTS: dict[str, dict[str, Any]] = {
    "": {
        "jagged": layout("jagged"),
    },
    "_C": {
        **_all(nothing, "_log_api_usage_once _jit_set_profiling_executor _jit_set_profiling_mode"),
        "DispatchKey": Flag("DispatchKey", "CPU CUDA Meta Autograd AutocastCPU AutocastCUDA AutocastXPU"),
        "DispatchKeySet": unchanged, "_get_privateuse1_backend_name": lambda: "privateuseone",
    },
    "_dynamo": {
        **_all(decorator, "allow_in_graph assume_constant_result disable disallow_in_graph"),
        "config": Settings(cache_size_limit=8, recompile_limit=8),
        **_all(nothing, "graph_break mark_dynamic mark_static mark_static_address maybe_mark_dynamic"),
    },
    "_dynamo._trace_wrapped_higher_order_op": {"TransformGetItemToIndex": NullContext},
    "_dynamo.utils": {"is_compile_supported": never},
    "_inductor": {"config": Settings()},
    "_jit_internal": {"_copy_to_script_wrapper": decorator},
    "backends.quantized": {"engine": "none", "supported_engines": ["none"]},
    "cuda": {"is_current_stream_capturing": never},
    "distributed.elastic.multiprocessing.errors": {"record": unchanged},
    "distributed.rpc": {"is_available": never},
    "jit": {
        **_all(decorator, "_overload _overload_method"),
        "onednn_fusion_enabled": never,
        **_all(nothing, "enable_onednn_fusion set_fusion_strategy"),
        **_all(NullContext, "fuser optimized_execution strict_fusion"),
    },
    "jit.annotations": {
        **_all(tuple, "BroadcastingList1 BroadcastingList2 BroadcastingList3"),
        "Dict": dict, "List": list, "Tuple": tuple,
    },
    "nn.backends.thnn": {"_get_thnn_function_backend": nothing},  # Every layer pickled before PyTorch 1.3 calls it.
    "onnx.symbolic_helper": {"parse_args": lambda *kinds: unchanged},
}  # fmt: skip

# Names that raise when they are called.
UNSUPPORTED = {
    "": "PyTorchFileReader",
    "_C": "Graph Value _TensorMeta",
    "_custom_ops": "get_ctx",
    "_dynamo": "explain export optimize",
    "_higher_order_ops.associative_scan": "associative_scan",
    **_all("FakeTensorMode", "_subclasses _subclasses.fake_tensor"),
    **_all("QConfig convert fuse_modules prepare prepare_qat quantize_dynamic", "ao.quantization quantization"),
    "autograd.profiler": "emit_itt emit_nvtx",
    "cuda": "CUDAGraph graph",
    "distributed": "DeviceMesh FileStore HashStore PrefixStore Store TCPStore init_device_mesh",
    "distributed._composable.fsdp": "fully_shard",
    "distributed._functional_collectives": "all_to_all_single_autograd wait_tensor",
    "distributed._tensor": "DTensor",
    "distributed.algorithms.ddp_comm_hooks.powerSGD_hook": "PowerSGDState batched_powerSGD_hook powerSGD_hook",
    "distributed.checkpoint": "async_save load save",
    "distributed.device_mesh": "DeviceMesh init_device_mesh",
    "distributed.elastic.multiprocessing.errors": "ChildFailedError",
    "distributed.fsdp": """
        CPUOffload CPUOffloadPolicy FSDPModule FullyShardedDataParallel MixedPrecisionPolicy ShardingStrategy
        fully_shard
    """,
    "distributed.fsdp.fully_sharded_data_parallel": "FullyShardedDataParallel",
    "distributed.fsdp.wrap": "size_based_auto_wrap_policy transformer_auto_wrap_policy",
    "distributed.rpc": "init_rpc remote rpc_async rpc_sync",
    "distributed.tensor": "DTensor DeviceMesh distribute_module distribute_tensor",
    "distributed.tensor.experimental": "implicit_replication",
    "distributed.tensor._utils": "compute_local_shape_and_global_offset",
    "distributed.tensor.placement_types": "_StridedShard",
    "export": "UnflattenedModule draft_export unflatten",
    "export._trace": "_export",
    "func": "functionalize",
    "library": "get_ctx get_kernel triton_op wrap_triton",
    "masked": "MaskedTensor as_masked_tensor masked_tensor",
    "nested": "as_nested_tensor nested_tensor",
    "nn.quantized": "FloatFunctional",
    "onnx.symbolic_opset11": "",
    "profiler": "ExecutionTraceObserver",
    "sparse": "SparseSemiStructuredTensor spsolve to_sparse_semi_structured",
    "utils.cpp_extension": "BuildExtension CppExtension CUDAExtension load load_inline",
}
