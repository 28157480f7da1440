// Turns logits into each sentence's best continuations. A row's `inputs` logits end in -∞ up to whole panels.
#include "search.h"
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

// Writes the log-probability of each row's label.
void pick(const Operation *op, Workload *batch) {
    for (int64_t row = batch->start; row < batch->end; row++) {
        const float *logits = row_of(batch, op->read, row);
        float shift = logsumexp(logits, op->inputs, batch->scratch);
        batch->log_probs[row] = logits[batch->labels[row]] - shift;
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
static int64_t sample(const float *logits, int64_t count, const Settings *settings, float uniform, float *weights) {
    Floats overall = all(-INFINITY);
    for (int64_t at = 0; at < count; at += LANES) overall = greater(overall, load(logits + at));
    float greatest = greatest_of(overall), inverse = (float)(1 / settings->temperature);
    float threshold = settings->top_k ? kth_greatest(logits, count, settings->top_k, greatest) : -3e38f;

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

// Inserts a candidate at its rank, if it is among the `width` best.
INLINE void offer(Candidate *best, int64_t width, Candidate candidate) {
    int64_t rank = width - 1;
    if (!(candidate.total > best[rank].total)) return;
    for (; rank && candidate.total > best[rank - 1].total; rank--) best[rank] = best[rank - 1];
    best[rank] = candidate;
}

// Offers every id that could be among the best. Most panels are passed over by their maxima.
static void offer_row(Candidate *best, int64_t width, int64_t parent, const float *logits, int64_t count, const float *maxima,
                      float shift, float before) {
    float threshold = best[width - 1].total - before + shift;
    for (int64_t panel = 0; panel < count; panel += PANEL) {
        if (!any_above(load(maxima + panel / PANEL * LANES), threshold)) continue;
        for (int64_t at = panel; at < panel + PANEL; at += LANES) {
            if (!any_above(load(logits + at), threshold)) continue;
            for (int64_t id = at; id < at + LANES; id++)
                if (logits[id] > threshold) offer(best, width, (Candidate){parent, id, logits[id] - shift, before + (logits[id] - shift)});
            threshold = best[width - 1].total - before + shift;
        }
    }
}

void find_candidates(const Operation *op, const Workload *batch, int64_t first_row, Candidate *best) {
    const Search *search = batch->search;
    const Sentence *sentence = search->sentences[batch->sentences[first_row]];
    const Settings *settings = sentence->settings;
    const CacheView *target = &batch->views[TARGET];
    for (int64_t i = 0; i < settings->width; i++) best[i] = (Candidate){NONE, NONE, -INFINITY, -INFINITY};
    for (int64_t beam = 0; beam < sentence->beam_count; beam++) {
        int64_t row = first_row + beam, parent = sentence->beams[beam], next = batch->positions[row] + 1;
        int64_t length = next - sentence->prompt_length;
        float *logits = row_of(batch, op->read, row), shift = logsumexp(logits, op->inputs, batch->scratch);
        float before = search->nodes[parent].total;

        int64_t only = next < sentence->forced_length ? sentence->forced[next] : NONE;
        if (only == NONE) {
            ban(search, sentence, target->slots + target->first[row] + sentence->prompt_length, length, logits);
            if (sentence->uniform) only = sample(logits, op->inputs, settings, sentence->uniform[length], batch->scratch);
        }
        if (only != NONE) offer(best, settings->width, (Candidate){parent, only, logits[only] - shift, before + (logits[only] - shift)});
        else offer_row(best, settings->width, parent, logits, op->inputs, batch->scratch, shift, before);
    }
}
