"""A save to a path is atomic, and yet the path keeps all that programs and other users know it by."""

import errno
import fcntl
import gc
import io
import itertools
import os
import pickle
import resource
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import threading
import traceback
import weakref
from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest
import torch

import rushlight
from tests.test_checkpoints import FORMATS, saved

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="these use /proc and Linux's file attributes"),
    pytest.mark.filterwarnings("ignore:.*fork"),
]
AS_ROOT = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file to someone else")
NOBODY = 65534
FILE_CALLS = "open", "write", "flush", "fsync", "replace", "unlink", "link", "truncate", "pread", "fchmod"


def start(work):
    if not (child := os.fork()):
        try:
            work()
            os._exit(0)
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(1)
    return child


def status_of(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


@pytest.fixture
def path(tmp_path):
    """A checkpoint that holds "old". Saving and loading have imported what they need."""
    rushlight.save(rushlight.ones(1), tmp_path / "model.pt")
    rushlight.load(tmp_path / "model.pt")
    rushlight.save("old", tmp_path / "model.pt")
    return tmp_path / "model.pt"


@pytest.fixture
def public(path):
    """The same, where an ordinary user can reach it."""
    folder = Path(tempfile.mkdtemp(dir="/tmp"))
    yield Path(shutil.copy(path, folder))
    folder.chmod(0o700)
    shutil.rmtree(folder)


@pytest.fixture(params=["renamed", "named draft", "in place"])
def way(request, path, monkeypatch):
    """Each of the ways in which a save to `path` can go."""
    if request.param == "named draft":
        monkeypatch.delattr(os, "O_TMPFILE")
    with open(path if request.param == "in place" else os.devnull, "rb"):
        yield request.param


def as_ordinary_user(work):
    def run():
        if os.geteuid() == 0:
            os.setgid(NOBODY)
            os.setuid(NOBODY)
        work()

    assert status_of(start(run)) == 0


def before_call(number, action):
    """Do something before one of the calls into C that work on files. Only those can touch the disk."""
    calls = itertools.count()

    def watch(frame, event, function):
        if event == "c_call" and function.__name__ in FILE_CALLS and next(calls) == number:
            action()

    sys.setprofile(watch)


@FORMATS
@pytest.mark.parametrize("mode", ["rb", "r+b", "a+b"])
def test_an_open_handle_sees_each_save(mode, is_zip, path):
    with open(path, mode, buffering=0) as handle:
        for count in 5000, 3, 9000:
            rushlight.save(rushlight.arange(count), path, _use_new_zipfile_serialization=is_zip)
            handle.seek(0)
            assert handle.read() == path.read_bytes() == saved(rushlight.arange(count), is_zip=is_zip)
    assert os.listdir(path.parent) == [path.name]


def test_temporary_files_are_filled_by_this_process_or_a_child():
    program = "import sys, rushlight; rushlight.save(7, sys.argv[1])"
    with tempfile.NamedTemporaryFile() as file:
        rushlight.save(5, file.name)
        assert torch.load(file) == 5
        subprocess.run([sys.executable, "-c", program, file.name], check=True)
        assert rushlight.load(io.BytesIO(os.pread(file.fileno(), 1 << 20, 0))) == 7


@pytest.mark.parametrize("form", ["/proc/self/fd/{}", "/dev/fd/{}"])
def test_the_path_of_a_descriptor(form, path):
    with open(path, "rb") as handle:
        rushlight.save(5, form.format(handle.fileno()))
        assert rushlight.load(handle) == rushlight.load(path) == 5


def test_standard_output_and_named_pipes(path):
    command = [sys.executable, "-c", "import sys, rushlight; rushlight.save(5, sys.argv[1])"]
    with open(path, "w+b") as output:
        subprocess.run([*command, "/dev/stdout"], stdout=output, check=True)
        assert output.read() == subprocess.check_output([*command, "/dev/stdout"]) == saved(5)
    os.mkfifo(pipe := path.with_name("pipe"))
    with subprocess.Popen([*command, pipe]):
        assert pipe.read_bytes() == saved(5)


def test_hard_links_see_a_save(path):
    os.link(path, other := path.with_name("other"))
    rushlight.save(5, path)
    assert (torch.load(other), other.samefile(path)) == (5, True)


def test_mapped_tensors_keep_their_values(way, path):
    rushlight.save(rushlight.arange(50_000), path)
    mapped, raw = rushlight.load(path, mmap=True), rushlight.from_file(str(path), size=300_000, dtype=rushlight.uint8)
    mapped[1], array, raw_before = -1, mapped.numpy(), raw.clone()
    for value in mapped.flip(0), mapped, mapped[:2].clone():
        rushlight.save(value, path)
        assert rushlight.load(path).equal(value) and raw.equal(raw_before)
        assert array.tolist() == mapped.tolist() == [0, -1, *range(2, 50_000)]


def access_list(user):
    entries = (1, 6, -1), (2, 4, user), (4, 0, -1), (0x10, 4, -1), (0x20, 0, -1)
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


def test_the_mode_and_attributes_are_kept(way, path):
    def attributes():
        return path.stat().st_mode, {name: os.getxattr(path, name) for name in os.listxattr(path)}

    try:
        os.setxattr(path.parent, "system.posix_acl_default", access_list(4321))
        os.setxattr(path, "user.origin", b"run 7")
    except OSError:
        pytest.skip("this file system has no extended attributes")
    for change in lambda: path.chmod(0o604), lambda: os.setxattr(path, "system.posix_acl_access", access_list(1234)):
        change()
        before = attributes()
        rushlight.save(5, path)
        assert attributes() == before


@AS_ROOT
def test_the_owner_is_kept(way, path):
    os.chown(path, 1234, 4321)
    rushlight.save(5, path)
    assert (path.stat().st_uid, path.stat().st_gid, rushlight.load(path)) == (1234, 4321, 5)


@pytest.mark.parametrize(("folder", "file"), [(0o555, 0o666), (0o1777, 0o666), (0o777, 0o666), (0o555, 0o222)])
def test_any_writable_file_can_be_saved_to(folder, file, public):
    def work():
        with pytest.raises((pickle.PicklingError, AttributeError)):
            rushlight.save(lambda: None, public)
        rushlight.save(5, public)

    owner = public.stat().st_uid
    public.chmod(file)
    public.parent.chmod(folder)
    as_ordinary_user(work)
    public.chmod(0o600)
    assert (rushlight.load(public), public.stat().st_uid, os.listdir(public.parent)) == (5, owner, [public.name])


def test_a_file_that_is_a_mount_point_can_be_saved_to(path, monkeypatch):
    def busy(*paths):
        raise OSError(errno.EBUSY, os.strerror(errno.EBUSY))

    monkeypatch.setattr(os, "replace", busy)
    rushlight.save(rushlight.arange(3), path)
    assert (torch.load(path).tolist(), os.listdir(path.parent)) == ([0, 1, 2], [path.name])


@pytest.mark.parametrize("error", [RuntimeError, PermissionError])
def test_what_may_not_be_written_is_refused(error, public):
    def refused(target):
        with pytest.raises(error, match="Permission denied"):
            rushlight.save(5, target)

    public.chmod(0o444)
    for mode, target in (0o777, public), (0o555, public.with_name("new")):
        public.parent.chmod(mode)
        as_ordinary_user(lambda target=target: refused(target))
    assert (rushlight.load(public), os.listdir(public.parent)) == ("old", [public.name])


@pytest.mark.parametrize("name", ["n" * 255, "\N{GRINNING FACE}" * 63, os.fsdecode(b"\xff\n")])
def test_any_name_will_do(name, way, path):
    for value in 1, 2:
        rushlight.save(value, path.with_name(name))
        assert rushlight.load(path.with_name(name)) == value


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGINT], ids=["killed", "interrupted"])
@pytest.mark.parametrize("sizes", [(10, 3000), (3000, 10)], ids=["growing", "shrinking"])
def test_a_stopped_save_leaves_a_whole_checkpoint_and_no_lasting_litter(sizes, fate, way, path):
    old, new = (rushlight.arange(size) for size in sizes)
    outcomes = set()

    def save_until(last):
        before_call(last, lambda: os.kill(os.getpid(), fate))
        rushlight.save(new, path)

    for last in itertools.count():
        rushlight.save(old, path)
        assert (path.read_bytes(), os.listdir(path.parent)) == (saved(old), [path.name])
        status = status_of(start(lambda last=last: save_until(last)))
        outcomes.add(tuple(rushlight.load(path, mmap=last % 2 == 0).tolist()))
        if not status:
            break
    assert last > 5 and outcomes == {tuple(old.tolist()), tuple(new.tolist())}


