// The integer sums of a matmul, which are all that differs between instruction sets. All give the same integers.
//
// A weight is an unsigned byte with 128 added, and an input is a signed byte. In one step, each column's four weights
// meet a row's four inputs. A level gives:
//   Sums            the running sums of COLUMNS columns; a tile keeps TILE_ROWS × TILE_VECTORS of them in registers
//   UNROLLED_STEPS  how many steps the loop of a tile takes at once
//   SPARSE_STEPS    sparse.c is faster if a group has fewer nonzero steps than this; 0 where that was never measured
//   start_of        what undoes the 128, given the sums of a group's inputs in the first and second half of each step
//   repeat          four bytes for every column: a start, or the inputs of a step
//   load_weights    those of one step
//   step            the sums after one more step
//   add_scaled      total = before + scale × sums
//
// quantize.c sees to it that the sum of those halves over a group fits in 16 bits. So CPUs without an 8-bit
// dot product widen their sums once in 16 steps, not in each, which nearly doubles their speed.
#pragma once

#include "core.h"
#include "vectors.h"

INLINE uint32_t word_at(const void *bytes) {
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

#if defined(__AVX512VNNI__)

enum { COLUMNS = 16, TILE_ROWS = 6, TILE_VECTORS = 4, UNROLLED_STEPS = 4, SPARSE_STEPS = 0 };
typedef int32_t Sums __attribute__((vector_size(64)));  // As __m512i, gcc would keep each twice, and spill them.

INLINE uint32_t start_of(int first, int second) { return (uint32_t)(-128 * (first + second)); }
INLINE Sums repeat(const void *four) { return (Sums)_mm512_set1_epi32((int)word_at(four)); }
INLINE Sums load_weights(const uint8_t *weights) { return (Sums)_mm512_loadu_si512(weights); }
INLINE Sums step(Sums sums, Sums weights, Sums inputs) {
    return (Sums)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)weights, (__m512i)inputs);
}
INLINE void add_scaled(float *total, const float *before, Sums sums, float scale) {
    __m512 floats = _mm512_cvtepi32_ps((__m512i)sums);
    _mm512_storeu_ps(total, _mm512_fmadd_ps(floats, _mm512_set1_ps(scale), _mm512_loadu_ps(before)));
}

#elif defined(__ARM_FEATURE_DOTPROD)

enum { COLUMNS = 4, TILE_ROWS = 6, TILE_VECTORS = 4, UNROLLED_STEPS = 4, SPARSE_STEPS = 0 };
typedef int32x4_t Sums;

INLINE uint32_t start_of(int first, int second) { return 0; }  // The weights are made signed instead.
INLINE Sums repeat(const void *four) { return (Sums)vdupq_n_u32(word_at(four)); }
INLINE Sums load_weights(const uint8_t *weights) { return (Sums)veorq_u8(vld1q_u8(weights), vdupq_n_u8(128)); }
INLINE Sums step(Sums sums, Sums weights, Sums inputs) {
    return vdotq_s32(sums, (int8x16_t)weights, (int8x16_t)inputs);
}
INLINE void add_scaled(float *total, const float *before, Sums sums, float scale) {
    vst1q_f32(total, vfmaq_n_f32(vld1q_f32(before), vcvtq_f32_s32(sums), scale));
}

#else  // Each column has two sums of 16 bits. They may wrap around on the way, and still end right.

INLINE uint32_t start_of(int first, int second) { return (uint16_t)(-128 * first) | (uint32_t)(-128 * second) << 16; }

#if defined(__AVX2__)

enum { COLUMNS = 8, TILE_ROWS = 6, TILE_VECTORS = 2, UNROLLED_STEPS = 16, SPARSE_STEPS = 10 };
typedef uint16_t Sums __attribute__((vector_size(32)));  // As __m256i, gcc would copy each in every step.

INLINE Sums repeat(const void *four) { return (Sums)_mm256_broadcast_ss(four); }  // It takes no arithmetic unit.
INLINE Sums load_weights(const uint8_t *weights) { return (Sums)load(weights); }
INLINE Sums step(Sums sums, Sums weights, Sums inputs) {
    sums += (Sums)_mm256_maddubs_epi16((__m256i)weights, (__m256i)inputs);
    __asm__("" : "+x"(sums));  // Otherwise the compiler regroups these additions, and runs out of registers.
    return sums;
}
INLINE void add_scaled(float *total, const float *before, Sums sums, float scale) {
    __m256i both_halves = _mm256_madd_epi16((__m256i)sums, _mm256_set1_epi16(1));
    store(total, fused(_mm256_cvtepi32_ps(both_halves), all(scale), load(before)));
}

#else

enum { COLUMNS = 4, TILE_ROWS = 2, TILE_VECTORS = 4, UNROLLED_STEPS = 4, SPARSE_STEPS = 10 };
typedef uint16_t Sums __attribute__((vector_size(16)));
typedef int16_t Signed __attribute__((vector_size(16)));
typedef uint32_t Quad __attribute__((vector_size(16)));

INLINE Sums repeat(const void *four) { return (Sums)((Quad){0} + word_at(four)); }
INLINE Sums load_weights(const uint8_t *weights) {
    Sums loaded;
    memcpy(&loaded, weights, sizeof loaded);
    return loaded;
}
INLINE Sums step(Sums sums, Sums weights, Sums inputs) {
    return sums + (weights & 255) * (Sums)((Signed)(inputs << 8) >> 8) + (weights >> 8) * (Sums)((Signed)inputs >> 8);
}
INLINE void add_scaled(float *total, const float *before, Sums sums, float scale) {
    UNROLLED for (int i = 0; i < COLUMNS; i++)
        total[i] = before[i] + (((Signed)sums)[2 * i] + ((Signed)sums)[2 * i + 1]) * scale;
}

#endif
#endif

enum { STEPS = GROUP / 4, STRIP = 16 };
enum { BLOCK = GROUP * PANEL };  // One group of one panel has this many bytes.

// Returns where a column's four weights for one step lie within a group of a panel, which is laid out as
// [strips, steps, columns of a strip, 4].
INLINE int64_t offset_of(int64_t column, int64_t step) {
    return 4 * ((column / STRIP * STEPS + step) * STRIP + column % STRIP);
}
