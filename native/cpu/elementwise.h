// Kernels that visit each element once. Inputs broadcast to the outputs.
#pragma once

#include "cpu/program.h"
#include "tensor/scalar.h"

namespace rushlight::cpu {

// Contiguous elements, or one that stands for all.
struct FlatOperand {
  char* data;
  DType dtype;
  bool is_number;
};

// With so few elements, planning would cost more than the arithmetic.
bool is_small(const Program& program, Index count);
// Runs such a call with no plan, and with the GIL held. False if it would need larger buffers.
bool run_flat(const Program& program, Index count, FlatOperand out, std::span<const FlatOperand> inputs);

void elementwise(const Program& program, std::span<const Array> outputs, std::span<const Array> inputs);
void copy(const Array& to, const Array& from);
void fill(const Array& to, Scalar value);
void concatenate(const Array& out, const std::vector<Array>& parts, Index dim);

}  // namespace rushlight::cpu
