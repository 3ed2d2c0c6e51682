// What comes before an FFT of overlapping segments, and what comes after it in Welch's method.
#include "items.cuh"

template <class In, class Out> __device__ void weigh(In x, double weight, Out& out) {
  narrow(widen(x) * weight, out);
}
template <class In, class T> __device__ void weigh(In x, double weight, Complex<T>& out) {
  narrow(real_part(x) * weight, out.re);
  narrow(imaginary_part(x) * weight, out.im);
}

// Gives cuFFT a row of `length` for each segment and channel: converted, multiplied by the window,
// and filled out with zeros where `x` has ended. In `x` the channels take turns.
template <class In, class Out>
__global__ void cut_segments(const In* x, const double* window, Out* rows, long long n,
                             long long items, long long length, long long hop, long long channels) {
  FOR_EACH_ITEM(i, n) {
    long long row = i / length, sample = i - row * length;
    long long segment = row / channels, channel = row - segment * channels;
    long long from = (segment * hop + sample) * channels + channel;
    Out value = {};
    if (from < items) weigh(x[from], window[sample], value);
    rows[i] = value;
  }
}

// Adds the squared magnitudes of each column of `spectra` to `sums`. Each thread walks down one
// column, so a warp reads neighbours. It has a sum of its own: atomics would round differently from
// run to run.
template <class T>
__global__ void add_power(const Complex<T>* spectra, double* sums, long long n, long long segments,
                          long long columns) {
  FOR_EACH_ITEM(i, n) {
    double power = 0;
#pragma unroll 4
    for (long long at = i; at < segments * columns; at += n) {
      Complex<T> z = spectra[at];
      power += widen(z.re) * widen(z.re) + widen(z.im) * widen(z.im);
    }
    sums[i] += power;
  }
}
