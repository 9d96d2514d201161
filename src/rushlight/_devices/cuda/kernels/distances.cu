// The distances between all pairs of points of two sets, and their gradient.
#include "collectives.cuh"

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

// A sum of powers above this lost nothing to underflow.
template <class T>
constexpr T kLeastTotal = sizeof(T) == 4 ? 0x1p-103 : 0x1p-970;
template <class T>
constexpr T kLeastNormal = sizeof(T) == 4 ? 0x1p-126 : 0x1p-1022;

// The distance between two points is `length * unit`. The unit is their largest gap, so that no power leaves the range.
// A `team` of threads in a warp may share the coordinates.
template <class T, Norm kNorm>
struct Rescaled {
  Rescaled(const T* a, const T* b, Index depth, T p, int team = 1) {
    T peak = 0, total = 0;
    for (Index at = threadIdx.x % team; at < depth; at += team) peak = fmax(peak, fabs(a[at] - b[at]));
    peak = team_reduce(peak, team, [](T x, T y) { return fmax(x, y); });
    unit = peak > 0 && peak < INFINITY ? peak : 1;
    for (Index at = threadIdx.x % team; at < depth; at += team) {
      T gap = fabs(a[at] - b[at]) / unit;
      total += kNorm == kEuclidean ? gap * gap : pow(gap, p);
    }
    total = team_sum(total, team);
    length = kNorm == kEuclidean ? sqrt(total) : pow(total, 1 / p);
  }

  T length, unit;
};

template <Norm kNorm, class T>
inline T distance_between(const T* a, const T* b, Pairs pairs, Index batch, Index row, Index column, T p) {
  Rescaled<T, kNorm> distance(a + (batch * pairs.rows + row) * pairs.depth,
                              b + (batch * pairs.columns + column) * pairs.depth, pairs.depth, p);
  return distance.length * distance.unit;
}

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
  if (row >= pairs.rows || column >= pairs.columns || (pairs.is_listed && row >= column)) return;
  if constexpr (kNorm == kEuclidean || kNorm == kAnyPower) {
    if (total < kLeastTotal<T> || total == INFINITY)
      total = distance_between<kNorm>(a, b, pairs, batch, row, column, p);
    else total = kNorm == kEuclidean ? sqrt(total) : pow(total, 1 / p);
  }
  out[pairs.offset(batch, row, column)] = total;
}

// A thread has one coordinate of one point of `b`.
template <class T, Norm kNorm>
__global__ void distances_backward(T* out, const T* grad, const T* result, const T* a, const T* b, Pairs pairs, T p) {
  Index at = thread_number(), point = at / pairs.depth, batch = point / pairs.columns, column = point % pairs.columns;
  if (batch >= pairs.batches) return;
  a += batch * pairs.rows * pairs.depth;
  T total = 0;
  for (Index row = 0; row < pairs.rows; ++row) {
    T gap = b[at] - a[row * pairs.depth + at % pairs.depth];
    if (gap == 0 || (pairs.is_listed && row == column)) continue;
    T pull = grad[pairs.offset(batch, row, column)], distance = result[pairs.offset(batch, row, column)];
    if ((kNorm == kEuclidean || kNorm == kAnyPower) && (distance < kLeastNormal<T> || distance == INFINITY)) {
      Rescaled<T, kNorm> rescaled(a + row * pairs.depth, b + point * pairs.depth, pairs.depth, p);
      gap /= rescaled.unit, distance = rescaled.length;
    }
    if (kNorm == kEuclidean) pull *= distance == 0 ? 0 : fabs(gap) / distance;
    if (kNorm == kLargest && fabs(gap) != distance) pull = 0;
    if (kNorm == kAnyPower && distance != 0) pull *= pow(fabs(gap) / distance, p - 1);
    total += copysign(T(1), gap) * pull;
  }
  out[at] = total;
}

// A thread has one entry of the table.
template <class T>
__global__ void finish_distances(T* table, const T* a, const T* b, const T* a_squares, const T* b_squares, Pairs pairs,
                                 T share) {
  Index at = thread_number(), line = at / pairs.columns, column = at % pairs.columns, batch = line / pairs.rows;
  if (batch >= pairs.batches) return;
  T sum = a_squares[line] + b_squares[batch * pairs.columns + column], square = sum - 2 * table[at];
  bool is_sound = sum == 0 || (square > sum * share + kLeastTotal<T> && square < INFINITY);
  table[at] =
      is_sound ? sqrt(square) : distance_between<kEuclidean>(a, b, pairs, batch, line % pairs.rows, column, T(2));
}

// A warp has one point of `b`. Its lanes look at a row each, and then share the coordinates of each pair that pulls.
template <class T>
__global__ void add_near_pulls(T* out, const T* pulls, const T* a, const T* b, Pairs pairs, Index row_step,
                               Index column_step) {
  Index point = thread_number() / kWarp, batch = point / pairs.columns;
  if (batch >= pairs.batches) return;
  pulls += batch * pairs.rows * pairs.columns + point % pairs.columns * column_step;
  out += point * pairs.depth, b += point * pairs.depth;
  for (Index first = 0; first < pairs.rows; first += kWarp) {
    T own = first + lane_number() < pairs.rows ? pulls[(first + lane_number()) * row_step] : 0;
    for (unsigned ballot = __ballot_sync(kAllLanes, own != 0); ballot; ballot &= ballot - 1) {
      int source = __ffs(ballot) - 1;
      const T* other = a + (batch * pairs.rows + first + source) * pairs.depth;
      T pull = shuffle(own, source);
      Rescaled<T, kEuclidean> distance(other, b, pairs.depth, 2, kWarp);
      for (Index at = lane_number(); at < pairs.depth && distance.length != 0; at += kWarp)
        out[at] += (b[at] - other[at]) / distance.unit / distance.length * pull;
    }
  }
}
