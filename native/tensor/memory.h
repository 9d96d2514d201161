// The caching allocator for CPU storage. It is called with the GIL held.
#pragma once

#include "python/small_vector.h"

namespace rushlight {

#ifdef RUSHLIGHT_SANITIZE
inline constexpr bool kRecyclesMemory = false;  // It would hide a use after free, and so would spare room an overrun.
#else
inline constexpr bool kRecyclesMemory = true;
#endif

char* allocate(Index bytes);
void deallocate(char* block, Index bytes);

}  // namespace rushlight
