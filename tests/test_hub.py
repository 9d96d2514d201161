"""Downloading weights, from local files and from a server of the test's own."""

import hashlib
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import torch

import rushlight
from rushlight import hub
from rushlight.utils import model_zoo


@pytest.fixture
def weights(tmp_path, monkeypatch):
    """A checkpoint from PyTorch, named for its hash."""
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "home"))
    torch.save({"weight": torch.arange(3.0)}, path := tmp_path / "draft")
    return path.rename(tmp_path / f"model-{hashlib.sha256(path.read_bytes()).hexdigest()[:8]}.pth")


def test_weights_are_fetched_once_into_the_cache_that_pytorch_uses(weights, capsys):
    assert hub.get_dir() == torch.hub.get_dir()
    assert hub.load_state_dict_from_url(weights.as_uri(), check_hash=True)["weight"].tolist() == [0, 1, 2]
    assert capsys.readouterr().err == "\r100%\n"
    weights.unlink()
    assert model_zoo.load_url(weights.as_uri(), map_location="meta")["weight"].is_meta
    assert torch.hub.load_state_dict_from_url(weights.as_uri())["weight"].tolist() == [0, 1, 2]


def test_a_zip_around_the_checkpoint(weights, tmp_path):
    with zipfile.ZipFile(tmp_path / "old.zip", "w") as archive:
        archive.write(weights, "inner.pth")
    loaded = hub.load_state_dict_from_url((tmp_path / "old.zip").as_uri(), tmp_path / "cache", file_name="new.zip")
    assert loaded["weight"].tolist() == [0, 1, 2] and (tmp_path / "cache" / "new.zip").exists()


def test_a_download_reaches_a_file_that_is_open(weights, tmp_path):
    with open(tmp_path / "copy", "w+b") as handle:
        hub.download_url_to_file(weights.as_uri(), handle.name, progress=False)
        assert handle.read() == weights.read_bytes()


def test_a_wrong_hash_leaves_nothing_behind(weights, tmp_path):
    with pytest.raises(RuntimeError, match="invalid hash"):
        hub.load_state_dict_from_url(weights.as_uri(), tmp_path / "cache", check_hash=True, file_name="model-00.pth")
    assert not list((tmp_path / "cache").iterdir())


def test_a_broken_download_keeps_the_old_file(tmp_path, monkeypatch):
    class Half(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: 8\r\n\r\nhalf")

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (path := tmp_path / "weights").write_text("old")
    with HTTPServer(("127.0.0.1", 0), Half) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        with pytest.raises(RuntimeError, match="after 4 of 8 bytes"):
            hub.download_url_to_file(f"http://127.0.0.1:{server.server_port}/weights", path, progress=False)
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def test_models_come_from_a_local_folder(tmp_path):
    (tmp_path / "hub_layers.py").write_text("from rushlight.nn import Linear")
    (tmp_path / "hubconf.py").write_text(
        "def tiny(size):\n    import hub_layers\n    return hub_layers.Linear(size, 1)"
    )
    assert isinstance(hub.load(tmp_path, "tiny", size=3, source="local"), rushlight.nn.Linear)
    with pytest.raises(RuntimeError, match="offers tiny, but no huge"):
        hub.load(tmp_path, "huge", source="local")
    with pytest.raises(NotImplementedError, match="source='local'"):
        hub.load("owner/models", "tiny")
