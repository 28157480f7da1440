// These work on eight floats at a time, on any CPU. The compiler may not fuse or reorder arithmetic here, so a row's
// result never depends on which loop, tile or thread it went through.
#pragma once

#include <math.h>
#include <stdint.h>
#include <string.h>

#if defined(__AVX2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define INLINE static inline __attribute__((always_inline))
#if defined(__clang__)  // Given a count, clang would unroll a loop too early, and keep its sums in memory.
#define UNROLLED _Pragma("clang loop unroll(full)")
#else
#define UNROLLED _Pragma("GCC unroll 16")
#endif

enum { LANES = 8 };
typedef float Floats __attribute__((vector_size(32)));
typedef uint32_t Words __attribute__((vector_size(32)));
typedef int32_t Ints __attribute__((vector_size(32)));

INLINE Floats all(float x) { return (Floats){x, x, x, x, x, x, x, x}; }
INLINE void store(void *to, Floats x) { memcpy(to, &x, sizeof x); }
INLINE Floats load(const void *from) {
    Floats x;
    memcpy(&x, from, sizeof x);
    return x;
}

INLINE Floats where(Ints mask, Floats a, Floats b) { return (Floats)((mask & (Ints)a) | (~mask & (Ints)b)); }
INLINE Floats magnitude(Floats x) { return (Floats)((Words)x & 0x7fffffff); }

// fused is a × b + c. greater is b if that is NaN, so a broken model cannot pass for a sound one.
// lanes_above has a bit for each lane.
#if defined(__AVX2__)
INLINE Floats fused(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
INLINE Floats greater(Floats a, Floats b) { return _mm256_max_ps(a, b); }
INLINE uint64_t lanes_above(Floats x, float threshold) { return (uint32_t)_mm256_movemask_ps((Floats)(x > threshold)); }
#elif defined(__aarch64__)
typedef union {
    Floats whole;
    float32x4_t half[2];
} Halves;

INLINE Floats fused(Floats a, Floats b, Floats c) {
    Halves x = {a}, y = {b}, sum = {c};
    UNROLLED for (int i = 0; i < 2; i++) sum.half[i] = vfmaq_f32(sum.half[i], x.half[i], y.half[i]);
    return sum.whole;
}
INLINE Floats greater(Floats a, Floats b) {
    Halves x = {a}, y = {b};
    UNROLLED for (int i = 0; i < 2; i++) x.half[i] = vmaxq_f32(x.half[i], y.half[i]);
    return x.whole;
}
INLINE uint64_t lanes_above(Floats x, float threshold) {
    Halves y = {x};
    uint32x4_t low = vcgtq_f32(y.half[0], vdupq_n_f32(threshold)), high = vcgtq_f32(y.half[1], vdupq_n_f32(threshold));
    return vaddvq_u32((low & (uint32x4_t){1, 2, 4, 8}) | (high & (uint32x4_t){16, 32, 64, 128}));
}
#else
INLINE Floats fused(Floats a, Floats b, Floats c) { return a * b + c; }
INLINE Floats greater(Floats a, Floats b) { return where(a > b, a, b); }
INLINE uint64_t lanes_above(Floats x, float threshold) {
    uint64_t bits = 0;
    UNROLLED for (int i = 0; i < LANES; i++) bits |= (uint64_t)(x[i] > threshold) << i;
    return bits;
}
#endif

// Each lane takes the value of the lane `by` away.
INLINE Floats swapped(Floats x, int by) {
    return (Floats){x[0 ^ by], x[1 ^ by], x[2 ^ by], x[3 ^ by], x[4 ^ by], x[5 ^ by], x[6 ^ by], x[7 ^ by]};
}

// Each lane takes the sum of the lanes that are a multiple of `period` away.
INLINE Floats folded(Floats x, int64_t period) {
    if (period <= 4) x += swapped(x, 4);
    if (period <= 2) x += swapped(x, 2);
    if (period <= 1) x += swapped(x, 1);
    return x;
}

INLINE float sum_of(Floats x) { return folded(x, 1)[0]; }
INLINE float greatest_of(Floats x) {
    x = greater(x, swapped(x, 4));
    x = greater(x, swapped(x, 2));
    return greater(x, swapped(x, 1))[0];
}

// Adding this rounds a small float to a whole number, which then stands in its low bits.
#define ROUNDER 12582912.0f
#define LN2 0.69314718f

// Returns e^x for x up to 80, within 4 parts in a million. Below `floor` it gives e^floor, which keeps what is computed
// from it clear of denormal numbers, and so quick.
INLINE Floats exponential(Floats x, float floor) {
    x = greater(all(floor), x);
    Floats whole = fused(x, all(1 / LN2), all(ROUNDER));
    Floats rest = fused(whole - ROUNDER, all(-LN2), x);
    Floats power = fused(rest, all(0.041513847f), all(0.16787473f));
    power = fused(power, rest, all(0.50003014f));
    power = fused(power, rest, all(0.99996684f));
    power = fused(power, rest, all(1));
    return power * (Floats)(((Words)whole + 127) << 23);
}

INLINE Floats times_sigmoid(Floats x, Floats of) { return x / (1 + exponential(-greater(all(-40), of), -40)); }

// Returns ln x for x > 0, by the series of artanh on the mantissa.
INLINE Floats logarithm(Floats x) {
    Floats exponent = __builtin_convertvector(((Ints)x >> 23) - 127, Floats);
    Floats mantissa = (Floats)(((Words)x & 0x007fffff) | 0x3f800000);
    Floats s = (mantissa - 1) / (mantissa + 1), series = all(2.0f / 9);
    UNROLLED for (int n = 7; n > 0; n -= 2) series = fused(series, s * s, all(2.0f / n));
    return fused(series, s, exponent * LN2) + (x - x);  // The last term keeps a NaN.
}
