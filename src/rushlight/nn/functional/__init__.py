"""The operations of neural networks, as functions that hold no parameters."""

from ._activation import *
from ._classification import *
