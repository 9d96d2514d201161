"""`python -m rushlight --check` and `--info`."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy
import pytest
import torch

import rushlight
from rushlight._names.launcher.check import check, verdicts


def launch(*arguments, **options):
    return subprocess.run([sys.executable, "-m", "rushlight", *arguments], capture_output=True, text=True, **options)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """A function that writes files, checks their folder, and gives the status, the findings and the complaints."""
    monkeypatch.chdir(tmp_path)

    def write_and_check(files):
        for name, content in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
        status = check(["."])
        printed = capsys.readouterr()
        return status, printed.out.splitlines()[:-1], printed.err.splitlines()

    return write_and_check


# A comment is the finding that its line must give. A line without one must give none.
PROGRAMS = {
    "imports": """
import torch, torch.nn.functional as F, torch.utils.data, rushlight as rl, torchvision
import torch.absent.deeper  # torch.absent.deeper is missing
from torch import nn, zeros as blank
from torch.nn import (
    Linear,
    Absent,  # torch.nn.Absent is missing
)
from torch.multiprocessing.spawn import ProcessRaisedException
from torch.distributed.algorithms.join import Join
from .torch import mine
F.absent(blank(1))  # torch.nn.functional.absent is missing
rl.absent  # torch.absent is missing
torch.utils.data.Absent  # torch.utils.data.Absent is missing
getattr(nn.init, "absent")  # torch.nn.init.absent is missing
getattr(nn.init, "absent", None), torchvision.absent, mine.absent, torch.version.hip.split("."), "torch.absent"
f"{torch.linalg.absent(1).T}"  # torch.linalg.absent is missing
""",
    "stars": """
from torch.nn import *
from torch.nn.functional import *
def f(x): return print(Linear(1, 2), relu(x), later, __file__)
absent(1)  # torch.nn.functional.absent is missing
later = 1
""",
    "foreign stars": """
from torch import *
from elsewhere import *
absent(1)
""",
    "rebinding": """
import torch
nn = torch.nn
F, linalg = nn.functional, torch.linalg
init: object = nn.init
F.absent  # torch.nn.functional.absent is missing
init.absent  # torch.nn.init.absent is missing
F = F.relu(torch.ones(1))
F.absent
torch.mine = 1
torch.mine.real
""",
    "scopes": """
def early(): return F.absent  # torch.nn.functional.absent is missing
import torch.nn.functional as F
def parameter(F, default=F.gone): return F.absent  # torch.nn.functional.gone is missing
def local(x):
    B, T, F = x.shape
    return lambda: F.absent
def opened():
    with open("f") as F: F.absent
    for F in (): F.absent
def inner():
    import numpy as F
    F.absent
[F.absent for F in ()], {F.absent: 1 for F in ()}
class Model:
    F = 1
    F.absent
    def forward(self): return F.absent  # torch.nn.functional.absent is missing
""",
    "guards": """
from __future__ import annotations
from typing import TYPE_CHECKING
try:
    import torch
    from torch.absent import x  # torch.absent.x is missing (guarded)
except ImportError:
    torch = None
try:
    torch.absent  # torch.absent is missing
except KeyError:
    pass
if TYPE_CHECKING:
    from torch import Absent
def f(x: torch.Absent) -> torch.Absent:
    if hasattr(torch, "npu") and torch.npu.is_available():  # torch.npu.is_available is missing (guarded)
        torch.other  # torch.other is missing
    if not hasattr(torch, "mlu"):
        return
    torch.mlu.go()  # torch.mlu.go is missing (guarded)
def g():
    torch.mlu.go()  # torch.mlu.go is missing
postponed: torch.Absent
try:
    torch.grouped  # torch.grouped is missing (guarded)
except* AttributeError:
    pass
from contextlib import suppress
with suppress(KeyError, AttributeError):
    torch.quiet  # torch.quiet is missing (guarded)
with suppress(KeyError):
    torch.loud  # torch.loud is missing
""",
    "annotations that are evaluated": """
import torch
def f(x: torch.Absent): ...  # torch.Absent is missing
x: torch.Gone = 1  # torch.Gone is missing
def g():
    local: torch.Absent = 1
    class Batch:
        field: torch.Lost  # torch.Lost is missing
    later: torch.Absent
""",
    "names with nothing behind them": """
