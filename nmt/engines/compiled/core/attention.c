// Computes attention with the heads side by side in the lanes of a vector.
//
// As many heads as divide both their number and 8 form a group, and lane i belongs to the group's head i mod that many.
// packing.py orders the projections' outputs so, and architecture.py scales the queries. Scores, softmax and weighted
// sums are then all plain arithmetic on vectors, whatever the sentence's length.
#include "core.h"
#include "vectors.h"

// Up to this many rows that see the same slots are computed together. Each still gets the bits that it would alone.
enum { MAX_QUERIES = 4 };
enum { SUMS = 8 };  // A loop keeps this many sums going, which hides the latency of adding to one.

// Keys and values are kept as bfloat16, two vectors in one.
INLINE Floats earlier(Words pair) { return (Floats)(pair << 16); }
INLINE Floats later(Words pair) { return (Floats)(pair & 0xffff0000); }
INLINE Words rounded(Floats x) { return ((Words)x + 0x8000) & 0xffff0000; }

INLINE uint32_t *layer_of(const Cache *cache, const Operation *op) {
    return cache->words + op->layer * cache->layer_stride;
}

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

// While some rows are worked on, the slots that the next row sees are fetched from memory, a few lines at a time.
typedef struct {
    const uint32_t *layer;
    int64_t stride, words;  // Of each slot, `words` are in use.
    const int64_t *slots;
    int64_t count, at;  // `count` slots are left, and the first of them has been fetched up to `at`.
} Prefetcher;

INLINE void prefetch(Prefetcher *ahead, const int lines) {
    if (!ahead->count) return;
    const char *start = (const char *)(ahead->layer + *ahead->slots * ahead->stride + ahead->at);
    UNROLLED for (int line = 0; line < lines; line++) __builtin_prefetch(start + line * LINE, 0, 2);
    ahead->at += lines * LINE / 4;
    if (ahead->at >= ahead->words) {
        ahead->slots++;
        ahead->count--;
        ahead->at = 0;
    }
}

// This is one group of heads, for a few rows.
typedef struct {
    const float *queries[MAX_QUERIES];
    float *scores[MAX_QUERIES], *out[MAX_QUERIES];
    const uint32_t *keys, *values;  // These are those of slot 0.
    int64_t stride, key_width, value_width, group_size;
    const int64_t *slots;
    int64_t count;
} Heads;

// Computes Q Kᵀ. The last pass repeats the last key, and so may write a few scores too many.
INLINE void score(const int queries, const Heads *heads, Prefetcher *ahead) {
    const int at_once = SUMS / queries / 2;  // These are keys. Each has one sum for either half of its pairs.
    for (int64_t first = 0; first < heads->count; first += at_once) {
        const uint32_t *keys[SUMS / 2];
        Floats sums[MAX_QUERIES][SUMS / 2][2] = {0};
        UNROLLED for (int k = 0; k < at_once; k++)
            keys[k] = heads->keys + heads->slots[min(first + k, heads->count - 1)] * heads->stride;
        for (int64_t at = 0; at < heads->key_width; at += 2 * LANES) {
            prefetch(ahead, at_once);
            UNROLLED for (int k = 0; k < at_once; k++) {
                Words pair = (Words)load(keys[k] + at / 2);
                UNROLLED for (int q = 0; q < queries; q++) {
                    sums[q][k][0] = fused(earlier(pair), load(heads->queries[q] + at), sums[q][k][0]);
                    sums[q][k][1] = fused(later(pair), load(heads->queries[q] + at + LANES), sums[q][k][1]);
                }
            }
        }
        UNROLLED for (int q = 0; q < queries; q++)
            UNROLLED for (int k = 0; k < at_once; k++)
                store(heads->scores[q] + (first + k) * LANES, folded(sums[q][k][0] + sums[q][k][1], heads->group_size));
    }
}

// Turns scores into unnormalised weights, and gives the factors that normalise them.
INLINE void softmax(const int queries, const Heads *heads, Floats *factors) {
    Floats greatest[MAX_QUERIES], sums[MAX_QUERIES] = {0};
    UNROLLED for (int q = 0; q < queries; q++) greatest[q] = load(heads->scores[q]);
    for (int64_t j = 1; j < heads->count; j++)
        UNROLLED for (int q = 0; q < queries; q++)
            greatest[q] = greater(greatest[q], load(heads->scores[q] + j * LANES));
    for (int64_t j = 0; j < heads->count; j++)
        UNROLLED for (int q = 0; q < queries; q++) {
            Floats weight = exponential(load(heads->scores[q] + j * LANES) - greatest[q], -30);
            store(heads->scores[q] + j * LANES, weight);
            sums[q] += weight;
        }
    UNROLLED for (int q = 0; q < queries; q++) factors[q] = 1 / sums[q];
}

