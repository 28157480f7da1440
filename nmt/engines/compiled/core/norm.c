// Computes layer normalisation or, without `centres`, its RMS form.
// Of a row's `outputs` floats, those after `inputs` are zeros.
#include "core.h"
#include "vectors.h"

void norm(const Operation *op, Workload *batch) {
    const int64_t width = op->outputs;
    const float *gain = op->scales, *bias = op->bias, inverse_count = 1 / (float)op->inputs;
    for (int64_t row = batch->start; row < batch->end; row++) {
        const float *in = row_of(batch, op->read, row);
        float *out = row_of(batch, op->out, row);

        Floats sums[2] = {0}, squares[2] = {0};
        for (int64_t at = 0; op->centres && at < width; at += 2 * LANES)
            UNROLLED for (int i = 0; i < 2; i++) sums[i] += load(in + at + i * LANES);
        float mean = sum_of(sums[0] + sums[1]) * inverse_count;

        for (int64_t at = 0; at < width; at += 2 * LANES)
            UNROLLED for (int i = 0; i < 2; i++) {
                Floats x = load(in + at + i * LANES) - mean;
                squares[i] = fused(x, x, squares[i]);
            }
        float of_padding = (float)(width - op->inputs) * mean * mean;
        float variance = fabsf(sum_of(squares[0] + squares[1]) - of_padding) * inverse_count;
        float scale = 1 / sqrtf(variance + (float)op->constant);

        for (int64_t at = 0; at < width; at += LANES)
            store(out + at, fused((load(in + at) - mean) * scale, load(gain + at), load(bias + at)));
    }
}
