"""The package's names that are neither operators nor loaded at start-up, with the module that defines each."""

from .._tensor.typed import TYPE_NAMES

SCHEMES = (
    "per_tensor_affine per_tensor_symmetric per_channel_affine per_channel_symmetric per_channel_affine_float_qparams"
)
AUTOCAST = """
    autocast is_autocast_enabled set_autocast_enabled get_autocast_dtype set_autocast_dtype is_autocast_cpu_enabled
    get_autocast_cpu_dtype get_autocast_gpu_dtype is_autocast_cache_enabled set_autocast_cache_enabled
    clear_autocast_cache
"""
SWITCHES = """
    use_deterministic_algorithms are_deterministic_algorithms_enabled is_deterministic_algorithms_warn_only_enabled
    set_deterministic_debug_mode get_deterministic_debug_mode set_float32_matmul_precision get_float32_matmul_precision
    set_num_interop_threads get_num_interop_threads set_flush_denormal
"""
ANOMALIES = "is_anomaly_enabled is_anomaly_check_nan_enabled set_anomaly_enabled"
ASSERTIONS = "_assert _assert_async _check _check_is_size _check_tensor_all _check_tensor_all_with _check_with"
SYMBOLIC = "SymBool SymFloat SymInt sym_float sym_int sym_ite sym_max sym_min sym_not sym_sqrt sym_sum"
SCHEMA_TYPES = "BoolType DeviceObjType FloatType IntType ListType NumberType OptionalType StringType TensorType Type"
FOR_EACH = """
    abs add addcdiv addcmul ceil clamp_max clamp_min cos div erf exp expm1 floor lerp log log1p maximum minimum mul
    neg pow reciprocal round rsqrt sigmoid sign sin sqrt sub tanh trunc acos asin atan cosh erfc frac lgamma log10 log2
    sinh tan
"""

OWNERS = {
    "__version__": "torch_version",
    **dict.fromkeys(ASSERTIONS.split(), "_top_level.assertions"),
    **dict.fromkeys(AUTOCAST.split(), "amp.autocast_mode"),
    **dict.fromkeys(SWITCHES.split(), "_base.switches"),
    **{f"_foreach_{name}{end}": "_top_level.foreach" for name in FOR_EACH.split() for end in ("", "_")},
    **dict.fromkeys(("_foreach_copy_", "_foreach_max", "_foreach_norm", "_foreach_zero_"), "_top_level.foreach"),
    "get_device_module": "_top_level.device_modules",
    "Tag": "_dispatch.overloads",
    **dict.fromkeys(("Argument", "FunctionSchema"), "_dispatch.schema"),
    **dict.fromkeys(SCHEMA_TYPES.split(), "_dispatch.schema_types"),
    "vmap": "func",
    **dict.fromkeys(("_conj", "_neg_view"), "_ops.numbers.conjugates"),
    **dict.fromkeys(SYMBOLIC.split(), "_graph.symbols"),
    **dict.fromkeys(("cond", "while_loop"), "_graph.control_flow"),
    "compile": "_graph.compile",
    **dict.fromkeys(ANOMALIES.split(), "autograd.anomaly_mode"),
    "GradScaler": "amp.grad_scaler",
    "AcceleratorError": "cuda",
    "OutOfMemoryError": "cuda",
    **dict.fromkeys(("is_storage", "typename"), "_top_level.kinds"),
    **dict.fromkeys(("save", "load"), "serialization"),
    **dict.fromkeys(("TypedStorage", *TYPE_NAMES.values()), "storage"),
    **dict.fromkeys(("qscheme", *SCHEMES.split()), "_kinds.quantized"),
    **dict.fromkeys(("_sample_dirichlet", "_standard_gamma", "_standard_gamma_grad"), "_ops.random.samplers"),
}
