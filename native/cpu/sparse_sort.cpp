// Puts the entries of a sparse tensor in order: by a counting sort to transpose it, and by a radix sort to coalesce it.
#include "cpu/families.h"
#include "cpu/radix_sort.h"
#include "cpu/sparse.h"

namespace rushlight::cpu {
namespace {

// A stable counting sort, in which each thread counts a block of the entries. `read(to, first, count)` gives their
// buckets, and `place(entry, slot)` moves one. `starts` gets the first slot of each bucket, and then `entries`.
void counting_sort(auto* starts, Index buckets, Index entries, auto read, auto place) {
  Index blocks = std::clamp<Index>(entries / (2 * buckets + kGrain), 1, thread_count());
  Buffer<Index> counters(blocks * buckets);
  auto pass = [&, all = counters.data()](auto visit) {
    parallel_for(blocks, 3 * entries / blocks, [&](Index begin, Index end) {
      for (Index block = begin; block < end; ++block)
        for_each_chunk(entries * block / blocks, entries * (block + 1) / blocks, [&](Index first, Index count) {
          Index bucket[kSparseChunk], *own = all + block * buckets;
          read(bucket, first, count);
          for (Index at = 0; at < count; ++at) visit(first + at, own[bucket[at]]++);
        });
    });
  };
  Index *counts = counters.data(), total = 0;
  std::fill_n(counts, blocks * buckets, 0);
  pass([](Index, Index) {});
  for (Index bucket = 0; bucket < buckets; ++bucket) {
    starts[bucket] = total;
    for (Index block = 0; block < blocks; ++block) total += std::exchange(counts[block * buckets + bucket], total);
  }
  starts[buckets] = entries;
  // Another thread may have changed the buckets since they were counted.
  pass([=](Index entry, Index slot) { place(entry, std::min(slot, entries - 1)); });
}

void sort_rows(const Array& pointers, const Array& order, const Array& rows) {
  if (!pointers.numel()) fail(PyExc_RuntimeError, "expected at least one compressed index");
  Indices given(rows, pointers.numel() - 1);
  Index* places = elements<Index>(order, given.size());
  counting_sort(
      elements<Index>(pointers, pointers.numel()), given.bound(), given.size(),
      [&](Index* to, Index first, Index count) { given.read(to, first, count); },
      [=](Index entry, Index slot) { places[slot] = entry; });
}

int bits_below(Index bound) { return std::bit_width(static_cast<uint64_t>(std::max<Index>(bound, 1) - 1)); }

// An entry is one word: the bits of each coordinate, and then those of its place, which makes any sort stable.
template <class Word>
class Grouping {
 public:
  Grouping(const Array& coordinates, const Dims& sizes, int key_bits)
      : sizes_(sizes), entries_(coordinates.shape[1]), place_bits_(bits_below(entries_)), words_(entries_) {
    pack(coordinates);
    if (!std::is_sorted(words_.data(), words_.data() + entries_)) sort(key_bits);
  }

  // The distinct coordinates, the places of the entries in their order, and where the run of each starts among those.
  Ref<> unpack(DType dtype) const {
    const Word* words = words_.data();
    auto opens_run = [=, shift = place_bits_](Index at) { return !at || (words[at] ^ words[at - 1]) >> shift; };
    Dims ranks(ceil_div(entries_, kSparseChunk) + 1, 0);
    over_chunks(1, [&](Index first, Index count) {
      Index runs = 0;
      for (Index at = first; at < first + count; ++at) runs += opens_run(at);
      ranks[first / kSparseChunk + 1] = runs;
    });
    std::partial_sum(ranks.begin(), ranks.end(), ranks.begin());
    Index runs = ranks.back();
    Ref<Tensor> distinct = empty({sizes_.size(), runs}, dtype, Device::kCpu),
                order = empty({entries_}, DType::Int64, Device::kCpu),
                bounds = empty({runs + 1}, DType::Int64, Device::kCpu);
    Array out = distinct->array();
    Index *places = order->array().as<Index>(), *starts = bounds->array().as<Index>();
    starts[runs] = entries_;
    over_chunks(sizes_.size() + 3, [&](Index first, Index count) {
      Index heads[kSparseChunk], found = 0, rank = ranks[first / kSparseChunk];
      int shift = place_bits_;
      for (Index at = first; at < first + count; ++at) {
        places[at] = words[at] & ((Word{1} << shift) - 1);
        heads[found] = at;
        found += opens_run(at);
      }
      std::copy_n(heads, found, starts + rank);
      for (Index dim = sizes_.size() - 1; dim >= 0; shift += bits_below(sizes_[dim--])) {
        auto write = [&, shift, mask = (Word{1} << bits_below(sizes_[dim])) - 1](auto* to) {
          for (Index at = 0, size = found; at < size; ++at) to[at] = words[heads[at]] >> shift % kBits & mask;
        };
        if (dtype == DType::Int32) write(out.as<int32_t>() + dim * runs + rank);
        else write(out.as<Index>() + dim * runs + rank);
      }
    });
    return rushlight::pack(distinct, order, bounds);
  }

