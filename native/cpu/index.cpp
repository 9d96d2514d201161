// Gather and scatter: every kind of indexing by tensors comes down to these two.
#include <functional>

#include "cpu/families.h"
#include "cpu/loops.h"
#include "cpu/threads.h"

namespace rushlight {

// See `Selection` in `_devices/interface.py`.
struct Picks {
  Dims dims;
  std::vector<Array> indices;
  Dims walks;
  Index index_end;
  bool wraps;
  PyObject* error_type;

  void for_each_array(auto& visit) { std::ranges::for_each(indices, visit); }
};

template <>
struct Argument<Picks> {
  std::span<PyObject* const> fields;
  Argument<std::vector<Array>> indices{fields[1]};
  Picks value{as_dims(fields[0]),  std::move(indices.value), as_dims(fields[2]),
              as_index(fields[3]), as_bool(fields[4]),       fields[5]};
  explicit Argument(PyObject* object) : fields(fields_of(object, 6)) {}
};

}  // namespace rushlight

namespace rushlight::cpu {
namespace {

constexpr Index kCachedBytes = 8 << 20;

// A dimension of the indexed tensor, whose position an index tensor supplies.
struct Lookup {
  Index dim, size, step;
  Index wrap;  // What is added to a negative position.
  PyObject* error_type;

  // It passes copies on, so that a lookup can stay in registers.
  [[gnu::always_inline]] Index offset(Index position) const {
    Index wrapped = position + (position >> 63 & wrap);
    if (static_cast<uint64_t>(wrapped) >= static_cast<uint64_t>(size)) [[unlikely]]
      refuse(error_type, position, dim, size);
    return wrapped * step;
  }
  [[noreturn, gnu::noinline]] static void refuse(PyObject* error_type, Index position, Index dim, Index size) {
    fail(error_type, "index ", position, " is out of range for dimension ", dim, ", which has size ", size);
  }

  void check(const char* positions, Index pitch, Index count) const {
    Index signs = pitch == sizeof(Index) ? 0 : -1;
    for (const Index position : std::span(reinterpret_cast<const Index*>(positions), signs ? 0 : count))
      signs |= (position + wrap) | (size - 1 - position);
    for (Index at = 0; signs < 0 && at < count; ++at) offset(*reinterpret_cast<const Index*>(positions + at * pitch));
  }
};

// Pairs each element of a `regular` array with one of an `indexed` array.
class Selection {
 public:
  Selection(const Array& regular, const Array& indexed, const Picks& picks)
      : indices_(picks.indices),
        wraps_(picks.wraps),
        error_type_(picks.error_type),
        plan(make_plan(regular, indexed, picks.dims, picks.walks, picks.index_end)) {}

  static constexpr Index kRegular = 0, kIndexed = 1, kFirstIndex = 2;

  void check_indices() const {
    for (Index at = 0; at < lookups_.size(); ++at) {
      const Array& index = indices_[at];
      Tiling tiling = Tiling::for_streaming(Plan(index.shape, {&index, 1}));
      parallel_for(tiling.grid.count(), tiling.rows * tiling.columns,
                   [&, lookup = lookups_[at]](Index begin, Index end) {
                     tiling.walk(begin, end, [&](const Tiling::Tile& tile) {
                       for (Index row = 0; row < tile.rows; ++row)
                         lookup.check(tiling.block(tile, 0).from(row, 0).data, tiling.column.step[0], tile.columns);
                     });
                   });
    }
  }

  // Whether the indices pick whole rows, which are contiguous on both sides.
  bool picks_rows() const {
    const Axis& row = plan.axes[0];
    return row.size >= 8 && row.step[kRegular] == itemsize(plan.dtype[kRegular]) &&
           row.step[kIndexed] == row.step[kRegular] &&
           std::all_of(row.step + kFirstIndex, row.step + plan.operands, [](Index step) { return step == 0; });
  }

