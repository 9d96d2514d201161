// The micro-kernel of implicit-GEMM convolution. A tile of sums stays in registers while the tables are walked.
#include "cpu/implicit_gemm.h"

#include "cpu/families.h"
#include "cpu/vector/simd.h"

namespace rushlight::cpu::ISA {
namespace {

constexpr int kPanelVectors = kRegisters == 32 ? 4 : 2;
template <class T>
constexpr Index kPanelWidth = kPanelVectors * kLanes<T>;

// `Places` places by `Columns` vectors of channels, or by single channels if pixels lie along the lanes.
template <class T, Lanes kAlong, int Places, int Columns>
[[gnu::noinline]] void micro_kernel(const ImplicitGemm& product, Index first_place, Index first_channel) {
  using V = Vec<T>;
  constexpr bool kPixels = kAlong == Lanes::kPixels;
  auto read_panel = [](const T* row, int column) {
    return kPixels ? splat<V>(row[column]) : load(row + column * kLanes<T>);
  };
  const Index last_place = product.places.size() - 1;
  const char* origins[Places];
#pragma GCC unroll 8
  for (int place = 0; place < Places; ++place)
    origins[place] = product.image + product.places[std::min(first_place + place, last_place)];
  const T* row = reinterpret_cast<const T*>(product.panel) + first_channel;
  V sums[Places][Columns] = {};
#pragma GCC unroll 2
  for (Index offset : product.offsets) {
    auto image = [&](int place) { return reinterpret_cast<const T*>(origins[place] + offset); };
    // The shorter side of the tile is the one that is held in registers.
    if constexpr (kPixels && Places < Columns) {
      V pixels[Places];
#pragma GCC unroll 8
      for (int place = 0; place < Places; ++place) pixels[place] = load(image(place));
#pragma GCC unroll 8
      for (int column = 0; column < Columns; ++column)
#pragma GCC unroll 8
        for (int place = 0; place < Places; ++place)
          sums[place][column] = multiply_add(pixels[place], read_panel(row, column), sums[place][column]);
    } else {
      V weights[Columns];
#pragma GCC unroll 8
      for (int column = 0; column < Columns; ++column) weights[column] = read_panel(row, column);
#pragma GCC unroll 8
      for (int place = 0; place < Places; ++place) {
#pragma GCC unroll 8
        for (int column = 0; column < Columns; ++column) {
          V pixel = kAlong == Lanes::kChannels ? splat<V>(*image(place))
                                               : load(image(place) + (kPixels ? 0 : column * kLanes<T>));
          sums[place][column] = multiply_add(pixel, weights[column], sums[place][column]);
        }
      }
    }
    row += kPanelWidth<T>;
  }
  const Index place_pitch = kPixels ? kLanes<T> : kPanelWidth<T>,
              column_pitch = kPixels ? product.channel_pitch : kLanes<T>;
  T* out = reinterpret_cast<T*>(product.sums) + first_place * place_pitch + first_channel * column_pitch;
  const T* start = reinterpret_cast<const T*>(product.start);
  char* const elsewhere = product.out;
  const Index* const targets = product.targets;
  const Index channel_step = product.channel_step;
#pragma GCC unroll 8
  for (int place = 0; place < Places; ++place) {
    T* held = out + place * place_pitch;
    char* target = elsewhere
                       ? elsewhere + targets[std::min(first_place + place, last_place)] + first_channel * channel_step
                       : reinterpret_cast<char*>(held);
    Index step = elsewhere && kPixels ? channel_step : column_pitch * sizeof(T);
#pragma GCC unroll 8
    for (int column = 0; column < Columns; ++column)
      store(target + column * step, sums[place][column] + (start ? read_panel(start + first_channel, column)
                                                                 : load(held + column * column_pitch)));
  }
}

template <class T, Lanes kAlong, int Vectors = kPanelVectors>
void multiply_across_channels(const ImplicitGemm& product) {
  if constexpr (Vectors > 1)
    if (product.channels <= Vectors / 2 * kLanes<T>) return multiply_across_channels<T, kAlong, Vectors / 2>(product);
  Index count = product.places.size(), place = 0;
  // Two middling register tiles are faster than a full one and a sliver.
  for (; count - place > 8 || count - place == 6 || count - place == 5; place += 6)
    micro_kernel<T, kAlong, 6, Vectors>(product, place, 0);
  for (; place < count; place += 4) micro_kernel<T, kAlong, 4, Vectors>(product, place, 0);
}

template <class T, int Places, int Channels>
void multiply_strip(const ImplicitGemm& product, Index first_channel) {
  for (Index place = 0; place < std::ssize(product.places); place += Places)
    micro_kernel<T, Lanes::kPixels, Places, Channels>(product, place, first_channel);
}

template <class T>
void multiply_across_pixels(const ImplicitGemm& product) {
  for (Index channel = 0, count; channel < product.channels; channel += count) {
    Index left = product.channels - channel;
    count = left == 5 || left == 6 ? 3 : std::min<Index>(left, 4);
    if (count == 4) multiply_strip<T, 3, 4>(product, channel);
    else if (count == 3) multiply_strip<T, 4, 3>(product, channel);
    else if (count == 2) multiply_strip<T, 4, 2>(product, channel);
    else multiply_strip<T, 8, 1>(product, channel);
  }
}

template <class T>
void multiply(Lanes lanes, const ImplicitGemm& product) {
  if (lanes == Lanes::kChannels) multiply_across_channels<T, Lanes::kChannels>(product);
  else if (lanes == Lanes::kGroups) multiply_across_channels<T, Lanes::kGroups>(product);
  else multiply_across_pixels<T>(product);
}

}  // namespace

RUSHLIGHT_KERNELS(implicit_gemm) {
  for_each_type(kFloats + TypeList<int64_t>{},
                []<class T>() { implicit_gemm_loops[code(dtype_of<T>)] = {kLanes<T>, kPanelWidth<T>, multiply<T>}; });
}

}  // namespace rushlight::cpu::ISA
