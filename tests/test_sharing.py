"""Tensors that pass between processes share their memory, hold few descriptors, and leave nothing behind."""

import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import rushlight as torch
from rushlight.utils.data import DataLoader

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")

HELPERS = '''
import gc, os, pickle, resource, signal, sys, time

def descriptors():
    return len(os.listdir("/proc/self/fd"))

def limit_descriptors(count):
    resource.setrlimit(resource.RLIMIT_NOFILE, (count, count))

def file_of(tensor):
    """The inode of the file that a tensor is mapped to."""
    rows = (line.split() for line in open("/proc/self/maps"))
    return next(int(row[4]) for row in rows if int(row[0].split("-")[1], 16) > tensor.data_ptr())

def holders(inode):
    """The processes that have a file in memory open."""
    found = set()
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            for entry in os.scandir(f"/proc/{pid}/fd"):
                if "memfd:rushlight" in os.readlink(entry) and entry.stat().st_ino == inode:
                    found.add(int(pid))
        except OSError:
            pass
    return found

def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)

def add_one(tensor):
    tensor.detach().add_(1)
    return tensor

def make(value):
    return torch.full((3,), value)

def add_one_to_next(receive):
    add_one(receive())
'''


@pytest.fixture
def run(tmp_path):
    """Runs the body of a script, and returns what it printed."""

    def run(body, imports="import multiprocessing as mp, torch", definitions="", status=0):
        main = textwrap.indent(textwrap.dedent(body), "    ")
        script = f"{imports}\n{HELPERS}\n{textwrap.dedent(definitions)}\nif __name__ == '__main__':\n{main}"
        (tmp_path / "script.py").write_text(script)
        command = [sys.executable, "-m", "rushlight", "script.py"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=240)
        assert (done.returncode, done.stderr) == (status, "")
        return done.stdout.strip()

    return run


@pytest.mark.parametrize(
    ("method", "imports"),
    [
        ("fork", "import multiprocessing as mp, torch"),
        ("fork", "import torch, multiprocessing as mp"),
        ("spawn", "import torch, multiprocessing as mp"),
        ("forkserver", "import multiprocessing as mp, torch"),
    ],
)
def test_a_worker_writes_to_what_it_is_sent(run, method, imports):
    body = f"""
        from concurrent.futures import ProcessPoolExecutor
        context, out = mp.get_context({method!r}), torch.zeros(5, 2)
        with context.Pool(1) as pool:
            pool.map(add_one, [out[0], out[::-1][3]])
        with ProcessPoolExecutor(1, context) as executor:
            executor.submit(add_one, out[2]).result()
        queue, (near, far) = context.Queue(), context.Pipe()
        queue.put(out[3])
        near.send(out[4])
        workers = [context.Process(target=add_one_to_next, args=(each,)) for each in (queue.get, far.recv)]
        workers.append(context.Process(target=add_one, args=(out[:, 1],)))
        for worker in workers:
            worker.start()
            worker.join()
        print(out.tolist() == [[1, 2]] * 5, "torch.multiprocessing" in sys.modules)
    """
    assert run(body, imports) == "True False"


def test_start_up_leaves_multiprocessing_alone():
    program = "import sys, rushlight; rushlight.ones(2).sum(); print('multiprocessing' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program]) == b"False\n"


def test_every_kind_of_tensor_is_shared_and_keeps_its_type(run):
    definitions = """
        class Image(torch.Tensor): pass
        class Weight(torch.nn.Parameter): pass
        def fill(storage): storage.fill_(1)
    """
    body = """
        image = torch.zeros(4).as_subclass(Image)[1:]
        image.note = "kept"
        tensors = [image, torch.nn.Parameter(torch.zeros(3)), Weight(torch.zeros(3)), torch.nn.Buffer(torch.zeros(3))]
        tensors += [torch.zeros(3, dtype=torch.uint16).view(torch.bfloat16), torch.zeros(3, requires_grad=True)]
        storages = [torch.zeros(2).storage(), torch.zeros(1).untyped_storage()]
        with mp.get_context("fork").Pool(1) as pool:
            for sent, back in zip(tensors, pool.map(add_one, tensors, 1)):
                assert sent.tolist() == [1] * 3 and back.untyped_storage() is sent.untyped_storage()
                assert (type(back), vars(back), back.requires_grad) == (type(sent), vars(sent), sent.requires_grad)
            pool.map(fill, storages)
            empty, meta = pool.map(add_one, [torch.empty(0, 2), torch.empty(2, device="meta")])
            print([each.tolist() for each in storages], empty.shape, empty.is_shared(), meta.device)
            try:
                pool.apply(add_one, [tensors[-1] * 2])
            except RuntimeError as error:
                print("non-leaf" in str(error))
    """
    assert run(body, definitions=definitions) == "[[1.0, 1.0], [1, 1, 1, 1]] torch.Size([0, 2]) True meta\nTrue"


