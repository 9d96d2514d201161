"""Views, joins, copies and casts."""

from tests.table import COMPLEXES, Bad, Case, Named, T, row, values

CUBE, MATRIX = T(2, 3, 4), T(3, 4)

row(
    "Tensor.view",
    Case(CUBE, 6, 4),
    Case(CUBE, (-1,)),
    Case(CUBE, size=[2, 3, 1, 4]),
    Case(T(), 1, 1),
    Case(T(0, 3), 3, 0),
    Bad(CUBE, 5, -1),
    Bad(CUBE, -1, -1),
    Bad(CUBE, 2.0, 12),
)
row(
    "Tensor.view",
    Case(values([[1, 2], [3, 4]], "int32"), Named("int64")),
    Case(values([1.5], "float32"), Named("uint8")),
    Bad(T(3, dtype="int8"), Named("int32")),
)
row("reshape", Case(CUBE, (4, 6)), Case(CUBE, (-1, 2)), Case(T(1), ()), Bad(CUBE, (7,)), Bad(T(0), (0, -1)))
row("Tensor.view_as Tensor.reshape_as", Case(CUBE, T(2, 3, 2, 2, grad=False)), Bad(CUBE, MATRIX))
row("flatten", CUBE, T(), Case(CUBE, 1), Case(CUBE, 0, -2), Case(CUBE, 1, 1), Bad(CUBE, 2, 1))
row("unflatten", Case(CUBE, 2, (2, -1)), Case(CUBE, 0, (1, 2)), Bad(CUBE, 1, (2, 2)))
row("ravel", CUBE, T())
row(
    "squeeze",
    T(1, 3, 1),
    Case(T(1, 3, 1), 0),
    Case(T(1, 3, 1), 1),
    Case(T(1, 3, 1), (0, -1)),
    Case(T(), 0),
    Bad(CUBE, 3),
)
row("unsqueeze", Case(CUBE, 0), Case(CUBE, -1), Case(T(), 0), Bad(CUBE, 4))
row("transpose swapdims swapaxes", Case(CUBE, 0, -1), Case(T(), 0, -1), Bad(CUBE, 0, 3))
row("t", MATRIX, T(3), T(), Bad(CUBE))
row("permute", Case(CUBE, (2, 0, -2)), Case(T(), ()), Bad(CUBE, (0, 1)), Bad(CUBE, (0, 0, 1)))
row("movedim moveaxis", Case(CUBE, 0, -1), Case(CUBE, (0, 1), (2, 0)), Bad(CUBE, (0, 0), (1, 2)))
row("adjoint", CUBE, Bad(T(3)))
row(
    "Tensor.expand broadcast_to",
    Case(T(3, 1), (2, 3, 4)),
    Case(T(3, 1), (-1, 0)),
    Case(T(), (2,)),
    Bad(MATRIX, (3, 5)),
    Bad(MATRIX, (4,)),
)
row("Tensor.expand_as", Case(T(3, 1), T(2, 3, 4, grad=False)))
row("broadcast_tensors", Case(T(3, 1), T(2, 1, 4), T()), Bad(T(2), T(3)))
row("diagonal", MATRIX, Case(CUBE, 1, 1, 2), Case(CUBE, -1, 2, 0), Case(MATRIX, 9), Bad(MATRIX, 0, 1, 1))
row(
    "Tensor.unfold",
    Case(T(7, 2), 0, 3, 2),
    Case(MATRIX, -1, 2, 1),
    Case(T(), 0, 1, 1),
    Case(T(9), 0, 2, 3),
    Bad(T(3), 0, 4, 1),
)
row(
    "as_strided",
    Case(T(9), (3, 2), (2, 1)),
    Case(T(9), (3, 3), (1, 1), 2),
    Case(MATRIX, (2, 2), (0, 5)),
    Bad(T(4), (3, 3), (3, 1)),
    is_initialised=False,
)
row("view_as_real imag", CUBE, T(), Bad(T(2, dtype="float32")), dtypes=COMPLEXES)
row("view_as_complex", T(3, 2), Bad(T(3)), dtypes=("float32", "float64"))
row("complex", Case(T(3, 1), T(4)), Bad(T(2), T(2, dtype="float64")), dtypes=("float32", "float64"))
row("polar", Case(T(3, 1, low=0.1), T(4)), dtypes=("float32", "float64"))

