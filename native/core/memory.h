// The caching allocator for CPU storage. It is called with the GIL held.
#pragma once

#include "core/small_vector.h"

namespace rushlight {

#ifdef RUSHLIGHT_SANITIZE
inline constexpr bool kRecyclesMemory = false;  // It would hide a use after free, and so would spare room an overrun.
#else
inline constexpr bool kRecyclesMemory = true;
#endif

// Libraries that retry with a smaller batch look for the words before the second colon.
inline constexpr char kOutOfMemory[] = "DefaultCPUAllocator: can't allocate memory: there is not enough memory";

char* allocate(Index bytes);
void deallocate(char* block, Index bytes);

}  // namespace rushlight
