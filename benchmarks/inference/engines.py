"""Each engine at its best settings for the latency of a float32 model. They take and give NumPy's arrays."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

THREADS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


def _inputs(folder: Path) -> list[Any]:
    return list(np.load(folder / "inputs.npz").values())


def onnxruntime(folder: Path) -> Callable[[], Any]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(folder / "model.onnx", options, ["CPUExecutionProvider"])
    feed = dict(zip((each.name for each in session.get_inputs()), _inputs(folder), strict=True))
    return lambda: session.run(None, feed)[0]


def openvino(folder: Path) -> Callable[[], Any]:
    # Its converter, which is not needed, reports its own import over the network.
    sys.modules["openvino.tools.ovc"] = sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    options = {"INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": THREADS}
    request = openvino.Core().compile_model(folder / "model.onnx", "CPU", options).create_infer_request()
    inputs = _inputs(folder)
    return lambda: request.infer(inputs, share_inputs=True, share_outputs=True)[0]


def rushlight(folder: Path) -> Callable[[], Any]:
    import rushlight as torch

    model, inputs = torch.jit.load(folder / "frozen.pt"), _inputs(folder)
    return lambda: model(*map(torch.from_numpy, inputs)).numpy()


ENGINES = onnxruntime, openvino, rushlight
