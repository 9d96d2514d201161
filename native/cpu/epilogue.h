// What a product or a convolution does to its sums while they are still in registers, or in the cache.
#pragma once

#include "cpu/program.h"
#include "tensor/bind.h"

namespace rushlight::cpu {

// out = program(clamp(sums + bias + residual, low, high)). See `Epilogue` in `_devices/cpu/epilogue.py`.
struct Epilogue {
  Maybe bias, residual;
  double low, high;
  const Program* program;  // Of one input, or null.

  void for_each_array(auto& visit) {
    if (bias) visit(*bias);
    if (residual) visit(*residual);
  }
};

}  // namespace rushlight::cpu

namespace rushlight {

template <>
struct Argument<cpu::Epilogue> {
  std::span<PyObject* const> fields;
  Argument<cpu::Maybe> bias{fields[0]}, residual{fields[1]};
  cpu::Epilogue value{bias.value, residual.value, as_double(fields[2]), as_double(fields[3]),
                      Argument<const cpu::Program*>(fields[4]).value};
  explicit Argument(PyObject* object) : fields(fields_of(object, 5)) {}
};

}  // namespace rushlight
