"""Each native shortcut gives what its operator's body gives, on the calls that the table's samples lead to.

An operator takes its shortcut at its first call, so the checks are put in place in a new process, which runs this file.
By default it takes the rows of the operators that have shortcuts. With `RUSHLIGHT_ALL_CASES=1` it takes all of them.
"""

import subprocess
import sys
import warnings
from contextlib import suppress
from itertools import product
from pathlib import Path

import rushlight
from rushlight import Tensor, _core
from rushlight._dispatch.definitions import DEFINED, Role
from tests.compare import assert_same, leaves
from tests.scaling import REFUSALS, TAKES_ALL, spelled
from tests.table import ROWS
from tests.test_operators import ERRORS, build, call, public_operators

# These rows reach the shortcuts of private operators.
FURTHER_ROWS = {"Tensor.to", "Tensor.__getitem__", "max", "min", "log_softmax", "split", "chunk"}
# How each tensor is built: whether it has gaps and reversed dimensions, and what is then done to it.
LAYOUTS = {
    "contiguous": (False, lambda tensor: tensor),
    "strided": (True, lambda tensor: tensor),
    "offset": (False, lambda tensor: rushlight.stack([tensor, tensor])[1]),
    "backwards": (False, lambda tensor: tensor.flip(-1)[..., ::-1] if tensor.ndim else tensor),
    "expanded": (False, lambda tensor: tensor[:1].expand(tensor.shape) if tensor.ndim else tensor),
}


class Disagreement(BaseException):
    """No operator, and nothing here, mistakes it for a refusal."""


def placement(tensor, given):
    """The strides that matter, and for a view of an argument, where it starts."""
    is_view = isinstance(given, Tensor) and tensor.untyped_storage() is given.untyped_storage()
    strides = [stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True) if size > 1]
    return is_view, tensor.numel() and (strides, is_view and tensor.storage_offset())


def outcome(function, *arguments, **keywords):
    try:
        return function(*arguments, **keywords)
    except ERRORS as error:
        return error


class Checked:
    """Stands in for a shortcut. While one checks a call, all of them decline."""

    is_busy = False

    def __init__(self, op):
        self.op, self.shortcut, self.taken = op, op._definition.options["shortcut"], 0
        op._definition.options["shortcut"] = self

    def body(self, values):
        pairs = list(zip(self.op._definition.parameters(), values, strict=True))
        keywords = {parameter.name: value for parameter, value in pairs if parameter.is_keyword_only}
        result = self.op._body(*values[: len(values) - len(keywords)], **keywords)
        return values[0] if self.op._role == Role.MUTATING else result

    def __call__(self, *values):
        if Checked.is_busy:
            return None
        Checked.is_busy = True
        try:
            return self.compare(values)
        finally:
            Checked.is_busy = False

    def compare(self, values):
        own = values
        if self.op._role == Role.MUTATING:
            first = values[0]
            storage = first.untyped_storage().clone()
            own = (
                _core.view_storage(storage, first.dtype, first.shape, first.stride(), first.storage_offset()),
                *values[1:],
            )
        if (found := outcome(self.shortcut, *values)) is None:
            return None
        expected = outcome(self.body, own)
        try:
            if isinstance(found, Exception) or isinstance(expected, Exception):
                assert repr(found) == repr(expected), f"{found!r} for {expected!r}"
                return None
            assert_same(found, expected)
            for result, wanted in zip(leaves(found), leaves(expected), strict=True):
                assert placement(result, values[0]) == placement(wanted, own[0]), "the layouts differ"
        except AssertionError as error:
            raise Disagreement(f"{self.op.__name__}: {error}") from None
        self.taken += 1
        return found


def main():
    warnings.simplefilter("ignore")
    list(public_operators())
    ops = [op for op in DEFINED if op._definition.option("shortcut") and op._body is op._definition.function]
    checks, names = list(map(Checked, ops)), {op.__name__.lstrip("_") for op in ops}
    for row in ROWS:
        if not (TAKES_ALL or row.name in FURTHER_ROWS or row.name.rpartition(".")[2] in names):
            continue
        for case, dtype, layout in product(row.cases, row.dtypes, LAYOUTS):
            strided, arrange = LAYOUTS[layout]
            Checked.is_busy = True
            arguments = build(rushlight, case, dtype, strided, lambda tensor, _, arrange=arrange: arrange(tensor))
            Checked.is_busy = False
            try:
                # Whether the call should be refused is for the table's own tests to say.
                with suppress(*REFUSALS):
                    call(rushlight, row.name, *arguments)
            except Disagreement as error:
                print(f"{row.name} {spelled(case)} in {dtype}, {layout}: {error}")
    assert len(checks) > 20
    unused = [each.op.__name__ for each in checks if not each.taken]
    assert not unused, f"these took no call: {unused}"


def test_shortcuts_agree_with_their_bodies():
    done = subprocess.run(
        [sys.executable, "-m", __name__], cwd=Path(__file__).parents[1], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (0, ""), done.stdout[:5000] + done.stderr


if __name__ == "__main__":
    main()
