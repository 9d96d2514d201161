// A contiguous tensor as lines along one dimension, each of which a team of threads shares. See `lines.py`.
#pragma once

#include "collectives.cuh"
#include "walk.cuh"

// How many neighbours in a line a thread takes at once.
constexpr int kItems = 4;

struct Line {
  Index number, first, step, length;  // A thread beyond the last line has one of no length.
  int team, member;

  Span<Index, kItems> span(Index position) const {
    return {first + position * step, step, static_cast<int>(least<Index>(kItems, length - position))};
  }
  template <class T>
  Array<T, kItems> read(const T* data, Index position) const {
    return bit_cast<Array<T, kItems>>(span(position).load(data));
  }
  // Elements of 16 bits are read as float32, and rounded when they are written.
  template <class T>
  Array<Computed<T>, kItems> read_wide(const T* data, Index position) const {
    auto items = read(data, position);
    return {widen(items[0]), widen(items[1]), widen(items[2]), widen(items[3])};
  }
  template <class T>
  void write(T* data, Index position, const Array<Computed<T>, kItems>& items) const {
    span(position).store(data,
                         {convert<T>(items[0]), convert<T>(items[1]), convert<T>(items[2]), convert<T>(items[3])});
  }
  template <class Visit>
  void for_own_spans(Visit visit) const {
    for (Index position = member * kItems; position < length; position += team * kItems) visit(position);
  }
};

struct Lines {
  Index count, length, inner, team_bits;

  Line own() const {
    Index number = thread_number() >> team_bits, outer = inner == 1 ? number : number / inner;
    int team = 1 << team_bits;
    return {number, outer * (length - 1) * inner + number,     inner, number < count ? length : 0,
            team,   static_cast<int>(threadIdx.x) & (team - 1)};
  }
};

// The sum of the exponentials of a line, relative to `shift`: its highest element so far, or zero while there is none.
template <class T>
struct ExponentialSum {
  T highest = -INFINITY, shift = 0, total = 0;

  void raise(T higher) {
    shift = higher == -INFINITY ? 0 : higher;
    total *= exp(highest - shift);
    highest = higher;
  }
  // Only the first `count` items are added. The others must not be higher than those.
  void add(const Array<T, kItems>& items, int count = kItems) {
    raise(fmax(highest, fmax(fmax(items[0], items[1]), fmax(items[2], items[3]))));
#pragma unroll
    for (int lane = 0; lane < kItems; ++lane)
      if (lane < count) total += exp(items[lane] - shift);
  }
  void share(int team) {
    raise(team_reduce(highest, team, [](T a, T b) { return fmax(a, b); }));
    total = team_sum(total, team);
  }
};
