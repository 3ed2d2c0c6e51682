// Scale and add, in place.
#include "items.cuh"

template <class T> __global__ void axpb(T* x, long long n, T a, T b) {
  FOR_EACH_ITEM(i, n) x[i] = plus(times(a, x[i]), b);
}

template <class T> __global__ void saxpy(const T* x, T* y, long long n, T a) {
  FOR_EACH_ITEM(i, n) y[i] = plus(times(a, x[i]), y[i]);
}

__global__ void clear(unsigned* x, long long n) {
  FOR_EACH_ITEM(i, n) x[i] = 0;
}
