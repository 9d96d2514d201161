"""What a released Rushlight stored opens whole, for ever. The files under `checkpoints/` must never be written again.

Each set was written twice, with `import rushlight` and under the launcher, since pickles then name modules differently.
"""

import ast
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

import rushlight

SETS = sorted(path.parent for path in (Path(__file__).parent / "checkpoints").glob("*/*/expected.txt"))


def described(value):
    if isinstance(value, rushlight.nn.Module):
        return [repr(value), described(value.state_dict())]
    if hasattr(value, "state_dict"):
        return described(value.state_dict())
    if isinstance(value, rushlight.Tensor):
        return [str(value.dtype), repr((value.dequantize() if value.is_quantized else value).tolist())]
    if isinstance(value, rushlight.distributions.Distribution):
        return [f"{value.log_prob(rushlight.ones(2)):.4f}", described(value.covariance_matrix)]
    if isinstance(value, rushlight.utils.data.Dataset):
        return described(value[1])
    if isinstance(value, dict):
        return {key: described(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [described(each) for each in value]
    return value.__name__ if callable(value) else str(value)


def check(file):
    loaded = rushlight.load(file, weights_only=False) if file.suffix == ".pt" else pickle.loads(file.read_bytes())
    for name, wanted in ast.literal_eval(file.with_name("expected.txt").read_text()).items():
        found = described(loaded[name])
        # A later release may add entries to a state.
        assert found == wanted or (isinstance(wanted, dict) and wanted.items() <= found.items()), f"{name} in {file}"
    assert loaded["model"](rushlight.ones(2, 2, 4)).shape == (2, 2)


@pytest.mark.parametrize("folder", SETS, ids=lambda folder: f"{folder.parent.name}-{folder.name}")
def test_stored_files_open(folder):
    check(folder / "all.pt")
    if folder.name == "imported":  # The others name `torch`, which is PyTorch here.
        check(folder / "all.pickle")


def test_stored_files_open_while_standing_in_for_torch():
    assert int(subprocess.check_output([sys.executable, "-m", "rushlight", __file__])) == 2 * len(SETS) >= 4


if __name__ == "__main__":
    print(len([check(file) for folder in SETS for file in folder.glob("all.*")]))
