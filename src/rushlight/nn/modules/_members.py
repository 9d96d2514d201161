"""A module's parameters, buffers and children: how they are assigned, found and listed."""

from __future__ import annotations

import sys
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from ..._base.errors import refuse_foreign
from ..._core import Tensor, find_members_natively
from ..parameter import Buffer, Parameter
from ._hooks import Hooked, Hooks

if TYPE_CHECKING:
    from .module import Module

TABLES = "_parameters", "_buffers", "_modules"
REGISTRATION_HOOKS: dict[str, Hooks] = {table: OrderedDict() for table in TABLES}


def joined(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


class Members(Hooked):
    """The part of `Module` that is a tree."""

    _parameters: dict[str, Any]
    _buffers: dict[str, Any]
    _modules: dict[str, Any]
    _non_persistent_buffers_set: set[str]

    def __getattr__(self, name: str) -> Any:
        own, cls = self.__dict__, type(self)
        for table in TABLES:
            if name in own.get(table, ()):
                if cls.__getattr__ is _GETATTR and cls.__getattribute__ is object.__getattribute__:
                    find_members_natively(self)  # From now on, for all instances of its class.
                return own[table][name]
        raise AttributeError(f"'{cls.__name__}' object has no attribute '{name}'")

    def _table_of(self, name: str) -> str | None:
        own = self.__dict__
        for table in TABLES:
            if name in own.get(table, ()):
                return table
        return None

    def _set_attribute(self, name: str, value: Any) -> None:
        held_in = self._table_of(name)
        if isinstance(value, Tensor) and isinstance(value, Parameter):
            table = "_parameters"
        elif isinstance(value, Members) and held_in != "_parameters":
            table = "_modules"
        elif held_in is not None:
            table = held_in
        elif isinstance(value, Tensor) and isinstance(value, Buffer):
            table = "_buffers"
        else:
            if type(value).__module__ != "builtins":
                refuse_foreign(value)  # As a plain attribute it would be neither trained nor saved.
            return super().__setattr__(name, value)
        self._check_value(table, name, value)
        if table != held_in:
            self.__dict__.pop(name, None)
            if held_in:
                self._delete_attribute(name)
        if table == "_parameters":
            self.register_parameter(name, value)
        elif table == "_modules":
            self._store(table, name, value)
        elif value.persistent if isinstance(value, Buffer) else name not in self._non_persistent_buffers_set:
            self.register_buffer(name, value)
        else:
            self.register_buffer(name, value, False)

    def _delete_attribute(self, name: str) -> None:
        if table := self._table_of(name):
            del self.__dict__[table][name]
            self._non_persistent_buffers_set.discard(name)
        else:
            super().__delattr__(name)

    def __dir__(self) -> list[str]:
        names = {*dir(type(self)), *vars(self), *self._parameters, *self._buffers, *self._modules}
        return sorted(name for name in names if not name[0].isdigit())

    def _check_value(self, table: str, name: str, value: Any) -> None:
        if table not in self.__dict__:
            raise AttributeError(f"cannot assign {name!r} before {type(self).__name__} has called super().__init__()")
        kind, wanted = _KINDS[table]
        if value is not None and not isinstance(value, kind):
            refuse_foreign(value)
            raise TypeError(f"cannot assign a {type(value).__name__} as {name!r}, which takes a {wanted} or None")

    def _check_entry(self, table: str, name: str, value: Any) -> None:
        if not isinstance(name, str):
            raise TypeError(f"a member's name must be a string, got {type(name).__name__}")
        self._check_value(table, name, value)
        if not name or "." in name:
            raise KeyError(f"a member's name must not be empty or contain a dot, got {name!r}")
        if name not in self.__dict__[table] and hasattr(self, name):
            raise KeyError(f"attribute '{name}' already exists")

    def _store(self, table: str, name: str, value: Any) -> None:
        for hook in REGISTRATION_HOOKS[table].values():
            replacement = hook(self, name, value)
            value = value if replacement is None else replacement
        self.__dict__[table][name] = value

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Add a parameter. None reserves the name, and is left out of every listing."""
        self._check_entry("_parameters", name, param)
        if param is None:
            self._parameters[name] = None
        elif param.grad_fn is not None:
            raise ValueError(f"the parameter {name!r} must be a leaf; compute what depends on others in forward()")
        else:
            self._store("_parameters", name, param)

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Add state that moves with the module but is not trained. It is saved if it is `persistent`."""
        self._check_entry("_buffers", name, tensor)
        self._store("_buffers", name, tensor)
        unsaved = self._non_persistent_buffers_set
        (unsaved.discard if persistent else unsaved.add)(name)

    def add_module(self, name: str, module: Module | None) -> None:
        """Add a child."""
        self._check_entry("_modules", name, module)
        self._store("_modules", name, module)

    def register_module(self, name: str, module: Module | None) -> None:
        """The same as `add_module`."""
        self.add_module(name, module)

    def get_submodule(self, target: str) -> Module:
        """The descendant at a dotted path."""
        found: Any = self
        for name in target.split(".") if target else ():
            found = getattr(found, name)
            if not isinstance(found, Members):
                raise AttributeError(f"{name!r} in {target!r} is not an nn.Module")
        return found

    def _owner_of(self, target: str) -> tuple[Module, str]:
        path, _, name = target.rpartition(".")
        return self.get_submodule(path), name

    def set_submodule(self, target: str, module: Module, strict: bool = False) -> None:
        """Put a module at a dotted path. With `strict`, it must replace one."""
        if not target or not isinstance(module, Members):
            refuse_foreign(module)
            raise ValueError(f"expected a path and a module, got {target!r} and a {type(module).__name__}")
        owner, name = self._owner_of(target)
        if strict or hasattr(owner, name):
            owner.get_submodule(name)
        setattr(owner, name, module)

    def get_parameter(self, target: str) -> Parameter:
        """The parameter at a dotted path."""
        found = getattr(*self._owner_of(target))
        if not isinstance(found, Parameter):
            raise AttributeError(f"{target!r} is not an nn.Parameter")
        return found

    def get_buffer(self, target: str) -> Tensor:
        """The buffer at a dotted path."""
        owner, name = self._owner_of(target)
        if name not in owner._buffers:
            raise AttributeError(f"{target!r} is not a buffer")
        return getattr(owner, name)

    def named_modules(
        self, memo: set[Module] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Module]]:
        """This module and all below it, parents first, with their paths. Those in `memo` are passed over."""
        seen = set() if memo is None else memo
        # Nested generators would hand each module up through every level above it.
        levels: list[tuple[str, Iterator[tuple[str, Any]]]] = [("", iter([(prefix, self)]))]
        while levels:
            if len(levels) > sys.getrecursionlimit():
                raise RecursionError("the modules are nested too deeply, or one contains itself")
            above, members = levels[-1]
            for name, module in members:
                if module is None:
                    continue
                path = joined(above, name)
                if module is not self and type(module).named_modules is not Members.named_modules:
                    yield from module.named_modules(seen, path, remove_duplicate)
                elif module not in seen:
                    if remove_duplicate:
                        seen.add(module)
                    yield path, module
                    if module._modules:
                        levels.append((path, iter(module._modules.items())))
                        break
            else:
                levels.pop()

    def modules(self, remove_duplicate: bool = True) -> Iterator[Module]:
        """This module and all below it, parents first."""
        named = self.named_modules() if remove_duplicate else self.named_modules(remove_duplicate=False)
        return (module for _, module in named)

    def named_children(self) -> Iterator[tuple[str, Module]]:
        """Each distinct child, with its name."""
        return self._named_members(lambda module: module._modules.items(), recurse=False)

    def children(self) -> Iterator[Module]:
        """Each distinct child."""
        return (child for _, child in self.named_children())

    def _named_members(
        self,
        get_members_fn: Callable[[Any], Iterable[tuple[str, Any]]],
        prefix: str = "",
        recurse: bool = True,
        remove_duplicate: bool = True,
    ) -> Iterator[tuple[str, Any]]:
        owners = self.named_modules(prefix=prefix, remove_duplicate=remove_duplicate) if recurse else [(prefix, self)]
        seen: dict[int, Any] = {id(None): None}  # Holding the members keeps their ids from being reused.
        for path, owner in owners:
            for name, member in get_members_fn(owner):
                if id(member) not in seen:
                    if remove_duplicate:
                        seen[id(member)] = member
                    yield joined(path, name), member

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """The parameters, with their paths."""
        return self._named_members(lambda module: module._parameters.items(), prefix, recurse, remove_duplicate)

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """Each distinct parameter, as an optimizer wants them."""
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """The buffers, with their paths."""
        return self._named_members(lambda module: module._buffers.items(), prefix, recurse, remove_duplicate)

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """Each distinct buffer."""
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))


_GETATTR = Members.__getattr__
_KINDS: dict[str, tuple[type, str]] = {
    "_parameters": (Parameter, "Parameter"),
    "_buffers": (Tensor, "Tensor"),
    "_modules": (Members, "Module"),
}