  // Calls `visit(regular row, indexed row, length)`, if the indices pick rows.
  void visit_rows(const Tiling& tiling, Index begin, Index end, auto visit) const {
    tiling.walk(begin, end, [&](const Tiling::Tile& tile) {
      for (Index row = 0; row < tile.rows; ++row)
        visit(tiling.block(tile, kRegular).from(row, 0).data,
              tiling.block(tile, kIndexed).from(row, 0).data + offset(tiling, tile, row, 0), tile.columns);
    });
  }

  // Calls `apply(regular element, indexed element)` for each pair in the tiles. Only hot uses get specialised loops.
  template <class T, bool kIsHot = true>
  void visit(const Tiling& tiling, Index begin, Index end, auto apply) const {
    const Index* steps = tiling.column.step;
    tiling.walk(begin, end, [&](const Tiling::Tile& tile) {
      for (Index row = 0; row < tile.rows; ++row) {
        auto at = [&](Index operand, Index column) { return tiling.block(tile, operand).from(row, column).data; };
        if constexpr (kIsHot) {
          if (lookups_.size() == 1) {
            // Picks from all over a short row give the processor no pattern to follow, so the next row is fetched.
            Index reach = lookups_[0].size * lookups_[0].step, pitch = tiling.row.step[kIndexed];
            if (pitch && !steps[kIndexed] && reach <= 16 * tile.columns)
              for (Index byte = 0; byte < reach; byte += 64) __builtin_prefetch(at(kIndexed, 0) + pitch + byte);
            pair_up<T>(at(kRegular, 0), at(kIndexed, 0), at(kFirstIndex, 0), steps, tile.columns, lookups_[0], apply);
            continue;
          }
        }
        for (Index column = 0; column < tile.columns; ++column)
          apply(*reinterpret_cast<T*>(at(kRegular, column)),
                *reinterpret_cast<T*>(at(kIndexed, column) + offset(tiling, tile, row, column)));
      }
    });
  }

 private:
  static Index read(const char* element) { return *reinterpret_cast<const Index*>(element); }

  Index offset(const Tiling& tiling, const Tiling::Tile& tile, Index row, Index column) const {
    Index total = 0;
    for (Index at = 0; at < lookups_.size(); ++at)
      total += lookups_[at].offset(read(tiling.block(tile, kFirstIndex + at).from(row, column).data));
    return total;
  }

  // Addresses are found a batch ahead, since a load may wait until those of all earlier stores are known.
  template <class T>
  [[gnu::noinline]] static void pair_up(char* regular, char* indexed, const char* positions, const Index* steps,
                                        Index columns, const Lookup given, auto apply) {
    const Lookup lookup = given;
    const Index regular_step = steps[kRegular], indexed_step = steps[kIndexed], position_step = steps[kFirstIndex];
    auto run = [&]<int kBatch>() {
      for (; columns >= kBatch; columns -= kBatch) {
        char* elements[kBatch];
#pragma GCC unroll 8
        for (int at = 0; at < kBatch; ++at, positions += position_step, indexed += indexed_step)
          elements[at] = indexed + lookup.offset(read(positions));
#pragma GCC unroll 8
        for (int at = 0; at < kBatch; ++at, regular += regular_step)
          apply(*reinterpret_cast<T*>(regular), *reinterpret_cast<T*>(elements[at]));
      }
    };
    run.template operator()<6>();
    run.template operator()<1>();
  }

