// A stable merge sort. Blocks sort short runs in shared memory, and each later launch merges runs in pairs. A run keeps
// only as many items as the result has room for, so the first few of a long line cost little.
#include "numbers.cuh"

constexpr int kThreads = 256, kTile = 2048;

template <class T>
using Key = Either<sizeof(T) == 4, uint32_t, uint64_t>;

// Keys are in the order of their values. Every NaN has the highest, and both zeros have the same.
template <class T>
inline Key<T> key_of(T value) {
  constexpr Key<T> kTop = Key<T>{1} << (8 * sizeof(T) - 1);
  if (value != value) return ~Key<T>{};
  Key<T> bits = value == 0 ? 0 : bit_cast<Key<T>>(value);
  return Unsigned<T> ? bits : Floating<T> && value < 0 ? ~bits : bits ^ kTop;
}

template <class Word>
struct alignas(2 * sizeof(Word)) Item {
  Word key, position;

  static Item padding() { return {~Word{}, ~Word{}}; }
  bool operator<(Item other) const { return key != other.key ? key < other.key : position < other.position; }
};

// Where a launch puts its `count` runs for each line: among `items`, or if there are none, into the result.
template <class T, class Word>
struct Runs {
  Item<Word>* items;
  Index count, kept, length;
  const T* input;
  T* values;
  Index* positions;

  void put(Index run, Index rank, Item<Word> item) const {
    if (rank >= kept) return;
    if (items) {
      items[run * kept + rank] = item;
    } else {
      values[run * kept + rank] = input[run * length + item.position];
      positions[run * kept + rank] = item.position;
    }
  }
};

// A bitonic network on each of the tile's runs, which have `2 ** bits` items.
template <class T, class Word>
__global__ void sort_tiles(const T* input, Index lines, int bits, bool descending, Runs<T, Word> out) {
  __shared__ Item<Word> tile[kTile];
  int size = 1 << bits;
  Index first_run = Index{blockIdx.x} * (kTile >> bits), runs = lines * out.count;
  int used = least<Index>(kTile, (runs - first_run) << bits);
  for (int at = threadIdx.x; at < used; at += kThreads) {
    Index run = first_run + (at >> bits), line = out.count == 1 ? run : run / out.count;
    Index position = (run - line * out.count) * size + at % size;
    tile[at] = Item<Word>::padding();
    if (position >= out.length) continue;
    Key<T> key = key_of(input[line * out.length + position]);
    tile[at] = {descending ? ~key : key, static_cast<Word>(position)};
  }
  for (int half = 1; half < size; half *= 2) {
    for (int distance = half; distance; distance /= 2) {
      __syncthreads();
      for (int pair = threadIdx.x; pair < used / 2; pair += kThreads) {
        int low = 2 * pair - (pair & (distance - 1)), high = low ^ (distance == half ? 2 * half - 1 : distance);
        Item<Word> a = tile[low], b = tile[high];
        if (b < a) tile[low] = b, tile[high] = a;
      }
    }
  }
  __syncthreads();
  for (int at = threadIdx.x; at < used; at += kThreads) out.put(first_run + (at >> bits), at % size, tile[at]);
}

// How many of the first `count` positions pass a test that only a prefix of them does.
template <class Count, class Test>
inline Count count_passing(Count count, Test passes) {
  Count low = 0;
  while (low < count) {
    Count middle = (low + count) / 2;
    if (passes(middle)) low = middle + 1;
    else count = middle;
  }
  return low;
}

// A block writes one tile of a merged run. It finds the stretches of the left and the right run that make up the tile,
// and merges those in shared memory. Beyond its end, a run reads as padding.
template <class T, class Word>
__global__ void merge_runs(const Item<Word>* items, Index count, Index kept, Runs<T, Word> out) {
  __shared__ Item<Word> tile[kTile];
  __shared__ Index left_bounds[2];
  unsigned tiles = (out.kept + kTile - 1) / kTile, run = blockIdx.x / tiles, pairs = out.count;
  Index start = Index{blockIdx.x % tiles} * kTile, line = run / pairs, left = run % pairs * 2, right = left + 1;
  int used = least<Index>(kTile, out.kept - start);
  auto read = [=](Index side, Index at) {
    return side < count && at < kept ? items[(line * count + side) * kept + at] : Item<Word>::padding();
  };
  if (threadIdx.x < 2) {
    Index rank = start + threadIdx.x * used;
    left_bounds[threadIdx.x] =
        count_passing(rank, [=](Index at) { return !(read(right, rank - 1 - at) < read(left, at)); });
  }
  __syncthreads();
  Index skipped = left_bounds[0];
  int lefts = left_bounds[1] - skipped;
  for (int at = threadIdx.x; at < used; at += kThreads)
    tile[at] = read(at < lefts ? left : right, at < lefts ? skipped + at : start - skipped + at - lefts);
  __syncthreads();
  // An item's place is its rank in its own stretch, plus the items of the other that go before it.
  for (int at = threadIdx.x; at < used; at += kThreads) {
    Item<Word> item = tile[at];
    int place = at < lefts ? at + count_passing(
                                      used - lefts, [=](int other) { return tile[lefts + other] < item; })
                           : at - lefts + count_passing(lefts, [=](int other) { return !(item < tile[other]); });
    out.put(run, start + place, item);
  }
}

template <class T>
__global__ void search_sorted(Index* out, const T* rows, const T* values, Index count, Index length, Index each,
                              bool right) {
  Index at = thread_number();
  if (at >= count) return;
  const T* row = rows + at / each * length;
  Key<T> key = key_of(values[at]);
  out[at] = count_passing(length,
                          [=](Index middle) { return right ? key_of(row[middle]) <= key : key_of(row[middle]) < key; });
}
