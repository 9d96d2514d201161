"""The feature extractors of torchvision and timm, which trace a model with `fx`."""

import copy
import io
import warnings
from functools import partial

import pytest
import torch

from . import test_vision  # noqa: F401  It makes both packages importable.


def features(model, size, names_of, extract):
    """The names of its nodes, the extractor's code, and the values at three depths."""
    with warnings.catch_warnings(action="ignore"):  # Of nodes that exist only in training.
        training, evaluating = names_of(model.eval())
        extractor = extract(model, [evaluating[len(evaluating) * third // 3 - 1] for third in (1, 2, 3)])
    with torch.no_grad():
        values = extractor(torch.randn(2, 3, size, size))
    tensors = {name: each for name, each in values.items() if torch.is_tensor(each)}
    return training, evaluating, extractor.code, list(extractor.state_dict()), list(values), tensors


def of_torchvision(name, size):
    from torchvision.models import feature_extraction, get_model

    tools = feature_extraction.get_graph_node_names, feature_extraction.create_feature_extractor
    return features(get_model(name, num_classes=5), size, *tools)


def of_timm(name, size):
    from timm import create_model
    from timm.models import create_feature_extractor, get_graph_node_names

    return features(create_model(name, num_classes=5), size, get_graph_node_names, create_feature_extractor)


def timm_backbone():
    from timm import create_model

    backbone = create_model("test_resnet", features_only=True, feature_cls="fx", out_indices=(1, 3)).eval()
    return backbone(torch.randn(2, 3, 32, 32)), backbone.feature_info.channels()


def training_and_copies():
    from timm import create_model
    from timm.models import create_feature_extractor

    extractor = create_feature_extractor(create_model("test_efficientnet", drop_rate=0.5), ["blocks.1", "classifier"])
    images = torch.randn(4, 3, 32, 32)
    extractor.double()(images.double())["classifier"].square().sum().backward()
    torch.save(extractor.eval(), file := io.BytesIO())
    copies = copy.deepcopy(extractor), torch.load(io.BytesIO(file.getvalue()), weights_only=False)
    return extractor.conv_stem.weight.grad.float(), [each.float()(images) for each in (*copies, extractor)]


def modes_after_loading():
    from timm import create_model
    from timm.models import create_feature_extractor

    extractor = create_feature_extractor(create_model("test_efficientnet", drop_rate=0.5), ["classifier"])
    torch.save(extractor, file := io.BytesIO())
    loaded = torch.load(io.BytesIO(file.getvalue()), weights_only=False)
    return [each.train(mode).code for each in (extractor, loaded) for mode in (False, True)]


TORCHVISION = {"resnet18": 32, "mobilenet_v3_small": 32, "shufflenet_v2_x0_5": 32, "regnet_y_400mf": 32}
TIMM = {"test_vit": 160, "test_convnext": 32, "test_nfnet": 32, "test_byobnet": 32, "test_mambaout": 32}
SCENARIOS = {
    **{name: partial(of_torchvision, name, size) for name, size in TORCHVISION.items()},
    **{name: partial(of_timm, name, size) for name, size in TIMM.items()},
    **{each.__name__: each for each in (timm_backbone, training_and_copies, modes_after_loading)},
}


@pytest.mark.parametrize("name", [name for name in SCENARIOS if name != "modes_after_loading"])
def test_results_agree(name, agree):
    agree(name, slack=4)


def test_a_loaded_extractor_still_has_a_graph_for_each_mode(outcomes):
    evaluating, training, *loaded = outcomes["Rushlight"]["modes_after_loading"][0]
    assert evaluating != training and loaded == [evaluating, training]
