"""Each form of `python -m rushlight` does what plain `python` does with the same words."""

import os
import pty
import py_compile
import subprocess
import sys
import zipfile

import pytest

FORMS = {
    "script": ["sub/prog.py"],
    "link": ["./link"],
    "bytecode": ["compiled.pyc"],
    "module": ["-m", "prog"],
    "package": ["-m", "sub"],
    "folder": ["sub"],
    "archive": ["app.zip"],
    "code": ["-c", "SOURCE"],
    "input": ["-"],
}
SURROUNDINGS = """
import atexit, os, pickle, sys, threading
print(sys.argv, [each for each in sys.path if not each.endswith("/launcher/path")], sys.path[0], sys.flags)
print({name: value for name, value in sorted(globals().items()) if name in ("__file__", "__cached__", "__package__")})
print(sorted(globals()), type(__builtins__), getattr(__loader__, "__name__", type(__loader__)))
print(__spec__ and __spec__.name, sys._getframe().f_code.co_filename)
class Kept:
    def __del__(self): print("finalised")
kept, log = Kept(), open("log.txt", "w")
def late(when): log.write(when + str(pickle.loads(pickle.dumps(Kept)) is Kept) + sys.argv[0])
atexit.register(late, "at exit")
threading.Thread(target=lambda: (threading.main_thread().join(), late("after main"))).start()
"""


@pytest.fixture
def compare(tmp_path):
    """A function that runs a program both ways, asserts that they end alike, and returns the status and output."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}

    def run(words, input, variables):
        (tmp_path / "log.txt").write_text("")
        done = subprocess.run(
            [sys.executable, *words],
            input=input,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=tmp_path,
            env=inherited | variables,
        )
        return done.returncode, done.stdout.decode() + (tmp_path / "log.txt").read_text()

    def run_both(source, words, before=(), input=None, **variables):
        source = source if isinstance(source, bytes) else source.encode()
        (tmp_path / "sub").mkdir()
        for name in "prog.py", "sub/prog.py", "sub/__main__.py":
            (tmp_path / name).write_bytes(source)
        (tmp_path / "link").symlink_to("sub/prog.py")
        py_compile.compile(tmp_path / "prog.py", tmp_path / "compiled.pyc", quiet=2)
        with zipfile.ZipFile(tmp_path / "app.zip", "w") as archive:
            archive.writestr("__main__.py", source)
        words = [source if word == "SOURCE" else word for word in words]
        plain, launched = (
            run([*before, *launcher, *words], input or source, variables) for launcher in ([], ["-m", "rushlight"])
        )
        assert launched == plain
        return plain

    return run_both


@pytest.mark.parametrize("form", FORMS)
def test_what_a_program_finds_and_leaves(form, compare):
    status, output = compare(SURROUNDINGS, [*FORMS[form], "-m", "x"])
    assert status == 0 and "finalised" in output and "after mainTrue" in output and "at exitTrue" in output


@pytest.mark.parametrize(
    "form, before, variables",
    [
        ("script", ["-P"], {"PYTHONPATH": "lib"}),
        ("folder", ["-I"], {"PYTHONPATH": "lib"}),
        ("module", [], {"PYTHONSAFEPATH": "1", "PYTHONPATH": "."}),
        ("code", ["-P"], {}),
        ("script", [], {"PYTHONPATH": ":lib"}),
    ],
)
def test_the_path(form, before, variables, compare):
    assert compare(SURROUNDINGS, FORMS[form], before, **variables)[0] == 0


@pytest.mark.parametrize(
    "words", [[], ["-mprog"], ["--", "prog.py"], ["-uOm", "prog", "-B"], ["-W", "error", "-Xutf8", "-P", "prog.py"]]
)
def test_other_spellings_and_the_interpreters_options(words, compare):
    assert compare(SURROUNDINGS + "print(sys.warnoptions, sys.stdout.write_through)", words)[0] == 0


@pytest.mark.parametrize("form", ["script", "module", "folder", "code", "input"])
def test_an_uncaught_error(form, compare):
    program = SURROUNDINGS + "atexit.register(lambda: print(repr(sys.last_value), sys.excepthook))\n1 / 0"
    assert compare(program, FORMS[form])[0] == 1


@pytest.mark.parametrize(
    "ending, status",
    [
        ("raise KeyboardInterrupt", -2),
        ("raise GeneratorExit", 1),
        ("sys.exit('why')", 1),
        ("sys.exit(7)", 7),
        ("import traceback; sys.excepthook = lambda *each: traceback.print_tb(each[2]); 1 / 0", 1),
        ("sys.excepthook = lambda *_: sys.exit(5); 1 / 0", 5),
        ("def (:", 1),
    ],
)
def test_endings(ending, status, compare):
    assert compare(SURROUNDINGS + ending, FORMS["script"])[0] == status


@pytest.mark.parametrize("words", [["absent.py"], ["-m", "absent"], ["."]])
def test_a_program_that_is_not_there(words, compare):
    assert compare("", words)[0] != 0


@pytest.mark.parametrize("form, ending", [("script", "1 / 0"), ("module", "raise SystemExit(3)"), ("code", "")])
def test_the_prompt_after_a_program(form, ending, compare):
    assert "42" in compare(f"x = 6\n{ending}", FORMS[form], ["-i"], input=b"x * 7\n")[1]


def test_a_terminal_gets_the_interpreters_prompt(tmp_path):
    (tmp_path / "startup.py").write_text("import torch")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"raise SystemExit(5 + (__name__ == '__main__') + (torch.__name__ == 'rushlight'))\n")
    variables = os.environ | {"PYTHONSTARTUP": str(tmp_path / "startup.py"), "HOME": str(tmp_path)}
    done = subprocess.run([sys.executable, "-m", "rushlight"], stdin=terminal, capture_output=True, env=variables)
    os.close(keyboard), os.close(terminal)
    assert done.returncode == 7


@pytest.mark.parametrize("form", ["script", "module"])
@pytest.mark.parametrize("encoding, first", [("latin-1", "# coding: latin-1"), ("utf-8-sig", "")])
def test_encodings(form, encoding, first, compare):
    assert compare(f"{first}\r\nprint(ord('é'))".encode(encoding), FORMS[form]) == (0, "233\n")


@pytest.mark.parametrize("form, before", [("script", ["-I"]), ("module", [])])
def test_spawned_children_find_the_main_module(form, before, compare):
    program = """
import multiprocessing
def name(_): return __name__
if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool: print(pool.map(name, [0]))
"""
    assert compare(program, FORMS[form], before) == (0, "['__mp_main__']\n")


@pytest.mark.parametrize(
    "words",
    [
        ["rushlight", "--check", "."],
        ["rushlight", "--info"],
        ["rushlight", "sub/prog.py"],
        ["rushlight.distributed.run", "--help"],
    ],
)
def test_the_launcher_imports_nothing_from_the_working_folder(words, tmp_path):
    for name in {*sys.stdlib_module_names, "numpy", "torch", "cuda", "mpi4py", "org"}:
        (tmp_path / f"{name}.py").write_text("")
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/prog.py").write_text("import torch.nn, torch.optim\ntorch.save, torch.distributed.barrier")
    # Python needs these before it can run any module.
    needed = subprocess.check_output([sys.executable, "-c", "import runpy, sys; print(*sys.modules)"], text=True)
    for file in tmp_path.glob("*.py"):
        file.unlink() if file.stem in needed.split() else file.write_text(f"open('{file.stem}.ran', 'w')")
    done = subprocess.run([sys.executable, "-m", *words], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr, list(tmp_path.glob("*.ran"))) == (0, "", [])
