"""The package's `__getattr__` and `__dir__`, which find operators and other names on first use."""

from __future__ import annotations

import sys
from typing import Any

from .index import FUNCTIONS, METHODS
from .lazy_names import OWNERS
from .loading import submodule_loader
from .publish import declare_lazy_methods, exports

FAMILY_OF = {name: family for family, names in FUNCTIONS.items() for name in names.split()}
load_submodule = submodule_loader("rushlight", OWNERS)
_loadable_names = sys.modules["rushlight"].__dir__
declare_lazy_methods(METHODS)


def find(name: str) -> Any:
    if name == "__all__":
        return [each for each in _own_names() if not each.startswith("_")]
    if name not in FAMILY_OF:
        return load_submodule(name)
    found = vars(sys.modules["rushlight"])[name] = exports(FAMILY_OF[name])[0][name]
    return found


def _own_names() -> list[str]:
    return sorted({*vars(sys.modules["rushlight"]), *FAMILY_OF, *OWNERS})


def names() -> list[str]:
    return sorted({*_loadable_names(), *FAMILY_OF})
