// Reductions over any dimensions, of a tensor or of a formula's values. The order of operations depends on the layout
// alone, never on the thread count, and partial results combine pairwise.
#include "cpu/reduce.h"

#include <atomic>
#include <bit>
#include <optional>

#include "cpu/elementwise.h"
#include "cpu/families.h"

namespace rushlight::cpu {
namespace {

// With fewer blocks of results than this, each block's input is split into chunks so that threads have work.
constexpr Index kEnoughTasks = 64;
constexpr Index kWideBlock = 1024;
// The rows of a tile are added one after another, so few of them keep the error small.
constexpr Index kLongestChain = 32;

// Turns totals into means, and notes whether any is not finite.
struct Divisor {
  void divide(char* totals, DType dtype, Index count) {
    if (value == 1) return;
    dispatch(kFloats, to_real(dtype), [&]<class T>() {
      int misses = 0;
      T divisor = value;
      for (T& part : std::span(reinterpret_cast<T*>(totals), count * itemsize(dtype) / sizeof(T))) {
        misses |= !(std::abs(part) <= std::numeric_limits<T>::max());
        part /= divisor;
      }
      if (misses) may_have_overflowed = true;
    });
  }

  double value = 1;
  std::atomic<bool> may_have_overflowed = false;
};

// Combines vectors of partial results as a binary counter carries, so each goes through few operations.
class Cascade {
 public:
  Cascade(const Fold& fold, Index bytes, Index most_pushes)
      : fold_(fold), bytes_(round_up(bytes, 64)), levels_((std::bit_width<uint64_t>(most_pushes) + 1) * bytes_) {}

  // Where the next vector is to be written.
  char* next() const { return levels_.as() + depth_ * bytes_; }
  void push(Index width) {
    ++depth_;
    for (Index carries = std::countr_zero<uint64_t>(++pushes_); carries > 0; --carries) merge(width);
  }
  char* finish(Index width) {
    while (depth_ > 1) merge(width);
    depth_ = pushes_ = 0;
    return levels_.as();
  }

 private:
  void merge(Index width) {
    --depth_;
    fold_.combine(next() - bytes_, next(), width);
  }

  const Fold& fold_;
  Index bytes_, depth_ = 0, pushes_ = 0;
  Scratch levels_;
};

// One axis of each tile is reduced and the other is kept. The tiles of one block of results are consecutive.
class Reducer {
 public:
  Reducer(Plan&& plan, const Fold& fold, DType dtype, const Program* program, Divisor& divisor)
      : out_(plan.operands - 1),
        tiling_(cut(plan, program, dtype)),
        fold_(fold),
        dtype_(dtype),
        program_(program),
        divisor_(divisor) {}

  void run() {
    Index blocks = tiling_.grid.count() / tiles_per_block_;
    Index tile_work = tiling_.rows * tiling_.columns * (program_ ? program_->work_each : 1);
    Index chunk_tiles =
        std::max(ceil_div(2 * kGrain, tile_work), ceil_div(tiles_per_block_, ceil_div(kEnoughTasks, blocks)));
    Index chunks = ceil_div(tiles_per_block_, chunk_tiles);
    if (chunks == 1) {
      return parallel_for(blocks, tiles_per_block_ * tile_work / 2, [&](Index begin, Index end) {
        fold_tiles(begin * tiles_per_block_, end * tiles_per_block_, tiles_per_block_,
                   [&](const Tiling::Tile& tile, char* totals) { store(tile, totals); });
      });
    }
    Scratch partials(blocks * chunks * block_bytes());
    parallel_for(blocks * chunks, chunk_tiles * tile_work / 2, [&](Index begin, Index end) {
      for (Index task = begin; task < end; ++task) {
        Index skipped = task % chunks * chunk_tiles, first = task / chunks * tiles_per_block_ + skipped;
        Index count = std::min(chunk_tiles, tiles_per_block_ - skipped);
        fold_tiles(first, first + count, count, [&](const Tiling::Tile& tile, char* totals) {
          std::memcpy(partials.as() + task * block_bytes(), totals, width(tile) * itemsize(dtype_));
        });
      }
    });
    Cascade cascade(fold_, block_bytes(), chunks);
    for (Index block = 0; block < blocks; ++block) {
      tiling_.walk(block * tiles_per_block_, block * tiles_per_block_ + 1, [&](const Tiling::Tile& tile) {
        for (Index chunk = 0; chunk < chunks; ++chunk) {
          std::memcpy(cascade.next(), partials.as() + (block * chunks + chunk) * block_bytes(), block_bytes());
          cascade.push(width(tile));
        }
        store(tile, cascade.finish(width(tile)));
      });
    }
  }

