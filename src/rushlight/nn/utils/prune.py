"""Zeroes chosen elements of a parameter, and keeps them at zero through training.

A pruned `weight` is kept as the parameter `weight_orig` and the buffer `weight_mask`, which a hook multiplies before
each call. An `amount` is a count if it is an integer, and otherwise a share. Pruning again chooses among what is left.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from numbers import Integral, Real
from typing import Any

from ..._base.typing import Tensor
from ..._ops.memory.create import empty, empty_like, ones_like
from ..modules.module import Module
from .convert_parameters import parameters_to_vector

__all__ = [
    "BasePruningMethod", "CustomFromMask", "Identity", "L1Unstructured", "LnStructured", "PruningContainer",
    "RandomStructured", "RandomUnstructured", "custom_from_mask", "global_unstructured", "identity", "is_pruned",
    "l1_unstructured", "ln_structured", "random_structured", "random_unstructured", "remove",
]  # fmt: skip


def _hook_key(module: Module, name: str) -> int | None:
    hooks = module._forward_pre_hooks.items()
    return next((key for key, each in hooks if isinstance(each, BasePruningMethod) and each._tensor_name == name), None)


def _check_fits(what: str, given: Tensor, tensor: Tensor) -> Tensor:
    if given.shape != tensor.shape:
        raise AssertionError(f"{what} must have the shape {list(tensor.shape)}, not {list(given.shape)}")
    return given


def _scores(tensor: Tensor, importance_scores: Tensor | None) -> Tensor:
    return tensor if importance_scores is None else _check_fits("importance_scores", importance_scores, tensor)


def _present_mask(module: Module, name: str) -> Tensor:
    return module._buffers[f"{name}_mask"] if f"{name}_mask" in module._buffers else ones_like(getattr(module, name))


class BasePruningMethod(ABC):
    """A subclass defines `compute_mask`, and says in `PRUNING_TYPE` what that is shown of a tensor pruned before.

    "unstructured" sees the elements that are left, "structured" the slices along its `dim`, and "global" everything.
    """

    PRUNING_TYPE: str
    _tensor_name: str

    @abstractmethod
    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        """`default_mask` with further zeros, chosen from the scores `t`."""

    def __call__(self, module: Module, inputs: Any) -> None:
        setattr(module, self._tensor_name, self.apply_mask(module))

    def apply_mask(self, module: Module) -> Tensor:
        """The pruned tensor."""
        original = getattr(module, f"{self._tensor_name}_orig")
        return getattr(module, f"{self._tensor_name}_mask").to(original.dtype) * original

    @classmethod
    def apply(
        cls, module: Module, name: str, *args: Any, importance_scores: Tensor | None = None, **kwargs: Any
    ) -> BasePruningMethod:
        """Prune a parameter by `cls(*args, **kwargs)`, and return the hook. A failure leaves the module as it was."""
        hook: BasePruningMethod = cls(*args, **kwargs)
        hook._tensor_name, key = name, _hook_key(module, name)
        tensor = getattr(module, name)
        if key is not None:
            earlier = module._forward_pre_hooks[key]
            hook = PruningContainer(*(earlier if isinstance(earlier, PruningContainer) else [earlier]), hook)
        mask = hook.compute_mask(_scores(tensor, importance_scores), _present_mask(module, name).clone())
        if key is None:
            module.register_parameter(f"{name}_orig", tensor)
            delattr(module, name)
            module.register_forward_pre_hook(hook)
        else:
            module._forward_pre_hooks[key] = hook
        module.register_buffer(f"{name}_mask", mask)
        hook(module, ())
        return hook

    def prune(self, t: Tensor, default_mask: Tensor | None = None, importance_scores: Tensor | None = None) -> Tensor:
        """A pruned copy of a tensor that belongs to no module."""
        before = ones_like(t) if default_mask is None else default_mask
        return t * self.compute_mask(_scores(t, importance_scores), before)

    def remove(self, module: Module) -> None:
        """Put the zeros into the parameter itself, under its first name. The hook is left for the caller to drop."""
        name, values = self._tensor_name, self.apply_mask(module).detach()
        parameter = getattr(module, f"{name}_orig")
        parameter.data = values
        for suffix in "_orig", "_mask":
            delattr(module, name + suffix)
        setattr(module, name, parameter)


def _among_the_rest(method: Any, scores: Tensor, mask: Tensor) -> Tensor:
    """Have a method choose among what `mask` still keeps."""
    left: tuple[Any, ...]
    match method.PRUNING_TYPE:
        case "unstructured":
            left = (mask == 1,)
        case "structured":
            dim = range(mask.ndim)[method.dim]
            left = *[slice(None)] * dim, mask.movedim(dim, 0).reshape(mask.size(dim), -1).any(1)
        case "global":
            left = (...,)
        case other:
            raise ValueError(f"PRUNING_TYPE must be 'unstructured', 'structured' or 'global', not {other!r}")
    mask = mask.to(scores.dtype, copy=True)
    mask[left] = method.compute_mask(scores[left], mask[left]).to(mask.dtype)
    return mask


class PruningContainer(BasePruningMethod):
    """The methods that have pruned one tensor, oldest first."""

    def __init__(self, *args: BasePruningMethod) -> None:
        self._pruning_methods: tuple[BasePruningMethod, ...] = ()
        for method in args:
            self.add_pruning_method(method)

    def add_pruning_method(self, method: BasePruningMethod) -> None:
        """Add a method, which must be for the same tensor as the others."""
        if not isinstance(method, BasePruningMethod):
            raise TypeError(f"expected a pruning method, got {type(method).__name__}")
        if vars(self).setdefault("_tensor_name", method._tensor_name) != method._tensor_name:
            raise ValueError(f"the methods here prune {self._tensor_name!r}, not {method._tensor_name!r}")
        self._pruning_methods += (method,)

    def __len__(self) -> int:
        return len(self._pruning_methods)

    def __iter__(self) -> Iterator[BasePruningMethod]:
        return iter(self._pruning_methods)

    def __getitem__(self, idx: int) -> BasePruningMethod:
        return self._pruning_methods[idx]

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        """The newest method's choice, among what `default_mask` keeps."""
        return _among_the_rest(self[-1], t, default_mask)


