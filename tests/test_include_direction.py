"""The native code's includes point one way: down the layers, and never in a circle."""

import re
from graphlib import CycleError, TopologicalSorter
from pathlib import Path, PurePosixPath

import pytest

NATIVE = Path(__file__).parents[1] / "native"

# From the lowest up. "special" is `_devices/special`, and "." holds the file that assembles the module.
LAYERS = ["special", "python", "tensor", "cpu", "cpu/vector", "cuda", "fusion", "autograd", "dispatch", "."]
GENERATED = {"families.inc"}


def includes_in(source):
    return set(re.findall(r'^\s*#\s*include\s*"([^"]+)"', source, re.MULTILINE)) - GENERATED


def folder_of(file):
    return str(PurePosixPath(file).parent)


def faults(graph):
    found = [
        f"{file} has no layer" for file in sorted(set(graph).union(*graph.values())) if folder_of(file) not in LAYERS
    ]
    found = found or [
        f"{file} includes {header}, which is above it"
        for file, headers in graph.items()
        for header in sorted(headers)
        if LAYERS.index(folder_of(header)) > LAYERS.index(folder_of(file))
    ]
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        found.append(f"a circle: {' '.join(sorted(set(error.args[1])))}")
    return found


@pytest.fixture(scope="module")
def graph():
    sources = (path for path in NATIVE.rglob("*") if path.suffix in (".h", ".cpp"))
    return {path.relative_to(NATIVE).as_posix(): includes_in(path.read_text()) for path in sources}


def test_includes_point_down(graph):
    assert faults(graph) == []


def test_every_layer_is_in_use(graph):
    assert {folder_of(header) for headers in graph.values() for header in headers} | {"cuda", "."} == set(LAYERS)
    assert {folder_of(file) for file in graph} | {"special"} == set(LAYERS)


@pytest.mark.parametrize(
    ("file", "header", "fault"),
    [
        ("tensor/scalar.cpp", "cpu/loops.h", "tensor/scalar.cpp includes cpu/loops.h, which is above it"),
        ("cpu/sort.cpp", "cpu/vector/simd.h", "cpu/sort.cpp includes cpu/vector/simd.h, which is above it"),
        ("tensor/storage.h", "tensor/tensor.h", "a circle: tensor/storage.h tensor/tensor.h"),
        ("metal/launch.cpp", "tensor/tensor.h", "metal/launch.cpp has no layer"),
        ("tensor/views.cpp", "../cpu/plan.h", "../cpu/plan.h has no layer"),
    ],
)
def test_a_wrong_include_is_found(graph, file, header, fault):
    spoilt = graph | {file: graph.get(file, set()) | includes_in(f'#include "{header}"\n')}
    assert faults(spoilt) == [fault]
