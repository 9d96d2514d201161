// What a tensor's flags and its class ask of the dispatcher.
#pragma once

#include "tensor/tensor.h"

namespace rushlight {

// What the tensors of a call need, as bits. The lowest are those of `Tensor::flags`.
enum Trait : unsigned {
  kConjugated = 1,  // Its value is the conjugate of its memory.
  kNegated = 2,
  kDual = 4,             // It carries a tangent.
  kDispatches = 1 << 8,  // Its class has a `__torch_dispatch__`.
  kShadows = 1 << 9,     // Its class has methods of its own under the names of `Tensor`'s.
  kRequiresGrad = 1 << 10,
  // A kernel must not be given such a tensor directly.
  kOpaque = 0xff | kDispatches,
};

// Whether the next plain tensor comes from the free list.
bool has_spare_tensor();
unsigned subclass_traits(PyTypeObject* type);

inline unsigned traits_of(Tensor& tensor) {
  unsigned inherited = tensor.base ? tensor.base->flags & kDual : 0;
  return tensor.flags | inherited | (Py_IS_TYPE(&tensor, Tensor::type) ? 0 : subclass_traits(Py_TYPE(&tensor)));
}

}  // namespace rushlight
