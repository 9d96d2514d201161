// Runs expressions as fused kernels, in an order that lets each read its inputs before they are overwritten.
#pragma once

#include "fusion/expression.h"

namespace rushlight {

// One thread at a time works on expressions, though its kernels release the GIL. All below needs this lock.
class ExpressionLock {
 public:
  ExpressionLock();
  ExpressionLock(const ExpressionLock&) = delete;
  ~ExpressionLock();

 private:
  Scoped<bool> at_once_{thread_state.defers, false};
};

// Gives the storage the values of its lazy step, if it has one.
void compute(Storage& storage);
// Does so for the destinations of `steps`, with one kernel for neighbours that have something in common.
void compute_together(Expressions steps);
// Stores parts of the step until one kernel can compute the rest.
void make_fit(const std::shared_ptr<Expression>& step);
// Runs the device's `reduce` on the step's values without storing them. False if they are better stored first.
bool reduce(const std::shared_ptr<Expression>& step, PyObject* name, PyObject* out, PyObject* dims, PyObject* averages);

// A tensor on the storage's memory as it is now, whose use materialises nothing.
Ref<Tensor> raw_view(Storage& storage, const Cells& cells);

}  // namespace rushlight
