"""The differences that `docs/compatibility.md` states. Each has the subject of its row there, and is kept narrow.

Where PyTorch is wrong, `test_right_values.py` has the right value.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

DTYPES, LAYOUTS = "Dtypes that PyTorch's kernels lack", "Layouts and shapes that PyTorch refuses"
DERIVATIVES, VIEWS = "Derivatives that PyTorch lacks", "Writes through views"
WRONG_VALUES, WRONG_GRADIENTS = "Values where PyTorch's are wrong", "Gradients where PyTorch's are wrong"
UNDEFINED, ERROR_KINDS = "Results that are not defined", "Which error is raised"
LET_PASS, TIES = "Bad calls that PyTorch lets pass", "Ties in `topk`, `kthvalue`, `mode` and `msort`"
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
    def target(self):
        """The operand whose method is called, which may be one of a tuple, or else the first."""
        return next((each for each in self.operands if self.step.source.startswith(f"{each}.")), self.operands[0])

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
    def has_channels_last_column(self):
        images = [each.theirs for each in self.operands if len(each.shape) > 3 and not self.step.is_derivative]
        return any(each.size(-1) == 1 and each.stride(1) == 1 < each.stride(-1) for each in images)

    @property
    def has_open_order(self):
        """Whether the strides of an operand leave the order of its dimensions open."""
        return any(1 in each.shape or 0 in each.theirs.stride() for each in self.operands)

    @property
    def has_blank_mask(self):
        return any(each.dtype == "bool" and not each.elements.any() for each in self.operands)

    @property
    def mixes_dtypes(self):
        return len({each.dtype for each in self.operands}) > 1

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

    def differentiates_twice(self, *what):
        return self.step.operator.startswith("second") and self.calls(*what)


@dataclass
class Known:
    subject: str
    holds: Callable[[Case], object]


def saying(subject, message, source="", also=lambda case: True):
    return Known(subject, lambda case: case.says(message) and case.calls(source) and also(case))


def _are_nearly_equal(elements):
    """Their spread is a few rounding steps, so the direction in which it grows is noise."""
    return elements.size and 0 < np.ptp(elements) < 1e-15 * np.abs(elements).max()


def on_empty(subject, message, source=""):
    return saying(subject, message, source, lambda case: case.has_empty)


def in_backward(message, source):
    return saying(DERIVATIVES, message, source, lambda case: case.step.is_derivative)


# PyTorch would end the process.
CRASHES = (
    Known("The lowest integer", lambda case: case.calls("lcm|gcd") and case.has_lowest_integer),
    Known("The lowest integer", lambda case: case.calls(DIVISIONS) and case.has_lowest_integer and case.has_minus_one),
    Known(LAYOUTS, lambda case: case.calls("tri[lu].*out=") and not case.operands[-1].theirs.is_contiguous()),
    Known(LAYOUTS, lambda case: case.calls(r"conv[23]d") and case.has_channels_last_column),
)

# PyTorch raises, and Rushlight need not.
REFUSALS = (
    saying(DTYPES, r"not implemented for '|[Uu]nsupported (dtype|input type)|Bool(ean)? inputs not supported"),
    saying(DTYPES, "not support(ed)? .*(bool|complex)|Subtraction, the `-` operator, with a bool tensor"),
    saying(DTYPES, "could not infer output dtype", "hinge_embedding_loss"),
    saying(DTYPES, "Expected both inputs to be Half", "polar"),
    saying(DTYPES, "expected scalar type", "einsum", lambda case: case.has("bool", "int", "uint")),
    saying("uint16, uint32, uint64, complex32", "Promotion for uint16"),
    saying("`conj`", "unresolved conjugated", "view_as_real"),
    saying("`out=`", "(?i)dtype|scalar.type|only supports bool|INTERNAL ASSERT|TypeError|broadcast shape", "out="),
    saying("`out=`", "not yet implemented for complex", "heaviside.*out="),
    saying("`out=`", "size of tensor a", "matmul.*out=", lambda case: not case.operands[-1].theirs.is_contiguous()),
    saying(
        "`out=`",
        "Expected out type|expects a floating point output|don't support automatic diff",
        "(where|fft|argsort).*out=",
    ),
    saying(LAYOUTS, "grad_input must be contiguous", "nll_loss|cross_entropy"),
    saying(LAYOUTS, "INTERNAL ASSERT", "index_reduce"),
    saying(
        LAYOUTS,
        "stride divisible by 2|last dimension with stride 1|cannot reshape tensor of 0 elements",
        also=lambda case: case.step.is_derivative,
    ),
    saying("`out=`", "Bad in-place call", r"_\(.*dtype="),
    saying("An in-place operator whose gradient needs the old value", SPOILED),
    saying("Results of `split`, `chunk` and `unbind`", "returns multiple views"),
    saying(VIEWS, "a leaf Variable", also=lambda case: not case.target.is_leaf),
    saying(
        VIEWS,
        "view was created in no_grad",
        also=lambda case: not case.step.writes or case.operands[0].ours._base is None,
    ),
    saying(LAYOUTS, "view size is not compatible|Unsupported memory format", "kron|local_response_norm|pixel_"),
    saying(LAYOUTS, r"stride\(-1\) must be 1", r"\.view\('?u?int"),
    saying(LAYOUTS, "inconsistent tensor size", "vecdot"),
    on_empty(LAYOUTS, "MKL FFT"),
    saying(LAYOUTS, r"adaptive_avg_pool\dd_backward.*non-zero size"),
    on_empty(LAYOUTS, r"adaptive_avg_pool3d\(\): .*non-zero size"),
    on_empty(LAYOUTS, r"select\(\): index 0", "_norm|index_reduce"),
    saying(DERIVATIVES, "derivative for .* is not implemented|differentiation for outputs with complex dtype"),
    saying(DERIVATIVES, r"does not have a device|got None|shape '\[0\]' is", "(group|instance|batch|layer)_norm"),
    in_backward("doesn't match the broadcast shape", "clamp"),
    in_backward("can't be cast to the desired output type", "addcdiv"),
    in_backward("Negation, the `-` operator, on a bool", "atan2"),
    in_backward("Double backward is unsupported", "_reduce"),
    in_backward("Expected isFloatingType", "where"),
    in_backward("unknown ivalue tag", r"\((True|False)\) \*\*"),
    in_backward("returned an invalid gradient|must match the size|Value of groups:0", "scatter|shuffle"),
)

# The results differ in some aspect.
ASPECTS = {
    "error": (
        on_empty(ERROR_KINDS, r"(?s)^\w+Error: .* for \w+Error: "),
        saying(ERROR_KINDS, "^IndexError.* for RuntimeError", "embedding_bag"),
        on_empty(LET_PASS, "out of range.* for no error"),
        saying(LET_PASS, "out of range.* for no error and no elements"),
        saying(LET_PASS, "out of range.* for no error", "take_along_dim|vecdot"),
        on_empty(LET_PASS, "must have the shape|expected the shapes", "_norm|attention"),
        on_empty(LET_PASS, "^NotImplementedError.* for no error"),
        on_empty("Strides", "cannot be viewed as", r"\.view\("),
        saying(LET_PASS, "have no order.* for no error", also=lambda case: not case.operands[0].shape),
        saying(LET_PASS, "leaf tensor that requires.* for no error", r"logical_\w+_\("),
        saying(
            LET_PASS, "out of range.* for no error", r"\] = ", lambda case: case.calls(r":0\b") or case.has_blank_mask
        ),
        saying(LET_PASS, "expected a floating-point tensor.* for no error", "interpolate"),
        saying("`out=`", "cannot record gradients.* for no error", "out="),
        saying("`out=`", "stored in a tensor of torch.bool", r"cum(sum|prod)_\("),
        saying(
            "Overwritten operands",
            f"{SPOILED}.* for no error",
            r"matmul|@|linear|inner|tensordot|einsum|kron|conv|_norm|attention|polar|ndtr|hypot|\) / v",
        ),
    ),
    "form": (
        Known(WRONG_VALUES, lambda case: case.calls("conv|pixel_unshuffle") and case.has_empty),
        on_empty(WRONG_VALUES, "'int64'. for ", "einsum"),
        saying(WRONG_VALUES, "'float32'. for .*'u?int", "hinge_embedding_loss"),
    ),
    "layout": (
        saying(
            "Strides",
            "ours contiguous",
            r"einsum|kron|addr|nonzero|argwhere|unique|sort|stack|_scatter|complex\(|polar|1d\(|(rms|group)_norm"
            r"|with_logits|F\.pad\(\S+ \[(-\d|0|, )+\]",
        ),
        saying("Strides", "neither contiguous", r"(select|slice|diagonal)_scatter|indices\(|unrepeated\("),
        saying("Strides", "", r"\) \*\* v|conv(_transpose)?3d|mode='area'"),
        saying(
            "Strides",
            "",
            r"einsum|indices\(|unrepeated\(|_norm|_loss|with_logits|pad",
            lambda case: case.has_open_order,
        ),
        saying("Strides", "", r"None.*(indices|unrepeated)\(|(indices|unrepeated)\(.*None"),
        Known("Strides", lambda case: case.step.topic == "elementwise" and case.mixes_dtypes and case.has_open_order),
        on_empty("`out=`", "", "out="),
        saying("`out=`", "theirs contiguous", "matmul.*out="),
        Known("Strides", lambda case: case.step.topic in ("layers", "copies") and case.has_ambiguous_format),
    ),
    "identity": (
        saying("Strides", "^False", r"\.to\(.*memory_format"),
        saying("Strides", "^True", r"\.to\(.*memory_format", lambda case: case.has_empty or case.has_open_order),
        on_empty("Strides", "^False", "diff"),
        saying("`conj`", "^True", "resolve_conj", lambda case: case.operands[0].theirs.is_conj()),
    ),
    "aliasing": (saying("Strides", "^False", r"\.to\(.*memory_format"),),
    "requires_grad": (
        on_empty(DERIVATIVES, "^True", "norm|trapezoid"),
        saying(WRONG_GRADIENTS, "", IN_PLACE_TESTS),
        saying("Strides", "^False", r"no_grad.*\.to\(.*memory_format"),
    ),
}

# These elements may differ.
ELEMENTS = (
    Known(UNDEFINED, lambda case: case.step.is_derivative and np.isnan(case.want)),
    Known(UNDEFINED, lambda case: case.differentiates(r"\b(std|var)", lambda input, *_: _are_nearly_equal(input))),
    Known(UNDEFINED, lambda case: case.calls("lcm|gcd") and case.got == -case.want),
    Known(UNDEFINED, lambda case: case.calls("median") and case.has_empty and case.has("uint32", "uint64")),
    Known(
        "The sign of zero",
        lambda case: case.calls("relu|clamp|max|min|unique|median|mode|kthvalue|topk|msort") and case.got == case.want,
    ),
    Known("Special functions", lambda case: case.calls(r"i[01]e?_?\(") and case.is_infinite_for_nan),
    Known(WRONG_VALUES, lambda case: case.calls("(var|std)_mean") and case.is_infinite_for_nan),
    Known(
        WRONG_VALUES, lambda case: case.calls("median|_scatter") and any(each.overlaps_itself for each in case.operands)
    ),
    Known(
        WRONG_VALUES,
        lambda case: (
            case.calls("max_pool3d") and np.isneginf(case.operands[0].elements).any() and case.got.dtype == np.int64
        ),
    ),
    Known(WRONG_VALUES, lambda case: case.calls(DIVISIONS) and np.isnan(case.want) & (abs(case.got) < 2**-126)),
    Known(
        WRONG_VALUES,
        lambda case: case.calls("norm") and case.operands[0].elements.size > 50_000 and case.is_within(1e-12),
    ),
    Known("Powers", lambda case: case.calls(r"pow.*-1\.7") and np.isclose(case.got, case.want, 4e-6, 0)),
    Known(
        WRONG_GRADIENTS,
        lambda case: (
            case.differentiates("batch_norm")
            and case.has_open_order
            and not all(each.theirs.is_contiguous() for each in case.operands)
        ),
    ),
    Known(
        WRONG_GRADIENTS,
        lambda case: (
            case.differentiates("scatter_reduce", lambda input, source: any(map(int.__lt__, input.shape, source.shape)))
            and case.got == 0
        ),
    ),
    Known(WRONG_VALUES, lambda case: case.calls("soft_margin_loss") and np.isinf(case.want) & np.isfinite(case.got)),
    Known(TIES, lambda case: case.differentiates("msort", lambda input: np.unique(input).size < input.size)),
    Known(UNDEFINED, lambda case: case.differentiates_twice("prelu", lambda input, *_: input == 0)),
    Known(UNDEFINED, lambda case: case.differentiates_twice("smooth_l1|huber", lambda a, b: abs(a - b) == 1)),
    Known(
        WRONG_GRADIENTS,
        lambda case: case.differentiates_twice(r"(batch|instance|layer)_norm.*None, v") and case.want == 0,
    ),
    Known(
        WRONG_GRADIENTS,
        lambda case: case.differentiates("addc.*value=", lambda *given: any(each.dtype == np.uint8 for each in given)),
    ),
    Known(WRONG_VALUES, lambda case: case.calls("avg_pool3d.*out=|, 1], mode=.*antialias=True")),
    Known(WRONG_VALUES, lambda case: case.calls("trapezoid") and case.has("int", "uint")),
    Known(WRONG_VALUES, lambda case: case.calls("multi_margin_loss|cross_entropy") and case.has_empty),
    Known(WRONG_VALUES, lambda case: case.calls("gamma") and case.is_within(1e-6)),
    Known(WRONG_GRADIENTS, lambda case: case.differentiates("hardsigmoid") and case.is_within(1e-6)),
    Known(
        WRONG_GRADIENTS, lambda case: case.differentiates("block_diag", lambda *blocks: (0,) in map(np.shape, blocks))
    ),
    Known(WRONG_GRADIENTS, lambda case: case.differentiates("ldexp", lambda *given: given[-1] < 0)),
    Known(WRONG_GRADIENTS, lambda case: case.differentiates("polar", lambda abs, *_: abs < 1e-6)),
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
        lambda case: case.calls(f"isclose|{DIVISIONS}|huber|smooth_l1") and case.has("float16", "bfloat16"),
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
