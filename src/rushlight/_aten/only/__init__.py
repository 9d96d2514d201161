"""The operators that only ATen's names reach, or whose schemas are not the signatures of the public functions."""

from . import (
    activations,
    attention,
    convolution,
    distances,
    embedding,
    fourier,
    indexing,
    lists,
    losses,
    matrices,
    normalization,
    pooling,
    queries,
    random,
    resampling,
    sequences,
    sparse,
    transformer,
    views,
)
