"""Copies the stand-in for `torch` into the environment, as pip would a package, and takes it out again."""

from __future__ import annotations

import shutil
import site
import sys
import sysconfig
from collections.abc import Iterator
from importlib.machinery import PathFinder
from importlib.metadata import distributions
from pathlib import Path

SOURCE = Path(__file__).parent / "path"
PACKAGE = Path(__file__).parents[2]
STUBS = Path("torch-stubs")


def _destination() -> Path:
    users = Path(site.getusersitepackages())
    return users if users in SOURCE.parents else Path(sysconfig.get_path("purelib"))


def _is_ours(file: Path) -> bool:
    return file.is_file() and b"Rushlight" in file.read_bytes()


def _other_torch() -> str | None:
    """Where a `torch` that is not ours would be found, by Python or by pip."""
    for folder in (*sys.path, str(_destination())):
        spec = PathFinder.find_spec("torch", [folder])
        if spec and spec.origin and not _is_ours(Path(spec.origin)):
            return spec.origin
    for each in distributions(name="torch"):
        if "Rushlight" not in (each.read_text("METADATA") or each.read_text("PKG-INFO") or ""):
            return f"version {each.version}, in {each.locate_file('')}"
    return None


def _stubs() -> Iterator[tuple[Path, str]]:
    """Files that lead editors and type checkers from each public `torch` module to Rushlight's."""
    for file in PACKAGE.rglob("*.py"):
        path = file.relative_to(PACKAGE)
        parts = path.parent.parts if path.stem == "__init__" else path.with_suffix("").parts
        if not any(part.startswith("_") for part in parts):
            text = f"from {'.'.join(['rushlight', *parts])} import *  # Rushlight stands in for torch.\n"
            yield STUBS / path.with_suffix(".pyi"), text + "__version__: str\n" * (not parts)


def _remove() -> bool:
    """Delete what is ours and nothing else. Return whether there was anything."""
    package, records = _destination() / "torch", _destination().glob("torch-*.dist-info")
    folders = [folder for folder in records if _is_ours(folder / "METADATA")]
    if _is_ours(_destination() / STUBS / "__init__.pyi"):
        folders.append(_destination() / STUBS)
    for folder in folders:
        shutil.rmtree(folder)
    if not _is_ours(package / "__init__.py"):
        return bool(folders)
    for file in package / "__init__.py", *package.glob("__pycache__/__init__.*.pyc"):
        file.unlink()
    for folder in package / "__pycache__", package:
        if folder.is_dir() and not any(folder.iterdir()):
            folder.rmdir()
    return True


def install() -> str:
    if other := _other_torch():
        sys.exit(
            f"rushlight: PyTorch is installed here ({other}), so nothing was changed. Run `pip uninstall torch` first, "
            "use another environment, or start programs with `python -m rushlight`"
        )
    _remove()
    (shipped,) = SOURCE.glob("*.egg-info")  # A wheel cannot carry a second `.dist-info` folder.
    metadata = Path(shipped.with_suffix(".dist-info").name)
    copied = {
        Path("torch/__init__.py"): SOURCE / "torch/__init__.py",
        metadata / "METADATA": shipped / "PKG-INFO",
        metadata / "top_level.txt": shipped / "top_level.txt",
    }
    files = {name: file.read_text() for name, file in copied.items()} | {metadata / "INSTALLER": "rushlight\n"}
    if not (_destination() / STUBS).exists():  # Those would be someone else's.
        files.update(_stubs())
    # With this list pip can remove the stand-in itself, as it does before it installs PyTorch.
    files[metadata / "RECORD"] = "".join(f"{name.as_posix()},,\n" for name in (*files, metadata / "RECORD"))
    for name, text in files.items():
        (_destination() / name).parent.mkdir(parents=True, exist_ok=True)
        (_destination() / name).write_text(text)
    return f"`import torch` now gives Rushlight, in {_destination()}. To undo: python -m rushlight --uninstall-as-torch"


def uninstall() -> str:
    if _remove():
        return f"Rushlight no longer stands in for torch in {_destination()}"
    return f"Rushlight was not standing in for torch in {_destination()}, so nothing was changed"


def run(option: str) -> None:
    try:
        print(install() if option == "--install-as-torch" else uninstall())
    except OSError as error:
        sys.exit(f"rushlight: {option} could not change the environment: {error}")
