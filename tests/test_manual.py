"""The manual's code runs, its reference is whole, and editors and mypy know the package."""

import html
import os
import re
import subprocess
import sys
from operator import attrgetter
from pathlib import Path

import jedi
import numpy as np
import pytest

import rushlight
from rushlight._names.launcher import installation
from rushlight._names.launcher.check import check

from .pages import DOCS, blocks_in, run_page

ROOT = DOCS.parent
# Runs the code on its input as on a server that has only Python, NumPy and Rushlight.
SERVER = """
import sys

class Bare:
    def find_spec(name, path, target=None):
        if name.partition(".")[0] not in {*sys.stdlib_module_names, "numpy", "rushlight"}:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)

sys.meta_path.insert(0, Bare)
exec(sys.stdin.read())
"""


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments, **options):
    done = subprocess.run([sys.executable, "-m", *arguments], capture_output=True, text=True, **options)
    assert not done.returncode, done.stdout + done.stderr


def public(owner):
    return {name for name in dir(owner) if name[0] != "_"}


def test_the_tutorial():
    names = run_page((DOCS / "tutorial.md").read_text())
    assert (names["trained"](names["points"]).argmax(1) == names["arms"]).float().mean() > 0.95


def test_the_page_on_fx():
    names = run_page((DOCS / "fx.md").read_text())
    assert names["module"](x := rushlight.ones(2, 4)).equal(names["module"].linear(x).sigmoid().sum(1))


def test_the_page_on_sparse_tensors():
    names = run_page((DOCS / "sparse.md").read_text())
    assert names["optimizer"].state[names["table"].weight]["exp_avg"].any(1).nonzero().tolist() == [[7], [42]]


def shipping(*titles):
    """These sections of the page on shipping."""
    sections = (DOCS / "shipping.md").read_text().split("\n## ")
    return "\n".join(each for each in sections if each.partition("\n")[0] in titles)


def serve(code):
    command = [sys.executable, "-I", "-c", SERVER]
    return subprocess.run(command, input=code, capture_output=True, text=True, cwd="server")


def test_a_shipped_model_answers_in_a_new_process():
    names = run_page(shipping("Train and save", "Export", "TorchScript"))
    Path("server").mkdir()
    for file in "classifier.pt2", "classifier.pt":
        Path(file).rename(Path("server", file))
    (_, code), (_, printed) = blocks_in(shipping("Serve"))
    done = serve(f"""{code}
frozen = torch.jit.load("classifier.pt")
with torch.no_grad():
    again = [each(torch.from_numpy(request)).numpy() for each in (classify, frozen, frozen, frozen)]
np.savez("answers", request=request, scores=[scores, *again])
""")
    assert (done.stdout, done.stderr) == (printed, "")
    with np.load("server/answers.npz") as answers:
        expected = names["model"](rushlight.from_numpy(answers["request"])).detach()
        rushlight.testing.assert_close(rushlight.from_numpy(answers["scores"]), expected.expand(5, -1, -1))
    for name in "train", "torch", "onnx":
        assert f"No module named {name!r}" in serve(f"import {name}").stderr


def test_the_shipped_model_in_onnx():
    reference = pytest.importorskip("onnx.reference")
    model = run_page(shipping("Train and save", "ONNX"))["model"]
    tokens = rushlight.randint(20, (3, 5))
    (scores,) = reference.ReferenceEvaluator("classifier.onnx").run(["scores"], {"tokens": tokens.numpy()})
    rushlight.testing.assert_close(rushlight.tensor(scores), model(tokens).detach())


def test_the_readme_lists_every_page_and_its_code_runs():
    readme = (ROOT / "README.md").read_text()
    assert set(re.findall(r"(?m)^\| \[.*?\]\(docs/(.*?)\)", readme)) == {page.name for page in DOCS.glob("*.md")}
    x = run_page(readme)["x"]
    assert x.grad.equal(2 * x)


def test_the_program_that_is_checked(capsys):
    blocks = dict(blocks_in((DOCS / "from_pytorch.md").read_text()))
    Path("train.py").write_text(blocks["python"])
    assert check(["train.py"]) == 1 and capsys.readouterr().out == blocks["text"]


def test_the_worked_operator_is_the_one_in_the_source():
    section = re.search(r"(?s)## Adding an operator(.*?)\n## ", (DOCS / "architecture.md").read_text())[1]
    _, define, use, sample, _ = re.split(r"\*\*\d\. ", section)
    run_page(use)
    for step in define, sample:
        ((_, code),) = blocks_in(step)
        assert code in (ROOT / re.search(r"`(\S+\.py)`", step)[1]).read_text()


def test_the_reference_holds_the_public_names():
    run("mkdocs", "build", "--config-file", ROOT / "mkdocs.yml", "--site-dir", Path.cwd() / "site")
    pages = html.unescape("".join(page.read_text() for page in Path("site/reference").glob("*.html")))
    entries = set(re.findall(r'<h\d id="([\w.]+)"', pages))
    for place in "rushlight", "Tensor", "nn", "nn.functional", "optim", "linalg", "fft", "special", "func", "debug":
        owner = rushlight if place == "rushlight" else attrgetter(place)(rushlight)
        homes = {
            name: getattr(each, "__module__", "") for name in public(owner) if callable(each := getattr(owner, name))
        }
        ours = {
            f"{place}.{name}" for name, home in homes.items() if re.match(r"rushlight(?!\._names\.loading)", home or "")
        }
        assert len(ours) > 4 and ours - entries == set()
    assert {"nn.Module.state_dict", "optim.lr_scheduler.StepLR", "utils.data.DataLoader", "Tensor.shape"} <= entries
    assert (
        "cumsum(dim: int, *, dtype: DType | None = None) -> Tensor" in pages and rushlight.cumsum.__doc__[:30] in pages
    )
    assert " at 0x" not in pages


@pytest.mark.parametrize(
    "typed, owner",
    [
        ("rushlight.", rushlight),
        ("rushlight.randn(3).exp().", rushlight.Tensor),
        ("rushlight.nn.Linear(2, 3).weight.", rushlight.Tensor),
        ("rushlight.nn.functional.relu(rushlight.ones(1)).", rushlight.Tensor),
    ],
)
def test_an_editor_completes_every_name(typed, owner):
    script = jedi.Script(f"import rushlight\n{typed}", environment=jedi.InterpreterEnvironment())
    assert public(owner) - {each.name for each in script.complete()} == set()


def test_mypy_accepts_the_examples_and_finds_a_mistake(tmp_path):
    """They say `import torch`, which leads to Rushlight by the stubs that `--install-as-torch` writes."""
    for path, text in installation._stubs():
        file = Path("stubs/torch", *path.parts[1:])
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    # With --strict, a comment that silences nothing is itself an error.
    Path("mistake.py").write_text("import torch\n\ntorch.ones(3).cumsum('last')  # type: ignore[arg-type]\n")
    found = {**os.environ, "MYPYPATH": "stubs"}
    run("mypy", "--strict", "--implicit-reexport", ROOT / "examples", "mistake.py", env=found)
