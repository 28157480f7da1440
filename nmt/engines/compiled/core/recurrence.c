// Takes the step of an SSRU: c = f × c + (1 - f) × value, where f is the sigmoid of the gate. ReLU(c) is added to `out`.
//
// A token's cell lies in its slot, as floats. The rows of a sentence come in order, so the cell before is always there.
#include "core.h"
#include "vectors.h"

void recur(const Operation *op, Workload *batch) {
    const Cache *cache = &batch->cache;
    const CacheView *view = &batch->views[op->view];
    for (int64_t row = batch->start; row < batch->end; row++) {
        const float *value = row_of(batch, op->read, row), *gate = row_of(batch, op->gates, row);
        float *out = row_of(batch, op->out, row);
        const int64_t position = batch->positions[row], *slots = view->slots + view->first[row];
        uint32_t *cell = layer_of(cache, op) + slots[position] * cache->stride;
        const uint32_t *before = position ? layer_of(cache, op) + slots[position - 1] * cache->stride : NULL;
        for (int64_t at = 0; at < op->outputs; at += LANES) {
            Floats x = load(value + at), previous = before ? load(before + at) : all(0);
            Floats next = x + times_sigmoid(previous - x, load(gate + at));
            store(cell + at, next);
            store(out + at, load(out + at) + greater(all(0), next));
        }
    }
}
