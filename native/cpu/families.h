// How a file of kernels joins the module. The build finds every file that uses the macro.
#pragma once

#include "cpu/tape.h"

// `name` is that of the file.
#define RUSHLIGHT_KERNELS(name) void define_##name([[maybe_unused]] Module& module)

namespace rushlight::cpu {

void define_kernels(Module& module);

}  // namespace rushlight::cpu
