"""Summaries, what a notebook shows, the drawings, and the page that describes them."""

import os
import re
import shutil
import subprocess
import sys
from math import inf, nan
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import rushlight as torch
from rushlight import nn
from rushlight.debug import draw_graph, draw_storage, summary

from .pages import DOCS, run_page
from .table import ALL

HAS_GRAPHVIZ = bool(shutil.which("dot"))


def texts(markup):
    return [each.text for each in ElementTree.fromstring(markup).iter() if each.tag.endswith("text")]


def test_importing_the_package_loads_none_of_this():
    probe = "import sys, rushlight; print([n for n in sys.modules if n.endswith(('.debug', 'profiler', '_watching'))])"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True) == "[]\n"


@pytest.mark.parametrize(
    "tensor, expected",
    [
        (torch.tensor([1, nan, 4, -inf, inf, inf]), "float32[6]: 1 to 4, mean 2.5, 1 NaN, 2 +inf, 1 -inf, 24 B"),
        (torch.full((2, 2), nan), "float32[2, 2]: 4 NaN, 16 B"),
        (torch.tensor([0, -inf]), "float32[2]: 0 where finite, no NaN, 1 -inf, 8 B"),
        (torch.tensor(2.5, requires_grad=True), "float32[]: 2.5, no NaN, 4 B, requires grad"),
        (torch.ones(512, requires_grad=True) * 2, "float32[512]: all 2, no NaN, 2 KiB, MulBackward0"),
        (torch.empty(0, 3), "float32[0, 3]: 0 B"),
        (torch.empty(1, 3).expand(0, 3), "float32[0, 3]: 0 B (storage 12 B)"),
        (torch.empty(2**40, device="meta"), "float32[1099511627776] on meta: 4 TiB"),
        (torch.tensor([True, False]).expand(3, 2), "bool[3, 2]: 3 true, 6 B (storage 2 B)"),
        (torch.tensor([3 + 4j, 1j, nan]), "complex64[3]: magnitude 1 to 5, mean 3, 1 NaN, 24 B"),
        (torch.tensor([2**63 - 1, 2**63 - 3]), f"int64[2]: {2**63 - 3} to {2**63 - 1}, mean 9.223e+18, 16 B"),
        (torch.tensor([0, 2**64 - 1], dtype=torch.uint64), f"uint64[2]: 0 to {2**64 - 1}, mean 9.223e+18, 16 B"),
        (torch.tensor([6e4, 5e4]).half(), "float16[2]: 4.998e+04 to 6e+04, mean 5.499e+04, no NaN, 4 B"),
        (
            torch.tensor([1.5e308, 1.7e308], dtype=float),
            "float64[2]: 1.5e+308 to 1.7e+308, mean 1.6e+308, no NaN, 16 B",
        ),
        (torch.tensor([-1.7e308, 1.7e308], dtype=float), "float64[2]: -1.7e+308 to 1.7e+308, mean 0, no NaN, 16 B"),
        (torch.tensor([1, nan]).expand(2**40, 2), f"float32[{2**40}, 2]: 1 where finite, {2**40:,} NaN, 8 TiB (st"),
        (torch.quantize_per_tensor(torch.tensor([0.5, 1]), 0.5, 0, torch.qint8), "qint8[2]: 0.5 to 1, mean 0.75, 2 B"),
        (torch.arange(3).as_subclass(type("Sub", (torch.Tensor,), {})), "int64[3]: 0 to 2, mean 1, 24 B"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_summaries(tensor, expected):
    assert summary(tensor).startswith(expected) if expected.endswith("(st") else summary(tensor) == expected
    if tensor.numel() > 1:
        assert ElementTree.fromstring(tensor._repr_html_())[0].text == summary(tensor)
    ElementTree.fromstring(draw_storage(tensor).svg())


@pytest.mark.parametrize("dtype", [*ALL[1:], "uint16", "uint32", "uint64", "complex32"])
def test_every_dtype(dtype):
    tensor = torch.tensor([[0, 1], [2, 5]]).to(getattr(torch, dtype)).t()
    assert re.match(rf"{dtype}\[2, 2\]: (magnitude )?0 to 5, mean 2, ", summary(tensor))
    assert texts(tensor._repr_html_()) == ["0", "5"] and "0 2\n    1 3" in str(draw_storage(tensor))


def test_a_large_tensor_is_read_in_pieces_and_a_huge_one_is_sampled():
    large = torch.arange(3_000_000.0).view(3, 1000, 1000).permute(1, 2, 0)
    large[5, 5, 2] = nan
    assert summary(large).startswith("float32[1000, 1000, 3]: 0 to 3e+06, mean 1.5e+06, 1 NaN")
    huge = torch.arange(2.0**21).unfold(0, 2**20, 1)
    low, high, mean = re.search(r"in a sample of 65,536: (\S+) to (\S+), mean (\S+),", huge._repr_html_()).groups()
    assert float(low) < 2**16 and float(high) > 2**21 - 2**16 and float(mean) == pytest.approx(2**20, rel=0.01)


def test_looking_leaves_no_trace():
    x = torch.randn(300, 300, requires_grad=True)
    state, printed = torch.get_rng_state(), repr(x)
    with torch.profiler.profile() as watching:
        summary(x), draw_storage(x)
    x._repr_html_()
    assert state.equal(torch.get_rng_state()) and x._version == 0 and repr(x) == printed and not watching.events()


def test_under_vmap_the_whole_batch_is_summarised():
    found = []
    torch.vmap(lambda row: found.append(summary(row)) or row)(torch.arange(6).view(2, 3))
    assert found == ["int64[3], over a batch [2, 3]: 0 to 5, mean 2.5, 48 B"]


def test_a_notebook_gets_the_histogram_and_the_printed_form():
    page = ElementTree.fromstring(torch.tensor([0, 0, 0, 0, 1, 3, 3])._repr_html_())
    assert re.findall(r"v-([\d.]+)", page[1][0].get("d")) == ["40.0", "10.0", "0.0", "20.0"]
    y = nn.Parameter(torch.ones(2)) * 2
    assert ElementTree.fromstring(y._repr_html_())[-1].text == repr(y) == "tensor([2., 2.], grad_fn=<MulBackward0>)"
    assert torch.tensor(1.0)._repr_html_() is torch.empty(0)._repr_html_() is None
    assert nn.parameter.UninitializedParameter()._repr_html_() is None


def cells_shown(tensor):
    return [[int(each) for each in line.split()] for line in str(draw_storage(tensor)).splitlines()[4:]]


def test_the_cells_shown_are_those_read():
    x = torch.arange(24).view(4, 6)
    for view in x, x.t(), x[1:, ::2], x[2].expand(3, 6), x.view(3, 8), x[:, 1].unfold(0, 2, 1), x.diagonal()[None]:
        assert cells_shown(view) == view.tolist()
    assert cells_shown(x.t().contiguous()) == x.view(6, 4).tolist()
    assert cells_shown(torch.from_numpy(np.arange(4)[::-1])) == [[3, 2, 1, 0]]
    picture = ElementTree.fromstring(draw_storage(x[1, 1::2]).svg())
    bar = [each.get("fill") for each in picture.iter() if each.get("height") == "7"]
    assert [cell for cell, colour in enumerate(bar) if colour != bar[0]] == [7, 9, 11]


def test_tensors_are_grouped_by_their_memory():
    x, array = torch.zeros(2, 3), np.zeros(2)
    drawing = draw_storage(x, x.view(torch.uint8), x.t().reshape(6), a=torch.from_numpy(array), b=torch.asarray(array))
    assert [line for line in str(drawing).splitlines() if line.startswith("Storage")] == [
        "Storage 1: uint8[24], shared by 2 tensors",
        "Storage 2: float32[6]",
        "Storage 3: float64[2], shared by 2 tensors",
    ]
    assert "<b> & c" in texts(draw_storage(**{"<b> & c": x}).svg())
    assert len(draw_storage(torch.empty(99, 99, 9999, 9999, device="meta").transpose(0, 3)).svg()) < 40_000


def test_a_graph_shows_names_shapes_and_saved_tensors():
    model = nn.Sequential(nn.Linear(4, 8), nn.Linear(8, 3))
    loss = model(torch.ones(2, 4)).chunk(2)[1].sum()
    dot = str(draw_graph({"<loss>": loss}, model))
    for part in "&lt;loss&gt;", "0.weight", "float32[8, 4]", "saved 1.weight", "saved float32[2, 8]", '[label=" 1"]':
        assert part in dot
    assert dot.count("AddmmBackward0") == 2 and dot.count("->") == 8
    loss.backward()
    assert "freed" in str(draw_graph(loss))


def test_a_deep_graph():
    x = torch.ones(1, requires_grad=True)
    for _ in range(3000):
        x = x + x
    assert str(draw_graph(x, max_nodes=9999)).count("AddBackward0") == 3000
    cut = str(draw_graph(x, max_nodes=7))
    assert cut.count("AddBackward0") == 7 and "earlier steps" in cut


@pytest.mark.skipif(not HAS_GRAPHVIZ, reason="Graphviz is not installed")
def test_graphviz_takes_any_name():
    x = torch.ones(1, requires_grad=True)
    assert {"a\"<&>' é", "ExpBackward0"} <= {*texts(draw_graph([x.exp(), x], {"a\"<&>' é": x}).svg())}


def test_errors(monkeypatch, tmp_path):
    drawing = draw_graph(torch.ones(1, requires_grad=True))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(RuntimeError, match="needs Graphviz"):
        drawing.save(tmp_path / "graph.svg")
    with pytest.raises(ValueError, match=r"must end in \.svg"):
        drawing.save(tmp_path / "graph.png")
    drawing.save(tmp_path / "graph.dot")
    assert [each.read_text()[:7] for each in tmp_path.iterdir()] == ["digraph"]
    with pytest.raises(ValueError, match="requires gradients"):
        draw_graph(torch.ones(1))
    for function in summary, draw_storage:
        with pytest.raises(TypeError, match="expected a tensor, got list"):
            function([1])


def test_the_page(tmp_path, monkeypatch):
    """RUSHLIGHT_REDRAW=1 replaces the page's pictures."""
    monkeypatch.chdir(tmp_path)
    if not HAS_GRAPHVIZ:
        monkeypatch.setattr("rushlight.debug._graph._render", str)
    names = run_page((DOCS / "inspecting.md").read_text())
    (tmp_path / "histogram.svg").write_text(re.search("<svg.*</svg>", names["weights"]._repr_html_())[0] + "\n")
    for name in ["histogram.svg", "views.svg"] + ["graph.svg"] * HAS_GRAPHVIZ:
        if os.environ.get("RUSHLIGHT_REDRAW"):
            shutil.copy(name, DOCS / "inspecting")
        # Where Graphviz puts things depends on its version and on the fonts.
        assert sorted(texts(Path(name).read_text())) == sorted(texts((DOCS / "inspecting" / name).read_text()))
