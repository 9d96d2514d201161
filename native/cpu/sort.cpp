// Stable sorting, partial sorting and binary search. Elements are compared as unsigned keys in the same order.
#include <bit>
#include <numeric>

#include "cpu/families.h"
#include "cpu/plan.h"
#include "cpu/threads.h"

namespace rushlight::cpu {
namespace {

// The two zeros get one key, and every NaN the largest.
template <class T>
auto key_of(T value) {
  if constexpr (std::is_integral_v<T>) {
    using Key = std::make_unsigned_t<T>;
    return static_cast<Key>(static_cast<Key>(value) ^ static_cast<Key>(std::numeric_limits<T>::min()));
  } else {
    using Key = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
    constexpr Key kSign = Key{1} << (8 * sizeof(T) - 1);
    Key bits = std::bit_cast<Key>(value + 0);
    return value != value ? ~Key{0} : bits ^ (-(bits >> (8 * sizeof(T) - 1)) | kSign);
  }
}

template <class Key, class Position>
struct Entry {
  Key key;
  Position position;
  bool operator<(const Entry& other) const {
    return (key < other.key) | ((key == other.key) & (position < other.position));
  }
};

// Sorts by one byte of the key at a time, from the lowest. Returns whichever buffer holds the result.
template <class E>
E* radix_sort(E* entries, E* spare, Index count) {
  constexpr int kBytes = sizeof(entries->key);
  decltype(entries->position) starts[kBytes][256] = {};
  for (Index at = 0; at < count; ++at)
    for (int byte = 0; byte < kBytes; ++byte) ++starts[byte][entries[at].key >> 8 * byte & 255];
  for (int byte = 0; byte < kBytes; ++byte) {
    if (static_cast<Index>(starts[byte][entries[0].key >> 8 * byte & 255]) == count) continue;
    std::exclusive_scan(starts[byte], starts[byte] + 256, starts[byte], decltype(entries->position){0});
    for (Index at = 0; at < count; ++at) spare[starts[byte][entries[at].key >> 8 * byte & 255]++] = entries[at];
    std::swap(entries, spare);
  }
  return entries;
}

template <class T, class Position>
void sort_lines(T* values, Index* positions, const T* input, Index lines, Index length, Index kept, bool descending) {
  using Key = decltype(key_of(T{}));
  using E = Entry<Key, Position>;
  Key flip = descending ? ~Key{0} : 0;
  bool keeps_few = kept * 8 < length;
  Index room = keeps_few ? std::max<Index>(2 * kept, 16) : length;
  parallel_for(lines, length * (keeps_few ? 2 : 16), [&](Index begin, Index end) {
    Scratch buffers(2 * room * sizeof(E));
    for (Index line = begin; line < end; ++line) {
      const T* elements = input + line * length;
      E* entries = buffers.as<E>();
      // When few are kept, the buffer is thinned whenever it fills, and what cannot get in any more is passed over.
      Index count = 0, at = 0;
      for (; at < std::min(room, length); ++at)
        entries[count++] = {static_cast<Key>(key_of(elements[at]) ^ flip), static_cast<Position>(at)};
      while (at < length) {
        std::nth_element(entries, entries + kept - 1, entries + count);
        Key limit = entries[kept - 1].key;
        for (count = kept; at < length && count < room; ++at)
          if (Key key = key_of(elements[at]) ^ flip; key < limit) entries[count++] = {key, static_cast<Position>(at)};
      }
      if (keeps_few || count < 16 * Index{sizeof(Key)}) std::sort(entries, entries + count);
      else entries = radix_sort(entries, entries + room, count);
      for (Index rank = 0; rank < kept; ++rank) {
        positions[line * kept + rank] = entries[rank].position;
        values[line * kept + rank] = elements[entries[rank].position];
      }
    }
  });
}

void sort(const Array& values, const Array& positions, const Array& input, bool descending) {
  Lines all(input, -1), kept(values, -1);
  check_alike(positions, {nullptr, DType::Int64, values.shape, values.strides});
  if (values.dtype != input.dtype || kept.outer != all.outer || kept.length > all.length)
    fail(PyExc_RuntimeError, "results of shape ", values.shape, " do not suit an input of shape ", input.shape);
  if (!values.numel()) return;
  dispatch(kReals, input.dtype, [&]<class T>() {
    (all.length <= UINT32_MAX ? sort_lines<T, uint32_t>
                              : sort_lines<T, uint64_t>)(values.as<T>(), positions.as<Index>(), input.as<T>(),
                                                         all.outer, all.length, kept.length, descending);
  });
}

void search_sorted(const Array& out, const Array& rows, const Array& values, bool right) {
  Lines sorted(rows, -1);
  check_alike(out, {nullptr, DType::Int64, values.shape, values.strides});
  if (!out.numel()) return;
  if (rows.dtype != values.dtype || !sorted.outer || values.numel() % sorted.outer)
    fail(PyExc_RuntimeError, "rows of shape ", rows.shape, " do not suit values of shape ", values.shape);
  dispatch(kReals, values.dtype, [&]<class T>() {
    parallel_for(values.numel(), 32, [&, per_row = values.numel() / sorted.outer](Index begin, Index end) {
      for (Index at = begin; at < end; ++at) {
        const T *row = rows.as<T>() + at / per_row * sorted.length, value = values.as<T>()[at];
        auto comes_before = [&](T element) { return right ? !(element > value) : !(element >= value); };
        Index low = 0, span = sorted.length;
        for (; span > 1; span -= span / 2) low += comes_before(row[low + span / 2 - 1]) * (span / 2);
        out.as<Index>()[at] = low + (span && comes_before(row[low]));
      }
    });
  });
}

}  // namespace

RUSHLIGHT_KERNELS(sort) {
  module.def<sort>("sort");
  module.def<search_sorted>("search_sorted");
}

}  // namespace rushlight::cpu
