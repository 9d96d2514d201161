// Memory that other libraries and processes point at.
#pragma once

#include "tensor/storage.h"

namespace rushlight {

// Readies memory for another library to point at, and to write to.
void fix_in_place(Storage& storage);

}  // namespace rushlight