def test_views_in_separate_messages_share_one_mapping(run):
    definitions = """
        def send_rows(pipe):
            whole = torch.zeros(300, 2)
            for row in whole:
                pipe.send(row)
            pipe.send(torch.from_numpy(whole.numpy()[299]))
    """
    body = """
        near, far = mp.Pipe()
        (worker := mp.get_context("fork").Process(target=send_rows, args=(far,))).start()
        before = descriptors()
        *rows, borrowed = [near.recv() for _ in range(301)]
        worker.join()
        mappings = open("/proc/self/maps").read().count("memfd:rushlight")
        print(len({id(row.untyped_storage()) for row in rows}), mappings, descriptors() - before)
        print(borrowed.data_ptr() == rows[-1].data_ptr())
    """
    assert run(body, definitions=definitions) == "1 1 0\nTrue"


@pytest.mark.parametrize(("strategy", "most_each"), [("file_descriptor", 1), ("file_system", 0)])
def test_descriptors_never_run_out(run, strategy, most_each):
    body = f"""
        torch.multiprocessing.set_sharing_strategy({strategy!r})
        limit_descriptors(128)
        before = descriptors()
        few = [make(0).share_memory_() for _ in range(10)]
        assert descriptors() - before <= 10 * {most_each}
        del few
        assert descriptors() == before
        many = [make(at).share_memory_() for at in range(200)]
        with mp.get_context("fork").Pool(1) as pool:
            many += pool.map(make, range(200, 400))
            pool.map(add_one, many)
        print([each[0].item() for each in many] == list(range(1, 401)))
    """
    assert run(body) == "True"


@pytest.mark.parametrize("ending", ["None", "os.kill(os.getpid(), 9)"])
def test_a_message_outlives_its_sender(run, ending):
    body = f"""
        queue = mp.SimpleQueue()
        (worker := mp.get_context("fork").Process(target=lambda: (queue.put(make(7)), {ending}))).start()
        worker.join()
        print(queue.get().tolist())
    """
    assert run(body) == "[7, 7, 7]"


def test_a_forked_child_can_pass_on_what_its_parent_has_dropped(run):
    body = """
        torch.multiprocessing.set_sharing_strategy("file_system")
        held, (near, far) = [make(7).share_memory_()], mp.Pipe()
        (worker := mp.get_context("fork").Process(target=lambda: (far.recv(), far.send(held[0])))).start()
        held.clear()
        make(0).share_memory_()  # The keeper has then heard that the first was dropped.
        near.send(None)
        print(near.recv().tolist())
    """
    assert run(body) == "[7, 7, 7]"


def test_memory_goes_with_its_last_user_or_its_unread_message(run):
    body = """
        def sent(send):
            send(tensor := make(1).share_memory_())
            wait_until(lambda: holders(file_of(tensor)) - {os.getpid()})
            return file_of(tensor)
        for queue in mp.Queue(), mp.SimpleQueue():
            inode, received = sent(queue.put), queue.get()
            assert file_of(received) == inode and holders(inode)
            del received
            wait_until(lambda: not holders(inode))
            inode = sent(queue.put)
            queue.close()
            wait_until(lambda: not holders(inode))
    """
    run(body)


@pytest.mark.parametrize("strategy", ["file_descriptor", "file_system"])
def test_a_kill_leaves_nothing_behind(run, strategy):
    body = f"""
        torch.multiprocessing.set_sharing_strategy({strategy!r})
        near, far = mp.Pipe()
        near.send(tensor := make(1))
        assert "/dev/shm" not in open("/proc/self/maps").read()
        print(file_of(tensor), *holders(file_of(tensor)), flush=True)
        os.kill(os.getpid(), 9)
    """
    inode, keeper = run(body, status=-9).split()
    run(f"wait_until(lambda: not holders({inode}) and not any(open(f).read() for f in glob('/proc/{keeper}/cmdline')))",
        "from glob import glob")  # fmt: skip


def test_writes_are_not_lost_while_a_queue_moves_a_tensor(run):
    body = """
        queue = mp.Queue()
        for _ in range(10):
            queue.put(tensor := torch.zeros(2_000_000))
            for _ in range(20):
                tensor.add_(1)
            assert queue.get().eq(20).all()
    """
    run(body)


