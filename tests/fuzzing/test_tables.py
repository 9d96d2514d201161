"""The calls that the other tests' tables list, spoiled. Any exception is an answer; a crash or a hang is not."""

import re
from contextlib import nullcontext

import rushlight as torch
from tests import test_distributions, test_layers, test_optimizers, test_sparse_gradients
from tests.compare import leaves
from tests.fuzzing.spoiling import (
    FLOATS,
    INTEGERS,
    Liar,
    any_answer,
    conditions,
    differentiate,
    fuzz,
    good_call,
    odd_tensor,
    operators,
    shown,
    small_tensors,
    spoil_some,
    spoiled,
    spoiling_what_is_saved,
)
from tests.layer_table import LAYERS
from tests.test_operators import find

# These get no `out=`: they write to other arguments first.
WRITES_FIRST = re.compile("batch_norm|instance_norm|embedding")


def blank_like(results):
    if isinstance(results, tuple):
        return [*map(blank_like, results)]
    return torch.full_like(results, 7) if results.layout is torch.strided else torch.zeros_like(results)


def test_operators_on_spoiled_arguments():
    def trial(rows, rng, describe):
        row, arguments, keywords = good_call(rows, rng)
        inplace = f"{row.name.removeprefix('Tensor.')}_"
        name = f"Tensor.{inplace}" if hasattr(torch.Tensor, inplace) and rng.random() < 0.3 else row.name
        if name == row.name and not (WRITES_FIRST.search(name) or "inplace" in keywords) and rng.random() < 0.3:
            with any_answer():
                keywords["out"] = blank_like(find(torch, name)(*arguments, **keywords))
        spoil_some(rng, arguments, keywords)
        describe(f"{name} of {shown(arguments)}, {shown(keywords)}")
        inputs = small_tensors([arguments, keywords])
        before = conditions(inputs)
        with any_answer():
            return differentiate(find(torch, name)(*arguments, **keywords), rng)
        if not any(isinstance(each, Liar) for each in leaves([arguments, keywords])):
            # The storage of one tensor in out= may have grown before another is refused.
            may_grow = isinstance(keywords.get("out"), tuple | list)
            for (*form, memory), (*old_form, old) in zip(conditions(inputs), before, strict=True):
                assert (form, memory[: len(old) if may_grow else None]) == (old_form, old), (
                    "a refused call changed a tensor"
                )

    fuzz(trial, operators(with_sparse=True))


def test_derivatives_on_spoiled_saved_tensors():
    def trial(rows, rng, describe):
        row, arguments, keywords = good_call(rows, rng)
        inputs = small_tensors([arguments, keywords])
        describe(f"the gradient of {row.name} of {shown(arguments)}, {shown(keywords)}")
        with any_answer():
            for each in inputs:
                each.requires_grad_(each.is_floating_point() or each.is_complex())
            with rng.choice([spoiling_what_is_saved(rng), nullcontext()]):
                results = find(torch, row.name)(*arguments, **keywords)
            changed = rng.choice(inputs + small_tensors(results))
            changed.data = odd_tensor(rng, changed.detach())
            return differentiate(results, rng)

    fuzz(trial, {name: rows for name, rows in operators(with_sparse=True).items() if rows[0].gradients})


def with_a_spoiled_number(rng, source):
    numbers = list(re.finditer(r"(?<![\w.])\d[\d.]*", source))
    if not numbers or rng.random() < 0.4:
        return source
    old = rng.choice(numbers)
    new = f"float('{rng.choice(FLOATS)}')" if "." in old[0] else rng.choice(INTEGERS)
    return f"{source[: old.start()]}({new}){source[old.end() :]}"


def test_layers_with_spoiled_sizes_state_and_inputs():
    def trial(sources, rng, describe):
        layer, inputs = with_a_spoiled_number(rng, sources[0]), sources[1]
        with any_answer():
            describe(layer)
            module, make_arguments, _ = test_layers.build(torch, layer, inputs)
            arguments, state = make_arguments(), [*module.parameters(), *module.buffers()]
            if rng.random() < 0.4:
                spoil_some(rng, arguments)
            if state and rng.random() < 0.4:
                changed = rng.choice(state)
                changed.data = odd_tensor(rng, changed.detach())
            describe(f"{layer} with the state {shown(state)}, on {shown(arguments)}")
            with rng.choice([spoiling_what_is_saved(rng), nullcontext()]):
                return differentiate(module.train(rng.random() < 0.7)(*arguments), rng)

    fuzz(trial, {f"{layer} on {inputs}": (layer, inputs) for layer, inputs in LAYERS})


def test_optimizers_on_spoiled_state():
    def trial(case, rng, describe):
        params, optimizer = test_optimizers.build(torch, *case, rng.choice(["float32", "float16", "complex64"]))
        with any_answer():
            test_optimizers.train(params, optimizer, [1])
            changed = rng.choice(params)
            spoil_some(rng, optimizer.state[changed], rng.choice([{}, optimizer.param_groups[0]]))
            if rng.random() < 0.5:
                changed = rng.choice([changed, changed.grad])
                changed.data = odd_tensor(rng, changed.detach())
            describe(f"{case} on {shown(params)}, with {shown(list(optimizer.state.values()))}")
            if rng.random() < 0.3:
                optimizer.load_state_dict(optimizer.state_dict())
            optimizer.step(None if case[0] != "LBFGS" else lambda: params[1].real)
            return True

    cases = test_optimizers.CASES + [("LBFGS", options) for options in test_optimizers.SEARCHES]
    fuzz(trial, {str(case): case for case in cases})


def test_optimizers_on_spoiled_sparse_gradients():
    def trial(case, rng, describe):
        model, optimizer = test_sparse_gradients.build(torch, *case, dtype=rng.choice(["float32", "bfloat16"]))
        test_sparse_gradients.train(torch, model, optimizer, [1])
        table = rng.choice(model[:2]).weight
        with any_answer():
            spoil_some(rng, rng.choice([{}, optimizer.state[table]]))
            table.grad = odd_tensor(rng, table.grad)
            describe(f"{case} on {shown(table.grad)}, with {shown(optimizer.state[table])}")
            rng.choice([torch.nn.utils.clip_grad_norm_, torch.nn.utils.clip_grad_value_, lambda *_: None])([table], 0.1)
        with any_answer():
            optimizer.step()
            return True

    fuzz(trial, {f"{case} {copy}": case for case in test_sparse_gradients.OPTIMIZERS for copy in range(8)})


def test_distributions_on_spoiled_parameters():
    def trial(source, rng, describe):
        source, parameters = with_a_spoiled_number(rng, source), test_distributions.build(torch, "None")[1]
        spoil_some(rng, parameters)
        describe(f"{source} of {shown(parameters)}")
        torch.distributions.Distribution.set_default_validate_args(rng.random() < 0.3)
        with any_answer():
            law = eval(source, vars(torch.distributions) | parameters)
            for use in "entropy", "enumerate_support":
                with any_answer():
                    getattr(law, use)()
            sample = (law.rsample if law.has_rsample else law.sample)(spoiled(rng, (2,)) if rng.random() < 0.2 else ())
            return differentiate([sample, law.log_prob(odd_tensor(rng, sample))], rng)

    sources = test_distributions.SCALAR + test_distributions.VECTOR + test_distributions.OTHER
    fuzz(trial, dict(zip(sources, sources, strict=True)))