  Plan make_plan(const Array& regular, const Array& indexed, const Dims& dims, const Dims& walks, Index index_end) {
    if (regular.dtype != indexed.dtype || walks.size() != regular.ndim() || dims.size() != std::ssize(indices_))
      fail(PyExc_RuntimeError, "the selection does not suit its tensors");
    std::vector<Array> operands{regular, {indexed.data, indexed.dtype, regular.shape, Dims(regular.ndim(), 0)}};
    for (Index at = 0; at < regular.ndim(); ++at) {
      if (walks[at] < 0) continue;
      if (walks[at] >= indexed.ndim() || regular.shape[at] > indexed.shape[walks[at]])
        fail(PyExc_RuntimeError, "the shape ", regular.shape, " does not fit within ", indexed.shape);
      operands[kIndexed].strides[at] = indexed.strides[walks[at]];
    }
    for (Index at = 0; at < dims.size(); ++at) {
      Index dim = wrap_dim(dims[at], indexed.ndim());
      Index size = indexed.ndim() ? indexed.shape[dim] : 1, stride = indexed.ndim() ? indexed.strides[dim] : 0;
      lookups_.push_back({dim, size, stride * itemsize(indexed.dtype), wraps_ ? size : 0, error_type_});
      Array& index = operands.emplace_back(indices_[at]);
      if (index.dtype != DType::Int64) fail(PyExc_RuntimeError, "the kernel expects indices of ", DType::Int64);
      index.shape.resize(index.ndim() + std::max<Index>(regular.ndim() - index_end, 0), 1);
      index.strides.resize(index.ndim(), 0);
    }
    return Plan(regular.shape, operands);
  }

  const std::vector<Array>& indices_;
  SmallVector<Lookup, 4> lookups_;
  bool wraps_;
  PyObject* error_type_;

