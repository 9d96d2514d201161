"""`profiler` and `autograd.profiler`."""

import gzip
import itertools
import json
import sys
import threading
import time

import pytest
import torch as pytorch

import rushlight as torch
from rushlight import _core, nn
from rushlight._dispatch import callbacks as _hooks
from rushlight.profiler import ProfilerActivity, profile, record_function, schedule

pytestmark = pytest.mark.filterwarnings("ignore:.*(warmup|clears events)")


@pytest.fixture(autouse=True)
def nothing_is_left_on():
    yield
    assert not _hooks.watchers and _core.thread_state.modes is None


def by_key(finished, **grouping):
    return {row.key: row for row in finished.key_averages(**grouping)}


def trained(library, **options):
    model = library.nn.Sequential(library.nn.Conv2d(2, 4, 3), library.nn.Flatten(), library.nn.Linear(64, 8))
    optimizer, x = library.optim.SGD(model.parameters()), library.randn(5, 2, 6, 6)
    with library.profiler.profile(**options) as finished, library.profiler.record_function("step"):
        model(x).relu().sum().backward()
        optimizer.step()
    return finished


def test_rows_have_pytorchs_names_counts_shapes_and_flops():
    ours, theirs = (trained(library, record_shapes=True, with_flops=True) for library in (torch, pytorch))
    mine, expected = (by_key(each, group_by_input_shape=True) for each in (ours, theirs))
    for key in "step", "aten::linear", "aten::relu", "AddmmBackward0", "ReluBackward0", "Optimizer.step#SGD.step":
        assert (mine[key].count, mine[key].input_shapes) == (expected[key].count, list(expected[key].input_shapes))
    assert mine["aten::conv2d"].flops == expected["aten::conv2d"].flops
    assert mine["aten::linear"].flops == expected["aten::addmm"].flops
    assert by_key(ours)["AccumulateGrad"].count == 4
    assert ours.key_averages().total_average().flops == mine["aten::conv2d"].flops + mine["aten::linear"].flops


def test_self_times_add_up_to_the_whole():
    with profile() as finished, record_function("outer"):
        with record_function("sleep"):
            time.sleep(0.01)
        torch.hstack([torch.ones(2)] * 2)
    rows, (outer, *_) = by_key(finished), finished.events()
    assert rows["sleep"].self_cpu_time_total >= 10_000
    assert rows["outer"].self_cpu_time_total <= rows["outer"].cpu_time_total - 10_000
    assert finished.key_averages().self_cpu_time_total == pytest.approx(outer.time_range.elapsed_us(), abs=0.01)
    assert [each.name for each in outer.cpu_children] == ["sleep", "aten::ones", "aten::hstack"]
    assert "aten::cat" in [each.name for each in outer.cpu_children[2].cpu_children]
    assert rows["aten::ones"].cpu_time_total_str.endswith("s") and rows["aten::ones"].self_cuda_time_total == 0


@pytest.mark.parametrize("count", [10, 10_000])
def test_memory_is_what_was_allocated_less_what_was_freed(count):
    with profile(profile_memory=True) as finished, record_function("all"):
        x = torch.ones(count)
        kept = x.double().exp_()[1:]
        x.resize_(3 * count)
        del x
    rows = by_key(finished)
    used = [rows[f"aten::{name}"].cpu_memory_usage / count for name in ("ones", "double", "exp_", "getitem", "resize_")]
    assert used == [4, 8, 0, 0, 8] and rows["all"].cpu_memory_usage == kept.untyped_storage().nbytes()
    assert rows["all"].self_cpu_memory_usage == -12 * count


def test_the_table():
    finished = trained(torch, record_shapes=True, profile_memory=True, with_flops=True, with_stack=True)
    rows = finished.key_averages()
    _, heading, _, *body, _, total = rows.table(sort_by="cpu_time_total", row_limit=3).splitlines()
    for name in "Name", "Self CPU %", "CPU total", "CPU time avg", "Self CPU Mem", "# of Calls", "Total KFLOPs":
        assert name in heading
    assert len(body) == 3 and body[0].split()[0] == "step" and "100.00%" in body[0]
    assert total.startswith("Self CPU time total: ") and "Input Shapes" not in heading
    assert len(rows.table(row_limit=-1).splitlines()) == len(rows) + 5
    assert len(rows.table(top_level_events_only=True, header="Title").splitlines()) == 7
    assert "us " not in rows.table(time_unit="ms") and "Optim..." in rows.table(max_name_column_width=8)
    grouped = finished.key_averages(True, 1).table(sort_by="self_cuda_time_total")
    assert "[[5, 64], [8, 64], [8]]" in grouped and "): trained" in grouped
    with pytest.raises(AttributeError):
        rows.table(sort_by="size")
    with pytest.raises(ValueError, match="time_unit"):
        rows.table(time_unit="h")


