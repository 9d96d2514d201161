// The product of two sparse matrices (SpGEMM), row by row after Gustavson.
#include <functional>
#include <numeric>

#include "cpu/families.h"
#include "cpu/sparse.h"
#include "cpu/vector/simd.h"

namespace rushlight::cpu::ISA {
namespace {

using Column = int32_t;
constexpr auto kValueTypes = kFloats + TypeList<int64_t>{};

// A checked copy of a pattern in CSR, since a product comes back to the rows of its right factor many times.
struct Pattern {
  Pattern(const Array& given_pointers, const Array& given_columns, Index width)
      : rows(given_pointers.numel() - 1), entries(given_columns.numel()), starts(rows + 1), columns(entries) {
    if (std::max(rows, width) > INT32_MAX)
      fail(PyExc_RuntimeError, "a factor of ", rows, " by ", width, " is too large");
    RowPointers(given_pointers, entries).read(starts.data(), 0, rows);
    Indices given(given_columns, width);
    parallel_for(entries, 1, [&](Index begin, Index end) {
      for_each_chunk(begin, end, [&](Index first, Index count) {
        Index wide[kSparseChunk];
        given.read(wide, first, count);
        std::copy_n(wide, count, &columns[first]);
      });
    });
  }

  std::span<const Column> operator[](Index row) const { return {&columns[starts[row]], &columns[starts[row + 1]]}; }

  Index rows, entries;
  Buffer<Index> starts;
  Buffer<Column> columns;
};

class Factors {
 public:
  Factors(const Array& left_pointers, const Array& left_columns, const Array& right_pointers,
          const Array& right_columns, Index width)
      : right(right_pointers, right_columns, width),
        left(left_pointers, left_columns, right.rows),
        work_(left.rows + 1) {
    parallel_for(left.rows, left.entries / (left.rows + 1) + 1, [&](Index begin, Index end) {
      const Index* starts = right.starts.data();
      for (Index row = begin; row < end; ++row) {
        Index terms = 1;
        for (Index inner : left[row]) terms += starts[inner + 1] - starts[inner] + 2;
        work_[row + 1] = terms;
      }
    });
    work_[0] = 0;
    std::partial_sum(&work_[0], &work_[left.rows + 1], &work_[0]);
  }

  // Calls `body(begin, end)` on a few ranges of rows with like numbers of terms. Each needs a dense row of its own.
  void share_out(const std::function<void(Index, Index)>& body) const {
    Index work = work_[left.rows], ranges = std::clamp<Index>(work / kGrain, 1, 2 * thread_count());
    auto row_at = [&](Index range) {
      return range == ranges ? left.rows
                             : std::lower_bound(&work_[0], &work_[left.rows], work / ranges * range) - &work_[0];
    };
    parallel_for(ranges, 4 * work / ranges, [&](Index begin, Index end) { body(row_at(begin), row_at(end)); });
  }

  // Calls `visit(column, left_entry, right_entry)` for each term of one row of the product, in order.
  RUSHLIGHT_INLINE void for_each_term(Index row, SignalPoll& poll, auto visit) const {
    const Index* starts = right.starts.data();
    const Column* columns = right.columns.data();
    for (Index entry = left.starts[row]; Index inner : left[row]) {
      Index first = starts[inner], end = starts[inner + 1];
      for (Index at = first; at < end; ++at) visit(columns[at], entry, at);
      poll.note(end - first);
      ++entry;
    }
  }

  Pattern right, left;

 private:
  Buffer<Index> work_;  // That of all rows before each.
};

// Sorts the distinct columns of one row of the product.
class ColumnSorter {
 public:
  explicit ColumnSorter(Index width)
      : words_(ceil_div(width, 64)), groups_(ceil_div(width, 64 * 64)), ranks_(words_.size()) {}

  // Calls `place(rank, column)` for each. A vector's worth past their end must be readable.
  RUSHLIGHT_INLINE void sort(const Column* columns, Index count, auto place) {
    bool is_few = count * count <= kLanes<Column> * (3 * count + std::ssize(groups_));
    is_few ? sort_few(columns, count, place) : sort_many(columns, count, place);
  }

 private:
  // By counting the smaller ones, which leaves no branch to mispredict.
  RUSHLIGHT_INLINE static void sort_few(const Column* columns, Index count, auto place) {
    for (Index first = 0; first < count; first += kLanes<Column>) {
      Vec<Column> own = load(columns + first), smaller{};
      for (Index other = 0; other < count; ++other) smaller = columns[other] < own ? smaller + 1 : smaller;
      Column ranks[kLanes<Column>];
      store(ranks, smaller);
      for (Index at = first; at < std::min(count, first + kLanes<Column>); ++at) place(ranks[at - first], columns[at]);
    }
  }