 private:
  static constexpr int kBits = 8 * sizeof(Word);
  // A bucket of about this many entries is sorted within the second-level cache.
  static constexpr Index kBucketSize = 16384;

  void over_chunks(Index work_each, auto visit) const {
    parallel_for(ceil_div(entries_, kSparseChunk), kSparseChunk * work_each, [&](Index begin, Index end) {
      for_each_chunk(begin * kSparseChunk, std::min(end * kSparseChunk, entries_), visit);
    });
  }

  void pack(const Array& coordinates) {
    over_chunks(sizes_.size() + 1, [&, all = words_.data()](Index first, Index count) {
      Index along[kSparseChunk];
      Word* words = all + first;
      for (Index at = 0; at < count; ++at) words[at] = first + at;
      int shift = place_bits_;
      for (Index dim = sizes_.size() - 1; dim >= 0; shift += bits_below(sizes_[dim--])) {
        Indices(coordinates, dim, entries_, sizes_[dim]).read(along, first, count);
        for (Index at = 0; at < count; ++at) words[at] |= static_cast<Word>(along[at]) << shift % kBits;
      }
    });
  }

  // The highest bits split the entries into buckets, which threads then sort by themselves.
  void sort(int key_bits) {
    int top_bits = std::min({bits_below(ceil_div(entries_, kBucketSize)), key_bits, 10});
    Buffer<Word> spare(entries_);
    Dims starts((Index{1} << top_bits) + 1, entries_);
    starts[0] = 0;
    if (top_bits) {
      counting_sort(
          starts.begin(), starts.size() - 1, entries_,
          [from = words_.data(), shift = place_bits_ + key_bits - top_bits](Index* to, Index first, Index count) {
            for (Index at = 0; at < count; ++at) to[at] = from[first + at] >> shift;
          },
          [from = words_.data(), to = spare.data()](Index entry, Index slot) { to[slot] = from[entry]; });
      std::swap(words_, spare);
    }
    parallel_for(entries_, 8, [&, words = words_.data(), other = spare.data()](Index begin, Index end) {
      for (auto start = std::ranges::lower_bound(starts, begin); *start < end; ++start)
        sort_bucket(words + *start, other + *start, start[1] - *start);
    });
  }

  void sort_bucket(Word* words, Word* spare, Index count) const {
    if (count < 48) return std::sort(words, words + count);
    // A key may be wider than the 64 bits that one radix sort takes.
    for (int shift = place_bits_; shift < kBits; shift += 64) {
      Word* sorted =
          radix_sort<Index>(words, spare, count, [=](Word word) { return static_cast<uint64_t>(word >> shift); });
      if (sorted != words) std::copy_n(sorted, count, words);
    }
  }

  Dims sizes_;
  Index entries_;
  int place_bits_;
  Buffer<Word> words_;
};

Ref<> group_coordinates(const Array& coordinates, const Dims& sizes) {
  check_matrix(coordinates);
  DType dtype = coordinates.dtype == DType::Int32 ? DType::Int32 : DType::Int64;
  check_form(coordinates, dtype, Dims{sizes.size(), coordinates.shape[1]});
  int key_bits = 0, place_bits = bits_below(coordinates.shape[1]);
  for (Index size : sizes) key_bits += bits_below(size);
  if (key_bits + place_bits <= 64) return Grouping<uint64_t>(coordinates, sizes, key_bits).unpack(dtype);
  if (key_bits + place_bits > 128) fail(PyExc_RuntimeError, "the shape ", sizes, " has too many elements");
  return Grouping<unsigned __int128>(coordinates, sizes, key_bits).unpack(dtype);
}

}  // namespace

RUSHLIGHT_KERNELS(sparse_sort) {
  module.def<sort_rows>("sort_rows");
  module.def<group_coordinates>("group_coordinates");
}

}  // namespace rushlight::cpu
