// Reading an image between its pixels. Pixel (row, column) has its centre at (column + 0.5,
// row + 0.5), as textures count.

// The texture unit finds the four pixels, handles the edges and blends, with 8-bit weights.
extern "C" __global__ void sample_texture(int n, cudaTextureObject_t image, const float* x,
                                          const float* y, float* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = tex2D<float>(image, x[i], y[i]);
}

// The same in float32, with edges clamped. Rows are `pitch` floats apart.
extern "C" __global__ void sample_by_hand(int n, const float* image, int width, int height,
                                          int pitch, const float* x, const float* y, float* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float u = fminf(fmaxf(x[i] - 0.5f, 0), width - 1), v = fminf(fmaxf(y[i] - 0.5f, 0), height - 1);
  int left = u, top = v;
  int right = min(left + 1, width - 1), bottom = min(top + 1, height - 1);
  float across = u - left, down = v - top;
  const float *upper = image + top * pitch, *lower = image + bottom * pitch;
  out[i] = (1 - down) * ((1 - across) * upper[left] + across * upper[right]) +
           down * ((1 - across) * lower[left] + across * lower[right]);
}
