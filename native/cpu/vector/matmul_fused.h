// The matrix product of inference: float32 or short floats, a weight that may be packed, and an epilogue.
#pragma once

#include "cpu/program.h"
#include "cpu/vector/matmul.h"
#include "cpu/vector/simd.h"

namespace rushlight::cpu::ISA {

// The last two dimensions of an array.
inline Factor factor_of(const Array& matrix) {
  Index size = itemsize(matrix.dtype), last = matrix.ndim() - 1;
  return {{matrix.data, matrix.strides[last - 1] * size, matrix.strides[last] * size}, matrix.dtype};
}

// The elements that a weight of `depth` by `columns` takes once it is packed. Its dtype stays the same.
Index packed_size(DType dtype, Index depth, Index columns);
void pack_weight(char* panels, const Factor& weight, Index depth, Index columns);

// out = program(clamp(alpha * a @ b + bias + residual, low, high)), summed in float32 and rounded once.
struct FusedProduct {
  Factor out;  // Its rows are contiguous.
  Factor a, b;
  Index rows, columns, depth;
  bool is_packed = false;  // Then `b` is the address that `pack_weight` filled, and `a` has its dtype.
  Factor bias{};           // One row, unless its address is null.
  Factor residual{};       // Likewise optional. It may be `out` itself.
  float low = -INFINITY, high = INFINITY;
  const Program* program = nullptr;  // Of one input in float32.
  float alpha = 1;
};

// Whether it runs on panels of the weight. If not, it builds on `multiply`.
bool suits_panels(const FusedProduct& product);

// Uses the pool, unless it is called from inside a parallel loop. The result does not depend on which.
void multiply_fused(const FusedProduct& product);

}  // namespace rushlight::cpu::ISA
