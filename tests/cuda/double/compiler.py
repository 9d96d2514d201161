"""Compiles the kernels for the host, and the double itself."""

import hashlib
import os
import re
import subprocess
from pathlib import Path

from rushlight._devices.cuda.compiler import INCLUDED, SOURCES, fingerprint
from rushlight._devices.cuda.nvidia import compile_kernel as compile_with_nvrtc

HERE = Path(__file__).parent
ARCHITECTURES = "sm_80", "sm_90"
COMPILER = ["c++", "-std=c++20", "-shared", "-fPIC", "-pipe"]
# What `_formula/cuda.py` emits, and its part from the name up to the body.
FORMULA = re.compile(r'#include "\w+.cuh"\n(struct Traced \{.*?fault\) \{).*?\n\};', re.DOTALL)


def digest(*parts):
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


ROOT = Path(os.environ.get("RUSHLIGHT_DOUBLE_CACHE", HERE.parents[2] / "build" / "cuda-double"))
KERNELS = ROOT / digest(*((HERE / name).read_text() for name in ("compiler.py", "device.h", "threads.h")))


def build(path, *arguments, source=None):
    """Compile to `path`, which other processes may be doing too."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{os.getpid()}")
    done = subprocess.run([*COMPILER, *arguments, "-o", draft], input=source, text=True, capture_output=True)
    assert not done.returncode, done.stderr[:4000]
    draft.replace(path)


def library_of(source):
    path = KERNELS / f"{fingerprint(source)}.so"
    if not path.exists():
        checks = ["-fsanitize=alignment", "-fsanitize-undefined-trap-on-error", "-fno-gnu-unique", "-fwrapv"]
        lean = ["-nostdlib", "-nostdinc", "-fno-exceptions", "-fno-asynchronous-unwind-tables", "-fno-strict-aliasing"]
        folders = [f"-I{folder}" for folder in INCLUDED]
        # NVRTC lacks the host compiler's extensions, such as arrays of no length.
        options = [*checks, *lean, *folders, "-pedantic-errors", "-include", HERE / "device.h"]
        build(path, *options, "-xc++", "-", source=source)
    return path


def compile_for_host(source, instance, most_threads):
    """The paths of the kernel's library and of its formula's, if it has one. Apart, far fewer of them are needed."""
    formulas = []
    if found := FORMULA.search(source):
        formulas = [library_of(f'{found[0]}\nextern "C" {{ auto formula = &Traced::apply; }}')]
        call = "reinterpret_cast<decltype(&apply)>(running_formula)(outputs, inputs, fault);"
        source = source.replace(found[0], f"{found[1]}{call}}}}};")
    entry = f"""
        extern "C" {{
        extern char __bss_start[] __attribute__((visibility("hidden"))), _end[] __attribute__((visibility("hidden")));
        char* statics[] = {{__bss_start, _end}};
        KernelEntry entry = Entry<&{instance}>::make({most_threads});
        }}"""
    return b"\n".join(map(bytes, [library_of(source + entry), *formulas])) + b"\0"


def compile_for_all(source, instance, architecture, folders):
    """The real NVRTC sees the first instance of each kernel too, or with RUSHLIGHT_NVRTC=all, every instance."""
    name, files = instance.partition("<")[0], re.findall(r'#include "(\w+\.cu)"', source)
    seen = KERNELS / fingerprint("".join(f'#include "{file}"\n' for file in files) + name)
    if not seen.exists() or os.environ.get("RUSHLIGHT_NVRTC") == "all":
        for each in ARCHITECTURES:
            compile_with_nvrtc(source, instance, each, folders)
    # With more than 256 threads, a kernel may need more registers than a block has.
    is_bounded = any(
        re.search(rf"__launch_bounds__\([^;{{]*\)\s*{name}\(", (SOURCES / file).read_text()) for file in files
    )
    image = compile_for_host(source, instance, 1024 if is_bounded else 256)
    seen.touch()
    return image, instance.encode()
