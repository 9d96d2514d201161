// The product of two sparse matrices (SpGEMM), row by row after Gustavson: first its pattern, and then its values.
#include <bit>
#include <numeric>

#include "cpu/families.h"
#include "cpu/sparse.h"

namespace rushlight::cpu {
namespace {

// A checked copy of a pattern in CSR, since a product comes back to the rows of its right factor many times.
class Pattern {
 public:
  Pattern(const Array& pointers, const Array& columns, Index width)
      : starts_owner_(empty({pointers.numel()}, DType::Int64, Device::kCpu)),
        columns_owner_(empty({columns.numel()}, DType::Int32, Device::kCpu)),
        starts_(starts_owner_->array().as<Index>()),
        columns_(columns_owner_->array().as<int32_t>()),
        rows_(pointers.numel() - 1) {
    if (width > INT32_MAX)
      fail(PyExc_RuntimeError, "a factor has ", width, " columns, but may have ", Index{INT32_MAX});
    Indices given(columns, width);
    RowPointers(pointers, given.size()).read(starts_, 0, rows_);
    parallel_for(given.size(), 1, [&](Index begin, Index end) {
      for_each_chunk(begin, end, [&](Index first, Index count) {
        Index wide[kSparseChunk];
        given.read(wide, first, count);
        std::copy_n(wide, count, columns_ + first);
      });
    });
  }

  Index rows() const { return rows_; }
  Index entries() const { return starts_[rows_]; }
  Index start(Index row) const { return starts_[row]; }
  std::span<const int32_t> operator[](Index row) const {
    return {columns_ + starts_[row], columns_ + starts_[row + 1]};
  }

 private:
  Ref<Tensor> starts_owner_, columns_owner_;
  Index* starts_;
  int32_t* columns_;
  Index rows_;
};

// The two factors, and how many terms the product's rows have.
struct Factors {
  Factors(const Array& left_pointers, const Array& left_columns, const Array& right_pointers,
          const Array& right_columns, Index width)
      : right(right_pointers, right_columns, width), left(left_pointers, left_columns, right.rows()), work(1, 0) {
    work.resize(left.rows() + 1);
    parallel_for(left.rows(), left.entries() / (left.rows() + 1) + 1, [&](Index begin, Index end) {
      for (Index row = begin; row < end; ++row) {
        Index terms = 1;
        for (Index inner : left[row]) terms += right[inner].size() + 1;
        work[row + 1] = terms;
      }
    });
    std::partial_sum(work.begin(), work.end(), work.begin());
  }

  // Calls `body(begin, end)` on ranges of rows with like numbers of terms.
  void share_out(auto body) const {
    auto row_at = [&](Index term) { return std::ranges::lower_bound(work, term) - work.begin(); };
    parallel_for(work.back(), 3, [&](Index begin, Index end) { body(row_at(begin), row_at(end)); });
  }

  // Calls `visit(entry, inner)` for each entry of a row of the left factor.
  [[gnu::always_inline]] void walk(Index row, SignalPoll& poll, auto visit) const {
    Index entry = left.start(row);
    for (Index inner : left[row]) {
      visit(entry++, inner);
      poll.note(right[inner].size());
    }
  }

  Pattern right, left;
  std::vector<Index> work;  // That of all rows before each.
};

// A set of columns that lists them in order at little cost: a bitmap, and one above it of the words in use.
class ColumnSet {
 public:
  explicit ColumnSet(Index width) : words_(ceil_div(width, 64)), groups_(ceil_div(width, 64 * 64)) {}

  void insert(std::span<const int32_t> columns) {
    uint64_t *words = words_.data(), *groups = groups_.data();
    for (uint32_t column : columns) {
      words[column / 64] |= uint64_t{1} << column % 64;
      groups[column / (64 * 64)] |= uint64_t{1} << column / 64 % 64;
    }
  }

  // Lists the columns, and forgets them.
  void drain(Index* to) {
    for (size_t group = 0; group < groups_.size(); ++group)
      for (uint64_t used = std::exchange(groups_[group], 0); used; used &= used - 1) {
        Index word = group * 64 + std::countr_zero(used);
        for (uint64_t bits = std::exchange(words_[word], 0); bits; bits &= bits - 1)
          *to++ = word * 64 + std::countr_zero(bits);
      }
  }

