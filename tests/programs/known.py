"""The differences that `docs/compatibility.md` states. Each has the subject of its row there, and is kept narrow.

Where PyTorch is wrong, `tests/test_result_forms.py` has the right value.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

DTYPES, LAYOUTS = "Dtypes that PyTorch's kernels lack", "Layouts and shapes that PyTorch refuses"
DERIVATIVES, VIEWS = "Derivatives that PyTorch lacks", "Writes through views"
WRONG_VALUES, WRONG_GRADIENTS = "Values where PyTorch's are wrong", "Gradients where PyTorch's are wrong"
UNDEFINED, ERROR_KINDS = "Results that are not defined", "Which error is raised"
SPOILED = "modified by an inplace operation"
DIVISIONS = r"fmod|remainder|%|//|floor_div|rounding_mode"
IN_PLACE_TESTS = r"\.(logical_\w+|eq|ne|[lg][te])_\("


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
    def has_lowest_integer(self):
        wide = [each for each in self.operands if each.dtype in ("int32", "int64")]
        return any((each.elements == np.iinfo(each.dtype).min).any() for each in wide)

    @property
    def has_minus_one(self):
        return self.calls(r"\(-1\)") or any((each.elements == -1).any() for each in self.operands)

    @property
    def has_ambiguous_format(self):
        """Whether an image has other strides than in PyTorch, which can only be along dimensions of size 1."""
        return any(len(each.shape) in (4, 5) and each.ours.stride() != each.theirs.stride() for each in self.operands)

    @property
    def is_infinite_for_nan(self):
        return np.isinf(self.got) & np.isnan(self.want)

    def is_within(self, tolerance):
        return np.isclose(self.got, self.want, tolerance, tolerance)

    def says(self, pattern):
        return bool(re.search(pattern, self.detail))

    def calls(self, pattern, given=lambda *elements: True):
        """Whether the step matches, or for a derivative, a step that it goes through. `given` judges its operands."""
        steps = self.step, *self.step.through
        return any(re.search(pattern, each.source) and np.any(given(*each.given)) for each in steps)

    def differentiates(self, *what):
        return self.step.is_derivative and self.calls(*what)


@dataclass
class Known:
    subject: str
    holds: Callable[[Case], object]


def saying(subject, message, source="", also=lambda case: True):
    return Known(subject, lambda case: case.says(message) and case.calls(source) and also(case))


def on_empty(subject, message, source=""):
    return saying(subject, message, source, lambda case: case.has_empty)


# PyTorch would end the process.
CRASHES = (
    Known("The lowest integer", lambda case: case.calls("lcm|gcd") and case.has_lowest_integer),
    Known("The lowest integer", lambda case: case.calls(DIVISIONS) and case.has_lowest_integer and case.has_minus_one),
)

# PyTorch raises, and Rushlight need not.
REFUSALS = (
    saying(DTYPES, r"not implemented for '|[Uu]nsupported (dtype|input type)|Bool(ean)? inputs not supported"),
    saying(DTYPES, "not support(ed)? .*(bool|complex)|Subtraction, the `-` operator, with a bool tensor"),
    saying(DTYPES, "Expected both inputs to be Half", "polar"),
    saying(DTYPES, "expected scalar type", "einsum", lambda case: case.has("bool", "int", "uint")),
    saying("uint16, uint32, uint64, complex32", "Promotion for uint16"),
    saying("`conj`", "unresolved conjugated|conjugate view|conjugated tensor"),
    saying(DERIVATIVES, "can't be cast to the desired output type", "addcdiv", lambda case: case.step.is_derivative),
    saying("`out=`", "(?i)dtype|scalar.type|only supports bool|INTERNAL ASSERT|TypeError|broadcast shape", "out="),
    saying("`out=`", "size of tensor a", "matmul.*out=", lambda case: not case.operands[-1].theirs.is_contiguous()),
    saying("`out=`", "Bad in-place call", r"_\(.*dtype="),
    saying("An in-place operator whose gradient needs the old value", SPOILED),
    saying("Results of `split`, `chunk` and `unbind`", "returns multiple views"),
    saying(VIEWS, "a leaf Variable", also=lambda case: not case.operands[0].is_leaf),
    saying(VIEWS, "view was created in no_grad", also=lambda case: case.operands[0].ours._base is None),
    saying(LAYOUTS, "view size is not compatible|Unsupported memory format", "kron|local_response_norm|pixel_"),
    saying(LAYOUTS, r"stride\(-1\) must be 1", r"\.view\('?u?int"),
    saying(LAYOUTS, "inconsistent tensor size", "vecdot"),
    on_empty(LAYOUTS, "MKL FFT"),
    saying(LAYOUTS, r"adaptive_avg_pool\dd_backward.*non-zero size"),
    on_empty(LAYOUTS, r"select\(\): index 0", "_norm|index_reduce"),
    saying(DERIVATIVES, "derivative for .* is not implemented|differentiation for outputs with complex dtype"),
    saying(DERIVATIVES, r"does not have a device|got None|shape '\[0\]' is", "(group|instance|batch|layer)_norm"),
    saying(DERIVATIVES, "doesn't match the broadcast shape", "clamp", lambda case: case.step.is_derivative),
)

# The results differ in some aspect.
ASPECTS = {
    "error": (
        on_empty(ERROR_KINDS, r"(?s)^\w+Error: .* for \w+Error: "),
        saying(ERROR_KINDS, "^IndexError.* for RuntimeError", "embedding_bag"),
        on_empty("Indices that PyTorch lets pass", "out of range.* for no error"),
        saying("Indices that PyTorch lets pass", "out of range.* for no error and no elements"),
        saying("Indices that PyTorch lets pass", "out of range.* for no error", "take_along_dim|vecdot"),
        saying("`out=`", "cannot record gradients.* for no error", "out="),
        saying("`out=`", "stored in a tensor of torch.bool", r"cum(sum|prod)_\("),
        saying(
            "Overwritten operands",
            f"{SPOILED}.* for no error",
            r"matmul|@|linear|inner|tensordot|einsum|kron|conv|_norm|attention|polar|ndtr|\) / v",
        ),
    ),
    "form": (
        Known(WRONG_VALUES, lambda case: case.calls("conv") and case.operands[0].shape[1] == 0),
        saying(WRONG_VALUES, "'float32'. for .*'u?int", "hinge_embedding_loss"),
    ),
    "layout": (
        saying(
            "Strides",
            "ours contiguous",
            r"einsum|nonzero|argwhere|unique|sort|stack|_scatter|complex\(|polar|1d\(|(rms|group)_norm|with_logits",
        ),
        saying("Strides", "neither contiguous", "(select|slice|diagonal)_scatter"),
        saying("Strides", "", r"\) \*\* v|conv(_transpose)?3d"),
        Known("Strides", lambda case: case.step.topic in ("layers", "copies") and case.has_ambiguous_format),
    ),
    "identity": (
        saying("Strides", "^False", r"\.to\(.*memory_format"),
        on_empty("Strides", "^False", "diff"),
    ),
    "requires_grad": (
        on_empty(DERIVATIVES, "^True", "norm|trapezoid"),
        saying(WRONG_GRADIENTS, "^True", IN_PLACE_TESTS),
    ),
}

# These elements may differ.
ELEMENTS = (
    Known(UNDEFINED, lambda case: case.step.is_derivative and np.isnan(case.want)),
    Known(UNDEFINED, lambda case: case.calls("lcm") and case.got == -case.want),
    Known(UNDEFINED, lambda case: case.calls("median") and case.has_empty and case.has("uint32", "uint64")),
    Known(
        "The sign of zero",
        lambda case: case.calls("relu|clamp|max|min|unique|median|mode|kthvalue|topk|msort") and case.got == case.want,
    ),
    Known("Special functions", lambda case: case.calls(r"i[01]e?_?\(") and case.is_infinite_for_nan),
    Known(WRONG_VALUES, lambda case: case.calls("(var|std)_mean") and case.is_infinite_for_nan),
    Known(WRONG_VALUES, lambda case: case.calls("nanmedian") and case.operands[0].overlaps_itself),
    Known(WRONG_VALUES, lambda case: case.calls("avg_pool3d.*out=|, 1], mode=.*antialias=True")),
    Known(WRONG_VALUES, lambda case: case.calls("trapezoid") and case.has("int", "uint")),
    Known(WRONG_VALUES, lambda case: case.calls("multi_margin_loss|cross_entropy") and case.has_empty),
    Known(WRONG_VALUES, lambda case: case.calls("gamma") and case.is_within(1e-6)),
    Known(WRONG_GRADIENTS, lambda case: case.differentiates("hardsigmoid") and case.is_within(1e-6)),
    Known(WRONG_GRADIENTS, lambda case: case.differentiates("ldexp", lambda *given: given[-1] < 0)),
    Known(WRONG_GRADIENTS, lambda case: case.differentiates("polar", lambda abs, *_: abs <= 0)),
    Known(WRONG_GRADIENTS, lambda case: case.differentiates(r"\.logical_\w+_\(")),
    Known(
        WRONG_GRADIENTS,
        lambda case: case.differentiates(
            "_reduce.*'am(ax|in)', include_self=False", lambda input, source: np.isin(input, source)
        ),
    ),
    Known(
        "A Python integer beyond a tensor's dtype",
        lambda case: (
            case.has("uint8")
            and case.calls(r"-\d\b(?!\.)")
            and case.calls(rf"clamp|{DIVISIONS}|pow|\*\*|\b(eq|ne|[lg][te])_?\(")
        ),
    ),
    Known(
        "float16 and bfloat16",
        lambda case: (
            case.calls("isclose|rounding_mode|floor_div|//|huber|smooth_l1") and case.has("float16", "bfloat16")
        ),
    ),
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
