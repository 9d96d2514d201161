// The matrix product, for other kernels to build on.
#pragma once

#include "cpu/plan.h"

namespace rushlight::cpu::ISA {

// Any layout and dtype: it is converted while it is packed.
struct Factor {
  MatrixView block;
  DType dtype;
  Factor from(Index row, Index column) const { return {block.from(row, column), dtype}; }
  Factor transposed() const { return {block.transposed(), dtype}; }
};

// out = alpha * a @ b, added to what `out` holds if `accumulates`. The rows of `out` are contiguous.
template <class T>
struct Product {
  T* out;
  Index out_pitch;  // In elements.
  Factor a, b;
  Index rows, columns, depth;
  T alpha = 1;
  bool accumulates = false;
  const T* bias = nullptr;  // A row to add in place of what `out` holds.
};

// Uses the pool, unless it is called from inside a parallel loop. The result does not depend on which.
template <class T>
void multiply(const Product<T>& product);

}  // namespace rushlight::cpu::ISA
