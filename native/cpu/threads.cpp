#include "cpu/threads.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>

#include "tensor/memory.h"

namespace rushlight::cpu {
namespace {

constexpr Index kMaxThreads = 256;
constexpr Index kPiecesPerThread = 8;
// Long enough to bridge the Python between two kernels, short enough to leave an idle core alone.
constexpr auto kSpinTime = std::chrono::microseconds(300);
constexpr auto kSignalPeriod = std::chrono::milliseconds(100);
constexpr auto kLongestHold = std::chrono::seconds(5);
// In grains. Work of this length is cut up so that signals are polled between its pieces.
constexpr Index kLongWork = 1024;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Spins for a bounded time, offering the core to others now and then.
template <class Condition>
bool spin_until(Condition condition) {
  auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int round = 0; round < 256; ++round, relax())
      if (condition()) return true;
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

// One or more parallel loops, from the release of the GIL until it is taken again.
struct Kernel {
  PyThreadState* caller;
  std::chrono::steady_clock::time_point next_check = std::chrono::steady_clock::now() + kSignalPeriod;
  std::atomic<bool> was_stopped = false;
};
// The one that this thread is working for.
constinit thread_local Kernel* running = nullptr;
// The one for which this thread has released the GIL, also between its loops.
constinit thread_local Kernel* released = nullptr;
constinit thread_local bool is_worker = false, is_uninterrupted = false, is_in_order = false;
// It is set when a write first polls for signals, which spares small ones the clock.
constinit thread_local std::optional<std::chrono::steady_clock::time_point> end_of_hold;

bool holds_signals_off() {
  if (!is_uninterrupted) return false;
  if (!end_of_hold) end_of_hold = std::chrono::steady_clock::now() + kLongestHold;
  return std::chrono::steady_clock::now() < *end_of_hold;
}

bool begin_hold(bool applies) {
  if (!is_uninterrupted) end_of_hold.reset();
  return is_uninterrupted || applies;
}

void run_piece(RangeFunction function, void* body, Index count, Index pieces, Index piece) {
  auto first_item = [=](Index at) { return count / pieces * at + std::min(at, count % pieces); };
  poll_signals();
  function(body, first_item(piece), first_item(piece + 1));
}

// Each thread starts on its own share of the pieces, which keeps data in its cache, and then helps with the others'.
// The caller never waits for a worker that has not started.
class Pool {
 public:
  // False if another call has the pool.
  bool run(Index threads, Index count, Index pieces, RangeFunction function, void* body) {
    if (is_taken_.exchange(true, std::memory_order_acquire)) return false;
    threads = std::min(threads, hire(threads - 1) + 1);
    for (Index thread = 0; thread < threads; ++thread)
      shares_[thread].next.store(pieces * thread / threads, std::memory_order_relaxed);
    job_ = {threads, count, pieces, function, body, running};
    open_job_ = ++jobs_so_far_;
    if (sleepers_) {
      std::lock_guard lock(mutex_);
      wake_.notify_all();
    }
    work(0);
    open_job_ = 0;
    while (!spin_until([&] { return helpers_ == 0; })) noting_errors(poll_signals);
    std::exception_ptr error = std::exchange(error_, nullptr);
    is_taken_.store(false, std::memory_order_release);
    if (error) std::rethrow_exception(error);
    return true;
  }

 private:
  struct Job {
    Index threads, count, pieces;
    RangeFunction function;
    void* body;
    Kernel* kernel;
  };
  struct alignas(128) Share {
    std::atomic<Index> next;
  };

  // Returns how many workers there are, which is fewer than wanted if the system refuses more.
  Index hire(Index wanted) {
    try {
      for (; workers_ < wanted; ++workers_) std::thread(&Pool::serve, this, workers_ + 1).detach();
    } catch (const std::system_error&) {
    }
    return workers_;
  }

  Index first_piece(Index thread) const { return job_.pieces * thread / job_.threads; }

  void noting_errors(auto action) {
    try {
      action();
    } catch (...) {
      std::lock_guard lock(mutex_);
      if (!error_) error_ = std::current_exception();
    }
  }

  void work(Index thread) {
    Scoped inside(running, job_.kernel);
    noting_errors([&] {
      for (Index turn = 0; turn < job_.threads; ++turn) {
        Index owner = (thread + turn) % job_.threads;
        for (Index piece;
             (piece = shares_[owner].next.fetch_add(1, std::memory_order_relaxed)) < first_piece(owner + 1);)
          run_piece(job_.function, job_.body, job_.count, job_.pieces, piece);
      }
    });
  }

