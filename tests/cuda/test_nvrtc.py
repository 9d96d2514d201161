"""NVIDIA's own compiler takes every primitive. The double gives it each kernel that the other tests launch."""

import struct

import pytest

from rushlight._base import dtypes as _dtypes
from rushlight._devices.cuda.compiler import INCLUDED
from rushlight._devices.cuda.kernel import C_TYPES
from rushlight._formula.cuda import emit_formula
from rushlight._formula.primitives import COMPLEX, FLOAT, INT, PRIMITIVES
from rushlight._formula.trace import Symbol, Trace
from tests.cuda.double.compiler import ARCHITECTURES, compile_with_nvrtc

KINDS = {"uint8": INT, "int64": INT, "float32": FLOAT, "float64": FLOAT, "complex64": COMPLEX}


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("name", KINDS)
def test_every_primitive_compiles(name, architecture):
    kind, number_type = KINDS[name], C_TYPES[_dtypes.BY_NAME[name]]
    inputs = [Symbol(kind, "input", at) for at in range(3)]
    results = [Symbol(kind, key, *inputs[: each.arity]) for key, each in PRIMITIVES.items() if kind in each.kinds]
    source = f"""{emit_formula("Every", Trace(inputs, results), number_type)}
        template <class T> __global__ void run(T* out, const T* in, Fault fault) {{ Every::apply(out, in, fault); }}"""
    code, symbol = compile_with_nvrtc(source, f"run<{number_type}>", architecture, INCLUDED)
    assert code.startswith(b"\x7fELF") and symbol in code


def test_the_description_of_the_parameters_is_in_the_machine_code():
    source = """#include "parameters.cuh"
        template <class T> __global__ void run(const T* a, bool b, Array<Index, 3> c, double d) {}
        extern "C" { __device__ auto parameters = describe<Bool, Half, double>(decltype(&run<Half>){}); }"""
    code, _ = compile_with_nvrtc(source, "run<Half>", "sm_90", INCLUDED)
    assert b"\0parameters\0" in code and struct.pack("12i", 8, 1, 1, 1, 0, 0, 24, 0, 3, 8, 0, 2) in code
