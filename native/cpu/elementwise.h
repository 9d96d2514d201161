// Kernels that visit each element once. Inputs broadcast to the outputs.
#pragma once

#include "cpu/program.h"
#include "tensor/scalar.h"

namespace rushlight::cpu {

void elementwise(const Program& program, std::span<const Array> outputs, std::span<const Array> inputs);
void copy(const Array& to, const Array& from);
void fill(const Array& to, Scalar value);

}  // namespace rushlight::cpu
