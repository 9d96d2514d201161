// The caching allocator for CPU storage. It is called with the GIL held.
#pragma once

#include "core/small_vector.h"

namespace rushlight {

char* allocate(Index bytes);
void deallocate(char* block, Index bytes);

}  // namespace rushlight
