"""Checks of indices and of gradients."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any

from .._base.scopes import Setting
from .._base.typing import Tensor
from .._kinds.sparse.conversions import storing_everything
from .._kinds.sparse.invariants import Checking


class check_sparse_tensor_invariants(Setting):
    """A `with` block or a decorator, in which constructors also check that indices are as sorted as they claim.

    That indices are in range is checked either way.
    """

    __module__ = "rushlight.sparse"

    def __init__(self, enable: bool = True) -> None:
        super().__init__(Checking, is_on=enable)
        self.state = enable

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def checked(*arguments: Any, **keywords: Any) -> Any:
            with type(self)(self.state):
                return function(*arguments, **keywords)

        return checked

    @staticmethod
    def is_enabled() -> bool:
        """Whether the checks are on."""
        return Checking.is_on

    @staticmethod
    def enable() -> None:
        """Turn the checks on."""
        Checking.is_on = True

    @staticmethod
    def disable() -> None:
        """Turn the checks off."""
        Checking.is_on = False


def as_sparse_gradcheck(gradcheck: Callable[..., Any]) -> Callable[..., Any]:
    """`gradcheck` for functions of sparse tensors. Without `masked`, each input is made to store all its elements."""

    def filled(value: Any) -> Any:
        if not (isinstance(value, Tensor) and value._is_sparse_layout and value.requires_grad):
            return value
        return value.detach().to_dense().sparse_mask(storing_everything(value)).requires_grad_()

    def check(func: Callable[..., Any], inputs: Any, *, masked: bool = False, **options: Any) -> Any:
        given = tuple(inputs) if isinstance(inputs, tuple | list) else (inputs,)
        return gradcheck(func, given if masked else tuple(map(filled, given)), masked=True, **options)

    return check
