// Multiplies inputs that are mostly zeros, as they are after a trained ReLU, by taking only the steps that are not.
// The sums are those of matmul.c, so which of the two runs never shows in a result.
#include "tile.h"

enum { VECTORS = PANEL / COLUMNS };
enum { ROWS_AT_ONCE = 96 };  // The totals of this many rows stay in the fastest cache, beside one block of weights.

typedef float Row[PANEL];

// Adds one group of one row times that group of a panel to `total`.
INLINE void multiply(const Quantized *in, const uint8_t *weights, float *total) {
    Sums sums[VECTORS];
    UNROLLED for (int v = 0; v < VECTORS; v++) sums[v] = repeat(&in->start);
    for (uint32_t steps = in->nonzero_steps; steps; steps &= steps - 1) {
        int64_t s = __builtin_ctz(steps);
        Sums four = repeat(in->bytes + 4 * s);
        UNROLLED for (int v = 0; v < VECTORS; v++)
            sums[v] = step(sums[v], load_weights(weights + offset_of(v * COLUMNS, s)), four);
    }
    UNROLLED for (int v = 0; v < VECTORS; v++) add_scaled(total + v * COLUMNS, total + v * COLUMNS, sums[v], in->scale);
}

// Computes one panel of the outputs for all the rows.
void multiply_sparse_panel(const Operation *op, const Workload *batch, int64_t panel) {
    const int64_t block_rows = batch->end - batch->start;
    for (int64_t first = 0; first < block_rows; first += ROWS_AT_ONCE) {
        const int64_t rows = min(ROWS_AT_ONCE, block_rows - first), lines = divide_up(BLOCK / LINE, rows);
        _Alignas(LINE) Row totals[ROWS_AT_ONCE];
        memset(totals, 0, rows * sizeof *totals);

        const Quantized *in = (const Quantized *)batch->scratch + first;
        const uint8_t *weights = op->weights + panel * PANEL * op->inputs;
        for (int64_t group = 0; group < op->inputs / GROUP; group++, in += block_rows, weights += BLOCK) {
            const uint8_t *next = weights + BLOCK;  // Each row fetches its share of the next block from memory.
            for (int64_t r = 0; r < rows; r++) {
                for (int64_t line = 0; line < lines; line++, next += LINE) __builtin_prefetch(next, 0, 3);
                multiply(in + r, weights, totals[r]);
            }
        }

        const float *scales = op->scales + panel * PANEL, *bias = op->bias + panel * PANEL;
        for (int64_t r = 0; r < rows; r++) {
            float *out = row_of(batch, op->out, batch->start + first + r) + panel * PANEL;
            UNROLLED for (int i = 0; i < PANEL; i += LANES) {
                Floats y = fused(load(&totals[r][i]), load(scales + i), load(bias + i));
                store(out + i, op->adds ? y + load(out + i) : y);
            }
        }
    }
}
