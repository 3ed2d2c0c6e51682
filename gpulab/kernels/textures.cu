// Reading an image between its pixels. Pixel (row, column) has its centre at (column + 0.5,
// row + 0.5), as textures count. Each thread averages some samples along a diagonal, as a blur does.

constexpr float STEP = 0.75f;  // pixels from one sample to the next

// The texture unit finds the four pixels, handles the edges and blends, with 8-bit weights.
extern "C" __global__ void sample_texture(int n, int samples, cudaTextureObject_t image,
                                          const float* x, const float* y, float* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float sum = 0;
  for (int k = 0; k < samples; ++k) sum += tex2D<float>(image, x[i] + k * STEP, y[i] + k * STEP);
  out[i] = sum / samples;
}

// What tex2D does, in float32, with edges clamped. Rows are `pitch` floats apart.
__device__ float bilinear(const float* image, int width, int height, int pitch, float x, float y) {
  float u = fminf(fmaxf(x - 0.5f, 0), width - 1), v = fminf(fmaxf(y - 0.5f, 0), height - 1);
  int left = u, top = v;
  int right = min(left + 1, width - 1), bottom = min(top + 1, height - 1);
  float across = u - left, down = v - top;
  const float *upper = image + top * pitch, *lower = image + bottom * pitch;
  return (1 - down) * ((1 - across) * upper[left] + across * upper[right]) +
         down * ((1 - across) * lower[left] + across * lower[right]);
}

extern "C" __global__ void sample_by_hand(int n, int samples, const float* image, int width,
                                          int height, int pitch, const float* x, const float* y,
                                          float* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float sum = 0;
  for (int k = 0; k < samples; ++k)
    sum += bilinear(image, width, height, pitch, x[i] + k * STEP, y[i] + k * STEP);
  out[i] = sum / samples;
}
