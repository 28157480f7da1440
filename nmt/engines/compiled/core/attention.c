// Computes attention for one query at a time, with the heads side by side in the lanes of a vector.
//
// As many heads as divide both their number and 8 form a group, and lane i belongs to the group's head i mod that many.
// packing.py orders the projections' outputs so, and architecture.py scales the queries. Scores, softmax and weighted
// sums are then all plain arithmetic on vectors, whatever the sentence's length.
#include "core.h"
#include "vectors.h"

enum { AT_ONCE = 4 };  // One pass of a loop takes this many keys, or words of a value.

// Keys and values are kept as bfloat16, two vectors in one.
INLINE Floats earlier(Words pair) { return (Floats)(pair << 16); }
INLINE Floats later(Words pair) { return (Floats)(pair & 0xffff0000); }
INLINE Words rounded(Floats x) { return ((Words)x + 0x8000) & 0xffff0000; }

void store_kv(const Operation *op, Workload *batch) {
    const CacheView *view = &batch->views[op->view];
    for (int64_t row = batch->start; row < batch->end; row++) {
        const float *in = row_of(batch, op->read, row) + op->skip;
        int64_t own_slot = view->slots[view->first[row] + batch->positions[row]];
        uint32_t *slot = layer_of(&batch->cache, op) + own_slot * batch->cache.stride;
        for (int64_t at = 0; at < op->inputs; at += 2 * LANES)
            store(slot + at / 2, (Floats)(rounded(load(in + at)) >> 16 | rounded(load(in + at + LANES))));
    }
}

// While one sentence is worked on, the slots that the next one sees are fetched from memory, a few lines at a time.
typedef struct {
    const uint32_t *layer;
    int64_t stride, words;  // Of each slot, `words` are in use.
    const int64_t *slots;
    int64_t count, at;  // `count` slots are left, and the first of them has been fetched up to `at`.
} Prefetcher;

INLINE void prefetch(Prefetcher *ahead) {
    if (!ahead->count) return;
    const char *start = (const char *)(ahead->layer + *ahead->slots * ahead->stride + ahead->at);
    __builtin_prefetch(start, 0, 2);
    __builtin_prefetch(start + LINE, 0, 2);
    ahead->at += 2 * LINE / 4;
    if (ahead->at >= ahead->words) {
        ahead->slots++;
        ahead->count--;
        ahead->at = 0;
    }
}

// This is what one group of heads sees from one row.
typedef struct {
    const uint32_t *keys, *values;  // These are those of slot 0.
    int64_t stride, key_width, value_width;
    const int64_t *slots;
    int64_t count;
} Seen;

INLINE void score(const Seen *seen, const float *query, int64_t group_size, float *scores, Prefetcher *ahead) {
    for (int64_t first = 0; first < seen->count; first += AT_ONCE) {
        const uint32_t *keys[AT_ONCE];
        Floats sums[AT_ONCE][2] = {0};
        UNROLLED for (int i = 0; i < AT_ONCE; i++)
            keys[i] = seen->keys + seen->slots[min(first + i, seen->count - 1)] * seen->stride;
        for (int64_t at = 0; at < seen->key_width; at += 2 * LANES) {
            if (at % GROUP == 0) prefetch(ahead);
            UNROLLED for (int i = 0; i < AT_ONCE; i++) {
                Words pair = (Words)load(keys[i] + at / 2);
                sums[i][0] = fused(earlier(pair), load(query + at), sums[i][0]);
                sums[i][1] = fused(later(pair), load(query + at + LANES), sums[i][1]);
            }
        }
        UNROLLED for (int i = 0; i < AT_ONCE; i++)
            store(scores + (first + i) * LANES, folded(sums[i][0] + sums[i][1], group_size));
    }
}

