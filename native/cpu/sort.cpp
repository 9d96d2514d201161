// Stable sorting and selection. Elements are compared as unsigned keys in the same order.
#include <bit>

#include "cpu/families.h"
#include "cpu/plan.h"
#include "cpu/radix_sort.h"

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

// No two entries of a line are equal, so every way of sorting them is stable.
template <class Key, class Position>
struct Entry {
  using Packed = std::conditional_t<sizeof(Key) <= 4 && sizeof(Position) <= 4, uint64_t, unsigned __int128>;
  Packed packed;

  Entry(Key key, Index position) : packed(Packed{key} << 4 * sizeof(Packed) | position) {}
  Key key() const { return packed >> 4 * sizeof(Packed); }
  Index position() const { return static_cast<Position>(packed); }
  bool operator<(const Entry& other) const { return packed < other.packed; }
};

// Sorts a few entries by counting the smaller ones, which leaves no branch to mispredict.
constexpr Index kFew = 12;
template <class E>
void sort_few(E* entries, Index count) {
  typename E::Packed given[kFew];
  for (Index at = 0; at < count; ++at) given[at] = entries[at].packed;
  for (Index at = 0; at < count; ++at) {
    Index rank = 0;
    for (Index other = 0; other < count; ++other) rank += given[other] < given[at];
    entries[rank].packed = given[at];
  }
}

// Splits the entries around the median of three, without branching on them. Returns where that one ends up.
template <class E>
E* split(E* begin, E* end) {
  E *low = begin + (end - begin) / 4, *middle = begin + (end - begin) / 2, *high = end - (end - begin) / 4;
  std::swap(end[-1], *((*low < *middle) == (*middle < *high) ? middle
                       : (*low < *middle) == (*low < *high)  ? high
                                                             : low));
  E pivot = end[-1], *boundary = begin;
  for (E* at = begin; at < end - 1; ++at) {
    E entry = std::exchange(*at, *boundary);
    *boundary = entry;
    boundary += entry < pivot;
  }
  std::swap(*boundary, end[-1]);
  return boundary;
}

// A quicksort that leaves a stretch unsorted unless `is_wanted(begin, end)`.
template <class E>
void sort_where(E* begin, E* end, auto is_wanted, int splits_left = 64) {
  while (is_wanted(begin, end)) {
    if (end - begin <= kFew) return sort_few(begin, end - begin);
    if (!splits_left--) return std::sort(begin, end);
    if (end - begin > kGrain) poll_signals();
    E* middle = split(begin, end);
    sort_where(begin, middle, is_wanted, splits_left);
    begin = middle + 1;
  }
}

// Accepts the stretches that overlap one of `ranks`, which rise, or that start before `kept`.
template <class E>
struct Wanted {
  E* first;
  Index kept;
  DimSpan ranks = {};
  bool operator()(E* begin, E* end) const {
    auto next = std::ranges::lower_bound(ranks, begin - first);
    return begin - first < kept || (next != ranks.end() && *next < end - first);
  }
};

// The first position from `at` on whose element fails `Compare` with `bound`, or else `last`.
template <class Compare, class T>
Index skip(const T* elements, Index at, Index last, T bound) {
  constexpr Index kBlock = 16;
  for (; at + kBlock <= last; at += kBlock) {
    int passed = 0;
    for (Index lane = 0; lane < kBlock; ++lane) passed += Compare{}(elements[at + lane], bound);
    if (passed < kBlock) break;
  }
  while (at < last && Compare{}(elements[at], bound)) ++at;
  return at;
}

