"""`python -m rushlight`, which runs here beside an installed PyTorch, and what importing the package costs."""

import subprocess
import sys

import pytest

PROBE = """
import sys, importlib.metadata, importlib.util, pickle, torch, torch.nn.functional as F, rushlight
from torch.linalg import norm
assert torch is rushlight and F is sys.modules["rushlight.nn.functional"] and norm is rushlight.linalg.norm
assert rushlight.cuda is sys.modules["torch.cuda"] and importlib.util.find_spec("torch.absent") is None
assert importlib.metadata.version("torch") == "2.13.0" and repr(torch.Tensor) == "<class 'torch.Tensor'>"
assert pickle.loads(pickle.dumps(torch.ones(1))).item() == 1
print(__name__, sys.argv[1:])
"""


def python(*arguments, **options):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, **options)


@pytest.mark.parametrize(
    "form", [["probe.py"], ["-m", "probe"], ["-c", PROBE], ["-"]], ids=["script", "module", "code", "input"]
)
def test_every_form_runs_as_python_would(form, tmp_path):
    (tmp_path / "probe.py").write_text(PROBE)
    done = python("-m", "rushlight", *form, "-x", "1", cwd=tmp_path, input=PROBE)
    assert (done.stdout, done.stderr) == ("__main__ ['-x', '1']\n", "")


def test_children_and_sibling_modules(tmp_path):
    (tmp_path / "sibling.py").write_text("import torch\nNAME = torch.__name__")
    (tmp_path / "main.py").write_text(
        "import multiprocessing, sibling\n"
        "def name(_): return sibling.NAME\n"
        "if __name__ == '__main__':\n"
        "    with multiprocessing.get_context('spawn').Pool(1) as pool: print(pool.map(name, [0]))"
    )
    assert python("-m", "rushlight", tmp_path / "main.py").stdout == "['rushlight']\n"


def test_failures_keep_their_status_and_their_own_traceback():
    assert python("-m", "rushlight", "-c", "raise SystemExit(7)").returncode == 7
    assert python("-m", "rushlight", "absent.py").returncode == 2
    done = python("-m", "rushlight", "-c", "1 / 0")
    assert done.returncode == 1 and "ZeroDivisionError" in done.stderr and "launcher" not in done.stderr


def test_importing_loads_nothing_heavy_and_leaves_torch_alone():
    heavy = "{'numpy', 'inspect', 'torch', 'rushlight.nn', 'rushlight.linalg'}"
    assert (
        python("-c", f"import sys, rushlight; str(rushlight.ones(1) + 1); print({heavy} & set(sys.modules))").stdout
        == "set()\n"
    )
