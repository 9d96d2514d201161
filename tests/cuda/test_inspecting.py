"""The profiler, summaries and the search for NaN, on a GPU."""

import json

import pytest

import rushlight as torch
from rushlight import debug
from tests.test_profiler import assert_is_a_trace, by_key


def test_the_profiler_times_the_gpu_and_counts_its_memory(tmp_path, defers_small_tensors):
    x = torch.ones(128, 128, device="cuda", requires_grad=True)
    with torch.profiler.profile(profile_memory=True) as finished, torch.profiler.record_function("step"):
        torch.compile(lambda y: (y * 2).exp())(x.neg()).sum().backward()
    rows = by_key(finished)
    assert (rows["aten::neg"].device_memory_usage, rows["aten::neg"].cpu_memory_usage) == (x.nbytes, 0)
    assert rows["step"].device_time_total > rows["aten::neg"].device_time_total > 0
    assert rows["aten::exp"].device_time_total == 0 < rows["compile::fused_kernels"].device_time_total
    assert sum(row.self_device_time_total for row in rows.values()) == pytest.approx(rows["step"].device_time_total)
    assert "Self CUDA time total" in finished.key_averages().table(sort_by="cuda_time_total")
    finished.export_chrome_trace(tmp_path / "trace.json")
    trace = json.loads((tmp_path / "trace.json").read_text())
    assert_is_a_trace(trace)
    assert "aten::neg" in [each["name"] for each in trace["traceEvents"] if each.get("cat") == "gpu_op"]


def test_summaries_and_faults():
    x = torch.tensor([-1, 3, torch.inf], device="cuda")
    assert debug.summary(x) == "float32[3] on cuda:0: -1 to 3, mean 1, no NaN, 1 +inf, 12 B"
    assert x._repr_html_().count("v-40.0") == 2 and "-1   3 inf" in str(debug.draw_storage(x))
    with pytest.raises(debug.NonFiniteError, match=r"sqrt\(\) made NaN"), debug.stop_at_nan():
        x.sqrt()
