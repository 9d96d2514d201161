"""The differences that `docs/compatibility.md` states. Each has the subject of its row there, and is kept narrow."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

DTYPES, LAYOUTS = "Dtypes that PyTorch's kernels lack", "Layouts and shapes that PyTorch refuses"
DERIVATIVES = "Derivatives that PyTorch lacks"
WRONG_VALUES, WRONG_GRADIENTS = "Values where PyTorch's are wrong", "Gradients where PyTorch's are wrong"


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
    def makes_own_layout(self):
        return self.step.topic not in ("views", "elementwise")

    @property
    def has_ambiguous_format(self):
        """Whether an operand may or may not be channels-last, as it has a dimension of size 1."""
        return any(len(x.shape) in (4, 5) and 1 in x.shape and x.theirs.stride(1) == 1 for x in self.operands)

    @property
    def is_infinite_for_nan(self):
        return np.isinf(self.got) & np.isnan(self.want)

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
        lambda case: (
            case.calls(r"lcm|gcd|fmod|remainder|%|//|floor_div|rounding_mode")
            and any(
                x.dtype in ("int32", "int64") and (x.elements == np.iinfo(x.dtype).min).any() for x in case.operands
            )
        ),
    ),
)

# PyTorch raises, and Rushlight need not.
REFUSALS = (
    refusal(DTYPES, r"not implemented for '|[Uu]nsupported (dtype|input type)|Boolean inputs not supported"),
    refusal(DTYPES, "not support(ed)? .*(bool|complex)|Subtraction, the `-` operator, with a bool tensor"),
    refusal(DTYPES, "Expected both inputs to be Half", "polar"),
    refusal(DTYPES, "expected scalar type", "einsum"),
    refusal("uint16, uint32, uint64, complex32", "Promotion for uint16"),
    refusal("`out=`", "(?i)dtype|scalar.type|only supports bool|INTERNAL ASSERT|TypeError|broadcast shape", "out="),
    refusal("`out=`", "Bad in-place call", r"_\(.*dtype="),
    refusal("An in-place operator whose gradient needs the old value", "modified by an inplace operation"),
    refusal("Results of `split`, `chunk` and `unbind`", "returns multiple views"),
    refusal(LAYOUTS, "view size is not compatible|Unsupported memory format", "kron|local_response_norm|pixel_"),
    refusal(LAYOUTS, r"stride\(-1\) must be 1", r"\.view\('?u?int"),
    Known(LAYOUTS, lambda case: case.has_empty and case.says("MKL FFT|select..: index 0|non-zero size|divisible by 2")),
    refusal(DERIVATIVES, "derivative for .* is not implemented|support automatic differentiation"),
    refusal(
        DERIVATIVES, r"does not have a device|got None|shape '\[0\]' is invalid", "(group|instance|batch|layer)_norm"
    ),
)

# The results differ in some aspect.
ASPECTS = {
    "error": (
        Known("Which error is raised", lambda case: case.has_empty and not case.says("no error")),
        Known("Which error is raised", lambda case: case.calls("embedding_bag") and case.says("^Index.* for Runtime")),
        Known(
            "Indices that PyTorch lets pass",
            lambda case: (
                case.says("out of range.* for no error")
                and (case.has_empty or case.says("no elements") or case.calls("take_along_dim|vecdot"))
            ),
        ),
        Known(LAYOUTS, lambda case: case.calls("vecdot") and case.says("inconsistent tensor size")),
        Known("`out=`", lambda case: case.step.epsilon and case.says("cannot record gradients.* for no error")),
        Known("`out=`", lambda case: case.calls(r"cum(sum|prod)_\(") and case.says("stored in a tensor of torch.bool")),
        Known(
            "Overwritten operands",
            lambda case: (
                case.says("modified by an inplace.* for no error")
                and case.calls(r"matmul|@|linear|inner|tensordot|einsum|kron|conv|_norm|attention|polar|ndtr|\) / v")
            ),
        ),
    ),
    "form": (Known(WRONG_VALUES, lambda case: case.calls("conv") and case.operands[0].shape[1] == 0),),
    "layout": (
        Known("Strides", lambda case: case.says("ours contiguous") and case.makes_own_layout),
        Known("Strides", lambda case: case.calls(r"complex\(|polar|conv(_transpose)?3d|\) \*\* v|logsigmoid")),
        Known("Strides", lambda case: case.calls("_scatter|with_logits") and case.says("neither")),
        Known("Strides", lambda case: case.calls("einsum") and any(1 in each.shape for each in case.operands)),
        Known("Strides", lambda case: case.makes_own_layout and case.has_ambiguous_format),
    ),
    "identity": (
        Known("Strides", lambda case: case.calls(r"\.to\(.*memory_format") and case.says("^False")),
        Known("Strides", lambda case: case.calls("diff") and case.has_empty),
    ),
    "requires_grad": (
        Known(DERIVATIVES, lambda case: case.calls("norm|trapezoid") and case.has_empty and case.says("^True")),
        Known(WRONG_GRADIENTS, lambda case: case.calls(r"\.(logical_\w+|eq|ne|[lg][te])_\(")),
    ),
}

# These elements may differ.
ELEMENTS = (
    Known("Derivatives that do not exist", lambda case: case.step.is_derivative and ~np.isfinite(case.want)),
    Known(
        "The sign of zero",
        lambda case: case.calls("relu|clamp|max|min|unique|median|mode|kthvalue|topk") and (case.got == case.want),
    ),
    Known("Special functions", lambda case: case.calls(r"i[01]e?_?\(") and case.is_infinite_for_nan),
    Known(WRONG_VALUES, lambda case: case.calls("(var|std)_mean") and case.is_infinite_for_nan),
    Known(WRONG_VALUES, lambda case: case.calls("nanmedian") and case.operands[0].overlaps_itself),
    Known(WRONG_VALUES, lambda case: case.calls("avg_pool3d.*out=|, 1], mode=.*antialias=True")),
    Known(WRONG_VALUES, lambda case: case.calls("trapezoid") and case.has("int", "uint")),
    Known(WRONG_VALUES, lambda case: case.calls("multi_margin_loss|cross_entropy") and case.has_empty),
    Known(WRONG_VALUES, lambda case: case.calls("hardsigmoid|gamma") and np.isclose(case.got, case.want, 1e-6, 1e-6)),
    Known(WRONG_GRADIENTS, lambda case: case.step.is_derivative and case.calls("ldexp|polar")),
    Known(
        "A Python integer beyond a tensor's dtype",
        lambda case: (
            case.has("uint8")
            and case.calls(r"-\d\b(?!\.)")
            and case.calls(r"clamp|floor_div|rounding_mode|//|%|fmod|remainder|pow|\*\*|\b(eq|ne|[lg][te])_?\(")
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
