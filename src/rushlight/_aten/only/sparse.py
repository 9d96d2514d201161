"""ATen's own names for the operators of sparse tensors. The `unsafe` ones are as safe as the others."""

from __future__ import annotations

from functools import partial
from typing import Any

import rushlight as torch

from ..._base.typing import DType, Ints, Tensor
from ..._ops.indexing.sparse_indices import compress_rows, expand_rows
from ..kernels import implements


def _of_sparse(name: str, *arguments: Any, **keywords: Any) -> Any:
    """Looked up late, so that a dense model never loads sparse tensors."""
    return getattr(torch.sparse, name)(*arguments, **keywords)


implements("_coalesce")(lambda input: input.coalesce().clone() if input.is_coalesced() else input.coalesce())
implements("_sparse_broadcast_to")(torch.broadcast_to)
implements("copy_sparse_to_sparse_")(Tensor.copy_)
implements("_to_dense")(lambda input, dtype, masked_grad: input.to_dense(dtype, masked_grad=masked_grad))
implements("_sparse_sum")(partial(_of_sparse, "sum"))
implements("_sparse_csr_sum")(torch.sum)
implements("_sparse_softmax.int")(partial(_of_sparse, "softmax"))
implements("_sparse_log_softmax.int")(partial(_of_sparse, "log_softmax"))
implements("_sparse_addmm")(partial(_of_sparse, "addmm"))
implements("_sparse_mm _sparse_sparse_matmul")(partial(_of_sparse, "mm"))
implements("sparse_sampled_addmm")(partial(_of_sparse, "sampled_addmm"))
for _name in "to_sparse", "to_sparse_csr", "to_sparse_csc", "to_sparse_bsr", "to_sparse_bsc":
    implements(f"_{_name}")(lambda input, *rest, name=_name, **options: getattr(input, name)(*rest, **options))
for _name in "softmax", "log_softmax":
    implements(f"_sparse_{_name}.default")(
        lambda input, dim, widens, name=_name: getattr(torch.sparse, name)(
            input, dim, torch.float32 if widens else None
        )
    )


@implements("_sparse_mm_reduce_impl")
def _(input: Tensor, other: Tensor, reduce: str) -> tuple[Tensor, Tensor]:
    from ..._ops.sparse.products import reduce_terms

    result, winners = reduce_terms(input, other, reduce)
    if winners is None:
        return result, result.new_empty(0, dtype=torch.int64)
    return result, winners.where(winners >= 0, input._nnz())


def _coo(*parts: Any, layout: Any, pin_memory: bool | None, **options: Any) -> Tensor:
    if layout not in (None, torch.sparse_coo):
        raise RuntimeError(f"expected the layout torch.sparse_coo, got {layout}")
    return torch.sparse_coo_tensor(*parts, pin_memory=bool(pin_memory), **options)


def _compressed(name: str, *parts: Any, pin_memory: bool | None, **options: Any) -> Tensor:
    return getattr(torch, name)(*parts, pin_memory=bool(pin_memory), **options)


def _validate_compressed(name: str, *arguments: Any) -> None:
    parts, layout = arguments[:4], arguments[4] if name == "sparse_compressed_tensor" else None
    getattr(torch, name)(*parts, layout=layout, check_invariants=True)


implements("sparse_coo_tensor _sparse_coo_tensor_unsafe")(_coo)
for _kind in "compressed", "csr", "csc", "bsr", "bsc":
    _name = f"sparse_{_kind}_tensor"
    implements(f"{_name} _{_name}_unsafe")(partial(_compressed, _name))
    implements(f"_validate_{_name}_args")(partial(_validate_compressed, _name))


@implements("_validate_sparse_coo_tensor_args")
def _validate_coo(indices: Tensor, values: Tensor, size: Ints, is_coalesced: bool | None, check_pinning: Any) -> None:
    torch.sparse_coo_tensor(indices, values, size, is_coalesced=is_coalesced, check_invariants=True)


@implements("_sparse_coo_tensor_with_dims")
def _empty_coo(sparse_dim: int, dense_dim: int, size: Ints, **options: Any) -> Tensor:
    return _coo((0,), **options).sparse_resize_and_clear_(size, sparse_dim, dense_dim)


@implements("_sparse_coo_tensor_with_dims_and_tensors")
def _coo_with_dims(
    sparse_dim: int, dense_dim: int, size: Ints, indices: Tensor, values: Tensor, **options: Any
) -> Tensor:
    if (sparse_dim, dense_dim) != (len(indices), values.ndim - 1):
        raise RuntimeError(f"the indices and values do not have {sparse_dim} sparse and {dense_dim} dense dimensions")
    return _coo(indices, values, size, **options)


def _index_dtype(out_int32: bool) -> DType:
    return torch.int32 if out_int32 else torch.int64


@implements("_convert_indices_from_coo_to_csr")
def _compress(rows: Tensor, size: int, *, out_int32: bool) -> Tensor:
    if rows.ndim > 1:
        raise RuntimeError(f"expected a vector of rows, got the shape {list(rows.shape)}")
    return compress_rows(rows.reshape(-1).long(), size).to(_index_dtype(out_int32))


@implements("_convert_indices_from_csr_to_coo")
def _expand(pointers: Tensor, columns: Tensor, *, out_int32: bool, transpose: bool) -> Tensor:
    pair = [expand_rows(pointers.long(), columns.size(-1)).view(-1), columns.reshape(-1).long()]
    batch = [torch.arange(size, device=columns.device) for size in columns.shape]
    places = [each.reshape(-1) for each in torch.meshgrid(batch, indexing="ij")[:-1]] if columns.ndim > 1 else []
    return torch.stack([*places, *(pair[::-1] if transpose else pair)]).to(_index_dtype(out_int32))
