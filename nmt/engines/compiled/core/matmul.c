// Computes out = in × weights + bias, in 8 bits. Nearly all the time goes here.
#include "tile.h"

enum { BLOCK = GROUP * PANEL };  // One group of one panel has this many bytes.

typedef float Row[PANEL];

// Sets `total` to `before`, plus one group of `rows` rows times one group of a panel.
INLINE void multiply(const int rows, const Quantized *in, const uint8_t *weights, const Row *before, Row *total) {
    for (int column = 0; column < PANEL; column += TILE_VECTORS * COLUMNS) {
        const uint8_t *strip = weights + offset_of(column, 0);
        // Without this, the compiler keeps every address and input of the loop on the stack.
        __asm__("" : "+r"(strip), "+r"(in));
        Sums sums[TILE_ROWS][TILE_VECTORS];
        UNROLLED for (int r = 0; r < rows; r++)
            UNROLLED for (int v = 0; v < TILE_VECTORS; v++) sums[r][v] = repeat(&in[r].start);

#pragma GCC unroll 4
        for (int s = 0; s < STEPS; s++) {
            Sums w[TILE_VECTORS];
            UNROLLED for (int v = 0; v < TILE_VECTORS; v++) w[v] = load_weights(strip + offset_of(v * COLUMNS, s));
            UNROLLED for (int r = 0; r < rows; r++) {
                Sums four = repeat(in[r].bytes + 4 * s);
                UNROLLED for (int v = 0; v < TILE_VECTORS; v++) sums[r][v] = step(sums[r][v], w[v], four);
            }
        }
        UNROLLED for (int r = 0; r < rows; r++)
            UNROLLED for (int v = 0; v < TILE_VECTORS; v++) {
                int at = column + v * COLUMNS;
                add_scaled(&total[r][at], &before[r][at], sums[r][v], in[r].scale);
            }
    }
}

typedef struct {
    const Operation *op;
    const Workload *batch;
    int64_t panels_in_task;
} MatmulJob;

// Computes one panel for `rows` rows from `first`. With each group it prefetches `lines` cache lines from `next`.
INLINE void tile(const int rows, const MatmulJob *job, int64_t panel, int64_t first, const uint8_t *next,
                 int64_t lines) {
    const Operation *op = job->op;
    const Workload *batch = job->batch;
    const Quantized *in = (const Quantized *)batch->scratch + first;
    const uint8_t *weights = op->weights + panel * PANEL * op->inputs;
    float *out = row_of(batch, op->out, batch->start + first) + panel * PANEL;
    const int64_t stride = batch->buffers[op->out].stride;
    UNROLLED for (int r = 0; r < rows; r++)
        UNROLLED for (int i = 0; i < PANEL; i += LINE / 4) __builtin_prefetch(out + r * stride + i, 1);

    static const _Alignas(LINE) Row zeros[TILE_ROWS];
    _Alignas(LINE) Row total[TILE_ROWS];
    for (int64_t group = 0; group < op->inputs / GROUP; group++) {
        for (int64_t line = 0; line < lines; line++) __builtin_prefetch(next + (group * lines + line) * LINE, 0, 2);
        multiply(rows, in + group * (batch->end - batch->start), weights + group * BLOCK, group ? total : zeros, total);
    }

    const float *scales = op->scales + panel * PANEL, *bias = op->bias + panel * PANEL;
    const int adds = (int)op->adds;
    for (int r = 0; r < rows; r++, out += stride)
        UNROLLED for (int i = 0; i < PANEL; i += LANES) {
            Floats y = fused(load(&total[r][i]), load(scales + i), load(bias + i));
            store(out + i, adds ? y + load(out + i) : y);
        }
}

static void multiply_panels(const void *shared, int64_t task) {
    const MatmulJob *job = shared;
    int64_t rows = job->batch->end - job->batch->start, tiles = divide_up(rows, TILE_ROWS);
    int64_t inputs = job->op->inputs, end = min((task + 1) * job->panels_in_task, job->op->outputs / PANEL);
    int64_t height = rows / tiles, taller = rows % tiles;  // The first `taller` tiles have one row more.
    for (int64_t panel = task * job->panels_in_task; panel < end; panel++) {
        // The tiles are nearly equal, and each fetches its share of the next panel from memory.
        const uint8_t *next = job->op->weights + (panel + 1) * PANEL * inputs;
        int64_t lines = panel + 1 < end ? BLOCK / LINE / tiles : 0;
        for (int64_t t = 0, first = 0; t < tiles; first += height + (t < taller), t++, next += lines * inputs) {
#define TILE_OF(n) if (n <= TILE_ROWS && height + (t < taller) == n) tile(n, job, panel, first, next, lines)
            TILE_OF(1);
            TILE_OF(2);
            TILE_OF(3);
            TILE_OF(4);
            TILE_OF(5);
            TILE_OF(6);
        }
    }
}

void matmul(const Operation *op, Workload *batch) {
    quantize(op, batch, batch->scratch);
    int64_t panels = op->outputs / PANEL, threads = batch->team->size;
    MatmulJob job = {op, batch, threads == 1 ? panels : min(divide_up(panels, 2 * threads), 16)};
    parallel_for(batch->team, multiply_panels, &job, divide_up(panels, job.panels_in_task));
}
