"""The package's names that are neither operators nor loaded at start-up, with the module that defines each."""

from ._tensor.storage import TYPE_NAMES

SCHEMES = (
    "per_tensor_affine per_tensor_symmetric per_channel_affine per_channel_symmetric per_channel_affine_float_qparams"
)

OWNERS = {
    **dict.fromkeys(("save", "load"), "serialization"),
    **dict.fromkeys(("TypedStorage", *TYPE_NAMES.values()), "storage"),
    **dict.fromkeys(("qscheme", *SCHEMES.split()), "_ops.quantized"),
    **dict.fromkeys(("_sample_dirichlet", "_standard_gamma", "_standard_gamma_grad"), "_ops.samplers"),
}
