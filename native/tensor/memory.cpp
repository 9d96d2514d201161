#include "tensor/memory.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <atomic>
#include <bit>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <vector>

#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "tensor/bind.h"

namespace rushlight {
namespace {

constexpr Index kCacheLine = 64;
constexpr Index kHugePage = Index{2} << 20;
constexpr Index kLargestRequest = Index{1} << 56;
// The cache may always hold the first amount, and never more than the second.
constexpr Index kCacheFloor = Index{32} << 20;
constexpr Index kCacheCeiling = Index{1} << 30;
constexpr int kClassesPerDoubling = 8;
// A block that is not reused decays after so many ticks, or after fewer once requests for large blocks have ceased.
constexpr auto kTick = std::chrono::milliseconds(200);
constexpr Index kBusyTicks = 50, kIdleTicks = 5;
constexpr Index kLargeBlock = Index{128} << 10;

struct SizeClass {
  int number;
  Index bytes;
};

SizeClass size_class(Index bytes) {
  if (!kRecyclesMemory) return {0, bytes};
  bytes = std::max(bytes, kCacheLine * kClassesPerDoubling);
  int shift = std::bit_width(static_cast<uint64_t>(bytes - 1) / (2 * kClassesPerDoubling));
  Index steps = ((bytes - 1) >> shift) + 1;
  return {static_cast<int>(shift * kClassesPerDoubling + steps), steps << shift};
}

struct FreeBlock {
  char* data;
  Index freed_at;
  bool is_reclaimable;  // The system may take its pages without asking.
};

struct Bin {
  std::vector<FreeBlock> blocks;  // The oldest comes first.
  Index block_bytes = 0;          // Zero until a block has been freed.
  uint64_t last_request = 0;
  bool is_reused = false;  // This size has been asked for after a block of it was freed.
};

std::mutex cache_mutex;
// Only the holder of the GIL sets it. The decay thread clears it when it has finished with the cache.
std::atomic<bool> is_decaying = false;

// While there is no decay thread the GIL is enough, which spares small operators the cost of a lock.
std::unique_lock<std::mutex> lock_cache() {
  return is_decaying ? std::unique_lock(cache_mutex) : std::unique_lock<std::mutex>();
}

// Never destroyed: tensors may outlive static destructors.
const std::span<Bin> bins(new Bin[64 * kClassesPerDoubling], 64 * kClassesPerDoubling);
Index live_bytes = 0, peak_bytes = 0, cached_bytes = 0, reclaimable_bytes = 0;
Index untrimmed_bytes = 0;             // What has gone back to `malloc`, which may keep it in turn.
Index memory_limit = kLargestRequest;  // Of the machine, or of the container.
int thrifty_calls = 0;
uint64_t requests = 0;
Index ticks = 0, last_large_request = 0;

void uncache(const Bin& bin, const FreeBlock& block) {
  cached_bytes -= bin.block_bytes;
  if (block.is_reclaimable) reclaimable_bytes -= bin.block_bytes;
}

void release(char* block, Index bytes) {
  std::free(block);
  untrimmed_bytes += bytes;
}

// Releases a bin's blocks, from the oldest on, for as long as `condition(block)` holds.
void release_while(Bin& bin, auto condition) {
  auto block = bin.blocks.begin();
  for (; block != bin.blocks.end() && condition(*block); ++block) {
    uncache(bin, *block);
    release(block->data, bin.block_bytes);
  }
  bin.blocks.erase(bin.blocks.begin(), block);
}

// Starts with the size that has gone unused the longest.
void shrink_cache(Index limit) {
  while (cached_bytes > limit) {
    Bin* stalest = nullptr;
    for (Bin& bin : bins)
      if (!bin.blocks.empty() && (!stalest || bin.last_request < stalest->last_request)) stalest = &bin;
    release_while(*stalest, [&](const FreeBlock&) { return cached_bytes > limit; });
  }
}

void trim_heap() {
  untrimmed_bytes = 0;
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

bool holds_much() { return cached_bytes + untrimmed_bytes > kCacheFloor; }

void* decay(void*) {
  for (bool goes_on = true; goes_on;) {
    std::this_thread::sleep_for(kTick);
    std::lock_guard lock(cache_mutex);
    bool is_idle = ++ticks - last_large_request >= kIdleTicks;
    Index cutoff = ticks - (is_idle ? kIdleTicks : kBusyTicks);
    for (Bin& bin : bins) release_while(bin, [&](const FreeBlock& block) { return block.freed_at <= cutoff; });
    if (is_idle && untrimmed_bytes > kCacheFloor / 2) trim_heap();
    goes_on = is_decaying = holds_much();
  }
  return nullptr;
}

// The thread lives only while there is much to give back, and leaves signals to the others.
void start_decay() {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread;
  is_decaying = true;
  bool has_started = pthread_create(&thread, nullptr, decay, nullptr) == 0;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (has_started) return void(pthread_detach(thread));
  is_decaying = false;
  shrink_cache(0);
  trim_heap();
}

// A forked child would keep the cached pages alive as its parent writes to them, with no thread to release them.
void reset_in_child() {
  if (is_decaying.exchange(false)) shrink_cache(0);
  cache_mutex.unlock();
}

// How much more this process may map under `ulimit -v` and `ulimit -d`.
Index address_space_left() {
  rlimit total, data;
  Index left = kLargestRequest;
  if (getrlimit(RLIMIT_AS, &total) || getrlimit(RLIMIT_DATA, &data)) return left;
  if (total.rlim_cur == RLIM_INFINITY && data.rlim_cur == RLIM_INFINITY) return left;
  long total_pages = 0, data_pages = 0;
  if (FILE* sizes = std::fopen("/proc/self/statm", "re")) {
    if (std::fscanf(sizes, "%ld %*d %*d %*d %*d %ld", &total_pages, &data_pages) != 2) left = 0;
    std::fclose(sizes);
  }
  for (auto [limit, pages] : {std::pair(total.rlim_cur, total_pages), std::pair(data.rlim_cur, data_pages)})
    left = std::min(left, static_cast<Index>(std::min<rlim_t>(limit, kLargestRequest)) - pages * getpagesize());
  return left;
}

// NumPy cannot ask for the cache's address space, so the cache takes at most a quarter of what tensors leave.
Index cache_limit(Index newly_freed) {
  static Index limit = kCacheCeiling, unchecked_bytes = 0;
  if ((unchecked_bytes += newly_freed) >= kCacheFloor) {
    limit = std::clamp((address_space_left() + cached_bytes) / 4, kCacheFloor, kCacheCeiling);
    unchecked_bytes = 0;
  }
  return limit;
}

// Lets the system take a block's pages if memory runs short. Until it does, reusing them costs no page fault.
bool make_reclaimable(char* block, Index bytes) {
#ifdef MADV_FREE
  Index page = getpagesize(), skipped = -reinterpret_cast<uintptr_t>(block) % page;
  return bytes >= kLargeBlock && madvise(block + skipped, (bytes - skipped) / page * page, MADV_FREE) == 0;
#else
  return false;
#endif
}

char* allocate_fresh(Index bytes) {
  void* block = nullptr;
  if (posix_memalign(&block, bytes >= kHugePage ? kHugePage : kCacheLine, bytes)) return nullptr;
#ifdef MADV_HUGEPAGE
  if (bytes >= kHugePage) madvise(block, bytes, MADV_HUGEPAGE);
#endif
  return static_cast<char*>(block);
}

void empty_cache() {
  auto lock = lock_cache();
  shrink_cache(0);
  if (untrimmed_bytes >= kHugePage) trim_heap();
}

// For work that will not be repeated, such as the calls before a plan exists: no block waits for its size to return.
Ref<> without_caching(PyObject* work) {
  empty_cache();
  ++thrifty_calls;
  PyObject* result = PyObject_CallNoArgs(work);
  --thrifty_calls;
  empty_cache();
  return own(result);
}

void set_memory_limit(Index bytes) { memory_limit = bytes; }

[[noreturn]] void out_of_memory(Index bytes) { fail(PyExc_RuntimeError, kOutOfMemory, " for ", bytes, " bytes"); }

}  // namespace

char* allocate(Index bytes) {
  if (bytes > kLargestRequest) out_of_memory(bytes);
  SizeClass size = size_class(bytes);
  auto lock = lock_cache();
  Bin& bin = bins[size.number];
  bin.last_request = ++requests;
  bin.is_reused = bin.block_bytes;
  if (size.bytes >= kLargeBlock) last_large_request = ticks;
  char* block;
  if (!bin.blocks.empty()) {
    block = bin.blocks.back().data;
    uncache(bin, bin.blocks.back());
    bin.blocks.pop_back();
  } else {
    // Cached blocks may raise the process's footprint only a little above its peak of live memory.
    shrink_cache(thrifty_calls ? 0 : std::max(kCacheFloor, peak_bytes + peak_bytes / 4 - live_bytes - size.bytes));
    if (!(block = allocate_fresh(size.bytes))) shrink_cache(0);
    if (!block && !(block = allocate_fresh(size.bytes))) out_of_memory(bytes);
  }
  live_bytes += size.bytes;
  peak_bytes = std::max(peak_bytes, live_bytes);
  return block;
}

void deallocate(char* block, Index bytes) {
  if (!kRecyclesMemory) return std::free(block);
  SizeClass size = size_class(bytes);
  auto lock = lock_cache();
  live_bytes -= size.bytes;
  Bin& bin = bins[size.number];
  bin.block_bytes = size.bytes;
  // Beyond the floor, only a size that the program comes back to is worth keeping.
  bool is_wanted = (bin.is_reused && size.bytes <= kCacheCeiling) || cached_bytes + size.bytes <= kCacheFloor;
  // Reclaimable memory costs next to nothing in huge pages, but slows the next write to small ones.
  Index most_unreclaimable = std::max(memory_limit / (size.bytes >= kHugePage ? 16 : 4), kCacheFloor);
  bool is_excess = cached_bytes - reclaimable_bytes + size.bytes > most_unreclaimable;
  if (is_wanted && (!is_excess || make_reclaimable(block, size.bytes))) {
    bin.blocks.push_back({block, ticks, is_excess});
    cached_bytes += size.bytes;
    if (is_excess) reclaimable_bytes += size.bytes;
    if (cached_bytes > kCacheFloor) shrink_cache(cache_limit(size.bytes));
  } else {
    release(block, size.bytes);
  }
  if (!is_decaying && holds_much()) start_decay();
}

void define_memory(Module& module) {
  pthread_atfork([] { cache_mutex.lock(); }, [] { cache_mutex.unlock(); }, reset_in_child);
  module.def<empty_cache>("empty_cache");
  module.def<without_caching>("without_caching");
  module.def<set_memory_limit>("set_memory_limit");
}

}  // namespace rushlight
