// From logits to each sentence's best continuations. A row's `inputs` logits end in -∞ up to whole panels.
#include "core.h"
#include "vectors.h"

// ln Σ e^logit. `maxima` receives a vector of the greatest logits in each panel.
static float normaliser(const float *logits, int64_t count, float *maxima) {
    Floats overall = all(-INFINITY), sums[2] = {0};
    for (int64_t at = 0; at < count; at += PANEL) {
        Floats greatest = load(logits + at);
        UNROLLED for (int i = LANES; i < PANEL; i += LANES) greatest = greater(greatest, load(logits + at + i));
        store(maxima + at / PANEL * LANES, greatest);
        overall = greater(overall, greatest);
    }
    float greatest = greatest_of(overall);
    for (int64_t at = 0; at < count; at += 4 * LANES)
        UNROLLED for (int i = 0; i < 4; i++) sums[i % 2] += exponential(load(logits + at + i * LANES) - greatest, -80);
    return greatest + logf(sum_of(sums[0] + sums[1]));
}

// An ensemble's member adds its share of probability. After the last, `out` holds logits again.
void mix(const Operation *op, Workload *batch) {
    for (int64_t row = batch->start; row < batch->end; row++) {
        const float *logits = row_of(batch, op->read, row);
        float *out = row_of(batch, op->out, row), shift = normaliser(logits, op->inputs, batch->scratch);
        for (int64_t at = 0; at < op->inputs; at += LANES) {
            Floats x = load(logits + at), before = op->adds ? load(out + at) : all(0);
            Floats sum = fused(exponential(x - shift, -80), all((float)op->constant), before);
            store(out + at, op->finishes ? where(x == -INFINITY, x, logarithm(sum)) : sum);
        }
    }
}

// The log-probability of each row's forced id.
void pick(const Operation *op, Workload *batch) {
    for (int64_t row = batch->start; row < batch->end; row++) {
        const float *logits = row_of(batch, op->read, row);
        float shift = normaliser(logits, op->inputs, batch->scratch);
        batch->choice.log_prob[row] = logits[batch->choice.forced[row]] - shift;
    }
}

// The greatest value that `k` of the logits reach, by halving the range in which it lies.
static float kth_greatest(const float *logits, int64_t count, int64_t k, float greatest) {
    float low = greatest - 1000, high = greatest + 1;
    for (int round = 0; round < 34; round++) {
        float middle = (low + high) / 2;
        int32_t reach = 0;
        for (int64_t id = 0; id < count; id++) reach += logits[id] >= middle;
        *(reach >= k ? &low : &high) = middle;
    }
    return low;
}

// An id drawn in proportion to e^(logit / temperature). `weights` is room for a float each.
static int64_t draw(const float *logits, int64_t count, const Choice *choice, float chance, float *weights) {
    Floats overall = all(-INFINITY);
    for (int64_t at = 0; at < count; at += LANES) overall = greater(overall, load(logits + at));
    float greatest = greatest_of(overall), inverse = (float)(1 / choice->temperature);
    float bar = choice->top_k ? kth_greatest(logits, count, choice->top_k, greatest) : -3e38f;

    double sum = 0;
    for (int64_t at = 0; at < count; at += LANES) {
        Floats x = load(logits + at), weight = where(x >= bar, exponential((x - greatest) * inverse, -80), all(0));
        store(weights + at, weight);
        sum += sum_of(weight);
    }
    int64_t drawn = 0;
    double left = sum * chance;
    for (int64_t id = 0; id < count && left > 0; left -= weights[id++])
        if (weights[id] > 0) drawn = id;
    return drawn;
}

// One sentence's candidates so far, best first.
typedef struct {
    int64_t width, *parent, *id;
    float *log_prob, *total;
} Best;

INLINE void offer(Best *best, int64_t row, int64_t id, float log_prob, float before) {
    float total = before + log_prob;
    int64_t place = best->width - 1;
    if (!(total > best->total[place])) return;
    for (; place && total > best->total[place - 1]; place--) {
        best->total[place] = best->total[place - 1], best->log_prob[place] = best->log_prob[place - 1];
        best->parent[place] = best->parent[place - 1], best->id[place] = best->id[place - 1];
    }
    best->total[place] = total, best->log_prob[place] = log_prob, best->parent[place] = row, best->id[place] = id;
}

// Offers every id that could be among the best. Most panels are passed over by their maxima.
static void offer_row(Best *best, int64_t row, const float *logits, int64_t count, const float *maxima, float shift,
                      float before) {
    float bar = best->total[best->width - 1] - before + shift;
    for (int64_t panel = 0; panel < count; panel += PANEL) {
        if (!any_above(load(maxima + panel / PANEL * LANES), bar)) continue;
        for (int64_t at = panel; at < panel + PANEL; at += LANES) {
            if (!any_above(load(logits + at), bar)) continue;
            for (int64_t id = at; id < at + LANES; id++)
                if (logits[id] > bar) offer(best, row, id, logits[id] - shift, before);
            bar = best->total[best->width - 1] - before + shift;
        }
    }
}

void choose(const Operation *op, Workload *batch) {
    Choice *choice = &batch->choice;
    float *spare = batch->scratch;
    Best best = {.width = choice->width, .total = spare + op->inputs};
    int64_t ban = 0;
    for (int64_t row = batch->start; row < batch->end; row++) {
        if (row == batch->start || batch->sentences[row] != batch->sentences[row - 1]) {
            int64_t at = choice->answered++ * best.width;
            best.parent = choice->parent + at, best.id = choice->id + at, best.log_prob = choice->log_prob + at;
            for (int64_t i = 0; i < best.width; i++)
                best.parent[i] = row, best.id[i] = 0, best.log_prob[i] = best.total[i] = -INFINITY;
        }
        float *logits = row_of(batch, op->read, row), shift = normaliser(logits, op->inputs, spare);

        int64_t only = choice->forced ? choice->forced[row] : -1;
        if (only < 0) {
            for (int64_t i = 0; i < choice->never_count; i++) logits[choice->never[i]] = -INFINITY;
            for (; ban < choice->ban_count && choice->ban_rows[ban] <= row; ban++)
                if (choice->ban_rows[ban] == row) logits[choice->ban_ids[ban]] = -INFINITY;
            if (choice->chance) only = draw(logits, op->inputs, choice, choice->chance[row], spare);
        }
        if (only >= 0) offer(&best, row, only, logits[only] - shift, choice->total[row]);
        else offer_row(&best, row, logits, op->inputs, spare, shift, choice->total[row]);
    }
}
