// Lets the VNNI level run on AVX2, through SIMDe's account of its instructions.
#include <immintrin.h>
#define SIMDE_X86_AVX512F_ENABLE_NATIVE_ALIASES
#define SIMDE_X86_AVX512VNNI_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512/dpbusd.h>
#include <simde/x86/avx512/fmadd.h>
#include <simde/x86/avx512/loadu.h>
#include <simde/x86/avx512/set1.h>
#include <simde/x86/avx512/storeu.h>

#undef _mm512_cvtepi32_ps  // which older versions lack
#define _mm512_cvtepi32_ps(x) __builtin_convertvector((int32_t __attribute__((vector_size(64))))(x), __m512)
#define __AVX512VNNI__ 1
