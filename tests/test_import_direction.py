"""Imports point one way: down the layers, and never in a circle. Those inside functions count too."""

import ast
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[1] / "src"

# From the lowest up. A module belongs where its longest listed prefix does, and "." is the package's `__init__`.
LAYERS = {
    "formulas": "_base.records _dispatch.signatures _dispatch.rules _formula _ops.pointwise",
    "core": "_core _base _dispatch.callbacks _dispatch.shown _names _names.importing torch_version",
    "plumbing": """
        _base.processes _base.shared_memory _names.loading _names.lookups _names.their_names
        futures utils utils._progress utils._pytree utils.hooks backends mps xpu
    """,
    "devices": "_devices _base.generators _base.typing _dispatch.fused",
    "definitions": "_dispatch.definitions _dispatch.node_names _dispatch.out _dispatch.overlap _names.publish",
    "operators": "_ops _tensor _utils storage utils._python_dispatch _dispatch _aten _kinds",
    "built on operators": """
        _kinds.dual_rules autograd _graph linalg fft special signal
        _ops.older_linalg _ops.recurrent _ops.functional.linear_cross_entropy _ops.functional.recurrence
    """,
    "package": ". _names.index _names.lazy_names _names.namespace",
    "built on the package": """
        __config__ _tensor_str accelerator amp backends.cuda compiler cpu cuda library masked ops overrides random
        return_types sparse testing types version utils._selective utils._swap utils.checkpoint utils.dlpack
        debug profiler autograd.anomaly_mode autograd.profiler autograd.graph autograd._mutation
    """,
    "transforms": "func autograd.forward_ad autograd.functional autograd.gradcheck",
    "processes": "distributed multiprocessing _names.launcher",
    "modules": "nn func._modules _graph.compile.module",
    "built on modules": """
        __main__ _aten.only _top_level array_api distributed.optim distributions functional hub
        optim serialization utils.data utils.flop_counter utils.module_tracker utils.model_zoo
    """,
    "graphs": "fx",
    "capture": "_graph.capture _graph.functionalizing _graph.interpreting",
    "built on capture": "_graph.compile.backend _graph.plan utils.tensorboard",
    "TorchScript": "_graph.torchscript",
    "shipping": "_graph.plan.frozen _graph.pt2 _graph.scripting export jit",
    "built on shipping": "_graph.onnx _names.lookups.adapters onnx",
}
RANKS = {prefix: rank for rank, prefixes in enumerate(LAYERS.values()) for prefix in prefixes.split()}

# In each of these the higher module is needed only once a function is called.
EXCEPTIONS = {
    ("_dispatch.shown", "_aten.namespace"): "the kernels of ATen's operators are made of ours",
    ("_aten.kernels", "_aten.only"): "ATen's kernels are written in the public operators, which are shown as ATen's",
    ("_devices", "_devices.cuda"): "a back end is built on the registry that loads it",
    ("_kinds.quantized", "_kinds.quantized_rules"): "the class must find its rules even if only a pickle imported it",
    ("_kinds.sparse.tensor", "_kinds.sparse.routing"): "so must this one",
    ("_tensor.wrappers", "_kinds.sparse.memory"): "any factory may be asked for a sparse layout",
    ("_tensor.typed", "_ops.sparse.constructors"): "the older classes include sparse ones",
    ("_tensor.printing", "debug._notebook"): "a notebook asks the tensor itself for its picture",
    (
        "_graph.compile",
        "_graph.compile.module",
    ): "`compile` wraps a module in a module, and `Module.compile` calls `compile`",
    ("_graph.torchscript.modules", "_graph.scripting.capture"): "a program's own ScriptModule is captured to be saved",
    ("_graph.torchscript.objects", "_graph.plan.frozen"): "a frozen module plans a method when it is first called",
    ("_graph.control_flow", "_graph.capture.subgraphs"): "`cond` and its kin record their bodies only under a capture",
    ("_graph.compile", "_graph.compile.backend"): "a program's own back end is given a captured graph",
    ("serialization", "_graph.torchscript.reading"): "`load` opens TorchScript archives too",
    ("array_api._array", "array_api"): "the standard has an array know its namespace",
    ("distributed._job", "distributed._groups"): "groups start the job when they need it, and it closes them at exit",
    ("fx.graph_module", "fx._retracing"): "PyTorch's pickles look for their maker here, and hold only code to trace",
    ("export.exported_program", "export._decomposing"): "a program decomposes itself by being captured again",
    ("_utils", "nn.parameter"): "PyTorch's pickles look for the maker of parameters here",
    ("storage", "serialization"): "PyTorch's pickles look for the loader of storages here",
}