// Sums the values, weighted by what softmax left in the scores.
INLINE void weigh(const int queries, const Heads *heads, const Floats *factors, Prefetcher *ahead) {
    const int at_once = SUMS / queries;  // These are vectors of a value, which are stored in pairs.
    for (int64_t at = 0; at < heads->value_width; at += at_once * LANES) {
        Floats sums[MAX_QUERIES][SUMS] = {0};
        for (int64_t j = 0; j < heads->count; j++) {
            prefetch(ahead, at_once / 2);
            const uint32_t *value = heads->values + heads->slots[j] * heads->stride + at / 2;
            UNROLLED for (int v = 0; v < at_once; v += 2) {
                Words pair = (Words)load(value + v / 2 * LANES);
                UNROLLED for (int q = 0; q < queries; q++) {
                    Floats weight = load(heads->scores[q] + j * LANES);
                    sums[q][v] = fused(earlier(pair), weight, sums[q][v]);
                    sums[q][v + 1] = fused(later(pair), weight, sums[q][v + 1]);
                }
            }
        }
        UNROLLED for (int q = 0; q < queries; q++)
            UNROLLED for (int v = 0; v < at_once; v++) store(heads->out[q] + at + v * LANES, sums[q][v] * factors[q]);
    }
}

// Adds T5's bias to a row's scores. The table is [2 × reach + 1 distances, groups, lanes].
INLINE void add_distance_bias(const Operation *op, int64_t position, int64_t group, int64_t groups, float *scores,
                              int64_t count) {
    for (int64_t j = 0; j < count; j++) {
        int64_t distance = min(-min(position - j, op->reach), op->reach);
        const float *bias = op->table + ((distance + op->reach) * groups + group) * LANES;
        store(scores + j * LANES, load(scores + j * LANES) + load(bias));
    }
}

// Computes eq. 1 for `queries` rows from `row` on.
INLINE void attend_rows(const int queries, const Operation *op, const Workload *batch, int64_t row, Prefetcher *ahead) {
    const CacheView *view = &batch->views[op->view];
    const int64_t group_size = min(op->heads & -op->heads, LANES), groups = op->heads / group_size;
    Heads heads = {
        .stride = batch->cache.stride,
        .key_width = op->inputs / groups,
        .value_width = op->outputs / groups,
        .group_size = group_size,
        .slots = view->slots + view->first[row],
        .count = view->count[row],
    };
    for (int64_t group = 0; group < groups; group++) {
        heads.keys = layer_of(&batch->cache, op) + group * heads.key_width / 2;
        heads.values = layer_of(&batch->cache, op) + (op->inputs + group * heads.value_width) / 2;
        UNROLLED for (int q = 0; q < queries; q++) {
            heads.queries[q] = row_of(batch, op->read, row + q) + group * heads.key_width;
            heads.scores[q] = (float *)batch->scratch + q * (heads.count + SUMS) * LANES;
            heads.out[q] = row_of(batch, op->out, row + q) + group * heads.value_width;
        }

        Floats factors[MAX_QUERIES];
        score(queries, &heads, ahead);
        for (int q = 0; op->table && q < queries; q++)
            add_distance_bias(op, batch->positions[row + q], group, groups, heads.scores[q], heads.count);
        softmax(queries, &heads, factors);
        weigh(queries, &heads, factors, ahead);

        UNROLLED for (int q = 0; q < queries; q++) {
            int64_t recorded = ((op->layer * batch->rows + row + q) * groups + group) * view->longest;
            for (int64_t j = 0; view->record && j < heads.count; j++)
                store(view->record + (recorded + j) * LANES, load(heads.scores[q] + j * LANES) * factors[q]);
        }
    }
}

// Returns how many rows from this one on see the same slots, as a sentence's beams do in its source.
INLINE int64_t rows_alike(const CacheView *view, int64_t row, int64_t end) {
    int64_t next = row + 1;
    while (next < end && view->first[next] == view->first[row] && view->count[next] == view->count[row]) next++;
    return next - row;
}

// Aims at the slots that row `next` sees, but for those at the start that it shares with the row before it.
INLINE Prefetcher prefetcher_for(const Operation *op, const Workload *batch, int64_t next) {
    const CacheView *view = &batch->views[op->view];
    Prefetcher ahead = {layer_of(&batch->cache, op), batch->cache.stride, (op->inputs + op->outputs) / 2};
    if (next == batch->end || view->first[next] == view->first[next - 1]) return ahead;
    const int64_t *slots = view->slots + view->first[next], *seen = view->slots + view->first[next - 1];
    int64_t shared = 0;
    while (shared < min(view->count[next], view->count[next - 1]) && slots[shared] == seen[shared]) shared++;
    ahead.slots = slots + shared;
    ahead.count = view->count[next] - shared;
    return ahead;
}

void attend(const Operation *op, Workload *batch) {
    for (int64_t row = batch->start, queries; row < batch->end; row += queries) {
        queries = rows_alike(&batch->views[op->view], row, min(batch->end, row + MAX_QUERIES));
        if (queries == 3) queries = 2;  // The number of queries has to divide SUMS.
        Prefetcher ahead = prefetcher_for(op, batch, row + queries);
        if (queries == 4) attend_rows(4, op, batch, row, &ahead);
        else if (queries == 2) attend_rows(2, op, batch, row, &ahead);
        else attend_rows(1, op, batch, row, &ahead);
    }
}
