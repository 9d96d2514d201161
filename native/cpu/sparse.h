// How kernels read the indices of a sparse tensor. A program can write to those at any time, so a kernel copies a chunk
// of them, checks the copy, and uses only that. The copy is int64 whatever the tensor holds.
#pragma once

#include "cpu/plan.h"
#include "tensor/tensor.h"

namespace rushlight::cpu {

inline constexpr Index kSparseChunk = 1024;

// A vector of int32 or int64, each of which must be below `bound`.
class Indices {
 public:
  Indices(const Array& array, Index bound) : Indices(array, 0, array.numel(), bound) {}
  // One of the lines of `size` elements that make up the array.
  Indices(const Array& array, Index line, Index size, Index bound);

  Index size() const { return size_; }
  Index bound() const { return bound_; }
  const char* address(Index at) const { return data_ + at * (is_narrow_ ? 4 : 8); }
  Index unchecked(Index at) const {
    return is_narrow_ ? *reinterpret_cast<const int32_t*>(address(at)) : *reinterpret_cast<const Index*>(address(at));
  }

  // Calls `body(read)`, where `read(at)` gives one checked index, for a loop that is too short to pay for a copy.
  [[gnu::always_inline]] void one_by_one(auto body) const {
    auto run = [&](const auto* items) __attribute__((always_inline)) {
      body([this, items, bound = static_cast<uint64_t>(bound_)](Index at) {
        Index index = __atomic_load_n(items + at, __ATOMIC_RELAXED);
        if (static_cast<uint64_t>(index) >= bound) refuse(index);
        return index;
      });
    };
    is_narrow_ ? run(reinterpret_cast<const int32_t*>(data_)) : run(reinterpret_cast<const Index*>(data_));
  }

  // Returns whether they are all in range. It is inlined so that it gets its caller's instruction set.
  [[gnu::always_inline]] bool copy(Index* __restrict to, Index first, Index count) const {
    Index signs = 0, last = bound_ - 1;
    auto narrow = reinterpret_cast<const int32_t*>(data_);
    auto wide = reinterpret_cast<const Index*>(data_);
    if (is_narrow_)
      for (Index at = 0; at < count; ++at) to[at] = narrow[first + at], signs |= to[at] | (last - to[at]);
    else
      for (Index at = 0; at < count; ++at) to[at] = wide[first + at], signs |= to[at] | (last - to[at]);
    return signs >= 0;
  }
  [[gnu::always_inline]] void read(Index* to, Index first, Index count) const {
    if (!copy(to, first, count)) refuse(to);
  }

 private:
  [[noreturn]] void refuse(Index index) const;
  [[noreturn]] void refuse(const Index* copied) const;

  const char* data_;
  Index size_, bound_;
  bool is_narrow_;
};

// Neighbouring rows of a compressed matrix that have at most a chunk of entries together, or a part of one longer row.
struct RowChunk {
  Index first_row, rows;
  const Index* starts;  // One more than there are rows.
  bool continues;       // An earlier chunk began its row.

  Index first() const { return starts[0]; }
  Index size() const { return starts[rows] - starts[0]; }
};

// Where each row of a compressed matrix starts among its entries.
class RowPointers {
 public:
  RowPointers(const Array& array, Index entries) : RowPointers(array, 0, array.numel(), entries) {}
  RowPointers(const Array& array, Index line, Index size, Index entries);

  Index rows() const { return pointers_.size() - 1; }
  Index entries() const { return pointers_.bound() - 1; }
  // Copies the starts of `count` rows, and the end of the last.
  void read(Index* to, Index first_row, Index count) const;

  // Calls `body(begin, end)` on ranges of rows, which are balanced by their rows and entries together (merge path).
  void share_out(Index work_each, auto body) const {
    parallel_for(rows() + entries(), work_each, [&](Index begin, Index end) { body(row_at(begin), row_at(end)); });
  }

  // Calls `visit(chunk)` to cover all rows, in parallel. A long row's parts come in order, and depend only on that row.
  template <class Visit>
  void for_each_chunk(Index work_each, Visit visit) const {
    auto call = [](void* held, const RowChunk& chunk) { (*static_cast<Visit*>(held))(chunk); };
    visit_chunks(work_each, call, &visit);
  }

 private:
  Index row_at(Index position) const;
  void visit_chunks(Index work_each, void (*call)(void*, const RowChunk&), void* visit) const;

  Indices pointers_;
};

// Calls `visit(first, count)` on the chunks of a range.
[[gnu::always_inline]] inline void for_each_chunk(Index begin, Index end, auto visit) {
  for (Index first = begin, chunks = 1; first < end; first += kSparseChunk, ++chunks) {
    if (chunks % 256 == 0) poll_signals();
    visit(first, std::min(kSparseChunk, end - first));
  }
}

// Uninitialised memory from the caching allocator, where fresh pages would cost more than a pass over them. It is made
// and freed with the GIL held.
template <class T>
class Buffer {
 public:
  explicit Buffer(Index count)
      : owner_(empty({count, Index{sizeof(T)}}, DType::UInt8, Device::kCpu)), data_(owner_->array().as<T>()) {}
  T* data() const { return data_; }
  T& operator[](Index at) const { return data_[at]; }

 private:
  Ref<Tensor> owner_;
  T* data_;
};

// Raises unless the array is a contiguous matrix.
void check_matrix(const Array& array);

}  // namespace rushlight::cpu
