"""Has `multiprocessing` share the tensors that it sends, whether the program imports it before or after us."""

from __future__ import annotations

import os
import sys
from typing import Any

from .._core import Tensor, UntypedStorage
from .copying import _rebuild_tensor, _recipe
from .state import saved_state

REDUCTION = "multiprocessing.reduction"


def _reduce_storage(storage: UntypedStorage) -> Any:
    if storage.device.type != "cpu":
        return storage.__reduce__()
    from .._base.shared_memory.storages import reduce_storage

    return reduce_storage(storage)


def _reduce_tensor(tensor: Tensor) -> Any:
    if not tensor.is_leaf:
        raise RuntimeError(
            "a non-leaf tensor that requires gradients cannot be sent to another process, "
            "where its history cannot follow; use detach()"
        )
    return _rebuild_tensor, _recipe(tensor), saved_state(tensor)


def _register(reduction: Any) -> None:
    reduction.register(UntypedStorage, _reduce_storage)
    reduction.register(Tensor, _reduce_tensor)
    # Processes that are started from here on inherit it. Messages stay readable for as long as that process lives.
    process = sys.modules["multiprocessing.process"]
    process.current_process()._config.setdefault(
        "rushlight_root", getattr(process.parent_process(), "pid", os.getpid())
    )


class _Registrar:
    """A finder that registers our reducers as their module is imported, which most programs never pay for."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> Any:
        if name != REDUCTION:
            return None
        from importlib.machinery import PathFinder

        if (spec := PathFinder.find_spec(name, path)) is None:
            return None
        loader: Any = spec.loader
        execute = loader.exec_module

        def execute_and_register(module: Any) -> None:
            execute(module)
            if module.__name__ == REDUCTION:  # The loader of a zip file serves other modules too.
                _register(module)

        loader.exec_module = execute_and_register
        return spec


sys.meta_path.insert(0, _Registrar)
if REDUCTION in sys.modules:
    from multiprocessing import reduction

    _register(reduction)
