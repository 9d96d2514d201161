// Reductions.
#pragma once

#include "cpu/program.h"

namespace rushlight::cpu {

// `out` lacks `dims`, or has them with size 1. With a program, its value on `inputs` is what is reduced.
void reduce(Reduction reduction, Array out, std::span<const Array> inputs, const std::optional<Dims>& dims,
            const Program* program, bool averages);
// The same by any fold, whose totals are of `dtype`.
void reduce(const Fold& fold, DType dtype, Array out, std::span<const Array> inputs, const std::optional<Dims>& dims,
            const Program* program);

}  // namespace rushlight::cpu
