"""The lists and dicts inside a node's arguments, which cannot change behind the back of its `users`."""

from __future__ import annotations

from typing import Any, NoReturn

from ..utils import _pytree


def _refuse(self: Any, *arguments: Any, **keywords: Any) -> NoReturn:
    raise TypeError(f"an {type(self).__name__} cannot change; assign new `args` or `kwargs` to the node")


class immutable_list(list[Any]):
    """A list that cannot change."""

    __delitem__ = __iadd__ = __imul__ = __setitem__ = _refuse
    append = clear = extend = insert = pop = remove = reverse = sort = _refuse

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(tuple(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (tuple(self),)


class immutable_dict(dict[Any, Any]):
    """A dict that cannot change."""

    __delitem__ = __ior__ = __setitem__ = clear = pop = popitem = setdefault = update = _refuse

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (tuple(self.items()),)


_pytree.register_pytree_node(
    immutable_list, lambda values: (list(values), None), lambda values, _: immutable_list(values)
)
_pytree.register_pytree_node(
    immutable_dict,
    lambda mapping: (list(mapping.values()), list(mapping)),
    lambda values, keys: immutable_dict(zip(keys, values, strict=True)),
)
