// The loops that convert contiguous elements from one dtype to another.
#pragma once

#include "tensor/dtype.h"

namespace rushlight {

using CastLoop = void (*)(void* out, const void* in, Index count);

// The CPU's instruction set fills it at import.
inline CastLoop cast_loops[kDTypeCount][kDTypeCount];

inline CastLoop cast_loop(DType to, DType from) { return cast_loops[code(to)][code(from)]; }

}  // namespace rushlight
