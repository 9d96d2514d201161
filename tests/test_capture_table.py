"""Every row of the table of samples is captured, and its graph gives the same for other values and sizes."""

import pytest

import rushlight
from rushlight._graph.capture.capture import CaptureError
from tests.capturing import REFUSED, all_dynamic, samples_of, seeded
from tests.test_operators import during, every_row

pytestmark = pytest.mark.filterwarnings("ignore")
# The graphs of these serve only some sizes, and raise at others.
NARROW = {
    **dict.fromkeys(("chunk", "split", "split_copy", "unbind", "unbind_copy"), "a node stands for each piece"),
    **dict.fromkeys(("pca_lowrank", "svd_lowrank"), "the method depends on which side is longer"),
    "histogramdd": "each column has its own bins",
    "nn.functional.embedding": "a negative padding_idx counts from the end",
    "nn.functional.linear_cross_entropy": "its chunks are a loop",
    "Tensor.dim_order": "it compares strides",
}


@every_row
def test_the_graph_gives_what_the_call_does(row):
    for sample in samples_of(row):
        with during(row, sample.case, sample.dtype):
            if row.name in REFUSED:
                with pytest.raises((CaptureError, TypeError), match="export"):
                    rushlight.export.export(sample.module, sample.example)
                continue
            program = rushlight.export.export(sample.module, sample.example, dynamic_shapes=all_dynamic(sample.example))
            assert all(node.op != "call_function" or is_stored(node.target) for node in program.graph.nodes)
            graph = program.module()
            sample.check(graph, sample.others)
            for inputs in sample.larger:
                if row.name not in NARROW or serves(graph, inputs):
                    sample.check(graph, inputs)


def is_stored(target):
    return getattr(target, "namespace", None) == "aten" or target.__module__ in ("_operator", "math", "rushlight")


def serves(graph, inputs):
    try:
        seeded(graph, inputs)
    except (RuntimeError, AssertionError, ValueError):
        return False
    return True