class Identity(BasePruningMethod):
    """Prunes nothing."""

    PRUNING_TYPE = "unstructured"

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return default_mask


class CustomFromMask(BasePruningMethod):
    """Prunes where `mask` is zero."""

    PRUNING_TYPE = "global"

    def __init__(self, mask: Tensor) -> None:
        self.mask = mask

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return default_mask * _check_fits("the mask", self.mask, default_mask).to(default_mask.dtype)


class _Ranking(BasePruningMethod):
    """Prunes the `amount` candidates that rank lowest."""

    def __init__(self, amount: float) -> None:
        if not isinstance(amount, Real):
            raise TypeError(f"amount must be an integer or a float, not {amount!r}")
        if not (amount >= 0 and (isinstance(amount, Integral) or amount <= 1)):
            raise ValueError(f"amount must be a count, or a share from 0 to 1, not {amount}")
        self.amount = amount

    def _count(self, candidates: int) -> int:
        count = int(self.amount) if isinstance(self.amount, Integral) else round(self.amount * candidates)
        if count > candidates:
            raise ValueError(f"cannot prune {count} of {candidates}")
        return count

    @abstractmethod
    def _ranks(self, scores: Tensor) -> Tensor:
        """A number for each candidate."""

    def _zeroed(self, mask: Tensor, dim: int, scores: Tensor) -> Tensor:
        count = self._count(mask.size(dim))
        if not count:  # No random numbers are drawn then.
            return mask.clone()
        return mask.index_fill(dim, self._ranks(scores.detach()).topk(count, largest=False)[1].to(mask.device), 0)


class _Unstructured(_Ranking):
    PRUNING_TYPE = "unstructured"

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return self._zeroed(default_mask.reshape(-1), 0, t).view(default_mask.shape)


class RandomUnstructured(_Unstructured):
    """Prunes elements at random."""

    def _ranks(self, scores: Tensor) -> Tensor:
        return -empty_like(scores).uniform_().reshape(-1)


