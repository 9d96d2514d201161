"""The layers and losses, one file to a family."""

from .container import *
from .linear import *
from .module import Module
