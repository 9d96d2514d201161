"""The arguments of both exporters, and the files that they write."""

import io
import os
import subprocess
import sys

import onnx
import pytest
import torch as pytorch

import rushlight as torch
from rushlight import nn
from rushlight.export import Dim
from rushlight.onnx import TrainingMode, errors
from tests.compare import assert_same

from .running import assert_agrees, axes_of, exported, module_of, older, operators_in, run, session_of

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
EXAMPLE, OTHER = torch.randn(2, 3, 8, 8), torch.randn(5, 3, 8, 8)
BATCH = {"input_names": ["x"], "output_names": ["y"], "dynamic_axes": {"x": {0: "batch"}, "y": {0: "batch"}}}


def net_of(lib):
    lib.manual_seed(0)
    nn = lib.nn
    layers = nn.Conv2d(3, 6, 3), nn.BatchNorm2d(6), nn.ReLU(True), nn.MaxPool2d(2), nn.Dropout(), nn.Flatten()
    return nn.Sequential(*layers, nn.Linear(54, 7)).eval()


@pytest.fixture
def net():
    return net_of(torch)


@pytest.mark.parametrize("dynamo", [False, True])
def test_the_interface_is_that_of_pytorchs_file(dynamo, tmp_path):
    found = []
    for lib in torch, pytorch:
        path = tmp_path / f"{lib.__name__}.onnx"
        with pytest.warns() if lib is pytorch else open(os.devnull):
            lib.onnx.export(net_of(lib), (lib.tensor(EXAMPLE.numpy()),), path, dynamo=dynamo, **BATCH)
        model = onnx.load(path)
        interface = axes_of(model.graph.input), axes_of(model.graph.output), model.opset_import[0].version
        found.append((interface, os.path.exists(f"{path}.data"), run(str(path), OTHER)))
    assert found[0][:2] == found[1][:2]
    assert_same(found[0][2], found[1][2])


def test_the_graph_is_lean_and_its_weights_keep_their_names(net):
    program = exported(net, EXAMPLE)
    assert operators_in(program) == ["Conv", "BatchNormalization", "Relu", "MaxPool", "Flatten", "Gemm"]
    names = [each.name for each in program.model_proto.graph.initializer]
    assert sorted(names) == sorted(name for name in net.state_dict() if "tracked" not in name)
    assert isinstance(program.exported_program, torch.export.ExportedProgram)
    assert_same(program.call_reference(OTHER), [net(OTHER)])


def test_tied_weights_are_stored_once():
    model = nn.Sequential(nn.Embedding(50, 8), nn.Linear(8, 50, bias=False)).eval()
    model[1].weight = model[0].weight
    program = exported(model, torch.randint(50, (2, 3)))
    assert [each.name for each in program.model_proto.graph.initializer] == ["0.weight"]
    assert_agrees(program, model, torch.randint(50, (4, 3)))


def test_axes_carry_their_names_into_the_outputs():
    model = module_of(lambda self, a, b: (torch.cat([a, b], 1), a.sum(1)))
    shapes = {"a": {0: Dim("batch"), 1: "left side"}, "b": [Dim("batch"), "right"]}
    program = torch.onnx.export(model, (torch.ones(2, 3), torch.ones(2, 4)), dynamic_shapes=shapes, output_names=["y"])
    graph = program.model_proto.graph
    assert axes_of(graph.input) == {"a": ["batch", "left side"], "b": ["batch", "right"]}
    assert list(axes_of(graph.output).values()) == [["batch", "left side + right"], ["batch"]]


def test_axes_of_one_name_may_differ_and_be_1_in_the_example():
    model = module_of(lambda self, a, b: a.unsqueeze(1) * b.view(1, b.size(0)))
    axes = {"a": {0: "length"}, "b": [0]}
    data = older(model, (torch.ones(1), torch.ones(1)), input_names=["a", "b"], dynamic_axes=axes)
    assert axes_of(onnx.load_from_string(data).graph.input) == {"a": ["length"], "b": ["b_dynamic_axes_1"]}
    assert_same(run(data, a := torch.randn(3), b := torch.randn(4)), [a[:, None] * b])


