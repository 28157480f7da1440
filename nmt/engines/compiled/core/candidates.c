// Turns logits into each sentence's best continuations. A row's `inputs` logits end in -∞ up to whole panels.
#include "core.h"
#include "vectors.h"

// Returns ln Σ e^logit. `maxima` receives a vector of the greatest logits in each panel.
static float logsumexp(const float *logits, int64_t count, float *maxima) {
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
        float *out = row_of(batch, op->out, row), shift = logsumexp(logits, op->inputs, batch->scratch);
        for (int64_t at = 0; at < op->inputs; at += LANES) {
            Floats x = load(logits + at), before = op->adds ? load(out + at) : all(0);
            Floats sum = fused(exponential(x - shift, -80), all((float)op->constant), before);
            store(out + at, op->finishes ? where(x == -INFINITY, x, logarithm(sum)) : sum);
        }
    }
}

// Writes the log-probability of each row's forced id.
void pick(const Operation *op, Workload *batch) {
    for (int64_t row = batch->start; row < batch->end; row++) {
        const float *logits = row_of(batch, op->read, row);
        float shift = logsumexp(logits, op->inputs, batch->scratch);
        batch->query.log_prob[row] = logits[batch->query.forced[row]] - shift;
    }
}

// Returns the greatest value that `k` of the logits reach, by halving the range in which it lies.
static float kth_greatest(const float *logits, int64_t count, int64_t k, float greatest) {
    float low = greatest - 1000, high = greatest + 1;
    for (int round = 0; round < 34; round++) {
        float middle = (low + high) / 2;
        int32_t reach = 0;
        for (int64_t id = 0; id < count; id++) reach += logits[id] >= middle;
        if (reach >= k) low = middle;
        else high = middle;
    }
    return low;
}

// Samples an id in proportion to e^(logit / temperature). `weights` is room for one float for each logit.
static int64_t sample(const float *logits, int64_t count, const CandidateQuery *query, float uniform, float *weights) {
    Floats overall = all(-INFINITY);
    for (int64_t at = 0; at < count; at += LANES) overall = greater(overall, load(logits + at));
    float greatest = greatest_of(overall), inverse = (float)(1 / query->temperature);
    float threshold = query->top_k ? kth_greatest(logits, count, query->top_k, greatest) : -3e38f;

    double sum = 0;
    for (int64_t at = 0; at < count; at += LANES) {
        Floats x = load(logits + at);
        Floats weight = where(x >= threshold, exponential((x - greatest) * inverse, -80), all(0));
        store(weights + at, weight);
        sum += sum_of(weight);
    }
    int64_t sampled = 0;
    double left = sum * uniform;
    for (int64_t id = 0; id < count && left > 0; left -= weights[id++])
        if (weights[id] > 0) sampled = id;
    return sampled;
}

// These are one sentence's candidates so far, best first.
typedef struct {
    int64_t width, *parent, *id;
    float *log_prob, *total;
} TopCandidates;

// Inserts a candidate at its rank, if it is among the best. `before` is the total of the beam that it continues.
INLINE void offer(TopCandidates *best, int64_t row, int64_t id, float log_prob, float before) {
    float total = before + log_prob;
    int64_t rank = best->width - 1;
    if (!(total > best->total[rank])) return;
    for (; rank && total > best->total[rank - 1]; rank--) {
        best->total[rank] = best->total[rank - 1], best->log_prob[rank] = best->log_prob[rank - 1];
        best->parent[rank] = best->parent[rank - 1], best->id[rank] = best->id[rank - 1];
    }
    best->total[rank] = total, best->log_prob[rank] = log_prob, best->parent[rank] = row, best->id[rank] = id;
}

// Offers every id that could be among the best. Most panels are passed over by their maxima.
static void offer_row(TopCandidates *best, int64_t row, const float *logits, int64_t count, const float *maxima,
                      float shift, float before) {
    float threshold = best->total[best->width - 1] - before + shift;
    for (int64_t panel = 0; panel < count; panel += PANEL) {
        if (!any_above(load(maxima + panel / PANEL * LANES), threshold)) continue;
        for (int64_t at = panel; at < panel + PANEL; at += LANES) {
            if (!any_above(load(logits + at), threshold)) continue;
            for (int64_t id = at; id < at + LANES; id++)
                if (logits[id] > threshold) offer(best, row, id, logits[id] - shift, before);
            threshold = best->total[best->width - 1] - before + shift;
        }
    }
}

void choose(const Operation *op, Workload *batch) {
    CandidateQuery *query = &batch->query;
    float *spare = batch->scratch;
    TopCandidates best = {.width = query->width, .total = spare + op->inputs};
    int64_t ban = 0;
    for (int64_t row = batch->start; row < batch->end; row++) {
        if (row == batch->start || batch->sentences[row] != batch->sentences[row - 1]) {
            int64_t at = query->answered++ * best.width;
            best.parent = query->parent + at, best.id = query->id + at, best.log_prob = query->log_prob + at;
            for (int64_t i = 0; i < best.width; i++)
                best.parent[i] = row, best.id[i] = 0, best.log_prob[i] = best.total[i] = -INFINITY;
        }
        float *logits = row_of(batch, op->read, row), shift = logsumexp(logits, op->inputs, spare);

        int64_t only = query->forced ? query->forced[row] : -1;
        if (only < 0) {
            for (int64_t i = 0; i < query->banned_count; i++) logits[query->banned[i]] = -INFINITY;
            for (; ban < query->row_ban_count && query->ban_rows[ban] <= row; ban++)
                if (query->ban_rows[ban] == row) logits[query->ban_ids[ban]] = -INFINITY;
            if (query->uniform) only = sample(logits, op->inputs, query, query->uniform[row], spare);
        }
        if (only >= 0) offer(&best, row, only, logits[only] - shift, query->total[row]);
        else offer_row(&best, row, logits, op->inputs, spare, shift, query->total[row]);
    }
}
