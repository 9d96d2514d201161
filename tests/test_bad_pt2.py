"""`.pt2` files that are damaged, hostile or of another kind."""

import copy
import io
import json
import pickle

import pytest

import rushlight as torch
from tests.exporting import STORED, edited, loaded, records_in, rows, saved, zipped

GOOD = (STORED / "pytorch-2.13.pt2").read_bytes()
WEIGHTS = "data/weights/model_weights_config.json"
RAN = []  # A file that gets its Python run appends to this.
CODE = f"__import__('sys').modules[{__name__!r}].RAN.append(1)"


@pytest.fixture(autouse=True)
def nothing_is_run():
    yield
    assert not RAN


def graph(model):
    return model["graph_module"]["graph"]


def call(model):
    return model["graph_module"]["module_call_graph"][0]["signature"]


def with_size(text):
    return lambda model: graph(model)["tensor_values"]["x"]["sizes"][0]["as_expr"].update(expr_str=text)


def with_target(name):
    return lambda model: graph(model)["nodes"][1].update(target=name)


def with_guard(text):
    return lambda model: model.update(guards_code=[text])


def with_result(kind, context):
    def edit(model):
        spec = json.loads(call(model)["out_spec"])
        spec[1].update(type=kind, context=context)
        call(model)["out_spec"] = json.dumps(spec)

    return edit


def nested_graphs(model):
    branch = next(node for node in graph(model)["nodes"] if node["target"].endswith("cond"))
    outer = copy.deepcopy(graph(model))
    for _ in range(40):
        branch["inputs"][1]["arg"]["as_graph"]["graph"] = inner = copy.deepcopy(outer)
        branch = next(node for node in inner["nodes"] if node["target"].endswith("cond"))


def nested_results(model):
    opening = '{"type": "builtins.list", "context": "null", "children_spec": ['
    call(model)["out_spec"] = f"[1, {opening * 100}{']}' * 100}]"


