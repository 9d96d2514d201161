"""TorchScript archives that are damaged, or written to do harm, are refused with the cause. Old ones still run."""

import io
import pickle
import zipfile

import pytest

import rushlight as torch

HEADER = "class M(Module):\n  __parameters__ = []\n  __buffers__ = []\n  training : bool\n"
NEW = b"\x80\x02c__torch__\nM\n)\x81"
TRAINING = b"X\x08\x00\x00\x00training\x88"
DATA = NEW + b"}(" + TRAINING + b"ub."


def text(value):
    return pickle.BINUNICODE + len(value).to_bytes(4, "little") + value.encode()


def method(*lines, name="forward", parameters="x: Tensor"):
    return f"  def {name}(self: __torch__.M, {parameters}) -> Any:\n" + "".join(f"    {line}\n" for line in lines)


def archive(code="", data=DATA, version="10", header=HEADER, **records):
    records = {"code/__torch__.py": header + code, "data.pkl": data, "constants.pkl": b"\x80\x02).", **records}
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as written:
        for name, contents in (records | {"version": version}).items():
            written.writestr(f"m/{name}", contents)
    return stream.getvalue()


def load(contents):
    return torch.jit.load(io.BytesIO(contents))


def restoring(*lines, more=""):
    restore = method(*lines, "self.training = True", name="__setstate__", parameters="state: int")
    return archive(restore + more, NEW + b"K\x01b.")


@pytest.mark.parametrize(
    "line, cause",
    [
        ('return __import__("os").system("touch PATH")', r"__import__\(\) is not among"),
        ('return open("PATH", "w")', r"open\(\) is not among"),
        ("return eval(\"open('PATH', 'w')\")", r"eval\(\) is not among"),
        ('return torch.save(x, "PATH")', "reaches files"),
        ('return ops.aten.from_file("PATH", True, 4)', "reaches files"),
        ('return torch.load("PATH")', "operator aten::load"),
        ('return ops.prim.PythonOp("PATH")', "operator prim::PythonOp"),
        ('return ops.load_library("PATH")', "ops is not defined"),
        ('return torch.hub.load("PATH")', "torch is not defined"),
        ("return ops.torchvision.nms(x, x, 0.5)", "operator torchvision::nms"),
        ("return uninitialized(__torch__.torch.classes.quantized.Packed)", "torch.classes.quantized.Packed"),
        ("import os", "no such statement"),
        ("return [each for each in x]", "no such expression"),
        ('return f"{x.__class__}"', "no such expression"),
        ("return torch.add(*x)", "no such expression"),
        ("return torch.add(x, **x)", "never unpacks"),
        ("return getattr(self, str(x))", r"getattr\(\) is not among"),
        ("return CONSTANTS.c7", "no constant c7"),
        ("return CONSTANTS.__class__", "no constant __class__"),
        ("return __torch__.absent(x)", "does not define __torch__.absent"),
        ("return y", "y is not defined"),
        ("return (", "line 6"),
    ],
)
def test_code_outside_the_language_is_refused_when_it_is_loaded(line, cause, tmp_path):
    with pytest.raises(RuntimeError, match=cause) as caught:
        load(archive(method(line.replace("PATH", str(tmp_path / "made")))))
    assert "code/__torch__.py, line 6" in str(caught.value) and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "line",
    [
        "return x.__class__",
        "return self.__dict__",
        "return self._type",
        'return getattr(self, "_parameters")',
        "return (self).save_to_buffer()",
        "return (x).numpy()",
        'return ("{0.__class__}").format(x)',
        'return self["_modules"]',
        "self._parameters = x",
        "self.__class__ = x",
        "x.data = x",
        "return {(1, 2): x}",
        "return torch.mul([x], 1000000000000)",
        'return torch.ljust("", 1000000000000)',
        'return torch.percentFormat("%999999999999d", 1)',
    ],
)
def test_a_script_reaches_no_attribute_of_python_and_no_absurd_size(line):
    module = load(archive(method(line)))
    with pytest.raises(RuntimeError, match=r"cannot|has no attribute") as caught:
        module(torch.ones(1))
    assert "line 6" in caught.value.__notes__[0]