 public:
  Plan plan;
};

Tiling by_rows(const Plan& plan) { return {plan, 1, 0, kTileArea / std::max<Index>(plan.axes[0].size, 1), kTileArea}; }

void gather(const Array& out, const Array& source, const Picks& picks) {
  Selection selection(out, source, picks);
  if (!out.numel()) return selection.check_indices();
  Tiling tiling = by_rows(selection.plan);
  if (selection.picks_rows())
    return parallel_for(tiling.grid.count(), 2 * tiling.rows * tiling.columns, [&](Index begin, Index end) {
      selection.visit_rows(tiling, begin, end, cast_loop(out.dtype, out.dtype));
    });
  dispatch_by_size(itemsize(out.dtype), [&]<class T>() {
    parallel_for(tiling.grid.count(), 2 * tiling.rows * tiling.columns, [&](Index begin, Index end) {
      selection.visit<T>(tiling, begin, end, [](T& picked, T& element) { picked = element; });
    });
  });
}

// Threads split only an axis that moves through the target, so no two meet and the order of writes is fixed.
void for_each_part(const Plan& plan, const std::function<void(const Tiling&)>& visit) {
  Index split = plan.axes.size() - 1;
  while (split > 0 && !plan.axes[split].step[Selection::kIndexed]) --split;
  Index size = plan.axes[split].size, step = std::abs(plan.axes[split].step[Selection::kIndexed]);
  Index unit = step ? std::max(ceil_div(256, step), split ? 1 : ceil_div(size, thread_count())) : size;
  parallel_for(ceil_div(size, unit), 2 * plan.count() / size * unit, [&](Index begin, Index end) {
    Plan part = plan;
    part.axes[split].size = std::min(end * unit, size) - begin * unit;
    for (Index at = 0; at < plan.operands; ++at) part.data[at] += begin * unit * plan.axes[split].step[at];
    visit(by_rows(part));
  });
}

// Every thread reads all the indices, and writes the rows that begin on its own pages. That too fixes the order.
// Where a write `awaits_memory`, a thread first lists its rows, and then prefetches each a few writes ahead.
void scatter_rows(const Selection& selection, const std::function<void(char*, const char*, Index)>& write,
                  bool awaits_memory) {
  constexpr Index kListed = 256, kAhead = 6, kPrefetchedBytes = 256;
  Tiling tiling = by_rows(selection.plan);
  Index owners = std::clamp<Index>(selection.plan.axes[0].size / 8, 1, thread_count());
  Index prefetched = std::min(kPrefetchedBytes, selection.plan.axes[0].size * itemsize(selection.plan.dtype[0]));
  parallel_for(owners, 2 * selection.plan.count() / owners, [&](Index begin, Index end) {
    struct Row {
      char *target, *values;
      Index length;
    } rows[kListed];
    Index count = 0;
    auto flush = [&] {
      for (Index at = -kAhead; at < count; ++at) {
        for (Index byte = 0; byte < prefetched && at + kAhead < count; byte += 64) {
          __builtin_prefetch(rows[at + kAhead].target + byte, 1);
          __builtin_prefetch(rows[at + kAhead].values + byte);
        }
        if (at >= 0) write(rows[at].target, rows[at].values, rows[at].length);
      }
      count = 0;
    };
    selection.visit_rows(tiling, 0, tiling.grid.count(), [&](char* values, char* target, Index length) {
      uint32_t page = reinterpret_cast<uintptr_t>(target) >> 12;
      Index owner = uint64_t{page * 2654435769u} * owners >> 32;
      bool is_own = (owner >= begin) & (owner < end);
      if (awaits_memory) {
        rows[count] = {target, values, length};
        if ((count += is_own) == kListed) flush();
      } else if (is_own) {
        write(target, values, length);
      }
    });
    flush();
  });
}

template <class T, bool kIsHot = true, class Apply>
void scatter_with(const Selection& selection, Apply apply) {
  for_each_part(selection.plan,
                [&](const Tiling& part) { selection.visit<T, kIsHot>(part, 0, part.grid.count(), apply); });
}

template <class T>
T combine(Reduction reduction, T a, T b) {
  if constexpr (!ComplexNumber<T>)
    if (reduction >= Reduction::kMax) return (a != a) | (reduction == Reduction::kMax ? a > b : a < b) ? a : b;
  return reduction == Reduction::kSum ? a + b : a * b;
}

template <class T>
struct Widened {
  using type = std::conditional_t<
      ShortFloat<T>, float,
      std::conditional_t<std::is_same_v<T, Complex32>, Complex64, std::conditional_t<std::is_same_v<T, Bool>, int, T>>>;
};

// `how` is "assign", or the name of a reduction that combines each value with what is there.
void scatter(const Array& target, const Array& values, const Picks& picks, std::string_view how) {
  Selection selection(values, target, picks);
  selection.check_indices();
  if (!values.numel()) return;
  Uninterrupted whole;
  InOrder in_order(target);
  if (selection.picks_rows()) {
    if (how == "assign") return scatter_rows(selection, cast_loop(target.dtype, target.dtype), false);
    if (auto combine = loops.fold[static_cast<int>(as_reduction(how))][code(target.dtype)].combine)
      return scatter_rows(selection, combine, target.numel() * itemsize(target.dtype) > kCachedBytes);
  }
  if (how == "assign")
    return dispatch_by_size(itemsize(target.dtype), [&]<class T>() {
      scatter_with<T>(selection, [](T& value, T& element) { element = value; });
    });
  Reduction reduction = as_reduction(how);
  if (reduction >= Reduction::kMax && category(target.dtype) == Category::Complex)
    fail(PyExc_NotImplementedError, "complex numbers have no order");
  dispatch(kAllTypes, target.dtype, [&]<class T>() {
    using Wide = typename Widened<T>::type;
    if constexpr (OneOf<T, float, double, int64_t>)
      if (reduction == Reduction::kSum)
        return scatter_with<T>(selection, [](T& value, T& element) { element += value; });
    if constexpr (std::is_same_v<T, float>)
      if (reduction == Reduction::kProd)
        return scatter_with<T>(selection, [](T& value, T& element) { element *= value; });
    if constexpr (std::is_same_v<T, float>)
      if (reduction >= Reduction::kMax)
        return scatter_with<T>(selection, [sign = reduction == Reduction::kMax ? 1.f : -1.f](T& value, T& element) {
          element = (element != element) | (sign * element > sign * value) ? element : value;
        });
    scatter_with<T, false>(selection, [=](T& value, T& element) {
      element = convert<T>(combine(reduction, convert<Wide>(element), convert<Wide>(value)));
    });
  });
}

}  // namespace

RUSHLIGHT_KERNELS(index) {
  def_replayable<gather>(module, "gather");
  def_replayable<scatter>(module, "scatter");
}

}  // namespace rushlight::cpu
