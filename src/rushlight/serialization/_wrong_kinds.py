"""Names the files that people give to `load` by mistake."""

from __future__ import annotations

import pickle
import re

# Each kind, by a pattern for its first bytes.
KINDS = {
    rb"version https://git-lfs": "a Git LFS pointer; fetch the real file with `git lfs pull`",
    rb"\x93NUMPY": "a NumPy array; use numpy.load",
    rb"\x89HDF": "an HDF5 file; use h5py",
    rb"GGUF": "a GGUF file; use the gguf package",
    rb"\x1f\x8b": "compressed with gzip; unpack it first",
    rb"BZh|\xfd7zXZ|\x28\xb5\x2f\xfd": "compressed with bzip2, xz or zstd; unpack it first",
    rb"(?s).{257}ustar": "a tar archive; unpack it, or if PyTorch 0.1 wrote it, save it again with a later one",
    rb"(\xef\xbb\xbf)?\s*<\?xml": "an XML page, so the download probably failed",
    rb"(\xef\xbb\xbf)?\s*<[!A-Za-z]": "an HTML web page, so the download probably failed",
    rb"\s*\{\s*\"": "JSON text",
    rb"\x80[\x02-\x05]": "a plain pickle; use pickle.load if you trust it",
    rb"\0+\Z": "zeros where its start should be, so it was probably never written in full",
}


class WrongFileError(RuntimeError, pickle.UnpicklingError):
    """The file is not a checkpoint. Programs catch either of these."""


def wrong_kind(opening: bytes, expected: str) -> Exception:
    if not opening:
        return EOFError(
            "load(): there is nothing to read: the file is empty, or the stream is at its end; seek(0) first"
        )
    kinds = (kind for pattern, kind in KINDS.items() if re.match(pattern, opening))
    guess = next(kinds, f"something that begins with {opening[:16]!r}")
    return WrongFileError(f"load(): this is not {expected}, but {guess}")
