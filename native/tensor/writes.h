// What must hold before a tensor is written, and what follows afterwards.
#pragma once

#include "tensor/arguments.h"

namespace rushlight {

// Raises if several elements of `target` share a cell, unless they would all get the same value.
void prepare_write(Tensor& target, bool may_fill_repeats);
// Swaps each argument from `first` on that the write would disturb for a copy.
void separate_inputs(Tensor& target, Arguments& arguments, Index first, bool is_elementwise);
void note_write(Tensor& target, PyObject* writer);
Ref<> clone(Tensor& source);

}  // namespace rushlight
