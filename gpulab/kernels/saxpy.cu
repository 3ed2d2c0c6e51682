// SAXPY, y = a * x + y, with loads wider than Numba can ask for. The other rungs are in saxpy.py.
// Indices are 64 bits wide, since an int runs out at 2^31 items.

__device__ long long thread_index() {
  return blockIdx.x * (long long)blockDim.x + threadIdx.x;
}

// How many floats `p` lies past a boundary of `width` floats. A wide load off a boundary faults.
__device__ int misalignment(const float* p, int width) {
  return (size_t)p / sizeof(float) % width;
}

// A view of x need not line up with y. Its floats are then fetched one by one.
__device__ float2 load2(const float* p) {
  return misalignment(p, 2) ? make_float2(p[0], p[1]) : *(const float2*)p;
}

__device__ float4 load4(const float* p) {
  return misalignment(p, 4) ? make_float4(p[0], p[1], p[2], p[3]) : *(const float4*)p;
}

// The few items at either end that do not fill a vector.
__device__ void ragged_end(long long first, int width, long long n, float a, const float* x,
                           float* y) {
#pragma unroll 1  // rare, so keep it small
  for (long long i = max(first, 0LL); i < min(first + width, n); ++i) y[i] = a * x[i] + y[i];
}

extern "C" __global__ void one_item(long long n, float a, const float* x, float* y) {
  long long i = thread_index();
  if (i < n) y[i] = a * x[i] + y[i];
}

extern "C" __global__ void with_float2(long long n, float a, const float* x, float* y) {
  long long i = 2 * thread_index() - misalignment(y, 2);  // so that y + i is on a boundary
  if (i < 0 || i + 2 > n) return ragged_end(i, 2, n, a, x, y);
  float2 u = load2(x + i), v = *(float2*)(y + i);
  *(float2*)(y + i) = make_float2(a * u.x + v.x, a * u.y + v.y);
}

extern "C" __global__ void with_float4(long long n, float a, const float* x, float* y) {
  long long i = 4 * thread_index() - misalignment(y, 4);  // so that y + i is on a boundary
  if (i < 0 || i + 4 > n) return ragged_end(i, 4, n, a, x, y);
  float4 u = load4(x + i), v = *(float4*)(y + i);
  *(float4*)(y + i) = make_float4(a * u.x + v.x, a * u.y + v.y, a * u.z + v.z, a * u.w + v.w);
}
