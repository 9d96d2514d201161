"""Dense layers and normalisation."""

from tests.table import ALL, FLOATS, Bad, Case, T, row

WEIGHT, BIAS = T(5, 4), T(5)
row(
    "nn.functional.linear",
    *(Case(input, WEIGHT, bias) for input in (T(4), T(3, 4), T(2, 3, 4), T(2, 1, 3, 4)) for bias in (None, BIAS)),
    Case(T(3, 4), T(4)),
    Case(T(4), T(4)),
    Case(T(2, 3, 4), WEIGHT, T(3, 5)),
    Case(T(2, 0, 4), WEIGHT, BIAS),
    Case(T(2, 3, 0), T(5, 0), BIAS),
    Bad(T(3, 3), WEIGHT),
    Bad(T(), WEIGHT),
    Bad(T(3, 4), T(1, 5, 4)),
    Bad(T(3, 4), WEIGHT, T(4)),
    Bad(T(3, 4), T(5, 4, dtype="float64")),
    dtypes=ALL[1:],
)
row(
    "bilinear nn.functional.bilinear",
    Case(T(3), T(4), T(2, 3, 4), None),
    Case(T(5, 2, 3), T(5, 2, 4), T(2, 3, 4), T(2)),
    Bad(T(5, 3), T(4, 4), T(2, 3, 4), None),
    Bad(T(3), T(4), T(2, 3, 4), T(3)),
    slack=3,
)

OPTIONS = {"dtypes": FLOATS, "slack": 3}
TRAILING = [
    Case(T(3, 41), (41,)),
    Case(T(2, 3, 4), (3, 4), T(3, 4)),
    Case(T(37, 9), [9], T(9), eps=0.5),
    Case(T(2100), (2100,)),
    Case(T(0, 4), (4,), T(4)),
    Bad(T(2, 3), (2,)),
    Bad(T(2, 3), ()),
    Bad(T(2, 3), (1, 2, 3)),
    Bad(T(2, 3), (3,), T(2)),
    Bad(T(2, 3, dtype="int64"), (3,)),
]
row(
    "layer_norm",
    *TRAILING,
    Case(T(5, 19), (19,), T(19), T(19)),
    Case(T(5, 19), (19,), bias=T(19)),
    Bad(T(2, 3), (3,), T(3, dtype="float64")),
    **OPTIONS,
)
row("rms_norm", *TRAILING, dtypes=(*FLOATS, "complex128"), slack=3)
row(
    "group_norm nn.functional.group_norm",
    Case(T(2, 6, 5, 7), 3, T(6), T(6)),
    Case(T(2, 6, 3), 1),
    Case(T(19, 12), 2, T(12), T(12), 0.1),
    Case(T(0, 4, 3), 2),
    Bad(T(2, 4, 3), 3),
    Bad(T(4), 2),
    Bad(T(2, 4, 3), 2, T(3)),
    **OPTIONS,
)

MEAN, VARIANCE, CHANNELS = T(3, grad=False), T(3, low=0.5, grad=False), T(3)
IMAGES = [T(4, 3, 5), T(2, 3, 6, 7), T(2, 3, 2, 2, 3)]
row(
    "nn.functional.batch_norm",
    *(
        Case(input, MEAN, VARIANCE, CHANNELS, CHANNELS, training)
        for input in (T(150, 3), *IMAGES)
        for training in (False, True)
    ),
    Case(T(5, 3), None, None, training=True, eps=0.3),
    Case(T(1, 3), MEAN, VARIANCE),
    Case(T(1, 3, 5), None, None, bias=CHANNELS, training=True),
    Bad(T(1, 3), None, None, training=True),
    Bad(T(2, 3), None, None),
    Bad(T(2, 3), MEAN, None, training=True),
    Bad(T(2, 4), MEAN, VARIANCE),
    Bad(T(2, 3), MEAN, VARIANCE, eps=-1),
    **OPTIONS,
)
row(
    "nn.functional.instance_norm",
    *(Case(input, MEAN, VARIANCE, CHANNELS, CHANNELS, measures) for input in IMAGES for measures in (False, True)),
    T(2, 3, 9),
    Bad(T(2, 3, 1)),
    Bad(T(2, 3, 4), use_input_stats=False),
    **OPTIONS,
)
row("batch_norm instance_norm", Case(T(4, 3, 5), CHANNELS, None, MEAN, VARIANCE, True, 0.1, 1e-3, False), **OPTIONS)
row(
    "nn.functional.local_response_norm",
    *(Case(T(2, 5, 3), size, 0.5) for size in (1, 2, 3, 4, 13)),
    Case(T(2, 4, 3, 2), 3, alpha=0.1, beta=0.5, k=2),
    Bad(T(2, 4), 2),
    dtypes=(*FLOATS, "int64"),
)
