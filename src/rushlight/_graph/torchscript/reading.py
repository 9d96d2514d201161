"""Reads a TorchScript archive: its code, then its constants, then the module's data."""

from __future__ import annotations

import io
import os
import pickle
import re
from collections.abc import MutableMapping
from functools import partial
from typing import IO, Any

from ..._base.scopes import Setting
from ..._core import Tensor, thread_state
from ..._dispatch.schema_types import type_named
from ..._utils import _rebuild_sparse_tensor
from ...nn.parameter import Parameter
from ...serialization import _archive, _older
from ...serialization._archive import Records
from ...serialization._files import check_stream, is_path
from ...serialization._in_place import last_whole_contents
from ...serialization._loader import Loader, MapLocation
from ...serialization._paths import read_path
from ...serialization._safe_unpickler import SafeUnpickler, _Steps
from ...serialization._safety import NEVER_CALLED, TENSOR_PARTS
from ...serialization._wrong_kinds import WrongFileError, wrong_kind
from .errors import InvalidScriptError, excerpt
from .functions import FAILURES
from .metering import Meter
from .modules import RecursiveScriptModule
from .objects import ScriptObject
from .types import ANY, ClassType, EnumType, Memo
from .unit import VERSION, Unit

# Its syntax tree takes far more memory than code does, so all of it together may expand only this far.
FREE_CODE_BYTES, MOST_CODE_EXPANSION, MOST_CODE_BYTES = 1 << 20, 32, 1 << 24
# Modules may be shared, and whatever walks them meets each as often as it occurs.
MOST_MODULES, DEEPEST_MODULE = 1 << 17, 128
PLAIN_DATA = {
    "builtins.complex", "collections.OrderedDict",
    *(name for name in TENSOR_PARTS | NEVER_CALLED if name.rpartition(".")[0] in ("torch", "torch._utils")),
}  # fmt: skip
TAGS = "build_boollist", "build_doublelist", "build_intlist", "build_tensorlist", "restore_type_tag"
# What the reader of checkpoints advises does not apply.
ADVICE = re.compile(r"\. If you trust it, .*weights_only=False")
CHECKPOINT = "jit.load(): this is a checkpoint, which holds no code; use torch.load()"


def _check_count(count: int) -> None:
    if count > MOST_MODULES:
        raise InvalidScriptError(f"it has over {MOST_MODULES} modules, counting each as often as it is used")


def _untagged(container: Any, tag: str = "") -> Any:
    """The classes declare the same types."""
    return container


def _rebuild_sparse(layout: int, size: Any, requires_grad: bool, *parts: Any) -> Tensor:
    """Checkpoints give the function of this name other arguments. The last part is the hooks."""
    return _rebuild_sparse_tensor(type_named("Layout").convert(layout), (*parts[:-1], size)).requires_grad_(
        requires_grad
    )


class _Unpickler(SafeUnpickler):
    """Knows tensors, plain data and the classes of the archive's own code, and nothing that the user has allowed."""

    def __init__(self, file: Any, unit: Unit) -> None:
        super().__init__(file)
        self.unit, self.allowed, self.trusted = unit, {}, {id(_untagged)}
        self.conversions, self.module_count = Memo(), 0
        self.blank: dict[int, ScriptObject] = {}

    def load(self) -> Any:
        result = super().load()
        self.budget.pay_for_copies([result])
        if self.blank:
            raise InvalidScriptError(f"a {next(iter(self.blank.values()))._type} is never given its attributes")
        return result

    def find_class(self, module: str, name: str) -> Any:
        full_name = f"{module}.{name}"
        if module.partition(".")[0] == "__torch__":
            return self.unit.find(full_name)
        if module == "torch.jit._pickle" and name in TAGS:
            return _untagged
        if full_name == "torch._utils._rebuild_sparse_tensor":
            return _rebuild_sparse
        if full_name in PLAIN_DATA:
            return super().find_class(module, name)
        raise InvalidScriptError(f"its data name {excerpt(full_name)}, which is no part of TorchScript")

    def _new(self: Any) -> None:
        kind, arguments = self.stack[-2:]
        if not isinstance(kind, ClassType) or arguments != ():
            raise InvalidScriptError("its data make an object of something other than a class of its code")
        self.module_count += kind.is_module
        _check_count(self.module_count)
        made = RecursiveScriptModule(kind) if kind.is_module else ScriptObject(kind)
        self.budget.spend(len(kind.attributes) + sum(map(len, kind.hooks.values())))
        self.blank[id(made)] = made
        self.stack[-2:] = [made]

    def _call(self: Any) -> None:
        function, value = self.stack[-2:]
        if not isinstance(function, EnumType):
            SafeUnpickler.dispatch[pickle.REDUCE[0]](self)
        elif isinstance(value, int | float | str) and value in function.by_value:
            self.stack[-2:] = [function.by_value[value]]
        else:
            raise InvalidScriptError(f"its data have a member that {function} lacks")

    def _set_state(self: Any) -> None:
        state, target = self.stack.pop(), self.stack[-1]
        if self.blank.pop(id(target), None) is None:
            raise InvalidScriptError(f"its data set the state of a {type(target).__name__} that is not new")
        kind = target._type
        self.budget.pay_for_copies([state])
        if restore := kind.methods.get("__setstate__"):
            restore.call([target, restore.parameters[-1].type.accept(state, self.conversions)])
            # As in PyTorch, an attribute that was not set is None.
            state = {name: vars(target)[table].pop(name, None) for name, table in kind.tables.items()}
            self.unit.meter.pay_for(state.values())
        elif not isinstance(state, dict):
            raise InvalidScriptError(f"the attributes of a {kind} are a {type(state).__name__}")
        kind.fill(target, state, self.conversions)
        for tensor in vars(target).get("_parameters", {}).values():
            if type(tensor) is Tensor and tensor.is_leaf:
                tensor.__class__ = Parameter  # In place, since a list among the attributes may hold it too.

    dispatch = _Steps(
        SafeUnpickler.dispatch | {pickle.NEWOBJ[0]: _new, pickle.REDUCE[0]: _call, pickle.BUILD[0]: _set_state}
    )