def test_a_number_that_names_no_dtype_is_refused():
    code = method("return torch.cumsum(x, 0, dtype=y)", parameters="x: Tensor, y: int")
    module = load(archive(code))
    assert module(torch.ones(1), 7).dtype is torch.float64
    with pytest.raises(RuntimeError, match="expected ScalarType"):
        module(torch.ones(1), 99)


def test_fields_of_a_template_stay_text():
    module = load(archive(method('return torch.format("{0.__class__} {}", 1)')))
    assert module(torch.ones(1)) == "{0.__class__} 1"


def test_names_in_a_file_replace_nothing_of_the_module():
    names = "__class__", "_parameters", "__deepcopy__", "__array_interface__", "to", "lambda", "a\nb"
    declared = "".join(f'  __annotations__["{name.encode("unicode_escape").decode()}"] = int\n' for name in names)
    data = NEW + b"}(" + TRAINING + b"".join(text(name) + b"K\x07" for name in names) + b"ub."
    module = load(archive(declared + method("return (self.__class__, self.lambda, self.to)"), data))
    assert load(module.save_to_buffer())(torch.ones(1)) == (7, 7, 7)
    assert module.to("cpu") is module and module._parameters == {} and not hasattr(module, "__array_interface__")


def test_a_programs_own_operator_must_be_allowed():
    @torch.library.custom_op("bad_scripts::double", mutates_args=())
    def double(x: torch.Tensor) -> torch.Tensor:
        return x * 2

    contents = archive(method("return ops.bad_scripts.double(x)"))
    with pytest.raises(RuntimeError, match="add_safe_globals"):
        load(contents)
    with torch.serialization.safe_globals([torch.ops.bad_scripts.double]):
        assert load(contents)(torch.ones(1)) == 2


def doubled_modules(levels):
    """Each class holds the next one twice."""
    code = "".join(
        f"class C{at}(Module):\n  a : __torch__.C{at + 1}\n  b : __torch__.C{at + 1}\n" for at in range(levels)
    )
    data = f"c__torch__\nC{levels}\n".encode() + b")\x81}b"
    for at in reversed(range(levels)):
        data = f"c__torch__\nC{at}\n".encode() + b")\x81}(" + text("a") + data + b"q\x00" + text("b") + b"h\x00ub"
    return archive(f"{code}class C{levels}(Module):\n  pass\n", b"\x80\x02" + data + b".")


def with_attribute(annotation, pickled):
    return archive(f"  a : {annotation}\n", NEW + b"q\x01}(" + TRAINING + text("a") + pickled + b"ub.")