def test_stacks(tmp_path):
    with profile(with_stack=True) as finished:
        _, line = torch.ones(1), sys._getframe().f_lineno
        torch.ones(1)
    assert finished.events()[0].stack[0] == f"{__file__}({line}): test_stacks"
    assert len(finished.key_averages()) == 1 and len(finished.key_averages(group_by_stack_n=1)) == 2
    finished.export_stacks(tmp_path / "stacks")
    calls, microseconds = (tmp_path / "stacks").read_text().splitlines()[0].split()
    assert calls.endswith(f"({line}):_test_stacks;aten::ones") and microseconds.isdigit()


def test_schedules_are_pytorchs():
    names = "wait", "warmup", "active", "repeat", "skip_first", "skip_first_wait"
    for counts in itertools.product((0, 2), (0, 1), (1, 3), (0, 2), (0, 3), (0, 1)):
        ours, theirs = (each.profiler.schedule(**dict(zip(names, counts, strict=True))) for each in (torch, pytorch))
        assert [ours(step).name for step in range(20)] == [theirs(step).name for step in range(20)]


@pytest.mark.parametrize("wait, warmup, accumulates", [(1, 1, False), (0, 0, False), (0, 1, True)])
def test_cycles_are_handed_over_as_in_pytorch(wait, warmup, accumulates):
    def cycles(library):
        found, x = [], library.ones(1)

        def note(finished):
            found.append((finished.step_num, {key: row.count for key, row in by_key(finished).items()}))

        steps = library.profiler.schedule(wait=wait, warmup=warmup, active=2)
        with library.profiler.profile(schedule=steps, on_trace_ready=note, acc_events=accumulates) as running:
            for _ in range(7):
                x.neg()
                running.step()
        return found

    assert cycles(torch) == cycles(pytorch)


def assert_is_a_trace(trace):
    """What the Trace Event Format asks of each kind of record. Slices of one thread must nest."""
    ends = {}
    for record in trace["traceEvents"]:
        assert [type(record[key]) for key in ("name", "pid", "tid", "args")] == [str, int, int, dict]
        if record["ph"] == "X":
            start, end = round(record["ts"] * 1000), round(record["ts"] * 1000) + round(record["dur"] * 1000)
            around = ends[record["tid"]] = [each for each in ends.get(record["tid"], []) if each > start]
            assert start <= end <= min(around, default=end)
            around.append(end)
        elif record["ph"] == "C":
            assert record["ts"] >= 0 and all(type(each) is int for each in record["args"].values())
        else:
            assert record["ph"] == "M" and record["name"] in ("process_name", "thread_name") and record["args"]["name"]


def test_traces(tmp_path):
    handler = torch.profiler.tensorboard_trace_handler(tmp_path / "new", "worker", use_gzip=True)
    finished = trained(torch, record_shapes=True, profile_memory=True, on_trace_ready=handler)
    finished.add_metadata_json("run", '{"seed": 1}')
    finished.export_chrome_trace(tmp_path / "trace.json")
    trace = json.loads((tmp_path / "trace.json").read_text())
    [packed] = (tmp_path / "new").glob("worker.*.pt.trace.json.gz")
    assert json.loads(gzip.decompress(packed.read_bytes()))["traceEvents"] == trace["traceEvents"]
    assert_is_a_trace(trace)
    slices = [each for each in trace["traceEvents"] if each["ph"] == "X"]
    assert [each["name"] for each in slices] == [each.name for each in finished.events()] and trace["run"] == {
        "seed": 1
    }
    assert slices[1]["args"]["Input Dims"][0] == [5, 2, 6, 6] and slices[1]["args"]["CPU bytes"] >= 5 * 64 * 4
    assert any(each["name"] == "CPU memory" for each in trace["traceEvents"])