import torch
from torch.jit import ScriptModule, save, script
isinstance(model, ScriptModule), script(model), torch.finfo(torch.float8_e5m2), torch.jit.TracerWarning("a")
save(model, "file")
torch.func.functionalize(f)  # torch.func.functionalize is only a name: calling it raises
class Mine(torch.masked.MaskedTensor): ...  # torch.masked.MaskedTensor is only a name: calling it raises
x.to(torch.float8_e5m2)  # torch.float8_e5m2 is only a name: no tensor can be made with it
x.to(torch.bfloat16), x.dtype == torch.float8_e5m2, torch.ops.mine.scale(x)
x.to_sparse(layout=torch.sparse_csr), torch.sparse.mm(x, x), torch.ops.aten.add.Tensor(x, x)
torch.empty(1, layout=torch.jagged)  # torch.jagged is only a name: no tensor can be made with it
torch.ops.aten.absent(x, x)  # torch.ops.aten.absent is missing
torch.ops.prims.add(x, x)  # torch.ops.prims.add is missing
""",
    "methods": """
import torch
x.to_sparse().hash_tensor()  # torch.Tensor.hash_tensor is missing
torch.Tensor.absent  # torch.Tensor.absent is missing
def to_mkldnn(self): ...
x.to_mkldnn(), x.coalesce(1), x.sum()
""",
    "methods elsewhere": """
import pandas
frame.hash_tensor()
""",
    "keywords": """
