// The one thread pool, and scratch memory for the threads in it.
#pragma once

#include "core/geometry.h"

namespace rushlight::cpu {

// Below this much work, counted in cheap operations on one element, a second thread gains nothing.
inline constexpr Index kGrain = 24 * 1024;

Index thread_count();
void set_thread_count(Index count);
bool is_in_parallel_loop();

using RangeFunction = void (*)(void* body, Index begin, Index end);
void run_ranges(Index count, Index pieces, RangeFunction function, void* body);

// Calls `body(begin, end)` on ranges that cover [0, count), where each item costs `work_each`. Large work runs on the
// pool with the GIL released. The ranges depend on the thread count, so results must not depend on the ranges.
template <class Body>
void parallel_for(Index count, Index work_each, Body body) {
  double pieces = static_cast<double>(count) * work_each / kGrain;
  if (pieces < 2) return count ? body(Index{0}, count) : void();
  auto function = [](void* held, Index begin, Index end) { (*static_cast<Body*>(held))(begin, end); };
  run_ranges(count, static_cast<Index>(std::min<double>(pieces, count)), function, &body);
}

// Uninitialised memory, aligned for vectors, that a thread borrows until the end of the scope.
class Scratch {
 public:
  explicit Scratch(Index bytes);
  Scratch(const Scratch&) = delete;
  ~Scratch();
  template <class T = char>
  T* as() const {
    return reinterpret_cast<T*>(data_);
  }

 private:
  char* data_;
  Index borrowed_;  // Negative if the memory came from the heap.
};

}  // namespace rushlight::cpu
