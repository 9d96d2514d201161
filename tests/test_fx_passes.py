"""Running, rewriting, copying and saving graphs."""

import copy
import importlib
import io
import operator
import pickle
import sys

import pytest
import torch
import torch.fx

import rushlight
from rushlight import fx, nn

from .compare import assert_same
from .test_fx import ODD_NAMES, branching, example, network


def agreed(program):
    """What a program gives, which must be the same text on both libraries."""
    results = []
    for lib in rushlight, torch:
        lib.manual_seed(0)
        results.append(program(lib, lambda path, lib=lib: importlib.import_module(f"{lib.__name__}.fx.{path}")))
    assert results[0] == results[1]
    return results[0]


def test_an_interpreter_can_be_adapted():
    class Swapping(fx.Interpreter):
        def call_function(self, target, args, kwargs):
            return super().call_function(operator.sub if target is operator.add else target, args, kwargs)

    module = fx.symbolic_trace(lambda x, y=3: (x + y) * 2)
    *_, added, _, _ = module.graph.nodes
    assert (interpreter := Swapping(module)).run(10) == 14 and len(interpreter.env) == 1
    assert fx.Interpreter(module).run(0, initial_env={added: 5}) == 10
    assert fx.Interpreter(module).boxed_run(inputs := [1, 1]) == 4 and not inputs
    with pytest.raises(RuntimeError, match="'x' was not given"):
        fx.Interpreter(module).run()
    with pytest.raises(TypeError, match="While executing %add"):
        fx.Interpreter(module).run(None)


def test_a_transformer_traces_what_its_methods_do():
    def program(lib, _):
        class Decomposing(lib.fx.Transformer):
            def call_module(self, target, args, kwargs):
                is_relu = isinstance(self.fetch_attr(target), lib.nn.ReLU)
                return args[0] * (args[0] > 0) if is_relu else super().call_module(target, args, kwargs)

        made = Decomposing(lib.fx.symbolic_trace(network(lib))).transform()
        return made.code, [list(node.meta.get("nn_module_stack", ())) for node in made.graph.nodes]

    assert "gt = " in agreed(program)[0]


def test_shapes_are_noted_and_printed(capsys):
    def program(lib, load):
        module = lib.fx.symbolic_trace(lambda x: (x.T.chunk(2)[0].long(), x.size(0)))
        load("passes.shape_prop").ShapeProp(module).propagate(example(lib))
        noted = [(str(node.meta.get("tensor_meta")), node.meta["type"].__name__) for node in module.graph.nodes]
        return noted, module.print_readable(print_output=False)

    assert 'long: "i64[2, 3]"' in agreed(program)[1]
    fx.symbolic_trace(nn.Sequential(nn.ReLU())).graph.print_tabular()
    assert capsys.readouterr().out.splitlines()[1:4] == [
        "-----------  -------  --------  ----------  --------",
        "placeholder  input_1  input     ()          {}",
        "call_module  _0       0         (input_1,)  {}",
    ]


REWRITES = {
    "twice": (lambda x, y: (x + y).neg() * (y + x).neg(), lambda a, b: (a + b).neg(), lambda a, b: -a - b),
    "in a chain": (lambda x, y: x.neg().neg().neg().neg().neg() + y, lambda a: a.neg().neg(), lambda a: a * 1),
    "to nothing": (lambda x, y: x.neg().neg().neg().neg() + y, lambda a: a.neg().neg(), lambda a: a),
    "not if a part is used": (lambda x, y: (z := x + y).neg() * z, lambda a, b: (a + b).neg(), lambda a, b: a),
    "constants count": (lambda x, y: x * 2 + y * 3, lambda a: a * 2, lambda a: a + a),
    "a constant as an input": (lambda x, y: x.add(2) + x.add(y), lambda a, b: a.add(b), lambda a, b: a + b),
    "one input used twice": (lambda x, y: x * x + x * y, lambda a: a * a, lambda a: a**2),
    "keywords": (lambda x, y: x.sum(dim=0) + y.sum(dim=1), lambda a: a.sum(dim=0), lambda a: a.T.sum(1)),
    "two results": (
        lambda x, y: (x.sin() + y) * x.cos(),
        lambda a: (a.sin(), a.cos()),
        lambda a: (a.sin() * 1, a.cos() * 1),
    ),
}


