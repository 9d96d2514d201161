// The sum or the largest element of each window. Planes lie along the lanes, so windows of any shape run as vectors.
#include "cpu/families.h"
#include "cpu/images.h"
#include "cpu/threads.h"
#include "cpu/vector/simd.h"

namespace rushlight::cpu::ISA {
namespace {

constexpr int kVectors = 64 / kVectorBytes;
constexpr Index kPixelBytes = 64, kStagedPixels = 1024;

// The elements of a window that lie inside the input, along one axis.
struct Window {
  Index first, count;
};

struct Windows {
  Index step = 1;
  std::vector<Window> each = {{0, 1}};
};

// `rule` holds the fields of `Windows` in `interface.py`.
Windows list_windows(const Dims& rule, Index size, Index count) {
  if (rule.size() != 6 || rule[0] != count || rule[1] < 0 || rule[4] < 1 || rule[5] < 1)
    fail(PyExc_RuntimeError, "the rule ", rule, " does not describe ", count, " windows");
  Windows windows{rule[5], std::vector<Window>(count)};
  for (Index at = 0; at < count; ++at) {
    Index first = floor_div(at * rule[1] + rule[2], rule[4]);
    Index end = std::min(floor_div(at * rule[1] + rule[3], rule[4]), size);
    if (first < 0) first += round_up(-first, windows.step);
    windows.each[at] = {std::min(first, size - 1), first < end ? ceil_div(end - first, windows.step) : 0};
  }
  return windows;
}

enum class Pooling { kSum, kMax, kMaxAndPosition };

struct Task {
  char *values, *positions;
  Images staged;  // It begins at the input's origin, although only the box's part of it exists.
  Boxes::Box box;
  const Windows* windows;  // For each axis.
};

template <class T, Pooling kHow>
void pool_box(const Task& task) {
  using V = Vec<T>;
  using Position = Mask<V>;
  using Limits = std::numeric_limits<T>;
  constexpr T kEmpty = kHow == Pooling::kSum ? 0 : Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
  auto [values, positions, staged, box, windows] = task;
  auto along = [&](int axis) {
    return std::span(task.windows[axis].each).subspan(task.box.first[axis], task.box.shape[axis]);
  };
  const Index step = windows[kWidth].step;
  struct Row {
    const char* data;
    Index position;
  };
  SmallVector<Row, 16> rows;
  Index cells_in_row = 0;
  for (Window wide : along(kWidth)) cells_in_row += wide.count;
  SignalPoll poll;
  for (Window deep : along(kDepth)) {
    for (Window high : along(kHeight)) {
      auto row_at = [&, &staged = staged](Index z, Index y) {
        return Row{staged.data + z * staged.step[kDepth] + y * staged.step[kHeight],
                   (z * staged.shape[kHeight] + y) * staged.shape[kWidth]};
      };
      rows.clear();
      for (Index z = 0; z < deep.count; ++z)
        for (Index y = 0; y < high.count; ++y)
          rows.push_back(row_at(deep.first + z * windows[kDepth].step, high.first + y * windows[kHeight].step));
      poll.note(rows.size() * cells_in_row);
      const Index corner = row_at(deep.first, high.first).position;
      for (Window wide : along(kWidth)) {
        V best[kVectors];
        Position where[kVectors];
        for (int at = 0; at < kVectors; ++at)
          best[at] = splat<V>(kEmpty), where[at] = splat<Position>(corner + wide.first);
        for (Row row : rows) {
          for (Index x = wide.first, left = wide.count; left; --left, x += step) {
#pragma GCC unroll 4
            for (int at = 0; at < kVectors; ++at) {
              V value = load(reinterpret_cast<const T*>(row.data + x * kPixelBytes) + at * kLanes<T>);
              Position wins = (value > best[at]) | (value != value);
              best[at] = kHow == Pooling::kSum ? best[at] + value : wins ? value : best[at];
              if (kHow == Pooling::kMaxAndPosition) where[at] = wins ? splat<Position>(row.position + x) : where[at];
            }
          }
        }
        for (int at = 0; at < kVectors; ++at) {
          store(values + at * kVectorBytes, best[at]);
          if (kHow == Pooling::kMaxAndPosition) store(positions + at * kVectorBytes, where[at]);
        }
        values += kPixelBytes, positions += kPixelBytes;
      }
    }
  }
}

// Float32 with its channels last needs no staging: a pixel's channels fill the lanes as they lie.
template <bool kTakesMax>
void pool_pixels(const Images& out, const Images& input, const Windows* windows) {
  using V = Vec<float>;
  constexpr int kRun = 4;
  const Index channels = out.shape[kChannel], width = out.shape[kWidth], height = out.shape[kHeight];
  const Index work_each = ceil_div(channels, kLanes<float>) * (ceil_div(input.area(), out.area()) + 4) * 4;
  parallel_for(out.pixels(), work_each, [&](Index begin, Index end) {
    SignalPoll poll;
    for (Index pixel = begin, x = begin % width, y = begin / width % height; pixel < end; ++pixel) {
      const Window wide = windows[kWidth].each[x], high = windows[kHeight].each[y];
      const Index image = out.shape[kBatch] > 1 ? pixel / (width * height) : 0;
      const Index across = windows[kWidth].step * input.step[kWidth],
                  down = windows[kHeight].step * input.step[kHeight];
      const char* corner =
          input.data + image * input.step[kBatch] + high.first * input.step[kHeight] + wide.first * input.step[kWidth];
      auto* target =
          reinterpret_cast<float*>(out.data + image * out.step[kBatch] + y * out.step[kHeight] + x * out.step[kWidth]);
      auto run = [&]<int Vectors>(Index channel) {
        V best[Vectors];
        for (V& each : best) each = splat<V>(kTakesMax ? -INFINITY : 0);
        for (Index row = 0; row < high.count; ++row) {
          for (Index column = 0; column < wide.count; ++column) {
            auto* cell = reinterpret_cast<const float*>(corner + row * down + column * across) + channel;
#pragma GCC unroll 4
            for (int at = 0; at < Vectors; ++at) {
              V value = load(cell + at * kLanes<float>);
              best[at] = !kTakesMax ? best[at] + value : value != value ? value : extreme<true>(value, best[at]);
            }
          }
        }
        for (int at = 0; at < Vectors; ++at) store(target + channel + at * kLanes<float>, best[at]);
      };
      Index channel = 0;
      for (; channel + kRun * kLanes<float> <= channels; channel += kRun * kLanes<float>)
        run.template operator()<kRun>(channel);
      // The last vector may overlap the one before it.
      for (; channel < channels; channel += kLanes<float>)
        run.template operator()<1>(std::min(channel, channels - kLanes<float>));
      poll.note(high.count * wide.count * channels / kLanes<float>);
      if (++x == width) x = 0, y = y + 1 == height ? 0 : y + 1;
    }
  });
}

// Makes the batch part of the channels, so that few channels still fill the lanes, if every layout allows it.
void join_planes(std::initializer_list<Images*> all) {
  for (Images* images : all) {
    if (images->shape[kChannel] == 1) images->step[kChannel] = images->step[kBatch];
    if (images->step[kBatch] != images->shape[kChannel] * images->step[kChannel]) return;
  }
  for (Images* images : all) images->shape[kChannel] *= std::exchange(images->shape[kBatch], 1);
}

void pool(const Array& out_array, const Maybe& positions_array, const Array& input_array,
          const std::vector<Dims>& rules, bool takes_max) {
  Images out = Images::of(out_array), input = Images::of(input_array);
  Images positions = positions_array ? Images::of(*positions_array) : out;
  if (std::ssize(rules) != out_array.ndim() - 2 || positions.shape != out.shape ||
      out.shape[kBatch] != input.shape[kBatch] || out.shape[kChannel] != input.shape[kChannel] ||
      (positions_array && !takes_max) || (out_array.numel() && !input.area()))
    fail(PyExc_RuntimeError, "the shape ", input_array.shape, " does not pool to ", out_array.shape);
  if (!out_array.numel()) return;
  Windows windows[5];
  for (Index at = 0, axis = 5 - rules.size(); axis < 5; ++at, ++axis)
    windows[axis] = list_windows(rules[at], input.shape[axis], out.shape[axis]);
  auto has_pixels = [](const Images& images) {
    return images.dtype == DType::Float32 && images.is_interleaved() && images.shape[kChannel] >= kLanes<float>;
  };
  if (out_array.ndim() <= 4 && !positions_array && has_pixels(out) && has_pixels(input))
    return (takes_max ? pool_pixels<true> : pool_pixels<false>)(out, input, windows);
  join_planes({&out, &input, &positions});

  // Positions are as wide as elements.
  DType dtype = window_dtype(input.dtype);
  if (dtype == DType::Float32 && input.area() > INT32_MAX) dtype = DType::Float64;
  DType position_dtype = dtype == DType::Float32 ? DType::Int32 : DType::Int64;
  void (*run)(const Task&) = nullptr;
  dispatch(kFloats + TypeList<int64_t>{}, dtype, [&]<class T>() {
    run = positions_array ? pool_box<T, Pooling::kMaxAndPosition>
          : takes_max     ? pool_box<T, Pooling::kMax>
                          : pool_box<T, Pooling::kSum>;
  });

  const Index width = kPixelBytes / itemsize(dtype), blocks = ceil_div(out.shape[kChannel], width);
  const Index shrinkage = ceil_div(input.area(), out.area());
  const Boxes boxes(out.shape, std::min(out.area(), kStagedPixels / shrinkage));
  parallel_for(boxes.count() * blocks, boxes.pixels() * shrinkage * width * 2, [&](Index begin, Index end) {
    Scratch values(boxes.pixels() * kPixelBytes), places(boxes.pixels() * kPixelBytes);
    for (Index task = begin; task < end; ++task) {
      Boxes::Box box = boxes[out.is_interleaved() ? task / blocks : task % boxes.count()];
      Index first_plane = (out.is_interleaved() ? task % blocks : task / boxes.count()) * width;
      Index planes = std::min(width, out.shape[kChannel] - first_plane);
      Boxes::Box read = box;
      for (int axis : kSpace) {
        Index first = input.shape[axis], last = 0;
        for (Window window : std::span(windows[axis].each).subspan(box.first[axis], box.shape[axis])) {
          first = std::min(first, window.first);
          last = std::max(last, window.first + (window.count - 1) * windows[axis].step);
        }
        read.first[axis] = first, read.shape[axis] = std::max(last, first) - first + 1;
      }
      Images source = read.of(input).slice(kChannel, first_plane, planes);
      Scratch buffer(source.area() * kPixelBytes);
      if (planes < width) std::memset(buffer.as(), 0, source.area() * kPixelBytes);
      Images staged = Images::interleaved(buffer.as(), dtype, source.shape, width);
      copy_images(staged, source);
      for (int axis : kSpace) staged = staged.slice(axis, -read.first[axis], input.shape[axis]);
      run({values.as(), places.as(), staged, box, windows});
      auto write = [&](const Images& target, const Scratch& tile, DType tile_dtype) {
        copy_images(box.of(target).slice(kChannel, first_plane, planes),
                    Images::interleaved(tile.as(), tile_dtype, box.shape, width));
      };
      write(out, values, dtype);
      if (positions_array) write(positions, places, position_dtype);
    }
  });
}

}  // namespace

RUSHLIGHT_KERNELS(pooling) { def_replayable<pool>(module, "pool"); }

}  // namespace rushlight::cpu::ISA
