// The samplers that take a fixed number of draws for each element.
#include <numeric>

#include "cpu/families.h"
#include "cpu/mersenne_twister.h"
#include "cpu/plan.h"
#include "cpu/vector/elementary.h"

namespace rushlight::cpu::ISA {
namespace {

template <class Word>
void for_each_word(const Array& state, Index count, auto visit) {
  Twister::draw_from(state, count * sizeof(Word) / 2, [&](Twister& twister) { twister.each<Word>(count, visit); });
}

void random_uniform(const Array& state, const Array& out, double low, double high) {
  dispatch(kFloats, out.dtype, [&]<class T>() {
    T *values = elements<T>(out, out.numel()), start = low, end = high, width = end - start;
    for_each_word<WordFor<T>>(state, out.numel(), [=](Index at, auto word) {
      T value = start == 0 ? unit_interval(word) * width : std::fma(unit_interval(word), width, start);
      values[at] = value == end ? start : value;
    });
  });
}

// True where a draw in double precision is below `probability`.
void random_below(const Array& state, const Array& out, double probability) {
  Bool* mask = elements<Bool>(out, out.numel());
  Index limit = std::ceil(probability * 0x1p53);
  for_each_word<uint64_t>(state, out.numel(), [=](Index at, uint64_t word) {
    mask[at].byte = static_cast<Index>(word & ((uint64_t{1} << 53) - 1)) < limit;
  });
}

constexpr Index kNormalBlock = 16;

// The Box-Muller transform: in each block, the first half of the draws gives radii and the second half angles.
template <class T>
void transform_blocks(T* values, Index blocks, T mean, T deviation) {
  constexpr Index kHalf = kNormalBlock / 2;
  for (T* block = values; block < values + blocks * kNormalBlock; block += kNormalBlock) {
    for (Index at = 0; at < kHalf; at += kLanes<T>) {
      Vec<T> radius = square_root(-2 * math::log(1 - load_some(block + at, kHalf))) * deviation;
      math::Angle<Vec<T>> angle(load_some(block + kHalf + at, kHalf) * (2 * std::numbers::pi_v<T>));
      store_some(block + at, radius * angle.sine_after(1) + mean, kHalf);
      store_some(block + kHalf + at, radius * angle.sine_after(0) + mean, kHalf);
    }
  }
}

// Without `in_blocks`, values are drawn one by one in double precision. With it, a ragged end redraws the last block.
void random_normal(const Array& state, const Array& out, double mean, double deviation, bool in_blocks) {
  Index count = out.numel();
  dispatch(kFloats, out.dtype, [&]<class T>() {
    T *values = elements<T>(out, out.numel()), last[kNormalBlock];
    if (!in_blocks || count < kNormalBlock) {
      return Twister::draw_from(state, 32 * count, [&](Twister& twister) {
        SignalPoll poll;
        for (Index at = 0; at < count; ++at, poll.note(32)) values[at] = next_normal(twister) * deviation + mean;
      });
    }
    Twister::draw_from(state, 2 * count, [&](Twister& twister) {
      fill_unit(twister, values, count);
      if (count % kNormalBlock) fill_unit(twister, last, kNormalBlock);
    });
    parallel_for(count / kNormalBlock, 8 * kNormalBlock, [&](Index begin, Index end) {
      transform_blocks<T>(values + begin * kNormalBlock, end - begin, mean, deviation);
    });
    if (count % kNormalBlock == 0) return;
    transform_blocks<T>(last, 1, mean, deviation);
    std::ranges::copy(last, values + count - kNormalBlock);
  });
}

// Integers from `low` to `low + largest_step`, both included.
void random_integers(const Array& state, const Array& out, Scalar low, Scalar largest_step, bool uses_two_draws) {
  Index* values = elements<Index>(out, out.numel());
  uint64_t start = low.as<uint64_t>(), range = largest_step.as<uint64_t>() + 1;
  auto fill = [&]<class Word>(Word limit) {
    for_each_word<Word>(state, out.numel(),
                        [=](Index at, Word word) { values[at] = start + (limit ? word % limit : word); });
  };
  if (uses_two_draws) fill(range);
  else fill(static_cast<uint32_t>(range));
}

void random_permutation(const Array& state, const Array& out) {
  Index *values = elements<Index>(out, out.numel()), count = out.numel();
  parallel_for(count, 1, [=](Index begin, Index end) { std::iota(values + begin, values + end, begin); });
  auto shuffle = [&]<class Word>(Word total) {
    Twister::draw_from(state, 8 * count, [=](Twister& twister) {
      twister.each<Word>(count - 1, [=](Index at, Word word) {
        std::swap(values[at], values[at + word % static_cast<Word>(total - at)]);
      });
    });
  };
  // A 32-bit draw would be noticeably uneven over a longer range.
  if (count < UINT32_MAX / 20) shuffle(static_cast<uint32_t>(count));
  else shuffle(static_cast<uint64_t>(count));
}

void random_seed(const Array& state, Index seed) {
  Twister& twister = Twister::in(state) = {{static_cast<uint32_t>(seed)}, Twister::kWords, 0, 0};
  for (uint32_t at = 1; at < Twister::kWords; ++at)
    twister.words[at] = 1812433253 * (twister.words[at - 1] ^ (twister.words[at - 1] >> 30)) + at;
}

}  // namespace

RUSHLIGHT_KERNELS(random) {
  module.def<random_seed>("random_seed");
  module.def<random_uniform>("random_uniform");
  module.def<random_below>("random_below");
  module.def<random_normal>("random_normal");
  module.def<random_integers>("random_integers");
  module.def<random_permutation>("random_permutation");
}

}  // namespace rushlight::cpu::ISA
