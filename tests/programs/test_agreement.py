"""Random programs give PyTorch's results. RUSHLIGHT_STEPS sets how many steps run, and RUSHLIGHT_SEED which ones."""

import os
from collections import Counter
from pathlib import Path

import pytest

import rushlight
from tests.programs import known
from tests.programs.running import reproduction, run_programs

STEPS, SEED = int(os.environ.get("RUSHLIGHT_STEPS", 10_000)), int(os.environ.get("RUSHLIGHT_SEED", 0))
BATCH = 5000


@pytest.mark.parametrize("first_seed", range(SEED, SEED + STEPS, BATCH))
def test_programs_agree(first_seed):
    counts, differences = run_programs(first_seed, BATCH)
    if differences:
        pytest.fail("\n".join(reproduction(*cases[0]) for cases in differences.values()), pytrace=False)
    for kind in "first derivatives", "second derivatives", "steps compiled", "results deferred", "steps that raise":
        assert counts[kind], kind
    assert counts["programs cut short"] < counts["programs"] / 5


@pytest.mark.parametrize(
    ("aspect", "spoil"),
    [
        (
            "values",
            lambda result: result + (result > 1).to(result.dtype) * 0.01 if result.dtype.is_floating_point else result,
        ),
        ("form", lambda result: result[None]),
        ("requires_grad", lambda result: result.detach()),
    ],
)
def test_a_planted_fault_is_found(aspect, spoil, monkeypatch):
    def spoiled(function):
        return lambda *args, **keywords: spoil(function(*args, **keywords))

    for name in "exp", "add", "mul", "sum", "cat", "abs", "where", "matmul", "cumsum", "flip":
        monkeypatch.setattr(rushlight, name, spoiled(getattr(rushlight, name)))
    assert Counter(aspect for _, aspect in run_programs(0, 3000)[1])[aspect]


def test_every_known_difference_is_documented():
    page = (Path(__file__).parents[2] / "docs/compatibility.md").read_text()
    tables = known.CRASHES, known.REFUSALS, known.ELEMENTS, *known.ASPECTS.values()
    assert not {each.subject for table in tables for each in table if f"\n| {each.subject} |" not in page}
