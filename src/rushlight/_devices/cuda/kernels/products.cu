// Products of integer matrices, which cuBLAS lacks.
#include "numbers.cuh"

template <class T>
struct Factor {
  const T* data;
  Index between, down, across;
};

// The sums are unsigned, so that they wrap.
template <class T>
__global__ void multiply_integers(T* out, Factor<T> a, Factor<T> b, Index count, Index rows, Index columns, Index depth,
                                  Index alpha, bool accumulates) {
  Index at = thread_number();
  if (at >= count) return;
  Index matrix = at / columns / rows;
  const T* left = a.data + matrix * a.between + at / columns % rows * a.down;
  const T* right = b.data + matrix * b.between + at % columns * b.across;
  uint64_t total = 0;
  for (Index step = 0; step < depth; ++step)
    total += convert<uint64_t>(left[step * a.across]) * convert<uint64_t>(right[step * b.down]);
  out[at] = convert<T>(total * alpha + (accumulates ? convert<uint64_t>(out[at]) : 0));
}
