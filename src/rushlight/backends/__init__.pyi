# Written by tools/generate_stubs.py.
# ruff: noqa
# fmt: off
"""Switches for the libraries that PyTorch computes with. Those for TensorFloat-32 act; the rest are only kept."""
from typing import Any

from . import cpu as cpu
from . import cuda as cuda
from . import cudnn as cudnn
from . import mha as mha
from . import mkl as mkl
from . import mkldnn as mkldnn
from . import mps as mps
from . import openmp as openmp
from . import opt_einsum as opt_einsum
quantized: Any