 private:
  Tiling cut(Plan& plan, const Program* program, DType dtype) {
    auto is_reduced = [&](const Axis& axis) { return axis.step[out_] == 0; };
    auto innermost = [&](bool reduced) {
      return std::ranges::find_if(plan.axes, [&](const Axis& axis) { return is_reduced(axis) == reduced; }) -
             plan.axes.begin();
    };
    // Tiles of two short axes would not pay for themselves; a long axis is better even if it strides.
    Index other = innermost(!is_reduced(plan.axes[0]));
    if (plan.axes[0].size * (other < plan.axes.size() ? plan.axes[other].size : 1) < 32)
      std::swap(plan.axes[0], *std::ranges::max_element(plan.axes, {}, &Axis::size));
    folds_rows_ = is_reduced(plan.axes[0]);

    Plan sorted = plan;
    sorted.axes.clear();
    for (const Axis& axis : plan.axes)
      if (is_reduced(axis)) sorted.axes.push_back(axis);
    Index kept_axis = sorted.axes.empty() ? sorted.add_unit_axis() + 1 : sorted.axes.size();
    for (const Axis& axis : plan.axes)
      if (!is_reduced(axis)) sorted.axes.push_back(axis);
    if (sorted.axes.size() == kept_axis) sorted.add_unit_axis();

    bool is_buffered = program || plan.dtype[0] != dtype || plan.axes[0].step[0] != itemsize(dtype);
    Index area = is_buffered ? 2 * kTileArea : kUnbufferedArea, length = plan.axes[0].size;
    Index columns = round_up(ceil_div(length, ceil_div(length, folds_rows_ ? area / 2 : kWideBlock)), 64);
    Index rows = std::min(area / std::min(columns, length), folds_rows_ || length < 32 ? kTileArea / 4 : kLongestChain);
    Tiling tiling(sorted, folds_rows_ ? kept_axis : 0, folds_rows_ ? 0 : kept_axis, rows, columns);
    tiles_per_block_ = 1;
    for (Index at = 0; at < kept_axis; ++at) tiles_per_block_ *= tiling.grid.axes[at].size;
    return tiling;
  }

  Index width(const Tiling::Tile& tile) const { return folds_rows_ ? tile.rows : tile.columns; }
  Index block_bytes() const { return (folds_rows_ ? tiling_.rows : tiling_.columns) * itemsize(dtype_); }

  // Hands the totals of every `group` tiles to `deliver`.
  template <class Deliver>
  void fold_tiles(Index begin, Index end, Index group, Deliver deliver) const {
    Scratch buffer(buffer_bytes(tiling_, dtype_));
    Port port(tiling_, 0, dtype_, buffer.as());
    std::optional<Evaluator> evaluator;
    if (program_) evaluator.emplace(*program_, tiling_, 0);
    Cascade cascade(fold_, block_bytes(), group);
    Index folded = 0;
    tiling_.walk(begin, end, [&](const Tiling::Tile& tile) {
      MatrixView values =
          program_ ? MatrixView{buffer.as(), tile.columns * itemsize(dtype_), itemsize(dtype_)} : port.load(tile);
      if (program_) evaluator->run(tile, &values);
      (folds_rows_ ? fold_.each_row : fold_.each_column)(cascade.next(), values.data, values.row_step, tile.rows,
                                                         tile.columns);
      cascade.push(width(tile));
      if (++folded < group) return;
      deliver(tile, cascade.finish(width(tile)));
      folded = 0;
    });
  }

  void store(const Tiling::Tile& tile, char* totals) const {
    divisor_.divide(totals, dtype_, width(tile));
    MatrixView target{tile.data[out_], 0, (folds_rows_ ? tiling_.row : tiling_.column).step[out_]};
    transfer(target, tiling_.grid.dtype[out_], {totals, 0, itemsize(dtype_)}, dtype_, 1, width(tile));
  }

