// The item types that the engine handles, and arithmetic that rounds as NumPy's does.
//
// CuPy compiles with flush-to-zero, and the compiler fuses a multiply into an add. Either would
// change a result's last bit, so single-precision steps are spelt in PTX, which escapes both.

struct Bool { unsigned char byte; };
struct Half { unsigned short bits; };
template <class T> struct alignas(2 * sizeof(T)) Complex { T re, im; };

// Each thread starts at its own index and steps by the whole grid, so any grid covers any n.
#define FOR_EACH_ITEM(i, n)                                                   \
  for (long long i = blockIdx.x * (long long)blockDim.x + threadIdx.x; i < (n); \
       i += gridDim.x * (long long)blockDim.x)

// widen: a real item as a double.
template <class T> __device__ double widen(T x) { return x; }
__device__ inline double widen(Bool x) { return x.byte != 0; }
__device__ inline double widen(float x) {
  double wide;
  asm("cvt.f64.f32 %0, %1;" : "=d"(wide) : "f"(x));
  return wide;
}
__device__ inline double widen(Half x) {
  double wide;
  asm("cvt.f64.f16 %0, %1;" : "=d"(wide) : "h"(x.bits));
  return wide;
}

template <class T> __device__ double real_part(T x) { return widen(x); }
template <class T> __device__ double real_part(Complex<T> x) { return widen(x.re); }
template <class T> __device__ double imaginary_part(T) { return 0; }
template <class T> __device__ double imaginary_part(Complex<T> x) { return widen(x.im); }

// Integers are compared as integers: a double cannot tell 2^53 from 2^53 + 1.
template <class T> struct Exact { using type = long long; };
template <> struct Exact<unsigned long long> { using type = unsigned long long; };
template <> struct Exact<Half> { using type = double; };
template <> struct Exact<float> { using type = double; };
template <> struct Exact<double> { using type = double; };
template <class T> struct Exact<Complex<T>> { using type = double; };

template <class T> __device__ void exactly(T x, double& out) { out = real_part(x); }
template <class T, class Integer> __device__ void exactly(T x, Integer& out) { out = x; }
__device__ inline void exactly(Bool x, long long& out) { out = x.byte != 0; }

// narrow: round a double into an item.
__device__ inline void narrow(double x, double& out) { out = x; }
__device__ inline void narrow(double x, float& out) {
  asm("cvt.rn.f32.f64 %0, %1;" : "=f"(out) : "d"(x));
}
__device__ inline void narrow(double x, Half& out) {
  asm("cvt.rn.f16.f64 %0, %1;" : "=h"(out.bits) : "d"(x));
}

// times and plus: one rounding each.
__device__ inline double times(double a, double b) { return __dmul_rn(a, b); }
__device__ inline double plus(double a, double b) { return __dadd_rn(a, b); }
__device__ inline float times(float a, float b) {
  asm("mul.rn.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
__device__ inline float plus(float a, float b) {
  asm("add.rn.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
__device__ inline Half times(Half a, Half b) {
  asm("mul.rn.f16 %0, %0, %1;" : "+h"(a.bits) : "h"(b.bits));
  return a;
}
__device__ inline Half plus(Half a, Half b) {
  asm("add.rn.f16 %0, %0, %1;" : "+h"(a.bits) : "h"(b.bits));
  return a;
}
template <class T> __device__ Complex<T> plus(Complex<T> a, Complex<T> b) {
  return {plus(a.re, b.re), plus(a.im, b.im)};
}
template <class T> __device__ Complex<T> times(Complex<T> a, Complex<T> b) {
  return {plus(times(a.re, b.re), times(times(a.im, b.im), T(-1))),
          plus(times(a.re, b.im), times(a.im, b.re))};
}
