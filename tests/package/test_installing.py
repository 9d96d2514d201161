"""Each way of installing gives a package that runs in a new environment, with NumPy alone beside it.

The builds from source take minutes each, so they run only for the interpreters that RUSHLIGHT_PYTHONS lists.
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PYTHONS = os.environ.get("RUSHLIGHT_PYTHONS", "").split()
(NUMPY,) = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]


def run(*command, cwd=ROOT):
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True)
    assert not done.returncode, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout


def source_files(folder):
    """What git tracks there, or would."""
    listed = run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=folder).splitlines()
    return {name for name in listed if (folder / name).exists()}


def build(kind, folder, *options):
    run(sys.executable, "-m", "build", f"--{kind}", "--no-isolation", "--outdir", folder / "dist", *options)
    (archive,) = (folder / "dist").iterdir()
    return archive


def check_installing(folder, base_python, *requirements):
    run(base_python, "-m", "venv", folder / "env")
    python = folder / "env/bin/python"
    run(python, "-m", "pip", "install", *requirements, cwd=folder)
    listed = json.loads(run(python, "-m", "pip", "list", "--format", "json", cwd=folder))
    assert {each["name"] for each in listed} - {"pip", "setuptools"} == {"numpy", "rushlight"}

    (package,) = folder.glob("env/lib/*/site-packages/rushlight")
    (module,) = package.glob("_core.*.so")
    files = {path for path in package.rglob("*") if path.is_file() and path.suffix != ".pyc"} - {module}
    assert {str(path.relative_to(package)) for path in files} == source_files(ROOT / "src/rushlight")

    shutil.copytree(ROOT / "examples", folder / "examples")
    report = run(python, "-m", "rushlight", "examples/digits.py", cwd=folder)
    assert float(report.split()[-1].removesuffix("%")) > 90

    probe = "import importlib.metadata, torch; print(torch.__name__, importlib.metadata.version('torch'))"
    assert run(python, "-m", "rushlight", "-c", probe, cwd=folder) == "rushlight 2.13.0\n"
    run(python, "-m", "rushlight", "--install-as-torch", cwd=folder)
    assert run(python, "-c", probe, cwd=folder) == "rushlight 2.13.0\n"


def test_the_wheel_installs_and_runs(tmp_path):
    # In the folder of `./dev build`, nothing is left to compile.
    check_installing(tmp_path, sys.executable, build("wheel", tmp_path, "-Cbuild-dir=build"))


def test_the_sdist_holds_the_source_as_plain_files(tmp_path):
    with tarfile.open(build("sdist", tmp_path)) as archive:
        members = archive.getmembers()
    expected = {name for name in source_files(ROOT) if not name.startswith(".ci/")} | {"PKG-INFO"}
    assert {member.name.partition("/")[2] for member in members} == expected
    # A link would not survive every archive and file system.
    assert not [name for name in expected if (ROOT / name).is_symlink()]


@pytest.mark.parametrize("python", PYTHONS[:1])
def test_the_sdist_installs_and_runs_with_the_oldest_numpy(tmp_path, python):
    check_installing(tmp_path, python, build("sdist", tmp_path), NUMPY.replace(">=", "=="))


@pytest.mark.parametrize("python", PYTHONS)
def test_the_last_commit_installs_and_runs(tmp_path, python):
    check_installing(tmp_path, python, f"git+{ROOT.as_uri()}")
