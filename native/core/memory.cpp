#include "core/memory.h"

#include <sys/mman.h>

#include <bit>
#include <cstdlib>
#include <vector>

#include "core/python.h"

namespace rushlight {
namespace {

constexpr Index kCacheLine = 64;
constexpr Index kHugePage = Index{2} << 20;
constexpr Index kLargestRequest = Index{1} << 56;
// The cache may always hold the first amount, and never more than the second.
constexpr Index kCacheFloor = Index{32} << 20;
constexpr Index kCacheCeiling = Index{1} << 30;
constexpr int kClassesPerDoubling = 8;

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

struct Bin {
  std::vector<char*> blocks;
  Index block_bytes = 0;
  uint64_t last_used = 0;
};

// Never destroyed: tensors may outlive static destructors.
auto* const bins = new Bin[64 * kClassesPerDoubling];
Index live_bytes = 0, peak_bytes = 0, cached_bytes = 0;
uint64_t ticks = 0;

// Returns blocks to the system, from the size that has gone unused the longest.
void trim_cache(Index limit) {
  while (cached_bytes > limit) {
    Bin* stalest = nullptr;
    for (Bin& bin : std::span(bins, 64 * kClassesPerDoubling))
      if (!bin.blocks.empty() && (!stalest || bin.last_used < stalest->last_used)) stalest = &bin;
    for (; cached_bytes > limit && !stalest->blocks.empty(); stalest->blocks.pop_back()) {
      std::free(stalest->blocks.back());
      cached_bytes -= stalest->block_bytes;
    }
  }
}

char* allocate_fresh(Index bytes) {
  void* block = nullptr;
  if (posix_memalign(&block, bytes >= kHugePage ? kHugePage : kCacheLine, bytes)) return nullptr;
#ifdef MADV_HUGEPAGE
  if (bytes >= kHugePage) madvise(block, bytes, MADV_HUGEPAGE);
#endif
  return static_cast<char*>(block);
}

[[noreturn]] void out_of_memory(Index bytes) {
  fail(PyExc_RuntimeError, "not enough memory to allocate ", bytes, " bytes");
}

}  // namespace

char* allocate(Index bytes) {
  if (bytes > kLargestRequest) out_of_memory(bytes);
  SizeClass size = size_class(bytes);
  Bin& bin = bins[size.number];
  bin.last_used = ++ticks;
  char* block;
  if (!bin.blocks.empty()) {
    block = bin.blocks.back();
    bin.blocks.pop_back();
    cached_bytes -= size.bytes;
  } else {
    // Cached blocks may raise the process's footprint only a little above its peak of live memory.
    trim_cache(std::max(kCacheFloor, peak_bytes + peak_bytes / 4 - live_bytes - size.bytes));
    if (!(block = allocate_fresh(size.bytes))) trim_cache(0);
    if (!block && !(block = allocate_fresh(size.bytes))) out_of_memory(bytes);
  }
  live_bytes += size.bytes;
  peak_bytes = std::max(peak_bytes, live_bytes);
  return block;
}

void deallocate(char* block, Index bytes) {
  SizeClass size = size_class(bytes);
  live_bytes -= size.bytes;
  if (!kRecyclesMemory) return std::free(block);
  Bin& bin = bins[size.number];
  bin.block_bytes = size.bytes;
  bin.blocks.push_back(block);
  cached_bytes += size.bytes;
  trim_cache(kCacheCeiling);
}

}  // namespace rushlight
