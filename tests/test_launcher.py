"""`python -m rushlight`, which runs here beside an installed PyTorch, and what importing the package costs."""

import os
import subprocess
import sys
import venv
from pathlib import Path

import numpy
import pytest

import rushlight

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


@pytest.fixture
def environment(tmp_path):
    """A function that runs a Python which has Rushlight and NumPy but no PyTorch, and that Python's site-packages."""
    venv.create(tmp_path / "env", symlinks=True)
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    for module in rushlight, numpy:
        for each in Path(module.__file__).parents[1].glob(f"{module.__name__}*"):
            (packages / each.name).symlink_to(each)
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(*arguments):
        command = [tmp_path / "env/bin/python", *arguments]
        return subprocess.run(command, capture_output=True, text=True, env=variables, cwd=tmp_path)

    return run, packages


def test_installing_as_torch_and_undoing_it(environment):
    run, packages = environment
    before = set(packages.iterdir())
    for _ in range(2):
        assert run("-m", "rushlight", "--install-as-torch").returncode == 0
    assert run("-c", PROBE).stdout == "__main__ []\n"
    listed = run("-c", "import importlib.metadata as m; print(*m.files('torch'))").stdout.split()
    assert sorted(listed) == sorted(
        str(each.relative_to(packages))
        for each in packages.glob("torch*/**/*")
        if each.is_file() and each.suffix != ".pyc"
    )
    for _ in range(2):
        assert run("-m", "rushlight", "--uninstall-as-torch").returncode == 0
    assert set(packages.iterdir()) == before and "No module named 'torch'" in run("-c", "import torch").stderr


def test_someone_elses_stubs_are_kept(environment):
    run, packages = environment
    (packages / "torch-stubs").mkdir()
    (packages / "torch-stubs/__init__.pyi").write_text("theirs = 1")
    for option in "--install-as-torch", "--uninstall-as-torch":
        assert run("-m", "rushlight", option).returncode == 0
        assert [each.read_text() for each in packages.glob("torch-stubs/*")] == ["theirs = 1"]


@pytest.mark.parametrize("name", ["torch/__init__.py", "torch-2.13.0.dist-info/METADATA"])
def test_another_torch_is_never_touched(environment, name):
    run, packages = environment
    text = "Name: torch\nVersion: 2.13.0\n"
    (packages / name).parent.mkdir()
    (packages / name).write_text(text)
    done = run("-m", "rushlight", "--install-as-torch")
    assert done.returncode == 1 and "PyTorch is installed here" in done.stderr
    assert "nothing was changed" in run("-m", "rushlight", "--uninstall-as-torch").stdout
    assert [each.read_text() for each in packages.glob("torch*/*")] == [text]


def test_running_a_program_loads_none_of_the_options():
    probe = "import sys; print([name for name in sys.modules if name.startswith('rushlight._names.launcher.')])"
    assert (
        python("-m", "rushlight", "-c", probe).stdout
        == "['rushlight._names.launcher.program', 'rushlight._names.launcher.finder']\n"
    )
