// The pipeline's kernel: one item a thread, and as much arithmetic on it as is asked for.
extern "C" __global__ void busy(float* x, size_t n, int rounds) {
  size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
  if (i >= n) return;
  float value = x[i];
  for (int k = 0; k < rounds; ++k) value = value * 0.999f + 0.001f;
  x[i] = value;
}
