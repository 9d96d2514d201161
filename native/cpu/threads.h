// The one thread pool, and scratch memory for the threads in it.
#pragma once

#include "tensor/geometry.h"

namespace rushlight::cpu {

// Below this much work, counted in cheap operations on one element, a second thread gains nothing.
inline constexpr Index kGrain = 24 * 1024;

Index thread_count();
void set_thread_count(Index count);
bool is_in_parallel_loop();

using RangeFunction = void (*)(void* body, Index begin, Index end);
void run_ranges(Index count, Index grains, RangeFunction function, void* body);
void run_without_gil(void (*function)(void* body), void* body);

// Calls `body(begin, end)` on ranges that cover [0, count), where each item costs `work_each`. Large work runs on the
// pool with the GIL released. The ranges depend on the thread count, so results must not depend on the ranges.
template <class Body>
void parallel_for(Index count, Index work_each, Body body) {
  double grains = static_cast<double>(count) * work_each / kGrain;
  if (grains < 2) return count ? body(Index{0}, count) : void();
  auto function = [](void* held, Index begin, Index end) { (*static_cast<Body*>(held))(begin, end); };
  run_ranges(count, static_cast<Index>(std::min(grains, 1e15)), function, &body);
}

// Calls `body()` on this thread, with the GIL released if the work is large.
inline void run_serially(Index work, auto body) {
  parallel_for(1, work, [&](Index, Index) { body(); });
}

// Calls `body()`, and the kernels in it, with the GIL released once for all.
template <class Body>
void without_gil(Body body) {
  run_without_gil([](void* held) { (*static_cast<Body*>(held))(); }, &body);
}

// Runs Python's signal handlers every tenth of a second, and throws on all of a kernel's threads if one raises. It is
// called between the ranges of a parallel loop, so only a range that can take long need call it.
void poll_signals();

// Polls for signals now and then, in a loop whose iterations may be too short to look at the clock in each.
class SignalPoll {
 public:
  void note(Index work) {
    if ((work_ += work) < 16 * kGrain) return;
    work_ = 0;
    poll_signals();
  }

 private:
  Index work_ = 0;
};

// Keeps kernels to one thread until the end of the scope, if elements of `target` may share a cell. The write that
// comes last is then always the same one.
class InOrder : Scoped<bool> {
 public:
  explicit InOrder(const Array& target);
};

// Keeps signals from stopping a write half way, until the end of the scope or for a few seconds.
class Uninterrupted : Scoped<bool> {
 public:
  explicit Uninterrupted(bool applies = true);
};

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