// Turns scores into unnormalised weights, and returns the factor that normalises them.
INLINE Floats softmax(float *scores, int64_t count) {
    Floats greatest = load(scores), sum = all(0);
    for (int64_t j = 1; j < count; j++) greatest = greater(greatest, load(scores + j * LANES));
    for (int64_t j = 0; j < count; j++) {
        Floats weight = exponential(load(scores + j * LANES) - greatest, -30);
        store(scores + j * LANES, weight);
        sum += weight;
    }
    return 1 / sum;
}

INLINE void weigh(const Seen *seen, const float *weights, Floats factor, float *out, Prefetcher *ahead) {
    for (int64_t at = 0; at < seen->value_width; at += 2 * AT_ONCE * LANES) {
        Floats sums[AT_ONCE][2] = {0};
        for (int64_t j = 0; j < seen->count; j++) {
            if (j % AT_ONCE == 0) prefetch(ahead);
            const uint32_t *value = seen->values + seen->slots[j] * seen->stride + at / 2;
            UNROLLED for (int i = 0; i < AT_ONCE; i++) {
                Words pair = (Words)load(value + i * LANES);
                sums[i][0] = fused(earlier(pair), load(weights + j * LANES), sums[i][0]);
                sums[i][1] = fused(later(pair), load(weights + j * LANES), sums[i][1]);
            }
        }
        UNROLLED for (int i = 0; i < 2 * AT_ONCE; i++) store(out + at + i * LANES, sums[i / 2][i % 2] * factor);
    }
}

// A sentence's beams see nearly the same slots, so those of its first row stand for them all.
INLINE Prefetcher for_next_sentence(const Operation *op, const Workload *batch, int64_t row) {
    const CacheView *view = &batch->views[op->view];
    int64_t next = row, words = (op->inputs + op->outputs) / 2;
    while (next < batch->end && batch->sentences[next] == batch->sentences[row]) next++;
    if (next == batch->end) return (Prefetcher){0};
    const int64_t *slots = view->slots + view->first[next];
    return (Prefetcher){layer_of(&batch->cache, op), batch->cache.stride, words, slots, view->count[next]};
}

void attend(const Operation *op, Workload *batch) {
    const Cache *cache = &batch->cache;
    const CacheView *view = &batch->views[op->view];
    const int64_t group_size = min(op->heads & -op->heads, LANES), groups = op->heads / group_size;
    float *scores = batch->scratch;
    Seen seen = {.stride = cache->stride, .key_width = op->inputs / groups, .value_width = op->outputs / groups};
    Prefetcher ahead = {0};
    for (int64_t row = batch->start; row < batch->end; row++) {
        if (row == batch->start || batch->sentences[row] != batch->sentences[row - 1])
            ahead = for_next_sentence(op, batch, row);
        seen.slots = view->slots + view->first[row];
        seen.count = view->count[row];
        for (int64_t group = 0; group < groups; group++) {
            seen.keys = layer_of(cache, op) + group * seen.key_width / 2;
            seen.values = layer_of(cache, op) + (op->inputs + group * seen.value_width) / 2;
            score(&seen, row_of(batch, op->read, row) + group * seen.key_width, group_size, scores, &ahead);

            for (int64_t j = 0; op->table && j < seen.count; j++) {  // [2 × reach + 1 distances, groups, lanes]
                int64_t distance = min(-min(batch->positions[row] - j, op->reach), op->reach);
                const float *bias = op->table + ((distance + op->reach) * groups + group) * LANES;
                store(scores + j * LANES, load(scores + j * LANES) + load(bias));
            }
            Floats factor = softmax(scores, seen.count);
            weigh(&seen, scores, factor, row_of(batch, op->out, row) + group * seen.value_width, &ahead);

            int64_t recorded = ((op->layer * batch->rows + row) * groups + group) * view->longest;
            for (int64_t j = 0; view->record && j < seen.count; j++)
                store(view->record + (recorded + j) * LANES, load(scores + j * LANES) * factor);
        }
    }
}