def test_the_older_exporter_takes_keywords_numbers_and_nested_results():
    def forward(self, x, scale, flag=False, unused=None, a=None, b=None):
        return {"y": x * scale + (a - b if flag else 0), "none": None, "rest": [x, x.size(0), x]}

    x, a, b = torch.randn(3, 2, 4)
    data = older(module_of(forward), (x, 2, True, x + 1, {"b": b, "a": a}), input_names=list("pqrst"))
    assert list(axes_of(onnx.load_from_string(data).graph.input)) == ["p", "q", "t", "b"]
    assert_same(run(data, x, torch.tensor(5), a, b), [x * 5 + (a - b), x, torch.tensor(2), x])
    assert_same(run(older(nn.ReLU(), x), x), [x.relu()])


def test_keywords_and_nested_inputs():
    model = module_of(lambda self, pair, *, scale, mode, more: pair[0] * scale - pair[1] + more["c"] * len(mode))
    a, b, c = torch.randn(3, 4)
    program = torch.onnx.export(model, ([a, b],), kwargs={"scale": 2.0, "mode": "abc", "more": {"c": c}})
    assert list(axes_of(program.model_proto.graph.input)) == ["pair_0", "pair_1", "more_c"]
    assert_same(program([b, a], more={"c": c}, mode="abc", scale=2.0), [b * 2 - a + c * 3])


@pytest.mark.parametrize(("axes", "sizes"), [(None, [4, 2]), ({"x": {0: "n"}}, ["n", 4])])
def test_the_names_follow_the_keywords_in_pytorchs_order(axes, sizes):
    model, keywords = module_of(lambda self, a, b: a.sum() + b.sum()), {"b": torch.ones(4), "a": torch.ones(2)}
    program = torch.onnx.export(model, kwargs=keywords, input_names=["x", "y"], dynamic_axes=axes)
    assert axes_of(program.model_proto.graph.input) == {"x": sizes[:1], "y": sizes[1:]}


def test_a_dynamic_integer_is_an_input():
    model = module_of(lambda self, x, count: x[:count] * count)
    program = torch.onnx.export(model, (torch.ones(9), 3), dynamic_shapes=(None, Dim.DYNAMIC))
    assert_agrees(program, model, torch.randn(9), 5)


def test_the_older_exporter_sets_the_mode_and_restores_it(net):
    net.train()[1].eval()
    before = {name: each.clone() for name, each in net.state_dict().items()}
    served, trained = (older(net, EXAMPLE, training=mode) for mode in (TrainingMode.EVAL, TrainingMode.TRAINING))
    kept = onnx.load_from_string(older(net, EXAMPLE, training=TrainingMode.PRESERVE))
    assert {"BatchNormalization", "Dropout"} <= {node.op_type for node in kept.graph.node}
    assert [each.training for each in net] == [True, False, *[True] * 5]
    assert_same(net.state_dict(), before)
    assert_same(run(served, EXAMPLE), [net.eval()(EXAMPLE)])
    assert not run(trained, EXAMPLE)[0].allclose(net(EXAMPLE))
    norm = nn.BatchNorm2d(3)
    assert_same(run(older(norm, EXAMPLE, training=TrainingMode.TRAINING), EXAMPLE * 3), [norm(EXAMPLE * 3)])


def test_the_newer_exporter_keeps_the_mode_and_warns():
    with pytest.warns(errors.OnnxExporterWarning, match="training mode"):
        program = exported(nn.Dropout(0.25), torch.ones(4000))
    (dropped,) = program(torch.ones(4000))
    assert 850 < (dropped == 0).sum() < 1150 and dropped.max() == pytest.approx(4 / 3)


