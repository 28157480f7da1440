// Runs the loop over operations, and finds out which instruction set this CPU has.
#include "core.h"

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

enum { SLICE = 50000 };  // nmt_run returns to Python after this many microseconds.

static void (*const OPERATIONS[])(const Operation *, Workload *) = {
    [EMBED] = embed, [NORM] = norm,       [MATMUL] = matmul, [STORE_KV] = store_kv, [ATTEND] = attend,
    [MIX] = mix,     [ADVANCE] = advance, [PICK] = pick,     [RECUR] = recur,
};

// The blocks are nearly equal, and end with a sentence.
static int64_t end_of_block(const Workload *batch) {
    int64_t left = batch->rows - batch->start, end = batch->start + divide_up(left, divide_up(left, batch->block));
    while (end < batch->rows && batch->sentences[end] == batch->sentences[end - 1]) end++;
    return end;
}

// Returns whether it has finished. If not, Python can answer Ctrl-C, and calls again.
int64_t nmt_run(const Operation *operations, int64_t count, Workload *batch) {
    int64_t deadline = microseconds() + SLICE;
    for (; batch->start < batch->rows; batch->start = batch->end, batch->operation = 0) {
        batch->end = end_of_block(batch);
        while (batch->operation < count) {
            const Operation *op = &operations[batch->operation++];
            OPERATIONS[op->kind](op, batch);
            if (microseconds() > deadline) return 0;
        }
    }
    return 1;
}

// Returns the index of the best level that runs here, in this architecture's list in levels.py.
// Python calls this in the portable build.
int64_t nmt_level(void) {
#if defined(__x86_64__)
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return 0;
    int vnni = __builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512bw");
    return vnni && __builtin_cpu_supports("avx512vl") ? 2 : 1;
#elif defined(__aarch64__) && defined(__linux__)
    return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#elif defined(__aarch64__) && defined(__APPLE__)
    return 1;
#else
    return 0;
#endif
}
