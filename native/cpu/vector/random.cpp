// Draws from a Mersenne Twister (MT19937). The GIL is held while words are taken, which makes each call atomic.
#include "cpu/families.h"
#include "cpu/threads.h"
#include "cpu/vector/elementary.h"

namespace rushlight::cpu::ISA {
namespace {

// `_random.py` reads and writes the same layout.
struct Twister {
  static constexpr Index kWords = 624, kLag = 397;
  uint32_t words[kWords];
  uint32_t used;
  uint32_t has_spare_normal;
  double spare_normal;

  static Twister& in(const Array& state) {
    if (state.numel() * itemsize(state.dtype) != sizeof(Twister) || !state.is_contiguous())
      fail(PyExc_RuntimeError, "not a generator's state");
    return *state.as<Twister>();
  }

  void twist() {
    auto mix = [](uint32_t own, uint32_t next, uint32_t far) {
      uint32_t joined = (own & 0x80000000) | (next & 0x7fffffff);
      return far ^ (joined >> 1) ^ (-(next & 1) & 0x9908b0df);
    };
    for (Index at = 0; at < kWords - kLag; ++at) words[at] = mix(words[at], words[at + 1], words[at + kLag]);
    for (Index at = kWords - kLag; at < kWords - 1; ++at)
      words[at] = mix(words[at], words[at + 1], words[at + kLag - kWords]);
    words[kWords - 1] = mix(words[kWords - 1], words[0], words[kLag - 1]);
    used = 0;
  }

  void take(uint32_t* __restrict out, Index count) {
    while (count > 0) {
      if (used >= kWords) twist();
      Index run = std::min(count, kWords - used);
      const uint32_t* __restrict next = words + used;
      for (Index at = 0; at < run; ++at) {
        uint32_t word = next[at] ^ (next[at] >> 11);
        word ^= (word << 7) & 0x9d2c5680;
        word ^= (word << 15) & 0xefc60000;
        out[at] = word ^ (word >> 18);
      }
      used += run;
      out += run;
      count -= run;
    }
  }

  // Calls `visit(position, word)` for `count` words. A 64-bit word is two draws, the high half first.
  template <class Word>
  void each(Index count, auto visit) {
    constexpr Index kPiece = 512, kDraws = sizeof(Word) / 4;
    uint32_t drawn[kPiece * kDraws];
    for (Index done = 0; done < count; done += kPiece) {
      Index length = std::min(kPiece, count - done);
      take(drawn, length * kDraws);
      for (Index at = 0; at < length; ++at) {
        if constexpr (kDraws == 1) visit(done + at, drawn[at]);
        else visit(done + at, uint64_t{drawn[2 * at]} << 32 | drawn[2 * at + 1]);
      }
    }
  }
};

float unit_interval(uint32_t word) { return static_cast<int32_t>(word & 0xffffff) * 0x1p-24f; }
// In two parts, since narrow vector sets cannot convert 64-bit integers.
double unit_interval(uint64_t word) {
  return static_cast<int32_t>(word >> 27 & 0x3ffffff) * 0x1p-26 + static_cast<int32_t>(word & 0x7ffffff) * 0x1p-53;
}

template <class T>
using WordFor = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

template <class T>
void fill_unit(Twister& twister, T* out, Index count) {
  twister.each<WordFor<T>>(count, [=](Index at, auto word) { out[at] = unit_interval(word); });
}

template <class T>
T* elements(const Array& out) {
  if (out.dtype != dtype_of<T> || !out.is_contiguous())
    fail(PyExc_RuntimeError, "the kernel expects a contiguous tensor of ", dtype_of<T>);
  return out.as<T>();
}

void random_uniform(const Array& state, const Array& out, double low, double high) {
  dispatch(kFloats, out.dtype, [&]<class T>() {
    T *values = elements<T>(out), start = low, end = high, width = end - start;
    Twister::in(state).each<WordFor<T>>(out.numel(), [=](Index at, auto word) {
      T value = start == 0 ? unit_interval(word) * width : std::fma(unit_interval(word), width, start);
      values[at] = value == end ? start : value;
    });
  });
}

// True where a draw in double precision is below `probability`.
void random_below(const Array& state, const Array& out, double probability) {
  Bool* marks = elements<Bool>(out);
  Index limit = std::ceil(probability * 0x1p53);
  Twister::in(state).each<uint64_t>(out.numel(), [=](Index at, uint64_t word) {
    marks[at].byte = static_cast<Index>(word & ((uint64_t{1} << 53) - 1)) < limit;
  });
}

double next_normal(Twister& twister) {
  if (std::exchange(twister.has_spare_normal, !twister.has_spare_normal)) return twister.spare_normal;
  double draws[2];
  fill_unit(twister, draws, 2);
  double radius = std::sqrt(-2 * std::log1p(-draws[1])), angle = 2 * std::numbers::pi * draws[0];
  twister.spare_normal = radius * std::sin(angle);
  return radius * std::cos(angle);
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
  Twister& twister = Twister::in(state);
  Index count = out.numel();
  dispatch(kFloats, out.dtype, [&]<class T>() {
    T *values = elements<T>(out), last[kNormalBlock];
    if (!in_blocks || count < kNormalBlock) {
      for (Index at = 0; at < count; ++at) values[at] = next_normal(twister) * deviation + mean;
      return;
    }
    fill_unit(twister, values, count);
    if (count % kNormalBlock) fill_unit(twister, last, kNormalBlock);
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
  Index* values = elements<Index>(out);
  uint64_t start = low.as<uint64_t>(), range = largest_step.as<uint64_t>() + 1;
  auto fill = [&]<class Word>(Word limit) {
    Twister::in(state).each<Word>(out.numel(),
                                  [=](Index at, Word word) { values[at] = start + (limit ? word % limit : word); });
  };
  if (uses_two_draws) fill(range);
  else fill(static_cast<uint32_t>(range));
}

void random_permutation(const Array& state, const Array& out) {
  Index *values = elements<Index>(out), count = out.numel();
  for (Index at = 0; at < count; ++at) values[at] = at;
  auto shuffle = [&]<class Word>(Word total) {
    Twister::in(state).each<Word>(count - 1, [=](Index at, Word word) {
      std::swap(values[at], values[at + word % static_cast<Word>(total - at)]);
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