def test_weights_may_be_inputs(net):
    weights = {name: each for name, each in net.state_dict().items() if "tracked" not in name}
    data = older(net, EXAMPLE, export_params=False, input_names=["x"])
    model = onnx.load_from_string(data)
    assert not model.graph.initializer
    assert_same(run(data, EXAMPLE, *(weights[each.name] for each in model.graph.input[1:])), [net(EXAMPLE)])
    model = onnx.load_from_string(older(net, EXAMPLE, keep_initializers_as_inputs=True))
    assert (
        {each.name for each in model.graph.input[1:]} == {each.name for each in model.graph.initializer} == {*weights}
    )


def test_names_left_over_go_to_the_weights_and_axes_may_go_by_an_arguments_name(net):
    graph = onnx.load_from_string(older(net, EXAMPLE, input_names=["x", "first", "second"])).graph
    assert [each.name for each in graph.initializer][:3] == ["first", "second", "1.weight"]
    program = torch.onnx.export(net, (EXAMPLE[:1],), dynamic_axes={"input": {0: "batch"}})
    assert axes_of(program.model_proto.graph.input) == {"input": ["batch", 3, 8, 8]}
    assert_agrees(program, net, OTHER)
    with pytest.warns(UserWarning, match="names no input or output"):
        older(net, EXAMPLE, dynamic_axes={"image": [0]})


def test_constants_are_folded_on_request():
    model = module_of(lambda self, x: x + torch.arange(4.0).sin() * torch.linalg.inv(torch.eye(4) * 2).sum(0))
    program = exported(model, torch.ones(2, 4))
    assert operators_in(program) == ["Add"]
    assert_agrees(program, model, torch.randn(3, 4))
    assert "Sin" in operators_in(exported(lambda x: x + torch.ones(4).sin(), torch.ones(2, 4), optimize=False))


def test_functions_programs_and_scripts(net, tmp_path):
    assert_agrees(exported(lambda x: x.sin() * 2, EXAMPLE), lambda x: x.sin() * 2, OTHER)
    program = torch.export.export(net, (EXAMPLE,), dynamic_shapes=({0: Dim("batch")},))
    torch.export.save(program, tmp_path / "net.pt2")
    for each in program, program.run_decompositions(), torch.export.load(tmp_path / "net.pt2"):
        assert_agrees(torch.onnx.export(each), net, OTHER)
    torch.jit.trace(net, EXAMPLE).save(tmp_path / "net.pt")
    for each in torch.jit.trace(net, EXAMPLE), torch.jit.script(net), torch.jit.load(tmp_path / "net.pt"):
        assert_same(run(older(each, EXAMPLE, **BATCH), OTHER), [net(OTHER)])


def test_a_scripts_branch_on_data_is_not_taken_on_trust():
    model = module_of(lambda self, x: x if x.sum() > 0 else -x)
    with pytest.raises(RuntimeError, match="depends on data"):
        older(torch.jit.script(model), EXAMPLE)
    with pytest.raises(RuntimeError, match="depends on data"):
        torch.onnx.export(model, (EXAMPLE,))
    with pytest.warns(torch.jit.TracerWarning):
        older(model, EXAMPLE)


def test_external_data(net, tmp_path, monkeypatch):
    program = torch.onnx.export(net, (EXAMPLE,), tmp_path / "a.onnx", verify=True)
    program.save(tmp_path / "b.onnx")
    torch.onnx.export(net, (EXAMPLE,), tmp_path / "c.onnx", external_data=False)
    monkeypatch.setattr("rushlight._graph.onnx.writing.LARGEST_MESSAGE", 3000)
    torch.onnx.export(net, (EXAMPLE,), tmp_path / "d.onnx", dynamo=False)
    assert sorted(os.listdir(tmp_path)) == ["a.onnx", "a.onnx.data", "b.onnx", "c.onnx", "d.onnx", "d.onnx.data"]
    for name in "abcd":
        assert_same(run(str(tmp_path / f"{name}.onnx"), EXAMPLE), [net(EXAMPLE)])
    with pytest.raises(ValueError, match="takes a path"):
        program.save(io.BytesIO())
    program.initialize_inference_session(session_of)
    assert_agrees(program, net, EXAMPLE)


