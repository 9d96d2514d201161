"""The API reference is built from docstrings. A method that overrides another may leave it to that one's."""

import inspect
from importlib import import_module

import pytest

PLACES = """
    amp distributions distributions.transforms nn nn.functional nn.init nn.utils nn.utils.parametrizations
    nn.utils.parametrize nn.utils.prune nn.utils.rnn optim optim.lr_scheduler optim.swa_utils testing utils.checkpoint
    utils.data
"""


def is_documented(kind, name):
    members = (vars(base)[name] for base in kind.__mro__ if name in vars(base))
    return any(getattr(each, "__func__", each).__doc__ for each in members if each is not None)


@pytest.mark.parametrize("place", PLACES.split())
def test_every_public_name_has_a_docstring(place):
    module, bare = import_module(f"rushlight.{place}"), []
    for name in getattr(module, "__all__", None) or [each for each in vars(module) if each[0] != "_"]:
        value = getattr(module, name)
        if not callable(value) or not getattr(value, "__module__", "").startswith(f"rushlight.{place.split('.')[0]}"):
            continue
        if not value.__doc__:
            bare.append(name)
        for base in value.__mro__ if inspect.isclass(value) else ():
            if base.__module__.startswith(f"rushlight.{place.split('.')[0]}"):
                methods = (key for key, each in vars(base).items() if key[0] != "_" and inspect.isroutine(each))
                bare += [f"{name}.{key}" for key in methods if not is_documented(value, key)]
    assert not bare
