"""Runs exported models in ONNX Runtime."""

import io

import onnx
import onnxruntime

import rushlight as torch
from rushlight.utils._pytree import tree_leaves
from tests.compare import assert_same

FAILURES = tuple(getattr(onnxruntime.capi.onnxruntime_pybind11_state, name) for name in ("Fail", "InvalidArgument"))


def session_of(model):
    """For a path, or for a model's bytes. It must also pass ONNX's own checks."""
    onnx.checker.check_model(model, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def run(model, *inputs):
    session = session_of(model)
    feeds = {each.name: value.numpy() for each, value in zip(session.get_inputs(), inputs, strict=True)}
    return [torch.from_numpy(each) for each in session.run(None, feeds)]


def module_of(function, **members):
    """`function` gets the module first."""
    module = type("Model", (torch.nn.Module,), {"forward": function})()
    for name, member in members.items():
        setattr(module, name, member)
    return module.eval()


def older(model, args, **options):
    """The bytes that `dynamo=False` writes."""
    file = io.BytesIO()
    assert torch.onnx.export(model, args, file, dynamo=False, **options) is None
    return file.getvalue()


def exported(model, *example, dynamic=(0,), **options):
    """With those axes of every input dynamic."""
    shapes = torch.export.ShapesCollection()
    for each in tree_leaves(example):
        shapes[each] = {axis: torch.export.Dim.DYNAMIC for axis in dynamic if axis < each.ndim}
    program = torch.onnx.export(model, example, dynamic_shapes=shapes, **options)
    program.initialize_inference_session(session_of)
    return program


def assert_agrees(program, model, *inputs, slack=5):
    with torch.no_grad():
        expected = [each for each in tree_leaves(model(*inputs)) if each is not None]
    assert_same(program(*inputs), [torch.as_tensor(each) for each in expected], slack)


def operators_in(program):
    return [node.op_type for node in program.model_proto.graph.node]


def axes_of(values):
    return {each.name: [dim.dim_param or dim.dim_value for dim in each.type.tensor_type.shape.dim] for each in values}
