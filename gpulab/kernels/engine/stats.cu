// Each block summarises its share of a chunk and folds that into its own running tally, so
// nothing is downloaded until the file ends. stats.py merges the tallies.
#include "items.cuh"

// A running sum that remembers what rounding took from it (Neumaier).
struct Sum {
  double total, lost;
  __device__ void add(double x) {
    double next = total + x;
    if (isfinite(next)) lost += fabs(total) >= fabs(x) ? (total - next) + x : (x - next) + total;
    total = next;
  }
};

// The same fields, in the same order, as `tally_dtype` in stats.py.
template <class E> struct Tally {
  long long count;         // without NaNs
  Sum re, im;
  double squares;          // of the distances from this tally's own mean
  long long upper, lower;  // integers only: the exact sum is upper * 2^32 + lower
  E min, max;
};

// Combines one value from each thread, for any block size. Every thread gets the answer.
template <class T, class Combine> __device__ T across_block(T value, Combine combine) {
  __shared__ unsigned long long words[1024];
  T* values = reinterpret_cast<T*>(words);
  __syncthreads();  // the last answer has been read
  values[threadIdx.x] = value;
  for (int left = blockDim.x; left > 1;) {
    int keep = (left + 1) / 2;
    __syncthreads();
    if (threadIdx.x + keep < left)
      values[threadIdx.x] = combine(values[threadIdx.x], values[threadIdx.x + keep]);
    left = keep;
  }
  __syncthreads();
  return values[0];
}

template <class T> __device__ T block_sum(T value) {
  return across_block(value, [](T a, T b) { return a + b; });
}

template <class E> __device__ void merge(Tally<E>& all, const Tally<E>& part) {
  if (all.count == 0) all = part;
  else if (part.count > 0) {
    // Chan's rule: the spread within each, plus the spread between their means.
    double re = part.re.total / part.count - (all.re.total + all.re.lost) / all.count;
    double im = part.im.total / part.count - (all.im.total + all.im.lost) / all.count;
    double weight = double(all.count) * part.count / (all.count + part.count);
    all.squares += part.squares + (re * re + im * im) * weight;
    all.count += part.count;
    all.re.add(part.re.total);
    all.im.add(part.im.total);
    all.upper += part.upper + (all.lower >> 32);
    all.lower = part.lower + (all.lower & 0xffffffff);
    all.min = min(all.min, part.min);
    all.max = max(all.max, part.max);
  }
}

// `turn` is 0 for the first chunk that these tallies see: then they hold nothing yet.
// Each block keeps to one channel. The channels take turns in `x`; or, in Fortran order, each has
// a `run` of the source's items, and `x` begins at item `start`.
template <class T>
__global__ void __launch_bounds__(1024) stats(const T* x, long long n, void* tallies, long long turn,
                                              long long channels, long long run, long long start) {
  long long channel = blockIdx.x % channels, gap = run ? 1 : channels;
  long long first = run ? max(channel * run - start, 0LL) : channel;
  long long stop = run ? min((channel + 1) * run - start, n) : n;
  first += (blockIdx.x / channels * blockDim.x + threadIdx.x) * gap;
  long long step = gridDim.x / channels * blockDim.x * gap;

  using E = typename Exact<T>::type;
  constexpr bool integer = E(0.5) == 0;
  Tally<E> mine = {};
  if constexpr (integer) {
    mine.min = E(-1) < E(1) ? ~0ULL >> 1 : ~0ULL;  // the largest value, signed or not
    mine.max = ~mine.min;
  } else {
    mine.min = __longlong_as_double(0x7ffLL << 52);  // infinity
    mine.max = -mine.min;
  }
  for (long long i = first; i < stop; i += step) {
    double re = real_part(x[i]), im = imaginary_part(x[i]);
    if (isnan(re) || isnan(im)) continue;
    E item;
    exactly(x[i], item);
    mine.count += 1;
    mine.re.total += re;
    mine.im.total += im;
    mine.min = min(mine.min, item);
    mine.max = max(mine.max, item);
    if constexpr (integer) {
      mine.upper += item >> 32;
      mine.lower += item & 0xffffffff;
    }
  }
  Tally<E> block = {};
  block.count = block_sum(mine.count);
  block.re.total = block_sum(mine.re.total);
  block.im.total = block_sum(mine.im.total);
  block.min = across_block(mine.min, [](E a, E b) { return min(a, b); });
  block.max = across_block(mine.max, [](E a, E b) { return max(a, b); });
  if constexpr (integer) {
    block.upper = block_sum(mine.upper);
    block.lower = block_sum(mine.lower);
  }

  // A second pass, from the cache. Summing x^2 in the first would cancel when items are alike.
  double mean_re = block.re.total / block.count, mean_im = block.im.total / block.count;
  for (long long i = first; i < stop; i += step) {
    double re = real_part(x[i]), im = imaginary_part(x[i]);
    if (isnan(re) || isnan(im)) continue;
    mine.squares += (re - mean_re) * (re - mean_re) + (im - mean_im) * (im - mean_im);
  }
  block.squares = block_sum(mine.squares);

  if (threadIdx.x == 0) {
    Tally<E>& running = static_cast<Tally<E>*>(tallies)[blockIdx.x];
    if (turn == 0) running = block;
    else merge(running, block);
  }
}