@pytest.mark.parametrize("name", REWRITES)
def test_patterns_are_replaced_as_in_pytorch(name):
    whole, pattern, replacement = REWRITES[name]

    def program(lib, _):
        module = lib.fx.symbolic_trace(whole)
        matches = lib.fx.replace_pattern(module, pattern, replacement)
        module.graph.lint()
        lib.testing.assert_close(module(example(lib), example(lib).T), whole(example(lib), example(lib).T))
        return module.code, [sorted(map(str, match.nodes_map.values())) for match in matches]

    agreed(program)


def test_filters_and_callbacks_choose_for_each_match():
    def program(lib, load):
        replace = load("subgraph_rewriter").replace_pattern_with_filters
        module = lib.fx.symbolic_trace(lambda x: x * 2 + x * 3 + x * 4)

        def factor(match):
            return match.returning_nodes[0].args[1]

        def repeated(match, *graphs):
            return lib.fx.symbolic_trace(lambda a: sum([a] * factor(match))).graph

        filters = [lambda match, *graphs: factor(match) < 4]
        done = replace(module, lambda a: a * 0, None, filters, ignore_literals=True, replacement_callback=repeated)
        return module.code, module(1), [len(each.replacements) for each in done]

    assert agreed(program)[1:] == (9, [2, 3])


def test_a_replacement_brings_its_own_constants():
    module = fx.symbolic_trace(lambda x: (x + rushlight.ones(1)).neg())
    fx.replace_pattern(module, lambda a: a.neg(), lambda a: a * rushlight.full((1,), -1.0))
    assert module(rushlight.ones(1)).item() == -2


def test_a_replacement_waits_for_all_its_inputs():
    def whole(x, y):
        return (x.sin() + 1) * y.exp().cos()

    module = fx.symbolic_trace(whole)
    assert fx.replace_pattern(module, lambda a, b: (a.sin(), b.cos()), lambda a, b: (a.sin() + 0 * b, b.cos()))
    module.graph.lint()
    assert module(x := example(rushlight), x).equal(whole(x, x))


