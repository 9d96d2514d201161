"""Interpolation, grids, and the CTC loss."""

import numpy as np

from tests.table import FLOATS, Bad, Case, T, index, row, values

LINE, PLANE, VOLUME = T(2, 3, 7), T(2, 3, 5, 9), T(1, 2, 3, 4, 5)
SMOOTH = [(LINE, "linear"), (PLANE, "bilinear"), (PLANE, "bicubic"), (VOLUME, "trilinear")]
BLOCKY = [(input, mode) for input in (LINE, PLANE, VOLUME) for mode in ("nearest", "nearest-exact", "area")]
SIZES = [{"size": 4}, {"scale_factor": 1.7}, {"scale_factor": 0.6, "recompute_scale_factor": True}]
row(
    "nn.functional.interpolate",
    *(Case(input, mode=mode, **size) for input, mode in SMOOTH + BLOCKY for size in SIZES),
    *(Case(input, size, mode=mode, align_corners=True) for input, mode in SMOOTH for size in (1, 6)),
    *(Case(PLANE, (8, 4), mode=mode, antialias=True) for mode in ("bilinear", "bicubic", "lanczos")),
    Case(PLANE, scale_factor=(0.5, 1.3), mode="bilinear", antialias=True),
    Case(PLANE, (5, 9)),
    Case(T(0, 2, 3), 5),
    Bad(LINE),
    Bad(LINE, 4, 2),
    Bad(LINE, (4, 4)),
    Bad(LINE, 4.0),
    Bad(LINE, 0),
    Bad(LINE, 4, align_corners=False),
    Bad(LINE, 4, mode="bilinear"),
    Bad(LINE, 4, mode="linear", antialias=True),
    Bad(PLANE, 4, mode="lanczos"),
    Bad(T(3, 3), 4),
    Bad(T(1, 2, 3, dtype="int64"), 4),
    dtypes=FLOATS,
    slack=2,
)
row(
    "nn.functional.interpolate",
    *(
        Case(T(2, 3, 11, 13, low=0, high=256), (17, 6), mode=mode, antialias=antialias)
        for mode in ("bilinear", "bicubic")
        for antialias in (False, True)
    ),
    Case(T(2, 3, 5, 9, low=0, high=256), scale_factor=2),
    dtypes=("uint8",),
    gradients=0,
)
row("nn.functional.upsample", Case(PLANE, (3, 4), None, "bilinear", True), dtypes=FLOATS)
row("nn.functional.upsample_nearest nn.functional.upsample_bilinear", Case(PLANE, scale_factor=2), dtypes=FLOATS)

# PyTorch rounds coordinates to 16 bits, which makes it no oracle for short floats.
WIDE = ("float32", "float64")
POINTS, SPACE = T(2, 3, 7, 2, low=-2.5, high=2.5), T(1, 2, 3, 4, 3, low=-1.5, high=1.5)
row(
    "nn.functional.grid_sample",
    *(
        Case(input, grid, mode, padding, align_corners)
        for input, grid, count in ((PLANE, POINTS, 3), (VOLUME, SPACE, 2))
        for mode in ("bilinear", "nearest", "bicubic")[:count]
        for padding in ("zeros", "border", "reflection")
        for align_corners in (False, True)
    ),
    Case(T(1, 18, 1, 4), T(1, 17, 17, 2), padding_mode="reflection", align_corners=True),
    Case(PLANE, T(2, 0, 3, 2)),
    Bad(PLANE, POINTS, "linear"),
    Bad(PLANE, POINTS, padding_mode="wrap"),
    Bad(PLANE, SPACE),
    Bad(VOLUME, SPACE, "bicubic"),
    Bad(T(2, 3, 0, 3), POINTS),
    Bad(PLANE, T(2, 3, 3, 2, dtype="float64")),
    dtypes=WIDE,
    slack=2,
)
row("grid_sampler grid_sampler_2d", Case(PLANE, POINTS, 2, 1, False), dtypes=WIDE, slack=2)
row("grid_sampler grid_sampler_3d", Case(VOLUME, SPACE, 0, 2, True), dtypes=WIDE)
row(
    "nn.functional.affine_grid",
    *(Case(T(2, 2, 3), size, corners) for size in ((2, 1, 4, 5), (2, 1, 1, 3)) for corners in (False, True)),
    Case(T(1, 3, 4), (1, 2, 2, 3, 4)),
    Bad(T(1, 2, 3), (2, 1, 3, 3)),
    Bad(T(1, 3, 3), (1, 1, 3, 3)),
    Bad(T(1, 2, 3), (1, 1, 0, 3)),
    Bad(T(1, 2, 3), (1, 1, 3)),
    dtypes=FLOATS,
    slack=2,
)
row("affine_grid_generator", Case(T(2, 2, 3), (2, 1, 4, 5), False), dtypes=WIDE)


def logs(*shape):
    return T(*shape, make=lambda scores: scores - np.log(np.exp(scores).sum(-1, keepdims=True)))


LOGS, LABELS = logs(20, 3, 5), index(3, 9, low=1, below=5)
row(
    "nn.functional.ctc_loss",
    *(Case(LOGS, LABELS, (20, 17, 5), (9, 4, 0), reduction=reduction) for reduction in ("none", "mean", "sum")),
    Case(LOGS, index(3, 4, below=4), [20, 20, 11], [2, 4, 3], 4),
    Case(LOGS, LABELS, (20, 3, 0), (9, 8, 1), reduction="none", zero_infinity=True),
    Case(logs(6, 4), values([1, 1, 3], "int32"), (6,), (3,), reduction="none"),
    Bad(LOGS, LABELS, (21, 20, 20), (1, 1, 1)),
    Bad(LOGS, LABELS, (20, 20, 20), (10, 1, 1)),
    Bad(LOGS, LABELS, (20, 20), (1, 1)),
    Bad(LOGS, LABELS, (20, 20, 20), (1, 1, 1), 5),
    Bad(LOGS, LABELS, (20, 20, 20), (1, 1, 1), reduction="most"),
    dtypes=WIDE,
)
row(
    "ctc_loss",
    Case(LOGS, LABELS, index(3, low=18, below=21), index(3, below=8), 0, 2),
    Case(LOGS, LABELS, (20, 17, 5), (9, 4, 0)),
    dtypes=WIDE,
    meta=False,
)
