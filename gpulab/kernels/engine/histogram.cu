// Each block counts its share of a chunk into bins of its own in shared memory, where atomics are
// cheap, and then adds those to the running counts in global memory.
#include "items.cuh"

constexpr int SHARED_BINS = 8192;  // as in histogram.py

// The last bin whose left edge is not above `value`. A guess from the mean width is nearly always
// right where the bins are even, but the edges have the last word, as in NumPy.
__device__ inline int find_bin(double value, const double* edges, int bins, double guess) {
  int low = int(fmin(fmax(guess, 0.0), bins - 1.0));
  if (edges[low] <= value && value < edges[low + 1]) return low;
  low = 0;
  for (int high = bins; high - low > 1;) {
    int middle = (low + high) / 2;
    if (edges[middle] <= value) low = middle;
    else high = middle;
  }
  return low;
}

// An item counts if it lies within the edges, and from `least` to `most`: a double cannot tell a
// 64-bit integer that is just outside them from one that is just inside.
template <class T>
__global__ void __launch_bounds__(1024)
    histogram(const T* x, const double* edges, unsigned long long* counts, long long n, int bins,
              typename Exact<T>::type least, typename Exact<T>::type most) {
  __shared__ unsigned own[SHARED_BINS];
  int own_bins = bins <= SHARED_BINS ? bins : 0;
  for (int bin = threadIdx.x; bin < own_bins; bin += blockDim.x) own[bin] = 0;
  __syncthreads();

  double first = edges[0], last = edges[bins], scale = bins / (last - first);
  FOR_EACH_ITEM(i, n) {
    T item = x[i];
    double value = widen(item);
    typename Exact<T>::type exact;
    exactly(item, exact);
    if (!(first <= value && value <= last && least <= exact && exact <= most)) continue;
    int bin = find_bin(value, edges, bins, (value - first) * scale);
    if (own_bins) atomicAdd(&own[bin], 1u);
    else atomicAdd(&counts[bin], 1ull);
  }

  __syncthreads();  // every thread has counted
  for (int bin = threadIdx.x; bin < own_bins; bin += blockDim.x)
    if (own[bin]) atomicAdd(&counts[bin], (unsigned long long)own[bin]);
}