  // By counting the bits below each in a bitmap. A second bitmap marks the words in use.
  RUSHLIGHT_INLINE void sort_many(const Column* columns, Index count, auto place) {
    uint64_t *words = words_.data(), *groups = groups_.data();
    Column* ranks = ranks_.data();
    std::span<const Column> all(columns, count);
    for (uint32_t column : all) {
      words[column / 64] |= uint64_t{1} << column % 64;
      groups[column / (64 * 64)] |= uint64_t{1} << column / 64 % 64;
    }
    for (Index group = 0, rank = 0, size = groups_.size(); group < size; ++group)
      for (uint64_t used = std::exchange(groups[group], 0); used; used &= used - 1) {
        Index word = group * 64 + std::countr_zero(used);
        ranks[word] = rank;
        rank += std::popcount(words[word]);
      }
    for (uint32_t column : all)
      place(ranks[column / 64] + std::popcount(words[column / 64] & ~(~uint64_t{0} << column % 64)), column);
    for (uint32_t column : all) words[column / 64] = 0;
  }

  std::vector<uint64_t> words_, groups_;
  std::vector<Column> ranks_;  // Of the first column in each word.
};

Ref<Tensor> count_entries(const Factors& factors, Index width) {
  Ref<Tensor> pointers = empty({factors.left.rows + 1}, DType::Int64, Device::kCpu);
  Index* starts = pointers->array().as<Index>();
  starts[0] = 0;
  factors.share_out([&](Index begin, Index end) {
    std::vector<int32_t> last_rows(width, -1);
    int32_t* seen = last_rows.data();
    SignalPoll poll;
    for (Index row = begin; row < end; ++row) {
      Index count = 0;
      factors.for_each_term(row, poll,
                            [&](Column column, Index, Index) { count += std::exchange(seen[column], row) != row; });
      starts[row + 1] = count;
    }
  });
  std::partial_sum(starts, starts + factors.left.rows + 1, starts);
  return pointers;
}

template <class T>
[[gnu::noinline]] void multiply_rows(Index* columns, T* values, const Index* starts, const Factors& factors, const T* a,
                                     const T* b, Index width, Index begin, Index end) {
  struct Cell {
    int32_t last_row = -1;
    T sum = 0;
  };
  std::vector<Cell> dense_row(width);
  Scratch list((width + kLanes<Column>)*sizeof(Column));
  ColumnSorter sorter(width);
  Cell* cells = dense_row.data();
  Column* found = list.as<Column>();
  SignalPoll poll;
  for (Index row = begin; row < end; ++row) {
    Index count = 0, first = starts[row];
    factors.for_each_term(row, poll, [&](Column column, Index left, Index right) {
      found[count] = column;  // It stays only if it is new, which spares a branch that cannot be predicted.
      count += std::exchange(cells[column].last_row, row) != row;
      cells[column].sum += a[left] * b[right];
    });
    sorter.sort(found, count, [=](Index rank, Index column) {
      columns[first + rank] = column;
      values[first + rank] = std::exchange(cells[column].sum, 0);
    });
  }
}

Ref<> multiply_sparse(const Array& left_pointers, const Array& left_columns, const Array& left_values,
                      const Array& right_pointers, const Array& right_columns, const Array& right_values, Index width) {
  Factors factors(left_pointers, left_columns, right_pointers, right_columns, width);
  Ref<Tensor> pointers = count_entries(factors, width);
  const Index* starts = pointers->array().as<Index>();
  Ref<Tensor> columns = empty({starts[factors.left.rows]}, DType::Int64, Device::kCpu),
              values = empty({columns->numel()}, left_values.dtype, Device::kCpu);
  dispatch(kValueTypes, left_values.dtype, [&]<class T>() {
    const T *a = elements<T>(left_values, factors.left.entries), *b = elements<T>(right_values, factors.right.entries);
    Array sorted = columns->array(), out = values->array();
    factors.share_out([&](Index begin, Index end) {
      multiply_rows(sorted.as<Index>(), out.as<T>(), starts, factors, a, b, width, begin, end);
    });
  });
  return pack(pointers, columns, values);
}

void sample_sparse_product(const Array& out, const Array& pointers, const Array& columns, const Array& left_pointers,
                           const Array& left_columns, const Array& left_values, const Array& right_pointers,
                           const Array& right_columns, const Array& right_values, Index width) {
  Factors factors(left_pointers, left_columns, right_pointers, right_columns, width);
  Pattern wanted(pointers, columns, width);
  if (wanted.rows != factors.left.rows) fail(PyExc_RuntimeError, "the pattern and the product differ in their rows");
  dispatch(kValueTypes, out.dtype, [&]<class T>() {
    T* results = elements<T>(out, wanted.entries);
    const T *a = elements<T>(left_values, factors.left.entries), *b = elements<T>(right_values, factors.right.entries);
    factors.share_out([&](Index begin, Index end) {
      std::vector<T> row_sums(width);
      T* sums = row_sums.data();
      SignalPoll poll;
      for (Index row = begin; row < end; ++row) {
        if (wanted[row].empty()) continue;
        // What gathers in the other columns is never read.
        for (Column column : wanted[row]) sums[column] = 0;
        factors.for_each_term(row, poll,
                              [=](Column column, Index left, Index right) { sums[column] += a[left] * b[right]; });
        for (Index at = wanted.starts[row]; Column column : wanted[row]) results[at++] = sums[column];
      }
    });
  });
}

}  // namespace

RUSHLIGHT_KERNELS(spgemm) {
  module.def<multiply_sparse>("multiply_sparse");
  module.def<sample_sparse_product>("sample_sparse_product");
}

}  // namespace rushlight::cpu::ISA