def test_a_failed_save_leaves_both_files_as_they_were(net, tmp_path, monkeypatch):
    path = tmp_path / "model.onnx"
    torch.onnx.export(net, (EXAMPLE,), path)
    before = {each: each.read_bytes() for each in tmp_path.iterdir()}
    program = torch.onnx.export(nn.Linear(40, 40, bias=False).eval(), (torch.ones(40),))
    monkeypatch.setattr("rushlight._graph.onnx.writing.bytes_of", lambda tensor: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        program.save(path, external_data=True)
    assert {each: each.read_bytes() for each in tmp_path.iterdir()} == before


def test_the_file_holds_no_path_of_the_users():
    def forward(self, x):
        return x * 2 if x.size(0) > 3 else x

    assert (
        os.path.basename(__file__).encode() not in exported(module_of(forward), OTHER).model_proto.SerializeToString()
    )


def test_a_model_can_tell_that_it_is_exported():
    model = module_of(lambda self, x: x + torch.onnx.is_in_onnx_export())
    assert_same(run(older(model, EXAMPLE), EXAMPLE), [EXAMPLE + 1])
    assert_same(exported(model, EXAMPLE)(OTHER), [OTHER + 1])
    assert not torch.onnx.is_in_onnx_export()


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"opset_version": 9}, ValueError),
        ({"opset_version": 99}, ValueError),
        ({"report": True}, NotImplementedError),
        ({"custom_translation_table": {torch.ops.aten.relu.default: print}}, NotImplementedError),
        ({"operator_export_type": torch.onnx.OperatorExportTypes.ONNX_ATEN}, NotImplementedError),
        ({"export_modules_as_functions": True}, NotImplementedError),
        ({"training": True}, TypeError),
        ({"input_names": ["x"], "output_names": ["x"]}, ValueError),
        ({"input_names": ["x", "y"]}, RuntimeError),
        ({"output_names": ["x", "y"]}, RuntimeError),
        ({"input_names": ["x"], "dynamic_axes": {"x": {4: "batch"}}}, ValueError),
        ({"dynamo": False, "dynamic_shapes": ({0: "batch"},)}, ValueError),
    ],
)
def test_bad_arguments_raise_and_write_nothing(options, error, net, tmp_path):
    with pytest.raises(error, match=r"onnx\.export: "):
        torch.onnx.export(net, (EXAMPLE,), tmp_path / "model.onnx", **options)
    assert not os.listdir(tmp_path)


def test_custom_symbolics_are_not_ignored():
    class Doubled(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x * 2)
        symbolic = staticmethod(lambda g, x: g.op("custom::Doubled", x))

    model = module_of(lambda self, x: Doubled.apply(x))
    with pytest.raises(errors.UnsupportedOperatorError, match="Doubled has a custom symbolic"):
        older(model, EXAMPLE)
    assert_agrees(exported(model, EXAMPLE), model, OTHER)  # PyTorch's newer exporter does not ask for it either.
    torch.onnx.register_custom_op_symbolic("::relu", print, 9)
    try:
        older(nn.Tanh(), EXAMPLE)
        with pytest.raises(errors.UnsupportedOperatorError, match="aten::relu has a custom symbolic"):
            older(nn.ReLU(), EXAMPLE)
    finally:
        torch.onnx.unregister_custom_op_symbolic("::relu", 9)


def test_onnx_is_imported_only_by_an_export():
    code = """if True:
        import sys, rushlight.onnx.symbolic_helper, rushlight as torch
        torch.onnx.errors.OnnxExporterError, torch.onnx.export, torch.onnx.ONNXProgram
        assert "onnx" not in sys.modules
        sys.modules["onnx"] = None
        torch.onnx.export(torch.nn.ReLU(), (torch.ones(1),))
    """
    assert "rushlight[onnx]" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