def test_a_draft_is_removed_only_once_its_saver_is_dead(path, monkeypatch):
    def stall():
        os.fsync = lambda descriptor: os.kill(os.getpid(), signal.SIGSTOP)
        rushlight.save("stalled", path)

    monkeypatch.delattr(os, "O_TMPFILE")
    child = start(stall)
    try:
        os.waitpid(child, os.WUNTRACED)
        rushlight.save(1, path)
        assert len(os.listdir(path.parent)) == 2
    finally:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
    rushlight.save(2, path.with_name("other.pt"))
    assert sorted(os.listdir(path.parent)) == ["model.pt", "other.pt"]


def test_a_full_disk_leaves_the_old_file(way, path):
    new, before = rushlight.ones(5000), path.read_bytes()

    def work():
        for room in range(len(before), len(saved(new)), 997):
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, 1 << 20))
            with pytest.raises(OSError, match="File too large"):
                rushlight.save(new, path)
            assert (path.read_bytes(), os.listdir(path.parent)) == (before, [path.name])

    assert status_of(start(work)) == 0


def test_a_failure_half_way_through_leaves_the_old_file(way, path):
    before = path.read_bytes()
    with pytest.raises((NotImplementedError, RuntimeError), match="meta"):
        rushlight.save([rushlight.ones(5000), rushlight.UntypedStorage(9, device="meta")], path)
    assert (path.read_bytes(), os.listdir(path.parent)) == (before, [path.name])


