"""The differences that `docs/compatibility.md` states. Each has the subject of its row there, and is kept narrow."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass
class Case:
    step: object
    operands: list
    detail: str = ""
    got: np.ndarray | None = None
    want: np.ndarray | None = None

    def has(self, *dtypes):
        return any(each.dtype.startswith(dtypes) for each in self.operands)

    @property
    def has_empty(self):
        return any(not each.elements.size for each in self.operands)

    @property
    def is_finite(self):
        return all(each.is_finite for each in self.operands) and not re.search(r"\b(inf|nan)\b", self.step.source)

    def says(self, pattern):
        return bool(re.search(pattern, self.detail))

    def calls(self, pattern):
        """Whether the step matches, or for a derivative, a step that it goes through."""
        return any(re.search(pattern, each.source) for each in (self.step, *self.step.through))


@dataclass
class Known:
    subject: str
    holds: Callable[[Case], object]


def refusal(subject, message, source=""):
    return Known(subject, lambda case: case.says(message) and case.calls(source))


# PyTorch would end the process.
CRASHES = (
    Known(
        "The lowest integer",
        lambda case: case.calls(r"lcm|gcd|fmod|remainder|%|//|floor_div|rounding_mode")
        and any(x.dtype in ("int32", "int64") and (x.elements == np.iinfo(x.dtype).min).any() for x in case.operands),
    ),
)

# PyTorch raises, and Rushlight need not.
REFUSALS = (
    refusal("Dtypes that PyTorch's kernels lack", r"not implemented for '|[Uu]nsupported (dtype|input type)"),
    refusal("Dtypes that PyTorch's kernels lack", r"(does not|not) support(ed)? .*(bool|complex)|Boolean inputs not"),
    refusal("Dtypes that PyTorch's kernels lack", "Subtraction, the `-` operator, with a bool tensor"),
    refusal("Dtypes that PyTorch's kernels lack", "Expected both inputs to be Half", "polar"),
    refusal("uint16, uint32, uint64, complex32", "Promotion for uint16"),
    refusal("`out=`", "(?i)dtype|scalar type|INTERNAL ASSERT|TypeError", "out="),
    refusal("`out=`", "Bad in-place call", r"_\(.*dtype="),
    refusal("An in-place operator whose gradient needs the old value", "modified by an inplace operation"),
    refusal("Results of `split`, `chunk` and `unbind`", "returns multiple views"),
    refusal("Layouts that PyTorch refuses", "view size is not compatible", "kron|local_response_norm"),
    refusal("Layouts that PyTorch refuses", r"stride\(-1\) must be 1", r"\.view\('?u?int"),
    refusal("Layouts that PyTorch refuses", "MKL FFT error"),
    refusal("Derivatives that PyTorch lacks", "derivative for .* is not implemented|support automatic differentiation"),
    refusal("Derivatives that PyTorch lacks", "does not have a device|got None", "(group|instance|batch)_norm"),
)

# The results differ in some aspect, and the program ends.
ASPECTS = {
    "error": (
        Known("Several faults in one call", lambda case: case.has_empty and not case.says("no error")),
        Known("Indices that PyTorch lets pass", lambda case: case.calls("take_along_dim") and case.says("out of range")),
        Known("`out=`", lambda case: case.calls("ndtr.*out=") and case.says("cannot record")),
    ),
    "layout, ours contiguous": (
        Known("Strides", lambda case: case.calls(r"nonzero|argwhere|unique|sort|_scatter|complex\(|polar|conv|F\.pad")),
    ),
    "layout, theirs contiguous": (
        Known("Strides", lambda case: case.calls(r"conv(_transpose)?3d|\) \*\* v")),
    ),
    "identity": (
        Known("Strides", lambda case: case.calls(r"\.to\(.*memory_format") and case.says("^False")),
        Known("Strides", lambda case: case.calls("diff") and case.has_empty),
    ),
    "requires_grad": (
        Known("Views under `no_grad`", lambda case: case.calls("no_grad") and any(x.is_leaf_view for x in case.operands)),
    ),
}

# These elements may differ.
ELEMENTS = (
    Known("Derivatives that do not exist", lambda case: case.step.is_derivative and ~np.isfinite(case.want)),
    Known(
        "The sign of zero",
        lambda case: case.calls("relu|clamp|max|min|unique|median|mode|kthvalue|topk") and (case.got == case.want),
    ),
    Known("Special functions", lambda case: case.calls(r"i[01]e?_?\(") and np.isinf(case.got) & np.isnan(case.want)),
    Known("Means of infinities", lambda case: case.calls("(var|std)_mean") and np.isinf(case.got) & np.isnan(case.want)),
    Known("float16 and bfloat16", lambda case: case.calls("isclose|rounding_mode|floor_div|//") and case.has("float16", "bfloat16")),
    Known("Digits that PyTorch loses", lambda case: case.calls(r"hardsigmoid|polygamma\(1|gamma") and np.isclose(case.got, case.want, 1e-6, 1e-6)),
    Known("Gradients where PyTorch's are wrong", lambda case: case.step.is_derivative and case.calls("ldexp")),
    Known("Values where PyTorch's are wrong", lambda case: case.calls("nanmedian") and case.operands[0].overlaps_itself),
)


def excused(table, case, counts):
    """Whether an entry of the table holds, or for which elements."""
    found = np.False_
    for known in table:
        holds = known.holds(case)
        if holds is not False and np.any(holds):
            counts["known", known.subject] += 1
            found = found | holds
    return found
