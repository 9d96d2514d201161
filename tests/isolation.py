"""Runs seeded trials in a forked child, so that a crash or a hang is a finding, and the other trials still run."""

import mmap
import os
import resource
import signal
import struct
import traceback
import warnings

MOST_NEW_MEMORY = 1 << 30
# In seconds of processor time. A trial is first interrupted, and then killed.
PATIENCE, LAST_PATIENCE = 0.5, 20
POSITION = struct.Struct("q")


class Impatience(BaseException):
    pass


def _interrupt(*_):
    raise Impatience


def _cap_memory():
    # AddressSanitizer reserves all the address space, and has a cap of its own.
    if "ASAN_OPTIONS" not in os.environ and os.path.exists("/proc/self/statm"):
        with open("/proc/self/statm") as sizes:
            used = int(sizes.read().split()[0]) * mmap.PAGESIZE
        resource.setrlimit(resource.RLIMIT_AS, (used + MOST_NEW_MEMORY,) * 2)


def _serve(trial, seeds, slate, patience):
    _cap_memory()
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGVTALRM, _interrupt)
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    room = len(slate) - POSITION.size

    def describe(text):
        slate[-room:] = text.encode(errors="replace")[:room].ljust(room)

    for position, seed in enumerate(seeds):
        POSITION.pack_into(slate, 0, position)
        describe("")
        signal.setitimer(signal.ITIMER_PROF, LAST_PATIENCE)
        try:
            try:
                # It repeats, since a finaliser swallows what is raised in it.
                signal.setitimer(signal.ITIMER_VIRTUAL, patience, patience)
                trial(seed, describe)
            finally:
                signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        except Impatience:
            continue
        except BaseException:
            describe(f"{slate[-room:].decode(errors='replace').strip()}\n{traceback.format_exc(-2)}")
            return 1
    return 0


def findings(trial, seeds, must_finish=False):
    """What went wrong in `trial(seed, describe)`, for each seed. It calls `describe` with what it does.

    A long trial passes if a signal can stop it, unless it `must_finish`.
    """
    slate, found = mmap.mmap(-1, 2048), []
    while seeds:
        with warnings.catch_warnings(action="ignore"):
            child = os.fork()
        if not child:
            os._exit(_serve(trial, seeds, slate, 0 if must_finish else PATIENCE))
        if not (status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])):
            break
        (position,) = POSITION.unpack_from(slate)
        ending = "a hang" if status == -signal.SIGPROF else signal.Signals(-status).name if status < 0 else "a fault"
        doing = slate[POSITION.size :].decode(errors="replace").strip()
        found.append(f"seed {seeds[position]!r} ended in {ending}: {doing}")
        seeds = seeds[position + 1 :]
    return found