  Index out_, tiles_per_block_;
  bool folds_rows_;
  Tiling tiling_;
  const Fold& fold_;
  DType dtype_;
  const Program* program_;
  Divisor& divisor_;
};

// With few elements, planning would cost more than the arithmetic. False unless everything is contiguous, and the
// reduced dimensions come first or last.
bool reduce_unplanned(const Fold& fold, DType dtype, const Array& out, std::span<const Array> inputs, const Dims& shape,
                      const Program* program, Divisor& divisor) {
  Index count = product(shape), results = out.numel();
  auto is_flat = [&](const Array& input) {
    return input.dtype == dtype && input.shape == shape && input.is_contiguous();
  };
  if (count > kTileArea || std::ssize(inputs) >= kMaxOperands || !out.is_contiguous() ||
      !std::ranges::all_of(inputs, is_flat))
    return false;
  Index kept = std::ranges::mismatch(out.shape, shape).in1 - out.shape.begin();
  bool folds_rows = product(DimSpan(shape).first(kept)) == results;
  for (Index dim = shape.size() - 1, inner = 1; !folds_rows && inner < results; inner *= shape[dim--])
    if (out.shape[dim] != shape[dim]) return false;

  Index bytes = count * itemsize(dtype);
  Scratch scratch(2 * bytes + (program ? program->scratch_bytes() : 0));
  char *totals = scratch.as(), *data[kMaxOperands];
  data[0] = program ? totals + bytes : inputs[0].data;
  std::ranges::transform(inputs, data + 1, &Array::data);
  if (program) program->run(data, 0, count, totals + 2 * bytes);
  Index columns = folds_rows ? count / results : results;
  (folds_rows ? fold.each_row : fold.each_column)(totals, data[0], columns * itemsize(dtype), count / columns, columns);
  divisor.divide(totals, dtype, results);
  cast_loop(out.dtype, dtype)(out.data, totals, results);
  return true;
}

// The shape that the inputs broadcast to. `out` gets back the dimensions that it lacks.
Dims align(Array& out, std::span<const Array> inputs, const std::optional<Dims>& dims, const Program* program) {
  if (std::ssize(inputs) != (program ? program->inputs : 1))
    fail(PyExc_RuntimeError, "wrong number of inputs for the reduction");
  Dims shape;
  for (const Array& input : inputs) broadcast_into(shape, input.shape);
  uint64_t reduced = dims && !dims->empty() ? dim_mask(*dims, shape.size()) : ~uint64_t{0};
  for (Index dim = 0; dim <= out.ndim() && out.ndim() < shape.size(); ++dim) {
    if (!(reduced >> dim & 1)) continue;
    out.shape.insert(dim, 1);
    out.strides.insert(dim, 0);
  }
  if (out.numel() && !product(shape)) fail(PyExc_RuntimeError, "the kernel cannot reduce zero elements");
  return shape;
}

void run(const Fold& fold, DType dtype, const Array& out, std::span<const Array> inputs, const Dims& shape,
         const Program* program, Divisor& divisor) {
  if (!reduce_unplanned(fold, dtype, out, inputs, shape, program, divisor))
    Reducer(Plan(shape, inputs, {&out, 1}), fold, dtype, program, divisor).run();
}

// Times this, finite numbers have a finite sum.
constexpr double kShrink = 0x1p-64;

template <class T, auto Fold::* kLoop>
void sum_shrunk(char* out, const char* in, Index pitch, Index rows, Index columns) {
  static constexpr decltype(std::real(T{})) kFactor = kShrink;
  Scratch shrunk(rows * columns * sizeof(T));
  for (Index row = 0; row < rows; ++row)
    std::ranges::transform(std::span(reinterpret_cast<const T*>(in + row * pitch), columns),
                           shrunk.as<T>() + row * columns, [](T value) { return value * kFactor; });
  const Fold& sum = loops.fold[static_cast<int>(Reduction::kSum)][code(dtype_of<T>)];
  (sum.*kLoop)(out, shrunk.as(), columns * sizeof(T), rows, columns);
}

// Takes the means that are not finite again, from shrunk elements.
template <class T>
void mend_means(const Fold& sum, const Array& out, std::span<const Array> inputs, const Dims& shape,
                const Program* program) {
  Index count = out.numel();
  Scratch memory(2 * count * sizeof(T));
  Array first{memory.as(), dtype_of<T>, out.shape, contiguous_strides(out.shape)}, second = first;
  second.data += count * sizeof(T);
  copy(first, out);
  Divisor divisor{product(shape) / count * kShrink};
  Fold shrinking{sum_shrunk<T, &Fold::each_row>, sum_shrunk<T, &Fold::each_column>, sum.combine};
  run(shrinking, dtype_of<T>, second, inputs, shape, program, divisor);
  using R = decltype(std::real(T{}));
  for (Index at = 0; at < count * Index{sizeof(T) / sizeof(R)}; ++at)
    if (!std::isfinite(first.as<R>()[at])) first.as<R>()[at] = second.as<R>()[at];
  copy(out, first);
}

void reduce_by_name(std::string_view name, const Array& out, const std::vector<Array>& inputs,
                    const std::optional<Dims>& dims, const Program* program, bool averages) {
  reduce(as_reduction(name), out, inputs, dims, program, averages);
}

}  // namespace

void reduce(Reduction reduction, Array out, std::span<const Array> inputs, const std::optional<Dims>& dims,
            const Program* program, bool averages) {
  Dims shape = align(out, inputs, dims, program);
  if (!out.numel()) return;
  DType dtype = program ? program->dtype : computed_as(out.dtype);
  if (!program && reduction <= Reduction::kProd && !is_differentiable(dtype)) dtype = DType::Int64;
  const Fold& fold = loops.fold[static_cast<int>(reduction)][code(dtype)];
  if (!fold.combine) fail(PyExc_NotImplementedError, "not implemented for ", dtype);
  Divisor divisor{static_cast<double>(averages ? product(shape) / out.numel() : 1)};
  run(fold, dtype, out, inputs, shape, program, divisor);
  if (divisor.may_have_overflowed)
    dispatch(kFloats + kComplexes, dtype, [&]<class T>() { mend_means<T>(fold, out, inputs, shape, program); });
}

void reduce(const Fold& fold, DType dtype, Array out, std::span<const Array> inputs, const std::optional<Dims>& dims,
            const Program* program) {
  Dims shape = align(out, inputs, dims, program);
  Divisor none;
  if (out.numel()) run(fold, dtype, out, inputs, shape, program, none);
}

RUSHLIGHT_KERNELS(reduce) { def_replayable<reduce_by_name>(module, "reduce"); }

}  // namespace rushlight::cpu
