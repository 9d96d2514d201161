"""Captures architectures at one size, and writes each in every format: `shipping FOLDER FORMATS NAME...`.

Beside the files go inputs of another size, and what the model itself makes of them.
"""

import sys
import traceback
import warnings
from pathlib import Path

import torch
from torch import nn
from torch.utils._pytree import tree_leaves

from . import test_vision  # noqa: F401  It makes torchvision importable.

# The inputs whose second dimension is a length, and those whose last two are an image's.
SEQUENCES = ("input_ids", "attention_mask", "decoder_input_ids", "input_values", "steps")


class Flat(nn.Module):
    """Takes a model's inputs in order, and gives the tensors of its output."""

    def __init__(self, model, names, **options):
        super().__init__()
        self.model, self.names, self.options = model, names, options

    def forward(self, *inputs):
        named = dict(zip(self.names, inputs, strict=True))
        output = self.model(**named, **self.options) if self.options else self.model(*inputs)
        return tuple(each for each in tree_leaves(output) if isinstance(each, torch.Tensor))


class Tagger(nn.Module):
    """A recurrent net with its state made in `forward`, as tutorials write it."""

    def __init__(self, kind, **settings):
        super().__init__()
        self.embedding, self.head = nn.Embedding(100, 8), nn.Linear(12 * (1 + settings["bidirectional"]), 5)
        self.recurrent = kind(8, 12, 2, batch_first=True, **settings)

    def forward(self, words):
        state = torch.zeros(2 * (1 + self.recurrent.bidirectional), words.size(0), 12)
        output, _ = self.recurrent(self.embedding(words), (state, state) if self.recurrent.mode == "LSTM" else state)
        return self.head(output).log_softmax(-1), output[:, -1]


def built(name):
    """The model, and its inputs by name."""
    family, kind = name.split(":")
    if family == "transformers":
        from .tiny_models import inputs_for, tiny_model

        inputs = inputs_for(model := tiny_model(kind))
        model.config.use_cache = False
        return Flat(model, list(inputs), return_dict=True), inputs
    if family == "recurrent":
        model = Tagger(getattr(nn, kind.removeprefix("Bi")), bidirectional=kind.startswith("Bi"))
        return Flat(model, ["steps"]), {"steps": torch.randint(100, (2, 7))}
    import timm
    import torchvision

    model = (
        timm.create_model(kind, num_classes=10)
        if family == "timm"
        else torchvision.models.get_model(kind, num_classes=10)
    )
    has_one_size = getattr(model, "pretrained_cfg", {}).get("fixed_input_size") or hasattr(model, "image_size")
    side = model.pretrained_cfg["input_size"][-1] if has_one_size and family == "timm" else 224 if has_one_size else 64
    with torch.no_grad():  # Fresh statistics let the signal fade to nothing, and with it any error.
        for each in model.modules():
            if isinstance(each, nn.BatchNorm2d):
                each.momentum = 1.0
        model(torch.randn(4, 3, side, side))
    key = "pixel_values" if has_one_size else "image"
    return Flat(model, [key]), {key: torch.randn(2, 3, side, side)}


def varying(name):
    return (0, 1) if name in SEQUENCES else (0, 2, 3) if name == "image" else (0,)


def resized(name, tensor):
    """One more sample, and half as long again."""
    for dim in varying(name):
        tensor = torch.cat([tensor, tensor.flip(dim).narrow(dim, 0, max(tensor.size(dim) // 2, 1))], dim)
    return tensor


def write(name, folder, formats):
    torch.manual_seed(0)
    model, named = built(name)
    example, others = tuple(named.values()), tuple(resized(*each) for each in named.items())
    dynamic = (tuple(dict.fromkeys(varying(each), torch.export.Dim.DYNAMIC) for each in named),)
    with torch.no_grad():
        torch.save((others, model.eval()(*others)), folder / f"{name}.expected")
    writers = {
        "pt2": lambda path: torch.export.save(torch.export.export(model, example, dynamic_shapes=dynamic), path),
        "pt": lambda path: torch.jit.trace(model, example, check_trace=False).save(path),
        "onnx": lambda path: torch.onnx.export(model, example, path, dynamic_shapes=dynamic, external_data=False),
    }
    for format in formats:
        try:
            writers[format](str(folder / f"{name}.{format}"))
        except Exception:
            (folder / f"{name}.{format}.error").write_text(traceback.format_exc())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    for each in sys.argv[3:]:
        write(each, Path(sys.argv[1]), sys.argv[2].split(","))
