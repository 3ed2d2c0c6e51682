// SAXPY with every lever as a template argument, so that any mixture can be timed.
// The arrays start on a 16-byte boundary. For views that do not, see saxpy.cu.

// The compiler moves an aligned struct in one instruction: Floats<4> is a float4.
template <int WIDTH>
struct alignas(WIDTH * sizeof(float)) Floats {
  float item[WIDTH];
};

// Each thread makes LOADS loads of WIDTH floats: side by side, or a block's width apart if STRIDED.
// Without GUARD, the arrays must be padded to a whole number of blocks. `out` may be `y`.
template <int WIDTH, int LOADS, bool STRIDED, bool GUARD>
__global__ void levers(long long n, float a, const float* x, const float* y, float* out) {
  using Vector = Floats<WIDTH>;
  long long block_start = blockIdx.x * (long long)blockDim.x * LOADS;
  long long first = block_start + (STRIDED ? threadIdx.x : threadIdx.x * LOADS);  // in vectors
  long long step = STRIDED ? blockDim.x : 1;

  if (GUARD && (first + (LOADS - 1) * step + 1) * WIDTH > n) {  // the ragged end, item by item
#pragma unroll 1  // or this rare path would set the registers of every thread
    for (int k = 0; k < LOADS * WIDTH; ++k) {
      long long i = (first + k / WIDTH * step) * WIDTH + k % WIDTH;
      if (i < n) out[i] = a * x[i] + y[i];
    }
    return;
  }

  // All loads come before any store, so that they are in flight together.
  Vector u[LOADS], v[LOADS];
#pragma unroll
  for (int k = 0; k < LOADS; ++k) {
    u[k] = ((const Vector*)x)[first + k * step];
    v[k] = ((const Vector*)y)[first + k * step];
  }
#pragma unroll
  for (int k = 0; k < LOADS; ++k) {
    for (int j = 0; j < WIDTH; ++j) v[k].item[j] += a * u[k].item[j];
    ((Vector*)out)[first + k * step] = v[k];
  }
}
