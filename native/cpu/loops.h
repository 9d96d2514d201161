// The inner loops of the instruction set in use. The files under `vector/` fill these tables at import.
#pragma once

#include "cpu/plan.h"

namespace rushlight::cpu {

// One primitive or compiled formula, over `count` contiguous elements of one type.
using Loop = void (*)(void* out, const void* const* in, Index count);
using CastLoop = void (*)(void* out, const void* in, Index count);
using MoveLoop = void (*)(Block to, Block from, Index rows, Index columns);

enum class Reduction { kSum, kProd, kMax, kMin };
Reduction as_reduction(std::string_view name);

// These take rows of contiguous elements, `pitch` bytes apart.
struct Fold {
  void (*each_row)(char* out, const char* in, Index pitch, Index rows, Index columns);
  void (*each_column)(char* out, const char* in, Index pitch, Index rows, Index columns);
  void (*combine)(char* total, const char* part, Index count);
};

struct Loops {
  CastLoop cast[kDTypeCount][kDTypeCount];
  MoveLoop move[kDTypeCount];
  Fold fold[4][kDTypeCount];
};
extern Loops loops;

inline CastLoop cast_loop(DType to, DType from) { return loops.cast[code(to)][code(from)]; }

// `expression` must outlive the module.
void add_loop(std::string_view expression, DType dtype, Loop loop);
Loop find_loop(std::string_view expression, DType dtype);

// Copies a block between any two layouts and dtypes.
void transfer(Block to, DType to_dtype, Block from, DType from_dtype, Index rows, Index columns);

}  // namespace rushlight::cpu