def test_a_tensor_on_a_file_stays_on_it(run):
    body = """
        import numpy
        ours = torch.from_file("a", shared=True, size=4)
        assert ours.is_shared() and ours.untyped_storage().filename == "a"
        theirs = torch.from_numpy(numpy.memmap("b", "f4", "w+", shape=5000)[4996:])
        private = torch.from_file("a", size=4)
        assert theirs.is_shared() and not private.is_shared()
        os.rename("a", "c")
        with mp.get_context("spawn").Pool(1) as pool:
            for tensor in ours, theirs, private:
                add_one(tensor.share_memory_())
                assert pool.apply(add_one, [tensor[2:]]).data_ptr() == tensor[2:].data_ptr()
            print(numpy.fromfile("c", "f4").tolist(), numpy.fromfile("b", "f4")[-5:].tolist())
            os.remove("c")
            try:
                pool.apply(add_one, [ours])
            except RuntimeError as error:
                print("that file is gone" in str(error))
    """
    assert run(body) == "[1.0, 1.0, 2.0, 2.0] [0.0, 1.0, 1.0, 2.0, 2.0]\nTrue"


def test_a_mapped_file_holds_no_descriptor(tmp_path):
    torch.save(torch.ones(4), path := str(tmp_path / "a.pt"))
    before = len(os.listdir("/proc/self/fd"))
    mapped = [torch.load(path, mmap=True), torch.UntypedStorage.from_file(path, False, 8)]
    mapped += [torch.from_file(path, True, 2), torch.FloatStorage.from_file(path, True, 2)]
    assert len(os.listdir("/proc/self/fd")) == before
    with open("/proc/self/maps") as maps:
        assert maps.read().count(path) == 4
        mapped.clear()
        maps.seek(0)
        assert path not in maps.read()


def test_memory_that_cannot_be_had_is_an_error(run):
    body = """
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
        tensor = torch.ones(5000)
        for call in tensor.share_memory_, lambda: torch.from_file("a", True, 5000):
            try:
                call()
            except RuntimeError as error:
                print(error)
        print(tensor.sum().item(), tensor.is_shared(), os.path.getsize("a"))
    """
    assert run(body).splitlines() == [
        "cannot get 20000 bytes of shared memory: File too large",
        "from_file(): cannot map 20000 bytes of a: File too large",
        "5000.0 False 0",
    ]


def test_a_file_in_memory_claims_its_pages_as_it_is_mapped():
    with open(os.memfd_create("test"), "wb") as file:
        file.truncate(1 << 19)
        torch.from_file(f"/proc/self/fd/{file.fileno()}", True, 1 << 18)
        assert os.fstat(file.fileno()).st_blocks * 512 >= 1 << 20


def test_sharing_works_without_a_keeper(run):
    body = """
        from rushlight._base.shared_memory import storages
        storages.HAS_KEEPERS, out = False, torch.zeros(2, 2)
        with mp.get_context("fork").Pool(1) as pool:
            pool.map(add_one, list(out), 1)
            print(out.tolist(), pool.apply(make, [2]).tolist())
    """
    assert run(body) == "[[1.0, 1.0], [1.0, 1.0]] [2, 2, 2]"


class Image(torch.Tensor):
    __slots__ = ("slot",)


class Extended(torch.Tensor):
    def __reduce_ex__(self, protocol):
        return super().__reduce_ex__(protocol)


@pytest.mark.parametrize(
    "wrap",
    [lambda row: row.as_subclass(Image), lambda row: row.as_subclass(Extended), torch.nn.Parameter, torch.nn.Buffer],
)
def test_a_loader_sends_only_the_slice_of_any_kind_of_tensor(wrap):
    data = torch.arange(600.0).view(6, 100)
    samples = [wrap(data[at, ::2]) for at in range(3)]
    for sample in samples:
        sample.note = sample.slot = np.float32(2)
    for sent, got in zip(samples, DataLoader(samples, None, num_workers=1), strict=True):
        assert (type(got), vars(got), got.slot, got.requires_grad) == (type(sent), vars(sent), 2, sent.requires_grad)
        assert (got.tolist(), got.untyped_storage().nbytes()) == (sent.tolist(), 200)


def test_the_arguments_of_a_process_that_never_reads_them_are_freed(run):
    definitions = 'if __name__ != "__main__": os._exit(3)'
    body = """
        worker = mp.get_context("spawn").Process(target=add_one, args=(tensor := make(1),))
        worker.start()
        inode = file_of(tensor)
        worker.join()
        del tensor
        assert worker.exitcode == 3 and holders(inode)
        worker.close()
        wait_until(lambda: not holders(inode))
    """
    run(body, definitions=definitions)