CALL_TREE = "".join(
    f"def f{at}() -> int:\n  a = __torch__.f{at + 1}()\n  return __torch__.f{at + 1}()\n" for at in range(40)
)
TENSOR = (
    b"ctorch._utils\n_rebuild_tensor_v2\n((" + text("storage") + b"ctorch\nFloatStorage\n" + text("0") + text("cpu")
    + b"J%btQK\x00(J%btK\x01\x85\x89NtR"
)  # fmt: skip
SMALL, HUGE = (2).to_bytes(4, "little"), (1 << 30).to_bytes(4, "little")
BAD = {
    "version 11": lambda: archive(version="11"),
    "which version": lambda: archive(version="x"),
    "PyTorch 1.2": lambda: archive(**{"model.json": "{}"}),
    "os.system": lambda: archive(data=b"\x80\x02cos\nsystem\n" + text("true") + b"\x85R."),
    "not a module": lambda: archive(data=b"\x80\x02K\x01."),
    "never given its attributes": lambda: archive(data=NEW + b"."),
    "disagree on the attribute 'training'": lambda: archive(data=NEW + b"}b."),
    "attribute 'a' .* 'Tensor', but found 'int'": lambda: with_attribute("Tensor", b"K\x01"),
    "storage 0 should have 4294967296 bytes": lambda: with_attribute("Tensor", TENSOR % (HUGE, SMALL)),
    "contains itself": lambda: with_attribute("__torch__.M", b"h\x01"),
    "over 131072 modules": lambda: doubled_modules(60),
    "repeats its values": lambda: with_attribute("Any", b"N" + b"2\x86" * 60),
    "over 1000 deep": lambda: with_attribute("Any", b"N" + b"\x85" * 100_000),
    "too many nested parentheses": lambda: archive(method("return " + "[" * 5000 + "]" * 5000)),
    "too deeply": lambda: archive(method("return x" + ".a" * 100_000)),
    "nests its code or its data": lambda: archive("class T(NamedTuple):\n  a : __torch__.T\n"),
    "unions allow over": lambda: with_attribute("Union[" + "List[int], " * 100 + "]", b"]"),
    "would unpack to": lambda: archive("\n" * 4_000_000),
    "only classes and functions": lambda: archive("print(1)\n"),
    "a constant cannot be computed": lambda: archive("  a : Final[Tensor] = torch.zeros([100000000000])\n"),
    "cost cannot be foreseen": lambda: restoring("a = torch.bincount(torch.tensor([100000000000]))"),
    "work (in a loop)?": lambda: restoring("while True:", "  pass"),
    "work (in calls)?": lambda: restoring("a = __torch__.f0()", more=CALL_TREE + "def f40() -> int:\n  return 0\n"),
    "work (on a tensor)?": lambda: restoring("a = torch.ones([100000, 100000])"),
    "work (on text)?": lambda: restoring('a = "a"', "for i in range(60):", "  a = torch.add(a, a)"),
    "work (on lists)?": lambda: restoring("a = [1]", "for i in range(60):", "  a = [a, a]", "b = str(a)"),
    "damaged or incomplete": lambda: archive()[:-30],
    "Git LFS": lambda: b"version https://git-lfs.github.com/spec/v1\n",
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_file_is_refused_with_the_cause(cause):
    with pytest.raises(RuntimeError, match=cause):
        load(BAD[cause]())


@pytest.mark.parametrize("is_zip", [True, False])
def test_a_checkpoint_is_sent_to_the_other_loader(is_zip):
    torch.save({}, stream := io.BytesIO(), _use_new_zipfile_serialization=is_zip)
    with pytest.raises(RuntimeError, match=r"use torch\.load"):
        load(stream.getvalue())


def test_a_large_table_may_be_rebuilt():
    lines = (
        "a = {}",
        "for i in range(20000):",
        "  if torch.__not__(torch.__contains__(a, i)):",
        "    torch._set_item(a, i, i)",
    )
    assert load(restoring(*lines)).training


def test_loading_leaves_the_mode_as_it_was():
    load(restoring("torch.set_grad_enabled(False)"))
    assert torch.is_grad_enabled()


def test_a_failed_save_leaves_the_old_file(tmp_path):
    module = load(archive(method("return 1") + "  a : Any\n", NEW + b"}(" + TRAINING + text("a") + b"Nub."))
    module.save(path := tmp_path / "model.pt")
    module.a = torch.ones(1, device="meta")
    with pytest.raises(RuntimeError, match="on meta cannot be saved"):
        module.save(path)
    assert torch.jit.load(path).a is None and list(tmp_path.iterdir()) == [path]


def test_operators_mean_what_they_did_in_the_files_version():
    code = method("return (torch.div(x, 2), torch.full([1], 3), torch.div(3, 2))")
    old, new = (load(archive(code, version=version))(torch.tensor([-3])) for version in "35")
    assert (old[0].item(), old[1].dtype, old[2]) == (-1, torch.float32, 1.5)
    assert (new[0].item(), new[1].dtype, new[2]) == (-1.5, torch.int64, 1.5)
    assert len(load(archive(method("return torch.linspace(0, 1)"), version="7"))(torch.ones(1))) == 100


def test_the_spelling_of_old_files():
    code = method(r'return (torch.slice(x, 0, 1, 9223372036854775807, 1), "\303\251", (1, 2, 3)[1:3])')
    rest, *others = load(archive(code, version="1", header="op_version_set = 1\nimport __torch__.a\n" + HEADER))(
        torch.arange(2)
    )
    assert (rest.tolist(), others) == ([1], ["é", (2, 3)])