  // Whether `drain` would spend more on empty groups than a sort on so many columns.
  bool is_too_wide_for(Index count) const { return static_cast<Index>(groups_.size()) > 32 * count; }

 private:
  std::vector<uint64_t> words_, groups_;
};

Ref<> product_pattern(const Array& left_pointers, const Array& left_columns, const Array& right_pointers,
                      const Array& right_columns, Index width) {
  Factors factors(left_pointers, left_columns, right_pointers, right_columns, width);
  const Pattern& right = factors.right;
  Index rows = factors.left.rows();
  Ref<Tensor> pointers = empty({rows + 1}, DType::Int64, Device::kCpu);
  Index* starts = pointers->array().as<Index>();
  starts[0] = 0;
  factors.share_out([&](Index begin, Index end) {
    std::vector<Index> last_rows(width, -1);
    SignalPoll poll;
    for (Index row = begin; row < end; ++row) {
      Index count = 0;
      factors.walk(row, poll, [&, seen = last_rows.data()](Index, Index inner) {
        for (Index column : right[inner]) count += std::exchange(seen[column], row) != row;
      });
      starts[row + 1] = count;
    }
  });
  std::partial_sum(starts, starts + rows + 1, starts);
  Ref<Tensor> columns = empty({starts[rows]}, DType::Int64, Device::kCpu);
  factors.share_out([&, out = columns->array().as<Index>()](Index begin, Index end) {
    ColumnSet set(width);
    std::vector<Index> few;
    SignalPoll poll;
    for (Index row = begin; row < end; ++row) {
      if (set.is_too_wide_for(factors.work[row + 1] - factors.work[row])) {
        few.clear();
        factors.walk(row, poll,
                     [&](Index, Index inner) { few.insert(few.end(), right[inner].begin(), right[inner].end()); });
        std::ranges::sort(few);
        std::ranges::unique_copy(few, out + starts[row]);
      } else {
        factors.walk(row, poll, [&](Index, Index inner) { set.insert(right[inner]); });
        set.drain(out + starts[row]);
      }
    }
  });
  return pack(pointers, columns);
}

void sample_sparse_product(const Array& out, const Array& pointers, const Array& columns, const Array& left_pointers,
                           const Array& left_columns, const Array& left_values, const Array& right_pointers,
                           const Array& right_columns, const Array& right_values, Index width) {
  Factors factors(left_pointers, left_columns, right_pointers, right_columns, width);
  const Pattern& right = factors.right;
  RowPointers wanted(pointers, columns.numel());
  Indices wanted_columns(columns, width);
  if (wanted.rows() != factors.left.rows()) fail(PyExc_RuntimeError, "the pattern and the product differ in rows");
  dispatch(kFloats + TypeList<int64_t>{}, out.dtype, [&]<class T>() {
    T* results = elements<T>(out, wanted.entries());
    const T *a = elements<T>(left_values, factors.left.entries()), *b = elements<T>(right_values, right.entries());
    factors.share_out([&](Index begin, Index end) {
      std::vector<T> row_sums(width);
      std::vector<Index> kept;
      T* sums = row_sums.data();
      SignalPoll poll;
      for (Index row = begin, ends[2]; row < end; ++row) {
        wanted.read(ends, row, 1);
        Index count = ends[1] - ends[0];
        if (!count) continue;
        if (count > std::ssize(kept)) kept.resize(count);
        wanted_columns.read(kept.data(), ends[0], count);
        // What gathers in the other columns is never read.
        for (Index at = 0; at < count; ++at) sums[kept[at]] = 0;
        factors.walk(row, poll, [&](Index entry, Index inner) {
          T scale = a[entry];
          const T* value = b + right.start(inner);
          for (Index column : right[inner]) sums[column] += scale * *value++;
        });
        for (Index at = 0; at < count; ++at) results[ends[0] + at] = sums[kept[at]];
      }
    });
  });
}

}  // namespace

RUSHLIGHT_KERNELS(spgemm) {
  module.def<product_pattern>("product_pattern");
  module.def<sample_sparse_product>("sample_sparse_product");
}

}  // namespace rushlight::cpu
