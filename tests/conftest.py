import multiprocessing
import os
import signal

import pytest
import torch

from rushlight import _core

# Outside `./dev gpu` the tests expect no GPU, whatever the machine has.
if os.environ.get("RUSHLIGHT_GPU") != "1":
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
# Where the processor has instructions for float16, the oracle's convolutions in that dtype can crash.
os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2"
# ONNX Runtime reports its use over the network, unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# The tests give lambdas to workers, which needs `fork`. From Python 3.14 on that is not the default.
multiprocessing.set_start_method("fork")
# A shell's background job starts with Ctrl-C ignored, and would pass that on to the tests of interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)
# The oracle's idle threads spin, which slows everything beside them.
torch.set_num_threads(1)


@pytest.fixture
def defers_small_tensors():
    """Has `compile` fuse kernels on any number of elements."""
    before = _core.swap_fewest_deferred(1)
    yield
    _core.swap_fewest_deferred(before)
