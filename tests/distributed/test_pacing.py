"""When a waiting rank sleeps, on a clock that the test moves."""

from collections import deque

import pytest

from rushlight.distributed import _pacing


class Clock:
    now = slept = 0.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds
        self.slept += seconds


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(_pacing, "time", clock := Clock())
    monkeypatch.setattr(_pacing, "_losses", deque([-1.0]))
    return clock


def wait(pacer, clock, seconds, between_slow_polls):
    """The share of the time that is spent asleep."""
    start = last_slow = clock.now
    clock.slept = 0.0
    while clock.now - start < seconds:
        clock.now += 2e-5
        if is_slow := clock.now - last_slow > between_slow_polls:
            last_slow = clock.now
        pacer.pause(False, is_slow)
    return clock.slept / (clock.now - start)


def test_stray_slow_polls_do_not_keep_a_rank_awake(clock):
    assert wait(_pacing.Pacer(), clock, 1, 0.015) > 0.9


def test_polls_that_are_slow_after_a_sleep_do_not_keep_a_rank_awake(clock):
    pacer, slept_before = _pacing.Pacer(), 0.0
    while clock.now < 1:
        clock.now += 2e-5
        is_cold, slept_before = clock.slept > slept_before, clock.slept
        pacer.pause(False, is_cold)
    assert clock.slept > 0.9


def test_a_stream_of_data_wakes_a_rank_that_has_waited_long(clock):
    pacer = _pacing.Pacer()
    assert wait(pacer, clock, 60, 60) > 0.9
    wait(pacer, clock, 0.001, 0)
    assert wait(pacer, clock, 0.1, 0.001) == 0


@pytest.mark.parametrize(("nbytes", "awake"), [(0, 0), (10**8, 1)])
def test_a_rank_stays_awake_for_as_long_as_its_bytes_may_take(clock, nbytes, awake):
    pacer, beats = _pacing.Pacer(), _pacing.heartbeat(nbytes)
    while not clock.slept:
        clock.now += 2e-5
        has_moved = next(beats)
        pacer.pause(has_moved, has_moved)
    assert clock.now == pytest.approx(awake + 0.01, abs=0.005)
