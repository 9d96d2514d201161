// Ranges, transposing copies and concatenation. Plain copies and fills are element-wise kernels.
#include "walk.cuh"

template <class T, class Counted>
__global__ void fill_range(T* out, Index count, Counted start, Counted step) {
  Index at = thread_number();
  if (at >= count) return;
  // Neither a fused multiply-add nor a signed overflow, so that the values are the CPU's.
  if constexpr (Floating<Counted>) out[at] = convert<T>(start + __dmul_rn(step, at));
  else out[at] = convert<T>(static_cast<Index>(start + static_cast<uint64_t>(step) * at));
}

constexpr int kSide = 32, kRowsAtOnce = 8;

// Copies matrices whose rows are contiguous in `out`, and whose columns are in `source`. A block passes one tile
// through shared memory, so that it both reads and writes neighbours. The operands of `tiles` are `out`, `source`, and
// the tile's first column and row.
template <class T, class Tiles>
__global__ void transpose(T* out, const T* source, Tiles tiles, Index columns, Index rows, Index pitch,
                          Index source_pitch) {
  __shared__ T tile[kSide][kSide + 1];  // The spare column spreads each column over the banks.
  auto first = tiles.offsets(blockIdx.x);
  Index width = columns - first[2], height = rows - first[3];
#pragma unroll
  for (int done = 0; done < kSide; done += kRowsAtOnce) {
    int column = done + threadIdx.y, row = threadIdx.x;
    if (column < width && row < height) tile[column][row] = source[first[1] + column * source_pitch + row];
  }
  __syncthreads();
#pragma unroll
  for (int done = 0; done < kSide; done += kRowsAtOnce) {
    int column = threadIdx.x, row = done + threadIdx.y;
    if (column < width && row < height) out[first[0] + row * pitch + column] = tile[column][row];
  }
}

constexpr int kParts = 32;

template <class T>
struct Part {
  const T* data;
  Index count, start, width;
};

// Copies small contiguous parts into rows of `pitch` elements. The grid's second axis counts the parts.
template <class T>
__global__ void join(T* out, Index pitch, const __grid_constant__ Array<Part<T>, kParts> parts) {
  const Part<T>& part = parts[blockIdx.y];
  unsigned at = thread_number(), width = part.width;
  if (at < part.count) out[at / width * pitch + part.start + at % width] = part.data[at];
}