row("select", Case(CUBE, 1, 2), Case(CUBE, -1, -4), Bad(CUBE, 0, 2), Bad(T(), 0, 0))
row(
    "narrow",
    Case(CUBE, 2, 1, 2),
    Case(CUBE, 1, -2, 2),
    Case(CUBE, 0, 2, 0),
    Bad(CUBE, 2, 3, 2),
    Bad(CUBE, 2, 5, 0),
    Bad(T(), 0, 0, 1),
)
row("unbind", CUBE, Case(CUBE, -1), Bad(T()))
row("split", Case(CUBE, 3, 2), Case(CUBE, [1, 0, 2], 1), Case(T(0), 2), Bad(CUBE, [1, 2]), Bad(CUBE, 0))
row("split_with_sizes", Case(CUBE, (1, 3), -1))
row("chunk", Case(T(13), 6), Case(CUBE, 2, -1), Case(T(2), 5), Bad(CUBE, 0))
row("tensor_split", Case(T(13), 6), Case(CUBE, [1, 3, 9], 2), Case(CUBE, (2, 1), 1), Case(T(2), 4), Bad(CUBE, 0))
row(
    "cat concat",
    Case([MATRIX, T(1, 4)]),
    Case((CUBE, T(2, 3, 1), T(2, 3, 0)), -1),
    Case([T(0), MATRIX], 1),
    Case([T(3), T(2, dtype="float64")]),
    Bad([MATRIX, T(3, 5)]),
    Bad([T(), T()]),
    Bad([]),
    Bad(MATRIX),
)
row(
    "stack",
    Case([MATRIX, MATRIX]),
    Case([MATRIX] * 3, -1),
    Case([T(), T()]),
    Case([T(0), T(0)], 1),
    Bad([T(2), T(3)]),
    Bad([]),
    Bad([T(2)], 2),
)
row(
    "Tensor.repeat tile",
    Case(MATRIX, (2, 3)),
    Case(T(2), (2, 1, 2)),
    Case(T(), ()),
    Case(MATRIX, (0, 1)),
    Bad(T(2), (-1,)),
)
row("flip", Case(CUBE, (0, 2)), Case(T(3, 37), [-1]), Case(CUBE, ()), Bad(CUBE, (1, 1)))
row("triu tril", MATRIX, Case(CUBE, 1), Case(T(5, 2), -2), Case(MATRIX, 9), T(0, 3), Bad(T(3)))

row(
    "clone detach Tensor.contiguous Tensor.cpu",
    CUBE,
    T(),
    T(0),
    meta=False,
    covers=("Tensor.detach_", "Tensor.requires_grad_", "Tensor.cuda"),
)
row("Tensor.contiguous Tensor.is_contiguous", Case(T(2, 3, 4, 5), memory_format=Named("channels_last")), CUBE)
row(
    "Tensor.to",
    Case(CUBE, Named("float64")),
    Case(CUBE, dtype=Named("int16"), copy=True),
    Case(CUBE, T(1, dtype="float32", grad=False)),
    Bad(CUBE, [1]),
    gradients=0,
)
row("Tensor.to", Case(CUBE, Named("complex128")), Case(CUBE, copy=True))
row("Tensor.type_as", Case(CUBE, T(1, dtype="float64", grad=False)))
row(
    " ".join(
        f"Tensor.{name}"
        for name in [
            "bool",
            "byte",
            "char",
            "short",
            "int",
            "long",
            "half",
            "bfloat16",
            "float",
            "double",
            "chalf",
            "cfloat",
            "cdouble",
        ]
    ),
    T(3, 37, low=0),
    gradients=0,
)
row("Tensor.copy_", Case(CUBE, T(4)), Case(MATRIX, T(3, 4, dtype="int8")), Bad(CUBE, T(5)))
row("Tensor.fill_ fill", Case(CUBE, 1), Bad(T(2, dtype="int8"), 300), Bad(CUBE, T(2)))
row("Tensor.fill_", Case(CUBE, T()))
row("Tensor.zero_", CUBE)
row("Tensor.resize_", Case(CUBE, (5, 7)), Case(CUBE, 2), Bad(CUBE, (-1,)), is_initialised=False, gradients=0)
row("Tensor.resize_as_", Case(CUBE, MATRIX), is_initialised=False, gradients=0)
row("Tensor.set_", Case(CUBE, MATRIX), CUBE, gradients=0)
row("numel is_floating_point is_complex Tensor.is_signed is_conj is_neg", CUBE, T())
row("is_nonzero", T(1), Bad(T(2)))
