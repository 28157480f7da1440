// Prints the multiply-adds a second of the core's integer step with everything in registers: one core's int8 peak.
#include <stdio.h>

#include "../nmt/engines/compiled/core/tile.h"

int main(void) {
    enum { SUMS = 12, ROUNDS = 400000 };  // enough sums to hide the step's latency
    uint32_t seed = (uint32_t)microseconds();
    int64_t best = INT64_MAX;
    for (int trial = 0; trial < 100; trial++) {
        Sums sums[SUMS], weights = repeat(&seed), inputs = weights;
        UNROLLED for (int i = 0; i < SUMS; i++) sums[i] = weights;
        int64_t start = microseconds();
        for (int round = 0; round < ROUNDS; round++) {
            UNROLLED for (int i = 0; i < SUMS; i++) {
#if defined(__x86_64__)  // so that the compiler cannot tell that every step is the same
                __asm__ volatile("" : "+v"(inputs), "+v"(sums[i]));
#else
                __asm__ volatile("" : "+w"(inputs), "+w"(sums[i]));
#endif
                sums[i] = step(sums[i], weights, inputs);
            }
        }
        best = min(best, microseconds() - start);
    }
    printf("%f\n", 4e6 * COLUMNS * SUMS * ROUNDS / (double)best);
}
