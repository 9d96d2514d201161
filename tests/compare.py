"""Compares what Rushlight returns with what PyTorch does."""

import io

import numpy as np
import torch

import rushlight

TOLERANCES = {"float16": 4e-3, "bfloat16": 3e-2, "float32": 2e-5, "float64": 1e-11}


def leaves(value):
    if isinstance(value, dict):
        value = list(value.values())
    return [leaf for part in value for leaf in leaves(part)] if isinstance(value, list | tuple) else [value]


def is_sparse(value):
    return "sparse" in str(getattr(value, "layout", ""))


def parts_of(tensor):
    """The index tensors of a sparse tensor, and its values."""
    if tensor.is_sparse:
        return tensor._indices(), tensor._values()
    if str(tensor.layout)[-1] == "r":
        return tensor.crow_indices(), tensor.col_indices(), tensor.values()
    return tensor.ccol_indices(), tensor.row_indices(), tensor.values()


def as_array(tensor):
    tensor = tensor.detach().to_dense().clone()
    wide = tensor.cdouble() if tensor.is_complex() else tensor.double() if tensor.is_floating_point() else tensor
    return wide.resolve_conj().resolve_neg().numpy()


def assert_same_form(ours, theirs):
    assert isinstance(ours, rushlight.Tensor)
    assert (tuple(ours.shape), str(ours.dtype)) == (tuple(theirs.shape), str(theirs.dtype))
    assert str(ours.layout) == str(theirs.layout)


def assert_same(ours, theirs, slack=1):
    """Shapes, dtypes and integers must be equal, and floats equal within their dtype's rounding."""
    for mine, expected in zip(leaves(ours), leaves(theirs), strict=True):
        if not isinstance(expected, torch.Tensor | rushlight.Tensor):
            assert str(mine) == str(expected)
            continue
        assert_same_form(mine, expected)
        got, want = as_array(mine), as_array(expected)
        if want.dtype.kind in "biu":
            np.testing.assert_array_equal(got, want)
            continue
        tolerance = slack * TOLERANCES[str(expected.dtype.to_real()).removeprefix("torch.")]
        sizes = np.abs(want[np.isfinite(want)])
        np.testing.assert_allclose(got, want, tolerance, tolerance * max(sizes.mean() if sizes.size else 0, 0.1))


def on_both(program, slack=1):
    """Run `program(library)` on both libraries from one seed, and compare what it returns."""
    results = []
    for library in rushlight, torch:
        library.manual_seed(0)
        results.append(program(library))
    assert_same(*results, slack)


def handed_over(value, first, second):
    """A whole object, saved by one library and loaded by the other."""
    file = io.BytesIO()
    first.save(value, file)
    return second.load(io.BytesIO(file.getvalue()), weights_only=False)
