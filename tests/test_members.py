"""Finding a module's members leaves no trace on its class, and PyTorch's own layers and tensors are refused."""

from collections import OrderedDict

import pytest
import torch

import rushlight
from rushlight import nn


def used_model():
    class Base(nn.Module):
        pass

    class Model(Base):
        def __init__(self):
            super().__init__()
            self.child, self.weight = nn.Tanh(), nn.Parameter(rushlight.ones(1))
            self.register_buffer("count", None)

    model, before = Model(), dict(vars(Model))
    for _ in range(2):
        assert (model.child, model.weight, model.count) == (*model.children(), *model.parameters(), None)
    assert vars(Model) == before
    return Base, Model, model


def test_a_used_class_lists_only_what_it_has():
    _, cls, model = used_model()
    assert all(hasattr(cls, name) for name in dir(cls)) and not hasattr(cls, "child")
    assert {"child", "weight", "count"} <= {*dir(model)}
    with pytest.raises(AttributeError, match="'Model' object has no attribute 'absent'"):
        _ = model.absent


@pytest.mark.parametrize("at", [0, 1], ids=["base", "class"])
def test_what_a_class_is_given_later_wins_until_it_is_deleted(at):
    *classes, model = used_model()
    child = model.child
    for name, value in [
        ("child", "later"),
        ("child", property(lambda self: "later")),
        ("__getattr__", lambda self, name: "later"),
        ("__getattribute__", lambda self, name: "later"),
    ]:
        setattr(classes[at], name, value)
        assert [model.child, model.child] == ["later"] * 2
        delattr(classes[at], name)
        assert [model.child, model.child] == [child] * 2


def test_overrides_see_every_lookup():
    class Watched(used_model()[1]):
        def __getattr__(self, name):
            return name, super().__getattr__(name)

    class Table(OrderedDict):
        def __getitem__(self, name):
            return "from the table"

    watched, (*_, model) = Watched(), used_model()
    assert [watched.count, watched.count] == [("count", None)] * 2
    model._parameters = Table(model._parameters)
    assert model.weight == "from the table" and isinstance(model.child, nn.Tanh)


@pytest.mark.parametrize(
    "statement",
    [
        "nn.Module().x = value",
        "nn.Linear(1, 1).weight = value",
        "nn.Module().add_module('x', value)",
        "nn.Module().register_parameter('x', value)",
        "nn.Module().register_buffer('x', value)",
        "nn.Module().set_submodule('x', value)",
        "nn.Sequential(value)",
        "nn.Sequential(nn.ReLU())[0] = value",
        "nn.ModuleList().insert(0, value)",
        "nn.ModuleDict({'x': value})",
        "nn.ParameterList([value])",
        "nn.ParameterDict({'x': value})",
        "nn.DataParallel(value)",
    ],
)
def test_what_belongs_to_pytorch_is_refused(statement):
    for value in torch.nn.Linear(1, 1), torch.nn.Parameter(torch.ones(1)), torch.ones(1):
        with pytest.raises(TypeError, match="belongs to PyTorch"):
            exec(statement, {"nn": nn, "value": value})
