"""Architectures are captured at one size, and give eager mode's values at another, from each library's files."""

import os
import subprocess
import sys

import onnxruntime
import pytest
import torch

import rushlight

from ..test_plans import steps_of
from .conftest import LAUNCHERS, assert_alike

pytestmark = pytest.mark.filterwarnings("ignore")
ARCHITECTURES = {
    "transformers": """
        albert bert deberta-v2 distilbert electra modernbert mpnet roberta
        bloom gemma2 gpt2 gpt_neox llama opt phi3 qwen3 bart t5
        convnext dinov2 mobilenet_v2 segformer swin vit hubert whisper clip
    """,
    "timm": "test_byobnet test_convnext test_efficientnet test_nfnet test_resnet test_vit",
    "torchvision": "mobilenet_v3_small resnet18 shufflenet_v2_x0_5 squeezenet1_1",
    "recurrent": "LSTM BiLSTM GRU BiGRU RNN",
}
NAMES = [f"{family}:{kind}" for family, kinds in ARCHITECTURES.items() for kind in kinds.split()]
FORMATS = {"Rushlight": "pt2,pt,onnx", "PyTorch": "pt2,pt"}
# PyTorch's `export` unrolls a recurrent layer, which fixes the number of steps, and it cannot save a traced `Function`.
PYTORCH_REFUSES = {(name, "pt2") for name in NAMES if name.startswith("recurrent")} | {("transformers:bloom", "pt")}
LIBRARIES = {"Rushlight": rushlight, "PyTorch": torch}


@pytest.fixture(scope="module")
def folders(request, tmp_path_factory):
    """Each library writes its files in a process of its own. This one never sees the models' classes."""
    made = {writer: tmp_path_factory.mktemp(writer) for writer in FORMATS}
    running = [
        subprocess.Popen(
            [sys.executable, *LAUNCHERS[writer], "-m", "tests.libraries.shipping", folder, FORMATS[writer], *NAMES],
            cwd=request.config.rootpath,
            env=os.environ | {"TRANSFORMERS_VERBOSITY": "error"},
        )
        for writer, folder in made.items()
    ]
    statuses = [each.wait() for each in running]
    assert not any(statuses)
    return made


def written(folder, name, format):
    if (error := folder / f"{name}.{format}.error").exists():
        pytest.fail(error.read_text(), pytrace=False)
    return str(folder / f"{name}.{format}")


def check(found, expected):
    def described(arrays):
        return [{"dtype": str(each.dtype), "elements": each} for each in arrays]

    assert_alike(described(found), described(each.numpy() for each in expected), slack=10)


@pytest.mark.parametrize(
    "name, format, writer, reader",
    [
        (name, format, writer, reader)
        for name in NAMES
        for format in ("pt2", "pt")
        for writer, reader in (("Rushlight", "Rushlight"), ("Rushlight", "PyTorch"), ("PyTorch", "Rushlight"))
        if writer == "Rushlight" or (name, format) not in PYTORCH_REFUSES
    ],
)
def test_a_file_gives_eager_values_at_another_size(folders, name, format, writer, reader):
    lib, path = LIBRARIES[reader], written(folders[writer], name, format)
    inputs, expected = lib.load(written(folders[writer], name, "expected"))
    model = lib.export.load(path).module() if format == "pt2" else lib.jit.load(path)
    with lib.no_grad():
        check([each.numpy() for each in model(*inputs)], expected)


@pytest.mark.parametrize(
    "name, format, writer",
    [
        (name, format, writer)
        for name in NAMES
        for format in ("pt2", "pt")
        for writer in FORMATS
        if writer == "Rushlight" or (name, format) not in PYTORCH_REFUSES
    ],
)
@rushlight.no_grad()
def test_a_plan_gives_eager_values(folders, name, format, writer):
    path, (inputs, expected) = (
        written(folders[writer], name, format),
        rushlight.load(folders[writer] / f"{name}.expected"),
    )
    if format == "pt2":
        model = rushlight.compile(rushlight.export.load(path).module())
    else:
        model = rushlight.jit.freeze(rushlight.jit.load(path))
    for _ in range(4):
        check([each.numpy() for each in model(*inputs)], expected)
    assert steps_of(model) > 0


@pytest.mark.parametrize("name", NAMES)
def test_onnx_runtime_gives_eager_values_at_another_size(folders, name):
    inputs, expected = rushlight.load(written(folders["Rushlight"], name, "expected"))
    session = onnxruntime.InferenceSession(written(folders["Rushlight"], name, "onnx"))
    feed = {place.name: each.numpy() for place, each in zip(session.get_inputs(), inputs, strict=True)}
    check(session.run(None, feed), expected)


def test_pytorch_refuses_only_what_is_listed(folders):
    assert {tuple(each.name.split(".")[:2]) for each in folders["PyTorch"].glob("*.error")} == PYTORCH_REFUSES