FACTORY = {"default_factory_module": "os", "default_factory_name": "abort", "dict_context": list("abcd")}
REFUSED = {
    "code as a size": (with_size(CODE), "not a formula of sizes"),
    "code in a symbol": (with_size(f"Symbol('s0', positive={CODE})"), "not a formula of sizes"),
    "an attribute in a size": (with_size("Integer(1).__class__"), "not a formula of sizes"),
    "a tower of powers": (with_size("Pow(Integer(9), Pow(Integer(9), Integer(9)))"), "far too large"),
    "a long shift": (with_size("LShift(Integer(1), Integer(1000000000000))"), "far too large"),
    "a long number": (with_size(f"Integer({'9' * 4000})"), "an integer of"),
    "a long formula": (with_size("Add(" + "Integer(1), " * 10_000 + ")"), "characters"),
    "deep brackets": (with_size("Abs(" * 1000 + "1" + ")" * 1000), "not a formula"),
    "many signs": (with_size("-" * 1000 + "1"), "nested"),
    "code as a guard": (with_guard(CODE), "no arithmetic"),
    "an attribute in a guard": (with_guard("L['x'].__class__ == 1"), "no arithmetic"),
    "a power in a guard": (with_guard("L['x'].size()[0] ** 9 ** 9 > 1"), "far too large"),
    **{
        name: (with_target(name), "not among the operators")
        for name in (
            *(
                "os.system",
                "builtins.eval",
                "torch.load",
                "_operator.attrgetter",
                "_operator.getitem",
                "math.factorial",
            ),
            *("torch.ops.aten.from_file.default", "torch.ops.aten.__class__.default", "torch.ops.aten.add.__class__"),
            *("torch.ops.higher_order.__class__", "torch.ops.load_library"),
        )
    },
    "arithmetic on a tensor": (with_target("_operator.mod"), "not a number"),
    "an unknown argument": (lambda model: graph(model)["nodes"][1]["inputs"][0].update(name=CODE), "argument"),
    "a value out of order": (lambda model: graph(model)["nodes"].reverse(), "before that is computed"),
    "a result too few": (lambda model: graph(model)["outputs"].pop(), "3 outputs"),
    "a missing table": (lambda model: graph(model).pop("tensor_values"), "lacks 'tensor_values'"),
    "an absurd size": (
        lambda model: graph(model)["tensor_values"]["x"].update(sizes=[{"as_int": 2**62}] * 2),
        "cannot exist",
    ),
    "a factory": (with_result("collections.defaultdict", FACTORY), "built-in type"),
    "too few keys": (with_result("builtins.dict", '["a"]'), "has the keys"),
    "deep graphs": (nested_graphs, "nested over 32"),
    "deep results": (nested_results, "nested over 64"),
    "a missing device": (
        lambda model: graph(model)["tensor_values"]["x"].update(device={"type": "cuda", "index": 0}),
        "exported on a GPU",
    ),
    "a later format": (lambda model: model["schema_version"].update(major=9), "version 9"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_bad_program_is_refused_with_the_cause(name):
    edit, cause = REFUSED[name]
    with pytest.raises(RuntimeError, match=cause):
        loaded(edited(GOOD, edit))


@pytest.mark.parametrize(
    "changes, cause",
    [
        ({"sizes": [{"as_int": 2**40}]}, "lies outside"),
        ({"storage_offset": {"as_int": 1}}, "lies outside"),
        ({"strides": [{"as_int": -1}]}, "lies outside"),
        ({"sizes": [{"as_int": 2**40}], "strides": [{"as_int": 0}]}, "has the size"),
        ({"dtype": 99}, "number 99"),
    ],
)
def test_a_bad_weight_is_refused(changes, cause):
    with pytest.raises(RuntimeError, match=cause):
        loaded(edited(GOOD, lambda table: table["config"]["first.bias"]["tensor_meta"].update(changes), WEIGHTS))


class Hostile:
    def __reduce__(self):
        return eval, (CODE,)


def test_pickles_in_a_file_are_not_trusted():
    torch.save(Hostile(), file := io.BytesIO())
    program = loaded(zipped(records_in(GOOD) | {"data/sample_inputs/model.pt": file.getvalue()}))
    assert program.module()(rows(torch, 3))["count"] == 3
    with pytest.raises(pickle.UnpicklingError):
        _ = program.example_inputs
    contents = zipped(records_in(GOOD) | {"data/weights/weight_0": file.getvalue()})
    with pytest.raises(pickle.UnpicklingError):
        loaded(edited(contents, lambda table: table["config"]["first.weight"].update(use_pickle=True), WEIGHTS))


def renamed(old, new):
    records = records_in(GOOD)
    for name in "models/model.json", WEIGHTS:
        records[name] = records[name].replace(json.dumps(old).encode(), json.dumps(new).encode())
    return zipped(records)


@pytest.mark.parametrize("old", ["x", "linear", "calls", "true_graph_0"])
@pytest.mark.parametrize("new", ["a=RAN\nb", f'a")+{CODE.replace(".", " ")}#', "torch", "self", "pytree"])
def test_names_stay_names(old, new):
    module = loaded(saved(loaded(renamed(old, new)))).module()
    wanted = loaded(GOOD).module()(rows(torch, 3))["scores"]
    assert torch.equal(torch.fx.GraphModule(module, module.graph)(rows(torch, 3))["scores"], wanted)


@pytest.mark.parametrize("name", ["__class__.x", "first.weight.data", "forward", "_modules", "graph.x", "first..x"])
def test_a_weight_replaces_no_attribute(name):
    with pytest.raises(ValueError, match="is taken"):
        loaded(renamed("calls", name)).module()


def test_powers_in_a_running_graph_are_bounded():
    def edit(model):
        node = next(node for node in graph(model)["nodes"] if node["target"] == "_operator.mul")
        node["target"], node["inputs"][1]["arg"] = "_operator.pow", {"as_int": 10**12}

    with pytest.raises(OverflowError, match="far too large"):
        loaded(edited(GOOD, edit)).module()(rows(torch, 3))


def checkpoint():
    torch.save({}, file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    "contents, cause",
    [
        (GOOD[:-30], "damaged"),
        (GOOD.replace(rows(torch, 4).numpy().tobytes(), bytes(64), 1), "CRC"),
        (zipped(records_in(GOOD) | {"models/model.json": b"[" * 100_000}), "nested too deeply"),
        (zipped(records_in(GOOD) | {"models/model.json": b"{"}), "JSON"),
        (zipped({name: each for name, each in records_in(GOOD).items() if "weight_1" not in name}), "missing"),
        (checkpoint(), "a checkpoint; use load"),
        (zipped({"data.pkl": b"", "constants.pkl": b""}), "jit.load"),
        (b"version https://git-lfs", "git lfs pull"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_or_other_file_is_named(contents, cause):
    with pytest.raises(RuntimeError, match=cause):
        loaded(contents)
