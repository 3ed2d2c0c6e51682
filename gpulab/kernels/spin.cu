// Keeps the GPU busy, and does nothing, for a number of clock cycles.

extern "C" __global__ void spin(long long cycles) {
  long long start = clock64();
  while (clock64() - start < cycles) {
  }
}
