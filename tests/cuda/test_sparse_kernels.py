"""The CPU's tests of the sparse kernels that take a device."""

import inspect

import pytest

from tests import test_sparse_kernels

globals().update(
    (name, test)
    for name, test in vars(test_sparse_kernels).items()
    if name.startswith("test_") and "device" in inspect.signature(test).parameters
)


@pytest.fixture
def device():
    return "cuda"
