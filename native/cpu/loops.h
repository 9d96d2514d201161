// The inner loops of the instruction set in use. The files under `vector/` fill these tables at import.
#pragma once

#include "cpu/plan.h"
#include "tensor/casts.h"
#include "tensor/scalar.h"

namespace rushlight::cpu {

// One primitive or compiled formula, over `count` contiguous elements of one type. An input whose bit is set in
// `uniform` has one value throughout, and only its first `kUniformBytes` are read.
using Loop = void (*)(void* out, const void* const* in, Index count, uint32_t uniform);
inline constexpr Index kUniformBytes = 256;

using MoveLoop = void (*)(MatrixView to, MatrixView from, Index rows, Index columns);

enum class Reduction { kSum, kProd, kMax, kMin };
Reduction as_reduction(std::string_view name);

// These take rows of contiguous elements, `pitch` bytes apart.
struct Fold {
  void (*each_row)(char* out, const char* in, Index pitch, Index rows, Index columns);
  void (*each_column)(char* out, const char* in, Index pitch, Index rows, Index columns);
  void (*combine)(char* total, const char* part, Index count);
};

struct Loops {
  MoveLoop move[kDTypeCount];
  Fold fold[4][kDTypeCount];
  void (*softmax)(const Array& out, const Array& input, Index dim, bool is_log);
  // For one pair of matrices, `bias` may be a contiguous row to add.
  void (*matmul)(const Array& out, const Array& a, const Array& b, Scalar alpha, bool accumulates, const char* bias);
};
extern Loops loops;

// `expression` must outlive the module.
void add_loop(std::string_view expression, DType dtype, Loop loop);
Loop find_loop(std::string_view expression, DType dtype);

// Copies a block between any two layouts and dtypes.
void transfer(MatrixView to, DType to_dtype, MatrixView from, DType from_dtype, Index rows, Index columns);

}  // namespace rushlight::cpu
