"""The rules that several operators share, as tokens to give in their options. Each consumer resolves its own.

This file imports nothing, since the build reads the formulas before there is a native module.
"""


class Token:
    """The name of a rule. Calling it gives that rule its parameters."""

    __slots__ = ("family", "parameters")

    def __init__(self, family: "Token | None" = None, parameters: tuple[object, ...] = ()) -> None:
        self.family, self.parameters = family or self, parameters

    def __call__(self, *parameters: object) -> "Token":
        return Token(self, parameters)


# `batching=`, resolved in `_kinds/batching/rules/`. An element-wise operator and a composite need none.
POINTWISE = Token()
BROADCASTS = Token()  # Element-wise, with no type promotion.
LOOKS_UP = Token()  # (name): each element of that argument is sought in a table.
ALONG_DIM = Token()  # It takes a 0-d tensor for a vector of one element.
ALONG_EXISTING_DIM = Token()
REDUCES = Token()
TESTS = Token()  # A reduction for which `dim=()` means no dimension.
STACKED = Token()  # (*cores): how many last dimensions of each tensor are no batch.
STACKED_BROADCASTING = Token()  # (*cores): the batches also broadcast.
SOLVES_FACTORED = Token()
MATMUL = Token()
PRODUCT = Token()  # (ndim, ndim[, multiply]) of the two factors, which may follow an addend.
FOLDS_INPUT = Token()  # The batch joins the first dimension of `input`.
FOLDS_ALL = Token()  # It joins that of every tensor.
INDEXES = Token()
PUTS_AT_INDICES = Token()
SCATTERS = Token()
BY_SLICES = Token()  # A vector `index` names slices along `dim`.
LIKE_INPUT = Token()
SIZED_BESIDE_INPUT = Token()
VIEWS_PARTS = Token()
SAMPLE_BY_SAMPLE = Token()  # For a composite whose steps depend on the elements.
DATA_DEPENDENT_SHAPE = Token()
REPOINTS = Token()
QUANTIZES = Token()
DRAWS_BY_SIZE = Token()
DRAWS_ONE_BY_ONE = Token()
DRAWS_LIKE_INPUT = Token()  # Only the form of `input` counts.
DRAWS_FROM_INPUTS = Token()  # ([name]): where that argument is given, only the form of `input` counts.
DRAWS_FROM_ROWS = Token()

# `autocast=`, resolved in `amp/_casting.py`. Combine them with `|`. Element-wise operators promote by themselves.
SHORT = {"cpu": "short", "cuda": "short"}  # Products, where a short float costs little accuracy.
SHORT_ON_GPU = {"cuda": "short"}
FLOAT32 = {"cpu": "float32", "cuda": "float32"}  # What needs range or precision.
FLOAT32_ON_CPU = {"cpu": "float32"}
FLOAT32_ON_GPU = {"cuda": "float32"}
WIDEST_ON_CPU = {"cpu": "widest"}
WIDEST_ON_GPU = {"cuda": "widest"}
# A composite whose steps are cast one by one. Any other is one step, so how it is built never costs it precision.
STEPWISE = {"cpu": "stepwise", "cuda": "stepwise"}

# `quantized=`, resolved in `_kinds/quantized.py`. An operator with none refuses quantized tensors.
AS_IT_IS = Token()  # Its own body serves.
KEEPS_INTEGERS = Token()
MOVES_ELEMENTS = Token()
MOVES_BY_STRIDES = Token()
MOVES_LIKE_OTHER = Token()
JOINS = Token()
BY_ORDER = Token()
RECTIFIES = Token()
DEQUANTIZES = Token()
REQUANTIZES = Token()
WRITES_VALUES = Token()

# `sparse=`, resolved in `_kinds/sparse/routing.py`, as `AS_IT_IS` and `VIEWS_PARTS` are too. An element-wise operator
# needs none, nor does a composite that needs none under `vmap`. Any other with none refuses sparse tensors.
KEEPS_ZERO = Token()  # Element-wise. A call that would not map zero to zero is refused.
MAPS_LINEARLY = Token()
FILLS_STORED = Token()
ADDS = Token()
SUBTRACTS = Token()
SCALES = Token()
MULTIPLIES = Token()  # Its parameters are the two factors.
ADDS_PRODUCT = Token()  # The addend, the two factors, beta and alpha.
LINEAR_LAYER = Token()
SUMS = Token()
SUMS_TO_SIZE = Token()
REDUCES_STORED = Token()
COMPARES = Token()
TRANSPOSES = Token()
PERMUTES = Token()
UNSQUEEZES = Token()
SQUEEZES = Token()
SELECTS = Token()
UNBINDS = Token()
NARROWS = Token()
SELECTS_SLICES = Token()
SUBSCRIPTS = Token()
CONCATENATES = Token()
STACKS = Token()
EXPANDS = Token()
COPIES = Token()
COPIES_INTO = Token()
DETACHES = Token()
RESIZES = Token()
ZEROES = Token()
MAKES_ZEROS = Token()  # A factory that also serves the sparse layouts.
ZEROS_LIKE = Token()
FILLS_LIKE = Token()

# `fusion=`, resolved in `_graph/compile/stand_ins.py`.
REDUCES_DEFERRED = Token()  # (reduction[, averages])
OPEN_BODY = Token()  # The body is itself a chain and a reduction.

# `flops=`, resolved in `profiler/_recorder.py`: the arithmetic behind each element of the result.
ONE_OPERATION = Token()
DOT_OF_ROWS = Token()  # (position) of the argument that has the rows.
DOT_OF_FILTERS = Token()
