// The distances between all pairs of points of two sets, and their gradient.
#include "numbers.cuh"

enum Norm { kCount, kManhattan, kEuclidean, kLargest, kAnyPower };
constexpr int kTile = 16;

struct Pairs {
  Index batches, rows, columns, depth, is_listed;

  // Where a pair stands in the table. A list holds each pair of different points once.
  Index offset(Index batch, Index row, Index column) const {
    Index first = least(row, column);
    return is_listed ? first * (2 * rows - first - 3) / 2 + most(row, column) - 1
                     : (batch * rows + row) * columns + column;
  }
};

// A block has a square of the table, and brings its points in a few coordinates at a time.
template <class T, Norm kNorm>
__global__ void distances(T* out, const T* a, const T* b, Pairs pairs, T p) {
  __shared__ T firsts[kTile][kTile + 1], seconds[kTile][kTile + 1];
  Index across = (pairs.columns + kTile - 1) / kTile, down = (pairs.rows + kTile - 1) / kTile;
  Index left = blockIdx.x % across * kTile, top = blockIdx.x / across % down * kTile;
  Index batch = blockIdx.x / across / down, row = top + threadIdx.y, column = left + threadIdx.x;
  if (pairs.is_listed && left < top) return;
  T total = 0;
  for (Index at = threadIdx.x; at - threadIdx.x < pairs.depth; at += kTile) {
    auto read = [&](const T* points, Index count, Index point) {
      return point < count && at < pairs.depth ? points[(batch * count + point) * pairs.depth + at] : 0;
    };
    firsts[threadIdx.y][threadIdx.x] = read(a, pairs.rows, row);
    seconds[threadIdx.y][threadIdx.x] = read(b, pairs.columns, left + threadIdx.y);
    __syncthreads();
    for (int step = 0; step < kTile; ++step) {
      T gap = fabs(firsts[threadIdx.y][step] - seconds[threadIdx.x][step]);
      if (kNorm == kLargest) total = gap != gap ? gap : most(total, gap);
      else if (kNorm == kCount) total += gap > 0 ? 1 : gap;
      else total += kNorm == kManhattan ? gap : kNorm == kEuclidean ? gap * gap : pow(gap, p);
    }
    __syncthreads();
  }
  if (row < pairs.rows && column < pairs.columns && (!pairs.is_listed || row < column))
    out[pairs.offset(batch, row, column)] = kNorm == kEuclidean  ? sqrt(total)
                                            : kNorm == kAnyPower ? pow(total, 1 / p)
                                                                 : total;
}

// A thread has one coordinate of one point of `b`.
template <class T, Norm kNorm>
__global__ void distances_backward(T* out, const T* grad, const T* result, const T* a, const T* b, Pairs pairs, T p) {
  Index at = thread_number(), point = at / pairs.depth, batch = point / pairs.columns, column = point % pairs.columns;
  if (batch >= pairs.batches) return;
  a += batch * pairs.rows * pairs.depth + at % pairs.depth;
  T total = 0;
  for (Index row = 0; row < pairs.rows; ++row) {
    T gap = b[at] - a[row * pairs.depth];
    if (gap == 0 || (pairs.is_listed && row == column)) continue;
    T pull = grad[pairs.offset(batch, row, column)], distance = result[pairs.offset(batch, row, column)];
    if (kNorm == kEuclidean) pull *= distance == 0 ? 0 : fabs(gap) / distance;
    if (kNorm == kLargest && fabs(gap) != distance) pull = 0;
    if (kNorm == kAnyPower && distance != 0) pull *= pow(fabs(gap) / distance, p - 1);
    total += copysign(T(1), gap) * pull;
  }
  out[at] = total;
}
