// Lazy conjugation and negation. Views hand these two flags on, and everything else gets resolved copies.
#pragma once

#include "tensor/traits.h"

namespace rushlight {

struct Operator;

// The signs that are to be flipped in what the memory holds. See `_kinds/conjugated.py`.
inline constexpr unsigned kFlips = kConjugated | kNegated;

// The operator whose body or derivative rule is running.
inline constinit thread_local Operator* enclosing_primitive = nullptr;

inline void copy_flips(Tensor& target, const Tensor& source) {
  target.flags = (target.flags & ~kFlips) | (source.flags & kFlips);
}

// Whatever hands memory to a kernel or to another library calls this.
inline void refuse_flips(const Tensor& tensor) {
  if (tensor.flags & kFlips) [[unlikely]]
    fail(PyExc_RuntimeError, "the memory of a conjugated or negated view does not hold its value; ",
         "call resolve_conj() and resolve_neg() first");
}

// The tensor itself, or a copy with no history whose memory holds its value.
Ref<Tensor> resolved(Tensor& tensor);
// The reverse: makes the memory of `tensor` such that it shows `value`.
void store_resolved(Tensor& tensor, Tensor& value);

}  // namespace rushlight