import torch
torch.sum(x, axis=0, keepdims=True, out=y, **more), torch.zeros(1, requires_grad=True), torch.nn.Conv2d(1, 1, 1, bias=0)
torch.zeros(1, names=("a",))  # torch.zeros() has no keyword names=
torch.nn.Linear(1, 1, absent=0)  # torch.nn.Linear() has no keyword absent=
""",
}


@pytest.mark.parametrize("program", PROGRAMS.values(), ids=PROGRAMS)
def test_findings(run, program):
    lines = enumerate(program.splitlines(), 1)
    expected = [f"a.py:{number}: {line.partition('  # ')[2]}" for number, line in lines if "  # " in line]
    assert run({"a.py": program}) == (int(bool(expected)), expected, [])


def test_what_is_guarded_does_not_fail_the_check(run):
    status, findings, _ = run({"a.py": "import torch\nif hasattr(torch, 'a'): torch.a"})
    assert (status, findings) == (0, ["a.py:2: torch.a is missing (guarded)"])


def test_the_listed_methods_are_pytorchs():
    assert all(hasattr(torch.Tensor, name) for name in verdicts.TENSOR_METHODS.split())


def test_notebooks_share_names_between_cells_and_may_hold_magics(run):
    cells = [
        ("markdown", ["torch.prose"]),
        ("code", ["%pip install x \\\n", " y\n", "import torch\n", "if 1:\n", "    files = !ls\n", "torch.add?"]),
        ("code", "%%bash\nls torch.shell"),
        ("code", "%%time\nawait f()\n%timeit torch.timed()"),
        ("code", ""),
        ("code", "x = (5\n     % torch.absent)"),
    ]
    notebook = json.dumps({"cells": [{"cell_type": kind, "source": source} for kind, source in cells]})
    findings = ["a.ipynb:cell 4:3: torch.timed is missing", "a.ipynb:cell 6:2: torch.absent is missing"]
    assert run({"a.ipynb": notebook}) == (1, findings, [])


def notebook_of(*cells):
    return json.dumps({"cells": [{"cell_type": "code", "source": source} for source in cells]})


# In each the last line uses the name.
MAGICS = [
    *("%timeit -n 10 @", "%timeit -n10 -r 2 -qo @", "%timeit -qn 3 -- @", "%time -@", "%time --no-raise-error y = @"),
    *("x = %time @", "a, (b, c) = %time @", "times['k'] = %timeit -o for _ in (): @", "%time %time @", "timeit @"),
    *("%prun -s cumulative -l 5 -T 'a b' @", "%lprun -f f @", "%memit -r 2 @", "%debug -b a.py:3 @"),
    *("%%timeit -n 2 x = @", "%%timeit -r1\n@", "%%prun -q\n@", "%%capture out\n%%time\n@", "\n# Note\n%%time\n@"),
    *("%%writefile a.py\n@", "%%unheard_of 3\n@", "for _ in ():\n    %time @", "  x = 1\n  @", "!ls\r\n@"),
    *("!echo :(\n!echo it's\n@", "self.files = !ls\ncd data/a b\n?f\n@", "%time x = 1 # Quick\n@"),
    "!ls\nx = (5\n  %y + @)",
]


@pytest.mark.parametrize("cell", MAGICS)
def test_code_behind_magics(run, cell):
    finding = f"a.ipynb:cell 2:{len(cell.splitlines())}: torch.absent is missing"
    assert run({"a.ipynb": notebook_of("import torch", cell.replace("@", "torch.absent()"))}) == (1, [finding], [])


def test_what_only_looks_like_code_behind_a_magic(run):
    cells = "%%html\ntorch.absent", "%%capture\n%%bash\ntorch.absent", "%%writefile a.txt\nno: (", "%%unheard_of\na b"
    cells += "!echo torch.absent \\\n torch.absent", "!ls\n'''\n%time torch.absent\n'''", "%pdoc torch.absent", "%%time"
    assert run({"a.ipynb": notebook_of("import torch", *cells)}) == (0, [], [])


def test_magics_that_go_on_or_were_exported(run):
    script = "import torch\nx = get_ipython().run_line_magic('timeit', '-o torch.a')\n"
    script += "get_ipython().run_cell_magic('time', '', 'pass\\ntorch.b')"
    findings = ["a.ipynb:cell 1:2: torch.c is missing", "a.py:2: torch.a is missing", "a.py:3: torch.b is missing"]
    assert run({"a.py": script, "a.ipynb": notebook_of("import torch\n%time f(1, \\\n torch.c)")}) == (1, findings, [])


def test_a_cell_that_does_not_parse_is_named_and_the_rest_are_checked(run):
    status, findings, complaints = run({"a.ipynb": notebook_of("import torch\ndef (:", "\0", "torch.absent")})
    assert (status, findings) == (1, ["a.ipynb:cell 3:1: torch.absent is missing"])
    assert [each.partition(": not checked: ")[0] for each in complaints] == ["a.ipynb:cell 1", "a.ipynb:cell 2"]
    assert run({"a.ipynb": notebook_of("import torch", "x = ")})[:2] == (2, [])


def test_unreadable_files_are_named_and_the_rest_are_checked(run):
    broken = {"syntax.py": "def (:", "bytes.py": b"'\xff'", "wide.py": "import torch".encode("utf-16")}
    broken |= {"deep.py": "import torch\n" + "1+" * 100_000 + "1", "text.ipynb": "{", "list.ipynb": "[]"}
    status, findings, complaints = run(broken)
    assert (status, findings) == (2, [])
    assert [each.partition(": not checked: ")[0] for each in complaints] == sorted(broken)
    latin = "# coding: latin-1\nimport torch\n'é', torch.absent".encode("latin-1")
    status, findings, _ = run({"latin.py": latin, "mark.py": "import torch.absent".encode("utf-8-sig")})
    assert (status, findings) == (1, ["latin.py:3: torch.absent is missing", "mark.py:1: torch.absent is missing"])


def test_environments_and_hidden_folders_are_passed_over(run):
    bad = "import torch.absent"
    files = {"env/pyvenv.cfg": "", "env/lib/a.py": bad, ".git/a.py": bad, "c/conda-meta/x": "", "c/a.py": bad}
    assert run(files) == (2, [], [".: not checked: it holds no scripts or notebooks"])
    assert run({"deep/down/a.py": bad}) == (1, ["deep/down/a.py:1: torch.absent is missing"], [])


def test_nothing_of_the_program_runs(tmp_path):
    for name in "main", "inspect", "json", "numpy":
        (tmp_path / f"{name}.py").write_text("open('ran', 'w')\nimport torch.__main__, torch.linalg, torch.absent")
    done = launch("--check", ".", "main.py", "gone.py", cwd=tmp_path)
    assert done.returncode == 1 and not (tmp_path / "ran").exists()
    assert done.stdout.endswith("Rushlight lacks 1 name in 4 files; 1 could not be checked\n")
    assert done.stderr == "gone.py: not checked: No such file or directory\n"


def test_an_extra_that_is_not_installed_is_named(tmp_path):
    (tmp_path / "a.py").write_text("import torch.utils.tensorboard\ntorch.distributed.all_reduce")
    code = "import sys, rushlight._names.launcher as l; sys.modules.update(tensorboardX=None, mpi4py=None); l.main()"
    done = subprocess.run([sys.executable, "-c", code, "--check", "a.py"], capture_output=True, text=True, cwd=tmp_path)
    finding = "a.py:1: torch.utils.tensorboard needs an extra, since tensorboardX is not installed"
    assert done.stdout.splitlines()[:-1] == [finding]


def test_the_examples_lack_nothing():
    assert check([str(Path(__file__).parents[1] / "examples")]) == 0


def test_options_with_the_wrong_arguments_print_the_usage():
    for arguments in ["--check"], ["--info", "more"], ["--absent"]:
        done = launch(*arguments)
        assert done.returncode == 2 and "--check PATH" in done.stderr


def test_info(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    facts = dict(re.findall(r"(?m)^([\w ]+): +(.*)$", launch("--info").stdout))
    assert facts["Rushlight"].startswith(rushlight.__version__.partition("rushlight.")[2])
    assert facts["Instruction set"].startswith(rushlight._core.cpu.instruction_set)
    assert facts["Threads"].startswith("3,") and "OMP_NUM_THREADS=3" in facts["Settings"]
    assert facts["NumPy"] == numpy.__version__ and facts["Devices"].startswith("cpu, meta")