def test_blocks_that_straddle_a_step_or_raise_still_nest(tmp_path):
    @record_function('say "hi"')
    def failing():
        torch.ones(2).view(3)

    with record_function("before"), profile(schedule=schedule(wait=0, warmup=0, active=9)) as running:
        for _ in range(2):
            with record_function("body"):
                with pytest.raises(RuntimeError, match=r"^view\(\): "):
                    failing()
                running.step()
    counts = {key: row.count for key, row in by_key(running).items()}
    assert counts == {"ProfilerStep*": 3, "body": 2, 'say "hi"': 2, "aten::ones": 2, "aten::view": 2}
    running.export_chrome_trace(tmp_path / "trace.json")
    assert_is_a_trace(json.loads((tmp_path / "trace.json").read_text()))


def test_profiling_changes_no_result(defers_small_tensors):
    def program():
        torch.manual_seed(0)
        layer, x = nn.TransformerEncoderLayer(8, 2, 16), torch.randn(3, 2, 8)
        with torch.autocast("cpu"):
            short = torch.utils.checkpoint.checkpoint(layer, x, use_reentrant=False)
        torch.compile(lambda y: (y * 2).tanh())(short).sum().backward()
        dropped = torch.vmap(nn.Dropout(), randomness="different")(x[:1].expand(3, 2, 8))
        with torch.no_grad():
            return short, layer(x), layer.linear1.weight.grad, dropped

    with profile(record_shapes=True) as finished:
        watched = program()
    assert all(map(torch.equal, watched, program()))
    assert {"compile::fused_kernels", "aten::scaled_dot_product_attention"} <= by_key(finished).keys()


def test_each_call_counts_once_and_only_on_its_own_thread():
    class Twice(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x + x)
        backward = staticmethod(lambda ctx, grad: 2 * grad)

    x, sub = torch.ones((), requires_grad=True), torch.ones(2).as_subclass(type("Sub", (torch.Tensor,), {}))
    thread = threading.Thread(target=record_function("other")(lambda: x.exp().backward()))
    with profile() as outer:
        thread.start()
        thread.join()
        sub.flatten()
        with profile() as inner:
            Twice.apply(x).backward()
    assert [each.name for each in inner.events()] == ["Twice", "aten::add", "TwiceBackward", "AccumulateGrad"]
    assert [each.name for each in outer.events()] == ["aten::flatten", *(each.name for each in inner.events())]


def test_starting_and_stopping_need_not_nest_with_autocast():
    running = profile()
    with torch.autocast("cpu"):
        running.start()
    assert (torch.eye(2) @ torch.eye(2)).dtype is torch.float32
    with torch.autocast("cpu"):
        running.stop()
        assert (torch.eye(2) @ torch.eye(2)).dtype is torch.bfloat16
    assert by_key(running)["aten::matmul"].count == 1


def test_the_older_interface():
    older = torch.autograd.profiler
    with older.profile(record_shapes=True) as finished, older.record_function("block"):
        torch.ones(2).neg()
    assert [each.name for each in finished.function_events] == ["block", "aten::ones", "aten::neg"]
    assert "aten::neg" in str(finished) and finished.self_cpu_time_total == pytest.approx(finished.events()[0].cpu_time)
    with older.profile(enabled=False) as absent:
        assert absent is None and not _hooks.watchers


def test_a_loop_too_short_for_its_schedule_gives_an_empty_table():
    with profile(schedule=schedule(wait=0, warmup=2, active=1)) as running:
        torch.ones(1)
        running.step()
    assert running.key_averages().table() == ""


def test_misuse():
    with pytest.warns(UserWarning, match="CUDA is not available"):
        running = profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA])
    with running:
        with pytest.raises(AssertionError, match="still running"):
            running.key_averages()
        with pytest.raises(RuntimeError, match="already running"):
            running.start()
    assert running.key_averages().table() == ""
    with pytest.raises(AssertionError, match="active must be"):
        schedule(wait=0, warmup=0, active=0)
    with pytest.raises(AssertionError, match="with_stack"):
        trained(torch).export_stacks("unwritten")
    with pytest.raises(NotImplementedError):
        profile(experimental_config=object())