def layer_of(module):
    prefixes = (module.rsplit(".", cut)[0] for cut in range(module.count(".") + 1))
    return next((RANKS[prefix] for prefix in prefixes if prefix in RANKS), None)


def running_nodes(node):
    """All but those that only a type checker sees."""
    yield node
    is_for_types = isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"
    for child in node.orelse if is_for_types else ast.iter_child_nodes(node):
        yield from running_nodes(child)


def names_used(source, package):
    """The dotted names that it imports by a statement or by `import_module`, or reaches as `rushlight.name`."""
    for node in running_nodes(ast.parse(source)):
        match node:
            case ast.Import(names):
                yield from (each.name for each in names)
            case ast.ImportFrom(module, names, level):
                yield from (f"{resolve_name('.' * level + (module or ''), package)}.{each.name}" for each in names)
            case ast.Call(ast.Name("import_module"), [ast.Constant(name)]):
                yield name
            case ast.Attribute(ast.Name("rushlight" | "torch"), name):
                yield f"rushlight.{name}"


def imports_of(sources):
    """The pairs of importing and imported modules, given each file's text by its path under `src`."""

    def inner_name(dotted):
        return dotted.removesuffix(".__init__").partition(".")[2] or "."

    modules = {path: inner_name(path.removesuffix(".py").replace("/", ".")) for path in sources}
    known = {*modules.values(), "_core"}
    pairs = set()
    for path, source in sources.items():
        for name in names_used(source, path.rpartition("/")[0].replace("/", ".")):
            if name.partition(".")[0] == "rushlight":
                pairs.add((modules[path], inner_name(name if inner_name(name) in known else name.rpartition(".")[0])))
    return {(importer, imported) for importer, imported in pairs if importer != imported}


def faults(pairs):
    found = [
        f"{module} has no layer" for module in {each for pair in pairs for each in pair} if layer_of(module) is None
    ]
    if found:
        return sorted(found)
    graph = TopologicalSorter()
    for importer, imported in sorted(pairs - EXCEPTIONS.keys()):
        if layer_of(importer) < layer_of(imported):
            found.append(f"{importer} imports {imported}, which is above it")
        else:
            graph.add(importer, imported)
    try:
        graph.prepare()
    except CycleError as error:
        found.append(f"a circle: {' imports '.join(reversed(error.args[1]))}")
    return found


@pytest.fixture(scope="module")
def pairs():
    paths = SOURCE.glob("rushlight/**/*.py")
    return imports_of({path.relative_to(SOURCE).as_posix(): path.read_text() for path in paths})


def test_imports_point_down_and_form_no_circle(pairs):
    assert not faults(pairs), "\n".join(faults(pairs))


def test_every_exception_is_still_needed(pairs):
    assert EXCEPTIONS.keys() <= pairs


@pytest.mark.parametrize(
    "source, fault",
    [
        ("from ..nn import Linear", "_ops.a imports nn, which is above it"),
        ("def f():\n    from .. import nn", "_ops.a imports nn, which is above it"),
        ("import_module('rushlight.nn')", "_ops.a imports nn, which is above it"),
        ("rushlight.nn.Linear", "_ops.a imports nn, which is above it"),
        ("import rushlight", "_ops.a imports ., which is above it"),
        ("from .b import name", "a circle: _ops.a imports _ops.b imports _ops.a"),
        ("from .. import newcomer", "newcomer has no layer"),
    ],
)
def test_the_check_finds_each_kind_of_fault(source, fault):
    others = {"__init__.py": "", "nn/__init__.py": "", "newcomer.py": "", "_ops/b.py": "from . import a"}
    sources = {f"rushlight/{path}": text for path, text in (others | {"_ops/a.py": source}).items()}
    assert faults(imports_of(sources)) == [fault]
