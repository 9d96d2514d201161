"""`utils.tensorboard` loses no event, whoever shares the folder and however the program ends."""

import io
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader
from tensorboardX.record_writer import REGISTERED_FACTORIES

from rushlight.utils.tensorboard import FileWriter, SummaryWriter, _event_file


def events(folder):
    return [event for path in sorted(folder.rglob("events*")) for event in LegacyEventFileLoader(str(path)).Load()]


def steps(folder, tag="x"):
    return sorted(event.step for event in events(folder) for value in event.summary.value if value.tag == tag)


LOGS = {
    "scalar": lambda writer, step: writer.add_scalar("x", 1, step),
    "scalars": lambda writer, step: writer.add_scalars("x", {"a": 1}, step),
    "hparams": lambda writer, step: writer.add_hparams({"lr": 1}, {"x": 1}, run_name="run", global_step=step),
}


@pytest.mark.parametrize("kind", LOGS)
def test_writers_in_threads_share_a_folder(kind, tmp_path):
    shared = SummaryWriter(tmp_path / "new")

    def log(step):
        writer = shared if step % 2 else SummaryWriter(tmp_path / "new")
        LOGS[kind](writer, step)
        writer.close()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(log, range(24)))
    assert steps(tmp_path) == list(range(24))


def test_writers_that_would_choose_one_name(tmp_path, monkeypatch):
    monkeypatch.setattr(_event_file.time, "time", lambda: 1e9)
    monkeypatch.setattr(_event_file, "_numbers", iter([0, 0, 1]))
    for step in range(2):
        SummaryWriter(tmp_path, filename_suffix=".end").add_scalar("x", 1, step)
    assert steps(tmp_path) == [0, 1] and len(list(tmp_path.glob("*.end"))) == 2


def test_flush_leaves_nothing_waiting_and_close_nothing_open(tmp_path):
    before = len(os.listdir("/dev/fd"))
    writer = SummaryWriter(tmp_path, max_queue=1000)
    for step in range(200):
        LOGS["scalars" if step % 2 else "scalar"](writer, step)
    writer.flush()
    assert steps(tmp_path) == list(range(200))
    writer.close()
    assert len(os.listdir("/dev/fd")) <= before


def test_only_the_first_opening_purges(tmp_path):
    writer = SummaryWriter(tmp_path, purge_step=3)
    for step in 3, 4:
        writer.add_scalar("x", 1, step)
        writer.close()
    assert [event.step for event in events(tmp_path) if event.HasField("session_log")] == [3]
    assert steps(tmp_path) == [3, 4]


def test_a_closed_file_writer_goes_on(tmp_path):
    writer = FileWriter(log_dir=tmp_path)
    writer.close()
    writer.add_summary({"value": [{"tag": "x", "simple_value": 1}]}, 5)
    assert steps(tmp_path) == [5]


def test_a_remote_store_has_the_events_after_a_flush(tmp_path, monkeypatch):
    class Store(io.BytesIO):
        directory_check = staticmethod(lambda path: None)
        open = staticmethod(lambda path: Store())

        def flush(self):
            (tmp_path / "events").write_bytes(self.getvalue())

    monkeypatch.setitem(REGISTERED_FACTORIES, "store", Store)
    writer = SummaryWriter("store://logs")
    writer.add_scalar("x", 1, 7)
    writer.flush()
    assert steps(tmp_path) == [7]


def test_processes_that_never_close(tmp_path):
    program = """
import atexit, os, sys
atexit.register(lambda: writer.add_scalar("x", 1, 400))
from rushlight.utils.tensorboard import SummaryWriter
writer = SummaryWriter(sys.argv[1])
for child in range(4):
    if not os.fork():
        own = writer if child % 2 else SummaryWriter(sys.argv[1])
        for step in range(child, 400, 4): own.add_scalar("x", 1, step)
        os._exit(0)
for child in range(4): os.wait()
"""
    subprocess.run([sys.executable, "-c", program, tmp_path], check=True)
    assert steps(tmp_path) == list(range(401))
