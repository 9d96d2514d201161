"""The float32 models, and the files that PyTorch makes of them. Their weights are random, which changes no timing."""

import warnings
from pathlib import Path
from typing import Any, NamedTuple

MINILM = {"hidden_size": 384, "num_hidden_layers": 6, "num_attention_heads": 12, "intermediate_size": 1536}
B0 = {"width_coefficient": 1.0, "depth_coefficient": 1.0, "hidden_dim": 1280, "image_size": 224}
# By name: the architecture in transformers, and its configuration.
MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "minilm": ("Bert", MINILM),
    "distilbert": ("DistilBert", {}),
    "bert": ("Bert", {}),
    "dinov2_small": ("Dinov2", {"hidden_size": 384, "num_attention_heads": 6}),
    "vit_tiny": ("ViT", {"hidden_size": 192, "num_attention_heads": 3, "intermediate_size": 768}),
    "vit_base": ("ViT", {}),
    "resnet18": ("ResNet", {"layer_type": "basic", "depths": [2, 2, 2, 2], "hidden_sizes": [64, 128, 256, 512]}),
    "resnet50": ("ResNet", {}),
    "mobilenetv2": ("MobileNetV2", {"tf_padding": False}),
    "efficientnet_b0": ("EfficientNet", B0),
    "convnext_tiny": ("ConvNext", {}),
    "whisper_tiny": ("Whisper", {}),
}


class Case(NamedTuple):
    model: str
    shape: tuple[int, ...]  # Sentences and tokens, or that of the images or the spectrogram.

    def __str__(self) -> str:
        return f"{self.model}-{'x'.join(map(str, self.shape))}"


SENTENCE = Case("minilm", (1, 12))
CASES = (
    SENTENCE,
    Case("minilm", (1, 128)),
    Case("minilm", (32, 24)),
    Case("distilbert", (1, 32)),
    Case("distilbert", (4, 128)),
    Case("bert", (1, 16)),
    Case("bert", (1, 384)),
    Case("dinov2_small", (1, 3, 224, 224)),
    Case("vit_tiny", (4, 3, 224, 224)),
    Case("vit_base", (1, 3, 224, 224)),
    Case("resnet18", (1, 3, 224, 224)),
    Case("resnet18", (8, 3, 128, 128)),
    Case("resnet50", (1, 3, 224, 224)),
    Case("mobilenetv2", (1, 3, 224, 224)),
    Case("mobilenetv2", (8, 3, 160, 160)),
    Case("efficientnet_b0", (1, 3, 224, 224)),
    Case("convnext_tiny", (1, 3, 224, 224)),
    Case("whisper_tiny", (1, 80, 3000)),
)


def build(case: Case) -> tuple[Any, tuple[Any, ...]]:
    """A model that returns one tensor, and its inputs."""
    import torch
    import transformers

    class Encoder(torch.nn.Module):
        def __init__(self, model: Any) -> None:
            super().__init__()
            self.model = model.encoder if case.model.startswith("whisper") else model

        def forward(self, *inputs: Any) -> Any:
            return self.model(*inputs)[0]

    torch.manual_seed(0)
    if len(case.shape) == 2:
        sentences, tokens = case.shape
        lengths = tokens - torch.arange(sentences) % (tokens // 2)
        inputs: tuple[Any, ...] = torch.randint(1000, case.shape), (torch.arange(tokens) < lengths[:, None]).long()
    else:
        inputs = (torch.randn(case.shape),)
    name, options = MODELS[case.model]
    model = Encoder(getattr(transformers, f"{name}Model")(getattr(transformers, f"{name}Config")(**options)))
    # As they are made, batch norms let the activations vanish into subnormal numbers, which are slow.
    if norms := [each for each in model.modules() if isinstance(each, torch.nn.BatchNorm2d)]:
        for each in norms:
            each.momentum = None
            torch.nn.init.uniform_(each.weight, 0.25, 0.75)
        with torch.no_grad():
            model(torch.randn(2, *case.shape[1:]))
    return model.eval(), inputs


def write_files(case: Case, folder: Path) -> None:
    """PyTorch's trace as ONNX, whose fixed shapes let the engines fold the most, and as Rushlight freezes it."""
    import numpy as np
    import torch

    import rushlight

    warnings.simplefilter("ignore")
    model, inputs = build(case)
    with torch.no_grad():
        torch.jit.trace(model, inputs, check_trace=False).save(folder / "traced.pt")
        torch.onnx.export(model, inputs, folder / "model.onnx", opset_version=20, dynamo=False)
        np.savez(folder / "inputs.npz", *(each.numpy() for each in inputs))
        np.save(folder / "expected.npy", model(*inputs).numpy())
    rushlight.jit.freeze(rushlight.jit.load(folder / "traced.pt")).save(folder / "frozen.pt")
    (folder / "traced.pt").unlink()
