"""The operations of neural networks, as functions that hold no parameters."""

from ._activation import log_softmax, relu, relu_, sigmoid, softmax, tanh
from ._classification import cross_entropy, nll_loss, one_hot

__all__ = ["cross_entropy", "log_softmax", "nll_loss", "one_hot", "relu", "relu_", "sigmoid", "softmax", "tanh"]