class L1Unstructured(_Unstructured):
    """Prunes the elements nearest to zero."""

    def _ranks(self, scores: Tensor) -> Tensor:
        return scores.abs().reshape(-1)


class _Structured(_Ranking):
    PRUNING_TYPE = "structured"

    def __init__(self, amount: float, dim: int = -1) -> None:
        super().__init__(amount)
        self.dim = dim

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        if t.ndim < 2:
            raise ValueError(f"pruning whole slices needs at least 2 dimensions, got the shape {list(t.shape)}")
        return self._zeroed(default_mask, self.dim, t)


class RandomStructured(_Structured):
    """Prunes whole slices along `dim`, at random."""

    def _ranks(self, scores: Tensor) -> Tensor:
        return empty(scores.size(self.dim), device="meta" if scores.is_meta else None).uniform_()


class LnStructured(_Structured):
    """Prunes the slices along `dim` whose norms of order `n` are least."""

    def __init__(self, amount: float, n: float | str, dim: int = -1) -> None:
        super().__init__(amount, dim)
        self.n = n

    def _ranks(self, scores: Tensor) -> Tensor:
        return scores.norm(self.n, [each for each in range(scores.ndim) if each != self.dim % scores.ndim])


def identity(module: Module, name: str) -> Module:
    """Add a mask of ones, so that the state of a pruned module can be loaded."""
    Identity.apply(module, name)
    return module


def custom_from_mask(module: Module, name: str, mask: Tensor) -> Module:
    """Prune where `mask` is zero."""
    CustomFromMask.apply(module, name, mask)
    return module


def random_unstructured(module: Module, name: str, amount: float) -> Module:
    """Prune elements at random."""
    RandomUnstructured.apply(module, name, amount)
    return module


def l1_unstructured(module: Module, name: str, amount: float, importance_scores: Tensor | None = None) -> Module:
    """Prune the elements that are nearest to zero, or whose `importance_scores` are."""
    L1Unstructured.apply(module, name, amount, importance_scores=importance_scores)
    return module


def random_structured(module: Module, name: str, amount: float, dim: int) -> Module:
    """Prune whole slices along `dim`, at random."""
    RandomStructured.apply(module, name, amount, dim)
    return module


def ln_structured(
    module: Module, name: str, amount: float, n: float | str, dim: int, importance_scores: Tensor | None = None
) -> Module:
    """Prune the slices along `dim` whose norms of order `n` are least, in the tensor or in `importance_scores`."""
    LnStructured.apply(module, name, amount, n, dim, importance_scores=importance_scores)
    return module


def global_unstructured(
    parameters: Iterable[tuple[Module, str]],
    pruning_method: type[BasePruningMethod],
    importance_scores: dict[tuple[Module, str], Tensor] | None = None,
    **kwargs: Any,
) -> None:
    """Prune by `pruning_method(**kwargs)` among the elements of several tensors, each a module and a name."""
    places, given = [(module, name) for module, name in parameters], importance_scores or {}
    if pruning_method.PRUNING_TYPE != "unstructured" or not isinstance(given, dict):
        raise TypeError("global_unstructured(): expected an unstructured method, and any scores in a dict")
    scores = parameters_to_vector(_scores(getattr(*place), given.get(place)) for place in places)
    masks = [_present_mask(*place) for place in places]
    chosen = _among_the_rest(pruning_method(**kwargs), scores, parameters_to_vector(masks))
    for place, mask, part in zip(places, masks, chosen.split([mask.numel() for mask in masks]), strict=True):
        custom_from_mask(*place, part.view(mask.shape))


def remove(module: Module, name: str) -> Module:
    """Make a pruned tensor an ordinary parameter again. Its zeros stay, but training may now change them."""
    if (key := _hook_key(module, name)) is None:
        raise ValueError(f"{name!r} of {type(module).__name__} is not pruned")
    module._forward_pre_hooks.pop(key).remove(module)
    return module


def is_pruned(module: Module) -> bool:
    """Whether any tensor of this module, or of one below it, is pruned."""
    hooks = (hook for each in module.modules() for hook in each._forward_pre_hooks.values())
    return any(isinstance(hook, BasePruningMethod) for hook in hooks)
