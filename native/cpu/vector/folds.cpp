// The inner loops of reductions.
#include "cpu/vector/folds.h"

#include "cpu/families.h"
#include "cpu/loops.h"
#include "cpu/threads.h"
#include "cpu/vector/elementary.h"

namespace rushlight::cpu::ISA {
namespace {

struct Magnitude {
  template <class V>
  RUSHLIGHT_INLINE V operator()(V value) const {
    return math::abs(value);
  }
};

// What is added is too small to show, but it tells squares that underflowed from those of zeros.
struct Square {
  template <class V>
  RUSHLIGHT_INLINE V operator()(V value) const {
    return multiply_add(value, value, extreme<false>(math::abs(value), splat<V>(std::numeric_limits<Lane<V>>::min())));
  }
};

// Writes the terms of rows one after another.
template <class Term, class T>
void list_terms(T* terms, const char* in, Index pitch, Index rows, Index columns) {
  if (pitch == columns * Index{sizeof(T)}) columns *= std::exchange(rows, 1);
  for (Index row = 0; row < rows; ++row)
    each_vector<T>(columns, [&](Index at, Index lanes) __attribute__((always_inline)) {
      store_some(terms + row * columns + at,
                 Term{}(load_some(reinterpret_cast<const T*>(in + row * pitch) + at, lanes)), lanes);
    });
}

template <class Operation, class Term, class T>
void fold_each_row(char* out, const char* in, Index pitch, Index rows, Index columns) {
  T* totals = reinterpret_cast<T*>(out);
  auto row = [&](Index at) { return reinterpret_cast<const T*>(in + at * pitch); };
  if (columns >= std::max(kLanes<T> / 2 + 1, 5)) {
    // Runs of a fixed number of vectors keep the error the same at every width.
    constexpr Index kRun = 512 * kLanes<T>;
    for (Index at = 0; at < rows; ++at) {
      for (Index done = 0; done < columns; done += kRun) {
        T part = fold_run<Operation, Term>(row(at) + done, std::min(kRun, columns - done));
        totals[at] = done ? Operation{}(totals[at], part) : part;
      }
    }
    return;
  }
  if constexpr (!std::is_same_v<Term, Itself>) {
    Scratch terms(rows * columns * sizeof(T));
    list_terms<Term>(terms.as<T>(), in, pitch, rows, columns);
    return fold_each_row<Operation, Itself, T>(out, terms.as(), columns * sizeof(T), rows, columns);
  }
  for (Index at = 0; at < rows; ++at) totals[at] = row(at)[0];
  for (Index column = 1; column < columns; ++column)
    for (Index at = 0; at < rows; ++at) totals[at] = Operation{}(totals[at], row(at)[column]);
}

template <class Operation, class T>
void combine(char* total, const char* part, Index count) {
  T* totals = reinterpret_cast<T*>(total);
  const T* parts = reinterpret_cast<const T*>(part);
  Index at = 0;
  for (; at + kLanes<T> <= count; at += kLanes<T>) store(totals + at, Operation{}(load(totals + at), load(parts + at)));
  if (at < count)
    store_some(totals + at, Operation{}(load_some(totals + at, count - at), load_some(parts + at, count - at)),
               count - at);
}

template <class Operation, class Term, class T>
void fold_columns_directly(T* totals, const char* in, Index pitch, Index rows, Index columns) {
  constexpr Index kWidth = kLanes<T>;
  auto row = [&](Index at) { return reinterpret_cast<const T*>(in + at * pitch); };
  Index done = 0;
  for (; done + 4 * kWidth <= columns; done += 4 * kWidth) {
    Vec<T> chains[4];
    for (int chain = 0; chain < 4; ++chain) chains[chain] = Term{}(load(row(0) + done + chain * kWidth));
    for (Index at = 1; at < rows; ++at)
      for (int chain = 0; chain < 4; ++chain)
        chains[chain] = Operation{}(chains[chain], Term{}(load(row(at) + done + chain * kWidth)));
    for (int chain = 0; chain < 4; ++chain) store(totals + done + chain * kWidth, chains[chain]);
  }
  for (; done < columns; done += kWidth) {
    Vec<T> total = Term{}(load_some(row(0) + done, columns - done));
    for (Index at = 1; at < rows; ++at) total = Operation{}(total, Term{}(load_some(row(at) + done, columns - done)));
    store_some(totals + done, total, columns - done);
  }
}

template <class Operation, class Term, class T>
void fold_each_column(char* out, const char* in, Index pitch, Index rows, Index columns) {
  constexpr Index kThin = 32, kGroup = 32;
  T* totals = reinterpret_cast<T*>(out);
  if (columns >= kThin || rows < 2 * kGroup || pitch != columns * Index{sizeof(T)})
    return fold_columns_directly<Operation, Term>(totals, in, pitch, rows, columns);
  // Thin rows that follow each other are folded a group at a time, as one wide row.
  alignas(64) char buffer[2 * kGroup * kThin * sizeof(T)];
  Index rest = rows % kGroup;
  fold_columns_directly<Operation, Term>(reinterpret_cast<T*>(buffer), in, kGroup * pitch, rows / kGroup,
                                         kGroup * columns);
  list_terms<Term>(reinterpret_cast<T*>(buffer + kGroup * pitch), in + (rows - rest) * pitch, pitch, rest, columns);
  fold_columns_directly<Operation, Itself>(totals, buffer, pitch, kGroup + rest, columns);
}

template <class Operation, class Term, class T>
constexpr Fold kFold = {fold_each_row<Operation, Term, T>, fold_each_column<Operation, Term, T>, combine<Operation, T>};

template <class Operation>
void add_folds(Reduction reduction, auto types) {
  for_each_type(types, [&]<class T>() {
    loops.fold[static_cast<int>(reduction)][code(dtype_of<T>)] = kFold<Operation, Itself, T>;
  });
}

}  // namespace

Fold sum_of_powers(int order, DType dtype) {
  Fold fold;
  dispatch(kFloats, dtype, [&]<class T>() { fold = order == 1 ? kFold<Sum, Magnitude, T> : kFold<Sum, Square, T>; });
  return fold;
}

RUSHLIGHT_KERNELS(folds) {
  // Narrower integers are summed and multiplied as int64.
  constexpr auto kAccumulators = TypeList<int64_t>{} + kFloats + kComplexes;
  add_folds<Sum>(Reduction::kSum, kAccumulators);
  add_folds<Prod>(Reduction::kProd, kAccumulators);
  add_folds<Max>(Reduction::kMax, kReals);
  add_folds<Min>(Reduction::kMin, kReals);
}

}  // namespace rushlight::cpu::ISA
