// From the bytes in a file to the items that an op wants.
#include "items.cuh"

__device__ inline unsigned char reversed(unsigned char x) { return x; }
__device__ inline unsigned short reversed(unsigned short x) { return x << 8 | x >> 8; }
__device__ inline unsigned reversed(unsigned x) { return __byte_perm(x, 0, 0x0123); }
__device__ inline unsigned long long reversed(unsigned long long x) {
  return (unsigned long long)reversed(unsigned(x)) << 32 | reversed(unsigned(x >> 32));
}

// Words are integers: a float with its bytes backwards may be a NaN or a subnormal, which float
// instructions would not leave as they found it.
template <class Word> __global__ void swap_bytes(Word* x, long long n) {
  FOR_EACH_ITEM(i, n) x[i] = reversed(x[i]);
}

// Takes `width` bytes from every `stride`, and sets them `pad` bytes into a zeroed item of `size`.
// That picks one channel of several, and widens 24-bit samples to 32.
__global__ void unpack(const unsigned char* x, unsigned char* out, long long n, long long stride,
                       long long first, int width, int size, int pad) {
  FOR_EACH_ITEM(i, n) {
    for (int byte = 0; byte < size; ++byte) {
      bool stored = pad <= byte && byte < pad + width;
      out[i * size + byte] = stored ? x[i * stride + first + byte - pad] : 0;
    }
  }
}

// FITS stores a physical value as (value - zero) / scale, and a missing one as `blank`.
template <class In, class Out>
__global__ void rescale(const In* x, Out* out, long long n, double scale, double zero, In blank,
                        int has_blank) {
  FOR_EACH_ITEM(i, n) {
    double value = plus(times(widen(x[i]), scale), zero);
    narrow(has_blank && x[i] == blank ? __longlong_as_double(0x7ff8LL << 48) : value, out[i]);
  }
}

// A radio stores each sample as two integers, I then Q. One pair is taken of every `stride`.
template <class Word, class In, class Out>
__global__ void join_iq(const Word* x, Out* out, long long n, long long stride, long long channel,
                        int swap, double scale, double zero) {
  auto value = [=](Word word) {
    return plus(times(widen(In(swap ? reversed(word) : word)), scale), zero);
  };
  FOR_EACH_ITEM(i, n) {
    const Word* pair = x + 2 * (i * stride + channel);
    Out sample;
    narrow(value(pair[0]), sample.re);
    narrow(value(pair[1]), sample.im);
    out[i] = sample;
  }
}

// FITS has no unsigned integers: it stores them shifted by half their range. The sum wraps.
template <class Word> __global__ void shift(Word* x, long long n, Word zero) {
  FOR_EACH_ITEM(i, n) x[i] += zero;
}

template <class In, class Out> __device__ void assign(In x, Out& out) { narrow(widen(x), out); }
template <class In, class T> __device__ void assign(In x, Complex<T>& out) {
  narrow(real_part(x), out.re);
  narrow(imaginary_part(x), out.im);
}

template <class In, class Out> __global__ void convert(const In* x, Out* out, long long n) {
  FOR_EACH_ITEM(i, n) assign(x[i], out[i]);
}