// A `Key` narrower than T serves if every element fits its signed form.
template <class T, class Position, class Key = decltype(key_of(T{}))>
void sort_lines(T* values, Index* positions, const T* input, Index lines, Index length, Index kept, bool descending) {
  using Keyed = std::conditional_t<sizeof(Key) == sizeof(T), T, std::make_signed_t<Key>>;
  using E = Entry<Key, Position>;
  Key flip = descending ? ~Key{0} : 0;
  bool keeps_few = kept * 16 < length;
  Index room = keeps_few ? std::min(2 * kept + 16, length) : length;
  parallel_for(lines, length * (keeps_few ? 2 : 16), [=](Index begin, Index end) {
    Scratch buffers(2 * room * sizeof(E));
    for (Index line = begin; line < end; ++line) {
      const T* elements = input + line * length;
      E* entries = buffers.as<E>();
      // When few are kept, the buffer is thinned whenever it fills, and what cannot get in any more is passed over.
      Index count = room, at = room;
      walk(room, [&](Index next) { entries[next] = E(key_of<Keyed>(elements[next]) ^ flip, next); });
      while (at < length) {
        Index last = kept - 1;
        sort_where(entries, entries + count, Wanted<E>{entries, 0, {&last, 1}});
        Key limit = entries[last].key();
        T bound = elements[entries[last].position()];
        for (count = kept; at < length && count < room; ++at) {
          at = descending ? skip<std::less_equal<>>(elements, at, length - 1, bound)
                          : skip<std::greater_equal<>>(elements, at, length - 1, bound);
          entries[count] = E(key_of<Keyed>(elements[at]) ^ flip, at);
          count += entries[count].key() < limit;
        }
      }
      // The radix sort is stable only while the entries are still in the order of their positions.
      if (keeps_few || kept * 4 < count || count < 16 * Index{sizeof(Key)})
        sort_where(entries, entries + count, Wanted<E>{entries, kept});
      else entries = radix_sort<Position>(entries, entries + room, count, [](E entry) { return entry.key(); });
      walk(kept, [&](Index rank) {
        positions[line * kept + rank] = entries[rank].position();
        values[line * kept + rank] = elements[entries[rank].position()];
      });
    }
  });
}

bool fits_32_bits(const Array& integers) {
  uint64_t used = 0;
  for (uint64_t each : std::span(integers.as<uint64_t>(), integers.numel())) used |= each - INT32_MIN;
  return used <= UINT32_MAX;
}

void sort(const Array& values, const Array& positions, const Array& input, bool descending) {
  Lines all(input, -1), kept(values, -1);
  check_form(positions, DType::Int64, values.shape);
  if (values.dtype != input.dtype || kept.outer != all.outer || kept.length > all.length)
    fail(PyExc_RuntimeError, "results of shape ", values.shape, " do not suit an input of shape ", input.shape);
  if (!values.numel()) return;
  if (input.dtype == DType::Int64 && all.length <= UINT32_MAX && fits_32_bits(input))
    return sort_lines<Index, uint32_t, uint32_t>(values.as<Index>(), positions.as<Index>(), input.as<Index>(),
                                                 all.outer, all.length, kept.length, descending);
  dispatch(kOrdered, input.dtype, [&]<class T>() {
    (all.length <= UINT32_MAX ? sort_lines<T, uint32_t>
                              : sort_lines<T, uint64_t>)(values.as<T>(), positions.as<Index>(), input.as<T>(),
                                                         all.outer, all.length, kept.length, descending);
  });
}

template <class T, class Position>
void rank_lines(Index* positions, const T* input, const Index* ranks, Index lines, Index length, Index count) {
  using E = Entry<decltype(key_of(T{})), Position>;
  parallel_for(lines, 8 * length, [=](Index begin, Index end) {
    Scratch buffer(length * sizeof(E));
    E* entries = buffer.as<E>();
    std::vector<Index> rising;
    for (Index line = begin; line < end; ++line) {
      for (Index at = 0; at < length; ++at) entries[at] = E(key_of(input[line * length + at]), at);
      rising.assign(ranks + line * count, ranks + (line + 1) * count);
      std::ranges::sort(rising);
      sort_where(entries, entries + length, Wanted<E>{entries, 0, rising});
      for (Index at = line * count; at < (line + 1) * count; ++at)
        positions[at] = entries[std::clamp<Index>(ranks[at], 0, length - 1)].position();
    }
  });
}

void find_ranked(const Array& positions, const Array& input, const Array& ranks) {
  Lines all(input, -1), wanted(ranks, -1);
  check_alike(positions, ranks);
  if (!ranks.numel()) return;
  if (ranks.dtype != DType::Int64 || wanted.outer != all.outer || !all.length)
    fail(PyExc_RuntimeError, "ranks of shape ", ranks.shape, " do not suit an input of shape ", input.shape);
  dispatch(kOrdered, input.dtype, [&]<class T>() {
    (all.length <= UINT32_MAX ? rank_lines<T, uint32_t> : rank_lines<T, uint64_t>)(positions.as<Index>(), input.as<T>(),
                                                                                   ranks.as<Index>(), all.outer,
                                                                                   all.length, wanted.length);
  });
}

}  // namespace

RUSHLIGHT_KERNELS(sort) {
  def_replayable<sort>(module, "sort");
  def_replayable<find_ranked>(module, "find_ranked");
}

}  // namespace rushlight::cpu
