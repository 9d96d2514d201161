"""Pruning beside PyTorch's, from one seed."""

from importlib import import_module

import pytest
import torch

import rushlight

from .compare import handed_over, on_both

STEPS = [
    "identity(m, 'bias')",
    "random_unstructured(m, 'weight', 0.3)",
    "random_unstructured(m, 'weight', 0)",
    "l1_unstructured(m, 'weight', 7)",
    "l1_unstructured(m, 'bias', 0.5, t.randn(5))",
    "random_structured(m, 'weight', 1, 1)",
    "ln_structured(m, 'weight', 0.4, 2, 0)",
    "ln_structured(m, 'weight', 1, float('inf'), -1, t.randn(5, 4, 3))",
    "custom_from_mask(m, 'weight', t.rand(5, 4, 3) > 0.2)",
    "global_unstructured([(m, 'weight'), (m, 'bias')], L1Unstructured, {(m, 'bias'): t.randn(5)}, amount=0.2)",
    "global_unstructured([(m, 'bias'), (m, 'weight')], RandomUnstructured, amount=4)",
    "Alternate.apply(m, 'weight')",
]


def names_for(library):
    prune = import_module(f"{library.__name__}.nn.utils.prune")

    class Alternate(prune.BasePruningMethod):
        PRUNING_TYPE = "unstructured"

        def compute_mask(self, t, default_mask):
            default_mask.view(-1)[::2] = 0
            return default_mask

    return {**vars(prune), "Alternate": Alternate, "t": library, "m": library.nn.Conv1d(4, 5, 3)}


@pytest.mark.parametrize("steps", [*([step] for step in STEPS), STEPS], ids=lambda steps: f"{steps[0]} {len(steps)}")
def test_pruning_trains_and_comes_off_as_in_pytorch(steps):
    def program(library):
        names = names_for(library)
        module, found = names["m"], [names["is_pruned"](names["m"])]
        optimizer = library.optim.SGD(module.parameters(), 0.1)
        for step in steps:
            eval(step, names)
            module(library.randn(2, 4, 6)).square().sum().backward()
            optimizer.step()
            found += [names["is_pruned"](module), str(list(module.state_dict())), *map(library.clone, module.buffers())]
        for name, _ in list(module.named_buffers()):
            names["remove"](module, name.removesuffix("_mask"))
        held = set(module.parameters()) == set(optimizer.param_groups[0]["params"])
        return found, held, names["is_pruned"](module), module.state_dict(), library.rand(1)

    on_both(program, 10)


@pytest.mark.parametrize(
    "mistake",
    [
        "l1_unstructured(m, 'weight', 1.5)",
        "l1_unstructured(m, 'weight', 61)",
        "l1_unstructured(m, 'weight', 'all')",
        "l1_unstructured(m, 'weight', 1, t.ones(3))",
        "ln_structured(m, 'bias', 1, 1, 0)",
        "ln_structured(m, 'weight', 1, 1, 3)",
        "custom_from_mask(m, 'weight', t.ones(3))",
        "global_unstructured([(m, 'weight')], LnStructured, amount=1, n=1)",
        "remove(m, 'weight')",
    ],
)
def test_a_mistake_raises_as_in_pytorch_and_changes_nothing(mistake):
    with pytest.raises((ValueError, TypeError, AssertionError, IndexError)) as expected:
        eval(mistake, names_for(torch))
    names = names_for(rushlight)
    with pytest.raises(expected.type):
        eval(mistake, names)
    assert list(names["m"].state_dict()) == ["weight", "bias"]


@pytest.mark.parametrize(("first", "second"), [(rushlight, torch), (torch, rushlight)])
def test_either_library_runs_the_others_pruned_module(first, second):
    names = names_for(first)
    eval("l1_unstructured(ln_structured(m, 'weight', 2, 1, 0), 'weight', 5)", names)
    loaded = handed_over(names["m"], first, second)
    loaded(second.ones(1, 4, 3))
    assert loaded.weight.tolist() == names["m"].weight.tolist()
