"""Downloads weights into a cache, and builds the models that a folder's `hubconf.py` offers."""

from __future__ import annotations

import hashlib
import io
import os
import re
import runpy
import sys
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any
from urllib.parse import urlparse

from . import serialization
from .serialization._paths import write_path
from .utils._progress import Progress as tqdm

if TYPE_CHECKING:
    from .serialization._loader import MapLocation

Path = str | os.PathLike[str]
# A file named like `resnet18-f37072fd.pth` carries the start of its SHA-256 hash.
HASH_REGEX = re.compile(r"-([a-f0-9]*)\.")
_PIECE = 1 << 17
_chosen_dir: str | None = None


def _get_torch_home() -> str:
    cache = os.environ.get("XDG_CACHE_HOME", "~/.cache")
    return os.path.expanduser(os.environ.get("TORCH_HOME", os.path.join(cache, "torch")))


def get_dir() -> str:
    """The folder of downloads. It is PyTorch's, so that nothing is fetched twice."""
    return _chosen_dir or os.path.join(_get_torch_home(), "hub")


def set_dir(d: Path) -> None:
    """Choose the folder of downloads."""
    global _chosen_dir
    _chosen_dir = os.path.expanduser(d)


def download_url_to_file(url: str, dst: Path, hash_prefix: str | None = None, progress: bool = True) -> None:
    """Fetch `url`. The file appears only once it is whole, and its SHA-256 hash starts with `hash_prefix`."""
    from urllib.request import Request, urlopen

    def fetch(file: Any) -> None:
        with urlopen(Request(url, headers={"User-Agent": "rushlight"})) as source:
            size, digest = int(source.headers.get("Content-Length", 0)), hashlib.sha256()
            with tqdm(total=size, disable=not progress, unit="B", unit_scale=True) as bar:
                while piece := source.read(_PIECE):
                    file.write(piece)
                    digest.update(piece)
                    bar.update(len(piece))
        if bar.n < size:
            raise RuntimeError(f"the download of {url} broke off after {bar.n} of {size} bytes")
        if not digest.hexdigest().startswith(hash_prefix or ""):
            raise RuntimeError(f'invalid hash value (expected "{hash_prefix}", got "{digest.hexdigest()}")')

    write_path(os.path.expanduser(dst), fetch)


def _unzipped(path: str) -> str | io.BytesIO:
    """Some weights are published as a zip file around the checkpoint. A checkpoint itself has several members."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if len(members := archive.namelist()) == 1:
                return io.BytesIO(archive.read(members[0]))
    return path


def load_state_dict_from_url(
    url: str,
    model_dir: Path | None = None,
    map_location: MapLocation = None,
    progress: bool = True,
    check_hash: bool = False,
    file_name: str | None = None,
    weights_only: bool = False,
) -> Any:
    """Load the checkpoint at `url`, which is downloaded to `model_dir` unless it is there already.

    `check_hash` holds the download to the hash in its name. With `weights_only`, the file can run no code.
    """
    folder = os.path.join(get_dir(), "checkpoints") if model_dir is None else os.fspath(model_dir)
    name = file_name or os.path.basename(urlparse(url).path)
    if not name:
        raise ValueError(f"load_state_dict_from_url(): {url} names no file; give file_name")
    path = os.path.join(folder, name)
    if not os.path.exists(path):
        os.makedirs(folder, exist_ok=True)
        print(f'Downloading: "{url}" to {path}')
        hashed = HASH_REGEX.search(name) if check_hash else None
        download_url_to_file(url, path, hashed[1] if hashed else None, progress)
    return serialization.load(_unzipped(path), map_location, weights_only=weights_only)


@contextmanager
def _entry_points(folder: Path) -> Iterator[dict[str, Callable[..., Any]]]:
    """The functions of a folder's `hubconf.py`. Inside the block they can import the modules beside it."""
    sys.path.insert(0, folder := os.fspath(folder))
    try:
        defined = runpy.run_path(os.path.join(folder, "hubconf.py"))
        if missing := [name for name in defined.get("dependencies", ()) if not find_spec(name)]:
            raise RuntimeError(f"the models in {folder} need {', '.join(missing)}")
        yield {name: value for name, value in defined.items() if callable(value)}
    finally:
        sys.path.remove(folder)


def load(
    repo_or_dir: Path,
    model: str,
    *args: Any,
    source: str = "github",
    trust_repo: bool | str = "check",
    force_reload: bool = False,
    verbose: bool = True,
    skip_validation: bool = False,
    **kwargs: Any,
) -> Any:
    """Call the function `model` of a folder's `hubconf.py`. The source must be local."""
    if source.lower() == "github":
        raise NotImplementedError(
            f"hub.load(): Rushlight runs no code from the network; clone {repo_or_dir}, and pass its folder with "
            "source='local'"
        )
    if source.lower() != "local":
        raise ValueError(f"hub.load(): the source must be 'local', not {source!r}")
    with _entry_points(repo_or_dir) as offered:
        if model not in offered:
            raise RuntimeError(f"hub.load(): {repo_or_dir} offers {', '.join(offered)}, but no {model}")
        return offered[model](*args, **kwargs)