def _version(records: Records) -> int:
    name = next((each for each in (".data/version", "version") if each in records.entries), None)
    text = records.read(name).strip() if name else b""
    if not text.isdigit() or len(text) > 9:
        raise InvalidScriptError("it does not say which version of the format it has")
    if not 1 <= int(text) <= VERSION:
        raise InvalidScriptError(f"it has version {int(text)} of the format, and the newest known is {VERSION}")
    return int(text)


def _sources(records: Records) -> dict[str, str]:
    names = [name for name in records.entries if name.startswith("code/") and name.endswith(".py")]
    size = sum(records.entries[name].file_size for name in names)
    if size > MOST_CODE_BYTES:
        raise InvalidScriptError(f"it has {size} bytes of code, and the limit is {MOST_CODE_BYTES}")
    if size > FREE_CODE_BYTES + MOST_CODE_EXPANSION * records.window.size:
        raise InvalidScriptError(f"a file of {records.window.size} bytes would unpack to {size} bytes of code")
    return {name[len("code/") : -len(".py")].replace("/", "."): records.read(name).decode() for name in names}


def _measure(module: Any, known: dict[int, tuple[int, int]], depth: int = 1) -> tuple[int, int]:
    """How many modules a walk from this one meets, and how many levels."""
    if id(module) not in known and depth <= DEEPEST_MODULE:
        children = [_measure(child, known, depth + 1) for child in module._modules.values()]
        known[id(module)] = 1 + sum(at[0] for at in children), 1 + max((at[1] for at in children), default=0)
    count, levels = known.get(id(module), (1, depth))
    if levels > DEEPEST_MODULE:
        raise InvalidScriptError(f"it nests its modules over {DEEPEST_MODULE} deep, or one contains itself")
    _check_count(count)
    return count, levels


def _unpickle(records: Records, name: str, unit: Unit, map_location: MapLocation) -> Any:
    loader = Loader(map_location, None, {"unit": unit})
    loader.kind = _Unpickler
    return loader.unpickle(io.BytesIO(records.read(f"{name}.pkl")), partial(records.storage, folder=name))


def _build(records: Records, map_location: MapLocation) -> RecursiveScriptModule:
    unit = Unit(_sources(records), version=_version(records), is_trusted=False)
    unit.meter = Meter(records.window.size)
    if not isinstance(constants := _unpickle(records, "constants", unit, map_location), tuple):
        raise InvalidScriptError("its constants are not a tuple")
    unit.constants = ANY.accept(constants, {})
    for function in unit.functions():
        _ = function.run  # Whatever the interpreter refuses, it refuses now.
    if not isinstance(module := _unpickle(records, "data", unit, map_location), RecursiveScriptModule):
        raise InvalidScriptError("its data are not a module")
    _measure(module, {})
    unit.meter = None
    return module


def read(records: Records, map_location: MapLocation) -> RecursiveScriptModule:
    if "model.json" in records.entries:
        raise RuntimeError("jit.load(): PyTorch 1.2 or an earlier one wrote this file; save it again with a later one")
    if "data.pkl" not in records.entries:
        raise WrongFileError(f"jit.load(): this zip file is not TorchScript; it holds {records.archive.namelist()[:5]}")
    if "constants.pkl" not in records.entries:
        raise WrongFileError(CHECKPOINT)
    records.check_byte_order()
    try:
        # No `__setstate__` can leave the mode changed, and no capture sees it.
        with Setting(thread_state, grad_enabled=thread_state.grad_enabled, modes=None, dispatch_modes=None):
            module = _build(records, map_location)
    except RecursionError:
        raise InvalidScriptError("jit.load(): the file nests its code or its data too deeply") from None
    except (*FAILURES, EOFError, MemoryError, RuntimeError, pickle.UnpicklingError) as error:
        fault = ADVICE.sub("", str(error).removeprefix("load(): ")) or type(error).__name__
        raise InvalidScriptError(f"jit.load(): cannot load the file: {fault}") from error
    records.window.seek(0, os.SEEK_END)
    return module


def load(file: Any, map_location: MapLocation, extra_files: MutableMapping[str, Any]) -> RecursiveScriptModule:
    def read_stream(opened: IO[bytes]) -> RecursiveScriptModule:
        stream = last_whole_contents(opened)
        start = stream.tell()
        opening = stream.read(512)
        stream.seek(start)
        if not opening.startswith(_archive.SIGNATURE):
            raise WrongFileError(CHECKPOINT) if _older.begins(opening) else wrong_kind(opening, "TorchScript")
        module = read(records := Records(stream), map_location)
        for name in extra_files:
            if f"extra/{name}" in records.entries:
                extra_files[name] = records.read(f"extra/{name}")
        return module

    if not is_path(file):
        check_stream(file, "jit.load", "read", "seek", "tell")
        return read_stream(file)
    if not os.path.exists(file):
        raise MissingFileError(f"jit.load(): the file {os.fsdecode(file)} does not exist")
    if os.path.isdir(file):
        raise ValueError(f"jit.load(): {os.fsdecode(file)} is a directory")
    return read_path(file, read_stream)


class MissingFileError(FileNotFoundError, ValueError):
    """PyTorch raises the second, and programs expect either."""