  void serve(Index thread) {
    is_worker = true;
    uint64_t finished = 0, job = 0;
    auto has_new_job = [&] { return (job = open_job_) && job != finished; };
    for (bool was_needed = true;; finished = job) {
      if (!was_needed || !spin_until(has_new_job)) {
        std::unique_lock lock(mutex_);
        ++sleepers_;
        // Any new job ends the sleep, even one that is over by now: the next is likely to follow soon.
        wake_.wait(lock, [&, seen = jobs_so_far_.load()] { return has_new_job() || jobs_so_far_ != seen; });
        --sleepers_;
      }
      __builtin_prefetch(&shares_[thread], 1);
      ++helpers_;
      if (job && open_job_ == job && (was_needed = thread < job_.threads)) work(thread);
      --helpers_;
    }
  }

  Index workers_ = 0;
  std::atomic<bool> is_taken_ = false;
  alignas(128) std::atomic<uint64_t> open_job_ = 0;
  std::atomic<uint64_t> jobs_so_far_ = 0;
  Job job_;  // In the cache line that workers watch.
  alignas(128) std::atomic<int> helpers_ = 0, sleepers_ = 0;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::exception_ptr error_;
  Share shares_[kMaxThreads];
};

// Never destroyed, since workers run until exit. A forked child has no workers, and starts afresh.
Pool* pool = (pthread_atfork(nullptr, nullptr, [] { pool = new Pool; }), new Pool);
std::atomic<Index> configured_threads = 1;

constexpr Index kArenaBytes = Index{4} << 20;
constexpr std::align_val_t kAlignment{64};

struct Arena {
  char* memory = static_cast<char*>(::operator new(kArenaBytes, kAlignment));
  Index used = 0;
  ~Arena() { ::operator delete(memory, kAlignment); }
};
thread_local Arena arena;

}  // namespace

Index thread_count() { return is_in_order ? 1 : configured_threads.load(); }
bool is_in_parallel_loop() { return running; }

void set_thread_count(Index count) {
  if (count < 1) fail(PyExc_RuntimeError, "set_num_threads(): expected at least one thread, got ", count);
  configured_threads = std::min(count, kMaxThreads);
}

void run_without_gil(void (*function)(void*), void* body) {
  if (released) return function(body);
  // Many short loops in a row add up too.
  poll_signals();
  std::exception_ptr error;
  Kernel kernel{PyEval_SaveThread()};
  try {
    Scoped inside(released, &kernel);
    function(body);
  } catch (...) {
    error = std::current_exception();
  }
  take_gil(kernel.caller);
  if (kernel.was_stopped) throw PythonError{};
  if (error) std::rethrow_exception(error);
}

void run_ranges(Index count, Index grains, RangeFunction function, void* body) {
  if (running) return function(body, 0, count);
  Index threads = std::min({thread_count(), grains, count});
  auto pieces = [=](Index fewest) {
    return std::min({std::max(fewest, grains / kLongWork), grains, count, Index{1} << 24});
  };
  without_gil([&] {
    Scoped inside(running, released);
    if (threads < 2 || !pool->run(threads, count, pieces(threads * kPiecesPerThread), function, body))
      for (Index piece = 0; piece < pieces(1); ++piece) run_piece(function, body, count, pieces(1), piece);
  });
}

void poll_signals() {
  Kernel* kernel = running ? running : released;
  if (!kernel) return void(holds_signals_off() || checked(PyErr_CheckSignals()));
  if (!is_worker && !kernel->was_stopped && std::chrono::steady_clock::now() >= kernel->next_check &&
      !holds_signals_off()) {
    Scoped outside(running, nullptr), holding(released, nullptr);  // A handler may compute.
    take_gil(kernel->caller);
    kernel->was_stopped = PyErr_CheckSignals() < 0;
    PyEval_SaveThread();
    kernel->next_check = std::chrono::steady_clock::now() + kSignalPeriod;
  }
  if (kernel->was_stopped) throw PythonError{};
}

InOrder::InOrder(const Array& target) : Scoped(is_in_order, may_overlap_itself(target.shape, target.strides)) {}

Uninterrupted::Uninterrupted(bool applies) : Scoped(is_uninterrupted, begin_hold(applies)) {}

Scratch::Scratch(Index bytes) : borrowed_(round_up(bytes, 64)) {
  Arena& own = arena;
  if (kRecyclesMemory && borrowed_ <= kArenaBytes - own.used) {
    data_ = own.memory + std::exchange(own.used, own.used + borrowed_);
  } else {
    data_ = static_cast<char*>(::operator new(bytes, kAlignment));
    borrowed_ = -1;
  }
}

Scratch::~Scratch() {
  if (borrowed_ < 0) ::operator delete(data_, kAlignment);
  else arena.used -= borrowed_;
}

}  // namespace rushlight::cpu