def test_a_save_from_a_signal_handler_spares_the_one_that_it_interrupts(way, path):
    interruptions = []

    def save_inside():
        rushlight.save("inner", path)
        interruptions.append(rushlight.load(path))

    for last in itertools.count():
        before_call(last, save_inside)
        try:
            rushlight.save(rushlight.arange(3000), path)
        finally:
            sys.setprofile(None)
        assert path.read_bytes() in (saved("inner"), saved(rushlight.arange(3000)))
        if len(interruptions) == last:
            break
    assert last > 5 and set(interruptions) == {"inner"}


def test_savers_and_loaders_of_one_path_see_whole_files(way, path):
    def work(value):
        for _ in range(15):
            rushlight.save(rushlight.full((value * 30_000,), value), path)
            found = rushlight.load(path)
            assert found.equal(rushlight.full_like(found, len(found) // 30_000))
        done.append(value)

    done = []
    children = [start(lambda value=value: work(value)) for value in (1, 2)]
    threads = [threading.Thread(target=work, args=(value,)) for value in (3, 4)]
    for step in threading.Thread.start, threading.Thread.join:
        list(map(step, threads))
    assert (list(map(status_of, children)), sorted(done), os.listdir(path.parent)) == ([0, 0], [3, 4], [path.name])


@pytest.mark.parametrize("lock", [fcntl.flock, fcntl.lockf])
def test_the_program_may_hold_a_lock_on_the_file(lock, path):
    with open(path, "r+b") as handle:
        lock(handle, fcntl.LOCK_EX)
        rushlight.save(5, path)
        assert rushlight.load(handle) == 5


class PythonPickle:
    Pickler, Unpickler = pickle._Pickler, pickle._Unpickler


def attempt(work, *arguments, **options):
    try:
        work(*arguments, **options)
    except (pickle.PickleError, AttributeError, OSError):
        return
    pytest.fail("it did not raise")


USES = {
    "stream": lambda tensor, path: rushlight.save(tensor, io.BytesIO()),
    "path": lambda tensor, path: rushlight.save(tensor, path),
    "older": lambda tensor, path: rushlight.save(tensor, path, _use_new_zipfile_serialization=False),
    "other pickler": lambda tensor, path: rushlight.save(tensor, path, PythonPickle),
    "failed pickle": lambda tensor, path: attempt(rushlight.save, [tensor, lambda: None], path),
    "failed write": lambda tensor, path: attempt(rushlight.save, tensor, "/dev/full"),
    "pickle": lambda tensor, path: pickle.dumps(rushlight.nn.Parameter(tensor)),
    "deepcopy": lambda tensor, path: deepcopy([tensor]),
}


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.parametrize("use", USES)
def test_saving_keeps_no_storage(use, way, path, no_collector):
    alive = weakref.ref(array := np.ones(5000))
    USES[use](rushlight.from_numpy(array), path)
    del array
    assert alive() is None


@FORMATS
@pytest.mark.parametrize("options", [{}, {"weights_only": False}, {"pickle_module": PythonPickle}, {"refused": True}])
def test_loading_keeps_no_storage(options, is_zip, path, no_collector):
    alive = []

    def place(storage, location):
        alive.append(weakref.ref(array := np.zeros(len(storage), np.uint8)))
        return rushlight.from_numpy(array).untyped_storage()

    rushlight.save(
        [rushlight.ones(9), print if "refused" in options else 1], path, _use_new_zipfile_serialization=is_zip
    )
    attempt(rushlight.load, path, place) if "refused" in options else rushlight.load(path, place, **options)
    assert [each() for each in alive] == [None]
