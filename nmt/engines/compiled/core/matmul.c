// Computes out = in × weights + bias, in 8 bits. Nearly all the time goes here.
#include "tile.h"

enum { TILE_COLUMNS = TILE_VECTORS * COLUMNS };  // A panel is one or more tiles wide.
enum { MIN_SPARSE_ROWS = 10 };                   // Fewer rows wait for the weights to come from memory anyway.

typedef float Row[TILE_COLUMNS];

// Sets `total` to `before`, plus one group of `rows` rows times that group of a tile's columns.
INLINE void multiply(const int rows, const Quantized *in, const uint8_t *weights, const Row *before, Row *total) {
    // Without this, the compiler keeps every address and input of the loop on the stack.
    __asm__("" : "+r"(in), "+r"(weights), "+r"(before));
    Sums sums[TILE_ROWS][TILE_VECTORS];
    UNROLLED for (int r = 0; r < rows; r++)
        UNROLLED for (int v = 0; v < TILE_VECTORS; v++) sums[r][v] = repeat(&in[r].start);

#pragma GCC unroll UNROLLED_STEPS
    for (int s = 0; s < STEPS; s++) {
        Sums w[TILE_VECTORS];
        UNROLLED for (int v = 0; v < TILE_VECTORS; v++) w[v] = load_weights(weights + offset_of(v * COLUMNS, s));
        UNROLLED for (int r = 0; r < rows; r++) {
            Sums four = repeat(in[r].bytes + 4 * s);
            UNROLLED for (int v = 0; v < TILE_VECTORS; v++) sums[r][v] = step(sums[r][v], w[v], four);
        }
    }
    UNROLLED for (int r = 0; r < rows; r++)
        UNROLLED for (int v = 0; v < TILE_VECTORS; v++)
            add_scaled(&total[r][v * COLUMNS], &before[r][v * COLUMNS], sums[r][v], in[r].scale);
}

typedef struct {
    const Operation *op;
    const Workload *batch;
    int64_t panels_in_task;
} MatmulJob;

// Computes one panel for `rows` rows from `first`. With each group of a tile, it prefetches `lines` lines from `next`.
INLINE void multiply_rows(const int rows, const MatmulJob *job, int64_t panel, int64_t first, const uint8_t *next,
                          int64_t lines) {
    const Operation *op = job->op;
    const Workload *batch = job->batch;
    const int64_t stride = batch->buffers[op->out].stride, block_rows = batch->end - batch->start;
    const int64_t groups = op->inputs / GROUP, adds = op->adds;
    for (int64_t column = panel * PANEL; column < (panel + 1) * PANEL; column += TILE_COLUMNS) {
        const Quantized *in = (const Quantized *)batch->scratch + first;
        const uint8_t *weights = op->weights + panel * PANEL * op->inputs + offset_of(column & (PANEL - 1), 0);
        float *out = row_of(batch, op->out, batch->start + first) + column;
        UNROLLED for (int r = 0; r < rows; r++)
            UNROLLED for (int i = 0; i < TILE_COLUMNS; i += LINE / 4) __builtin_prefetch(out + r * stride + i, 1);

        static const _Alignas(LINE) Row zeros[TILE_ROWS];
        _Alignas(LINE) Row total[TILE_ROWS];
        const Row *before = zeros;
        for (int64_t group = 0; group < groups; group++, in += block_rows, weights += BLOCK, before = total) {
            for (int64_t line = 0; line < lines; line++, next += LINE) __builtin_prefetch(next, 0, 2);
            multiply(rows, in, weights, before, total);
        }

        UNROLLED for (int i = 0; i < TILE_COLUMNS; i += LANES) {
            Floats scale = load(op->scales + column + i), bias = load(op->bias + column + i);
            UNROLLED for (int r = 0; r < rows; r++) {
                Floats y = fused(load(&total[r][i]), scale, bias);
                store(out + r * stride + i, adds ? y + load(out + r * stride + i) : y);
            }
        }
    }
}

static void multiply_panels(const void *shared, int64_t task) {
    const MatmulJob *job = shared;
    const int64_t rows = job->batch->end - job->batch->start, tiles = divide_up(rows, TILE_ROWS);
    const int64_t height = rows / tiles, taller = rows % tiles;  // The first `taller` tiles have one row more.
    const int64_t inputs = job->op->inputs, end = min((task + 1) * job->panels_in_task, job->op->outputs / PANEL);
    const int64_t all_lines = GROUP * TILE_COLUMNS / LINE, share = divide_up(all_lines, tiles);
    for (int64_t panel = task * job->panels_in_task; panel < end; panel++) {
        // The tiles are nearly equal, and each fetches its share of the next panel from memory.
        const uint8_t *next = job->op->weights + (panel + 1) * PANEL * inputs;
        for (int64_t t = 0, first = 0; t < tiles; first += height + (t < taller), t++) {
            int64_t lines = panel + 1 < end ? min(share, all_lines - t * share) : 0;
#define TILE_OF(n) if (n <= TILE_ROWS && height + (t < taller) == n) multiply_rows(n, job, panel, first, next, lines)
            TILE_OF(1);
            TILE_OF(2);
            TILE_OF(3);
            TILE_OF(4);
            TILE_OF(5);
            TILE_OF(6);
            next += share * inputs * (PANEL / TILE_COLUMNS);
        }
    }
}

static void multiply_sparse_panels(const void *shared, int64_t task) {
    const MatmulJob *job = shared;
    const int64_t end = min((task + 1) * job->panels_in_task, job->op->outputs / PANEL);
    for (int64_t panel = task * job->panels_in_task; panel < end; panel++)
        multiply_sparse_panel(job->op, job->batch, panel);
}

// Returns whether so few steps of the quantised inputs are not zero that it pays to pick them out.
static int is_sparse(const Operation *op, const Workload *batch) {
    int64_t rows = batch->end - batch->start;
    if (op->activation != RELU || rows < MIN_SPARSE_ROWS) return 0;
    const Quantized *in = batch->scratch;
    int64_t groups = rows * (op->inputs / GROUP), steps = 0;
    for (int64_t i = 0; i < groups; i++) steps += __builtin_popcount(in[i].nonzero_steps);
    return steps < SPARSE_STEPS * groups;
}

void matmul(const Operation *op, Workload *batch) {
    quantize(op, batch, batch->scratch);
    int64_t panels = op->outputs / PANEL, threads = batch->team->size;
    MatmulJob job = {op, batch, threads == 1 ? panels : min(divide_up(panels, threads), 16)};
    int64_t tasks = divide_up(panels, job.panels_in_task);
    parallel_for(batch->team, is_sparse(op, batch) ? multiply_sparse_panels : multiply_panels, &job, tasks);
}
