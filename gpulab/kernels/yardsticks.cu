// Kernels that each keep one part of a GPU busy, so that calibration can time that part.
// They take the same arguments, and write what they compute so that the compiler must keep it.

__device__ size_t thread_index() { return blockIdx.x * (size_t)blockDim.x + threadIdx.x; }

#define YARDSTICK(name) extern "C" __global__ void name(float* x, int rounds)

YARDSTICK(nothing) {}

// Sixteen bytes a thread: enough requests in flight to fill the memory bus.
YARDSTICK(wide_trip) {
  float4* item = reinterpret_cast<float4*>(x) + thread_index();
  float4 v = *item;
  *item = make_float4(v.y, v.z, v.w, v.x);
}

// Four bytes a thread: each block spends its life waiting for one answer from memory.
YARDSTICK(narrow_trip) { x[thread_index()] *= 0.5f; }

YARDSTICK(float32_chain) {
  float v = x[thread_index()];
  for (int k = 0; k < rounds; ++k) v = v * 0.75f + 0.5f;
  x[thread_index()] = v;
}

YARDSTICK(float64_chain) {
  double v = x[thread_index()];
  for (int k = 0; k < rounds; ++k) v = v * 0.75 + 0.5;
  x[thread_index()] = v;
}

YARDSTICK(integer_chain) {
  unsigned v = __float_as_uint(x[thread_index()]);
  for (int k = 0; k < rounds; ++k) v = v * v + 12345u;
  x[thread_index()] = v & 1;
}

// Four special operations a round.
YARDSTICK(special_chain) {
  float v = x[thread_index()];
  for (int k = 0; k < rounds; k += 4) v = 2.0f / sqrtf(expf(sinf(v)));
  x[thread_index()] = v;
}

// Each lane reads and writes a sector of its own, in 1 MiB that stays in the L2 cache.
YARDSTICK(scattered_sectors) {
  unsigned at = thread_index() * 40;
  float sum = 0;
  for (int k = 0; k < rounds; k += 2, at += 2056) {
    sum += __ldcg(x + at % (1 << 17));
    x[(1 << 17) + at % (1 << 17)] = sum;
  }
}

// All 32 lanes ask one bank, so each read is 32 wavefronts.
YARDSTICK(one_bank) {
  __shared__ volatile float tile[1024];
  for (int k = threadIdx.x; k < 1024; k += blockDim.x) tile[k] = 0;
  __syncthreads();
  float sum = 0;
  for (int k = 0; k < rounds; k += 32) sum += tile[threadIdx.x % 32 * 32];
  x[thread_index()] = sum;
}

__constant__ float yardstick_table[256];

// Each lane asks for another address, so each read is served 32 times.
YARDSTICK(scattered_constants) {
  float sum = 0;
  for (int k = 0; k < rounds / 32; ++k) sum += yardstick_table[(threadIdx.x + k) % 256];
  x[thread_index()] = sum;
}