@pytest.mark.parametrize("options", [{}, {"keep_original_order": True}, {"keep_original_node_name": True}])
def test_modules_are_split_as_in_pytorch(options):
    def program(lib, load):
        model, paths = network(lib), {}
        traced = lib.fx.symbolic_trace(model)
        stages = {node: at // 9 for at, node in enumerate(traced.graph.nodes)}
        split = load("passes.split_module").split_module(traced, model, stages.get, paths, **options)
        assert split(example(lib)).equal(model(example(lib)))
        return [each.code for each in split.modules() if isinstance(each, lib.fx.GraphModule)], paths

    assert len(agreed(program)[0]) == 5


def test_partitions_that_need_each_other_are_refused():
    module = fx.symbolic_trace(lambda x: x.sin().cos().sin())
    with pytest.raises(RuntimeError, match="cycle"):
        fx.passes.split_module.split_module(module, module, lambda node: node.target == "cos")


def test_batch_norms_are_folded():
    def program(lib, load):
        nn = lib.nn
        layers = nn.Conv2d(1, 2, 1), nn.BatchNorm2d(2), nn.Dropout(), nn.Flatten(), nn.Linear(18, 4), nn.BatchNorm1d(4)
        (model := nn.Sequential(*layers))(x := lib.randn(5, 1, 3, 3))
        passes = load("experimental.optimization")
        fused = passes.remove_dropout(passes.fuse(model.eval()))
        lib.testing.assert_close(fused(x), model(x))
        return fused.code, list(fused.state_dict())

    assert agreed(program)[1] == ["0.weight", "0.bias", "4.weight", "4.bias"]


def test_a_layer_with_two_callers_is_not_folded():
    conv, norm = nn.Conv1d(2, 2, 1), nn.BatchNorm1d(2)
    (model := nn.Sequential(conv, norm, conv))(x := rushlight.randn(3, 2, 4))
    assert fx.experimental.optimization.fuse(model.eval())(x).equal(model(x))


def test_arguments_are_normalized():
    def program(lib, load):
        def calls(x):
            return lib.nn.functional.dropout(x, 0.2), lib.ops.aten.add.Tensor(x, x), lib.relu(x), x.neg()

        nodes = *lib.fx.symbolic_trace(calls).graph.nodes, *(root := lib.fx.symbolic_trace(network(lib))).graph.nodes
        chosen = [node for node in nodes if node.op != "call_function" or node.graph is not root.graph]
        return [str(node.normalized_arguments(root, normalize_to_only_use_kwargs=True)) for node in chosen]

    assert "'p': 0.2, 'training': True" in agreed(program)[1]


def test_dead_code_keeps_effects():
    def program(lib, _):
        def wasteful(x):
            x.neg().abs(), lib.rand(x.shape), lib._assert(x.ndim, "no"), lib.relu(x)
            return x

        graph = lib.fx.symbolic_trace(wasteful).graph
        return graph.eliminate_dead_code(), [node.name for node in graph.nodes]

    assert agreed(program)[1] == ["x", "getattr_1", "rand", "getattr_2", "_assert", "output"]


def test_the_code_can_be_edited_as_it_is_written():
    module = fx.symbolic_trace(lambda x: x + 1)
    with module.graph.on_generate_code(lambda _: lambda body: ["x = x * 10\n", *body]):
        module.recompile()
    assert module(1) == 11 and "10" not in module.graph.python_code("self").src


def saved(value, lib=rushlight):
    lib.save(value, file := io.BytesIO())
    file.seek(0)
    return file


COPIES = {
    "copy": copy.copy,
    "deepcopy": copy.deepcopy,
    "pickle": lambda value: pickle.loads(pickle.dumps(value)),
    "save": lambda value: rushlight.load(saved(value), weights_only=False),
}


@pytest.mark.parametrize("way", COPIES)
def test_copies_have_the_same_graph(way):
    module = fx.symbolic_trace(network(rushlight).eval())
    with module.graph.inserting_before(output := module.graph.output_node()):
        output.args = (module.graph.call_function(branching, output.args, {"scale": 3}),)
    module.recompile()
    made, x = COPIES[way](module), example(rushlight)
    assert made.code == module.code and made(x).equal(module(x)) and not made.training
    assert (made.block.gain is module.block.gain) == (way == "copy")
    made.extra = nn.ReLU()
    assert not hasattr(module, "extra")


def test_long_graphs_are_copied_without_recursion():
    graph = fx.Graph()
    node = graph.placeholder("x")
    for _ in range(count := sys.getrecursionlimit()):
        node = graph.call_function(operator.add, (node, 1))
    graph.output(node)
    assert fx.GraphModule({}, copy.deepcopy(pickle.loads(pickle.dumps(graph))))(0) == count


def noisy(lib):
    model = network(lib).eval()
    module = lib.fx.symbolic_trace(model)
    with module.graph.inserting_before(output := module.graph.output_node()):
        noise = module.graph.call_function(lib.rand, (3,))
        result = module.graph.call_function(branching, output.args)
        output.args = (module.graph.call_function(lib.nn.functional.linear, (result, noise)),)
    module.recompile()
    return module


@pytest.mark.parametrize("saver, loader", [(torch, rushlight), (rushlight, torch)])
def test_saved_modules_pass_between_the_libraries(saver, loader):
    module = noisy(saver)
    module.graph.find_nodes(op="call_function", target=branching)[0].meta["is_wrapped"] = True
    module.recompile()
    file = saved(module, saver)
    results = {}
    for lib in saver, loader:
        lib.manual_seed(1)
        run = module if lib is saver else loader.load(file, weights_only=False)
        lib.manual_seed(1)
        results[lib] = run(example(lib))
    assert_same(results[rushlight], results[torch])


def test_the_default_load_runs_no_graph():
    with pytest.raises(pickle.UnpicklingError, match="reduce_graph_module"):
        rushlight.load(saved(fx.symbolic_trace(nn.ReLU())))


def test_a_folder_can_be_moved_and_imported(tmp_path, monkeypatch):
    model = nn.Sequential(network(rushlight))
    for name in ODD_NAMES:
        model.add_module(f"{name}_", nn.Tanh())
    module = fx.symbolic_trace(model.eval())
    module.to_folder(tmp_path / "it's", "Written")
    (tmp_path / "it's").rename(tmp_path / "written_graph")
    monkeypatch.syspath_prepend(tmp_path)
    made = importlib.import_module("written_graph").Written()
    assert made(x := example(rushlight)).equal(module(x)) and made.state_dict().keys() == module.state_dict().keys()
    with pytest.raises(ValueError, match="name of a class"):
        module.to_folder(tmp_path, "A: pass\nclass B")
