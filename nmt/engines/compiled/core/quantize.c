// Turns floats into bytes and back. Weights have a scale for each output, and inputs one for each group of each row, so
// an outlier costs precision only in its own group, and no row depends on another.
//
// A group is eight vectors. Step s takes lane s of vectors 0 to 3, and step 8 + s that of vectors 4 to 7. So the first
// half of every step comes from vectors 0, 1, 4 and 5, and the second half from the others.
#include "tile.h"

// By Cauchy and Schwarz, a half's sum is at most the length of its inputs times the length of its weights.
// Rounding adds under 3 to either, and (150 + 3) × (211 + 3) < 2^15.
static const float INPUT_LENGTH = 150, WEIGHT_LENGTH = 211;

enum { VECTORS = GROUP / LANES, ROWS_AT_ONCE = 4 };

INLINE float longer_half(const Floats x[VECTORS]) {
    Floats first = fused(x[0], x[0], x[1] * x[1]) + fused(x[4], x[4], x[5] * x[5]);
    Floats second = fused(x[2], x[2], x[3] * x[3]) + fused(x[6], x[6], x[7] * x[7]);
    float a = sum_of(first), b = sum_of(second);
    return sqrtf(a > b ? a : b) + 0 * a;  // The last term keeps a NaN.
}

// Writes x / scale, rounded, as the four bytes of each step. `whole` gets the same as numbers in the low 16 bits.
INLINE void round_group(const Floats x[VECTORS], float scale, Words whole[VECTORS], void *steps) {
    Floats inverse = all(1 / (scale + 1e-30f));
    UNROLLED for (int i = 0; i < VECTORS; i++) whole[i] = (Words)fused(x[i], inverse, all(ROUNDER));
    UNROLLED for (int i = 0; i < VECTORS; i += 4) {
        Words bytes = (whole[i] & 255) | (whole[i + 1] & 255) << 8 | (whole[i + 2] & 255) << 16 | whole[i + 3] << 24;
        store((char *)steps + i * LANES, (Floats)bytes);
    }
}

INLINE float scale_of(const Floats x[VECTORS]) {
    // AVX2 saturates if two neighbours times 255 pass 2^15, so together they keep to 127.
    Floats pairs = all(0);
    UNROLLED for (int i = 0; i < VECTORS; i += 2) pairs = greater(pairs, magnitude(x[i]) + magnitude(x[i + 1]));
    float by_pairs = greatest_of(pairs) * (1 / 127.0f), by_length = longer_half(x) * (1 / INPUT_LENGTH);
    return by_pairs > by_length ? by_pairs : by_length;
}

// The group has its scale already.
INLINE void quantize_group(const Floats x[VECTORS], Quantized *group, Activation activation) {
    Words q[VECTORS];
    round_group(x, group->scale, q, group->bytes);
    // Both halves are summed at once, each in 16 bits of a word. The 512 keeps a lane's sum from borrowing.
    Words sums = ((q[0] + q[1] + q[4] + q[5] + 512) & 0xffff) | (q[2] + q[3] + q[6] + q[7]) << 16;
    UNROLLED for (int by = 4; by; by /= 2) sums += (Words)swapped((Floats)sums, by);
    group->start = start_of((int)(sums[0] & 0xffff) - 512 * LANES, (int16_t)(sums[0] >> 16));

    if (activation == RELU) {
        Floats low = where((Ints)load(group->bytes) != 0, all(1), all(0));
        Floats high = where((Ints)load(group->bytes + sizeof low) != 0, all(1), all(0));
        group->nonzero_steps = (uint32_t)(lanes_above(low, 0) | lanes_above(high, 0) << LANES);
    }
}

INLINE Floats activated(Floats x, Activation activation) {
    Floats square = x * x;
    switch (activation) {
    case RELU: return greater(all(0), x);
    case SWISH: return times_sigmoid(x, x);
    case GELU_TANH: return times_sigmoid(x, x * fused(square, all(0.07135482f), all(1.59576912f)));
    case GELU:  // This fits the logit of the normal distribution to 3e-5. The fit turns back beyond 7.
        square = -greater(all(-49), -square);
        return times_sigmoid(x, x * fused(square, fused(square, all(-7.03034e-4f), all(0.07401129f)), all(1.595016f)));
    default: return x;
    }
}

// All the scales are found first. Otherwise each group would wait for its own long chain of sums and a root.
INLINE void quantize_rows(const Operation *op, const Workload *batch, Quantized *groups, Activation activation) {
    const int64_t rows = batch->end - batch->start, count = op->inputs / GROUP, gate = op->gated ? op->inputs : 0;
    for (int64_t first = 0; first < rows; first += ROWS_AT_ONCE) {
        Floats x[VECTORS];
        for (int64_t row = first; row < min(first + ROWS_AT_ONCE, rows); row++) {
            float *in = row_of(batch, op->read, batch->start + row);
            for (int64_t group = 0; group < count; group++, in += GROUP) {
                UNROLLED for (int i = 0; i < VECTORS; i++) x[i] = activated(load(in + i * LANES), activation);
                if (gate) UNROLLED for (int i = 0; i < VECTORS; i++) x[i] *= load(in + gate + i * LANES);
                if (activation != IDENTITY) UNROLLED for (int i = 0; i < VECTORS; i++) store(in + i * LANES, x[i]);
                groups[group * rows + row].scale = scale_of(x);
            }
        }
        for (int64_t row = first; row < min(first + ROWS_AT_ONCE, rows); row++) {
            const float *in = row_of(batch, op->read, batch->start + row);
            for (int64_t group = 0; group < count; group++, in += GROUP) {
                UNROLLED for (int i = 0; i < VECTORS; i++) x[i] = load(in + i * LANES);
                quantize_group(x, &groups[group * rows + row], activation);
            }
        }
    }
}

// Activates and quantises a matmul's inputs, as [groups, rows]. The commonest activations get a loop of their own.
// The activation overwrites the inputs.
void quantize(const Operation *op, const Workload *batch, Quantized *groups) {
    if (op->activation == IDENTITY) quantize_rows(op, batch, groups, IDENTITY);
    else if (op->activation == RELU) quantize_rows(op, batch, groups, RELU);
    else quantize_rows(op, batch, groups, (Activation)op->activation);
}

INLINE int64_t column_of(int64_t output, int64_t inputs) {
    return output / PANEL * PANEL * inputs + offset_of(output % PANEL, 0);
}

// `matrix` is [outputs, inputs], with inputs in whole groups. `weights` is [panels, groups, GROUP × PANEL].
void nmt_pack(const float *matrix, int64_t outputs, int64_t inputs, uint8_t *weights, float *scales) {
    for (int64_t output = 0; output < outputs; output++, matrix += inputs) {
        Floats x[VECTORS], greatest = all(0), longest = all(0);
        for (int64_t at = 0; at < inputs; at += GROUP) {
            memcpy(x, matrix + at, sizeof x);
            UNROLLED for (int i = 0; i < VECTORS; i++) greatest = greater(greatest, magnitude(x[i]));
            float length = longer_half(x);
            longest = greater(all(length), longest) + 0 * length;
        }
        scales[output] = greater(all(greatest_of(greatest) / 127), longest / WEIGHT_LENGTH)[0];

        uint8_t *column = weights + column_of(output, inputs);
        for (int64_t at = 0; at < inputs; at += GROUP, column += GROUP * PANEL) {
            Words whole[VECTORS];
            uint32_t steps[STEPS];
            memcpy(x, matrix + at, sizeof x);
            round_group(x, scales[output], whole, steps);
            for (int step = 0; step < STEPS; step++) {
                uint32_t shifted = steps[step] ^ 0x80808080;
                memcpy(column + offset_of(0, step), &shifted, 4);
            }
        }
    }
}

// Writes constant × the id's row of a packed matrix + the position's row of the table.
void embed(const Operation *op, Workload *batch) {
    for (int64_t row = batch->start; row < batch->end; row++) {
        const uint8_t *column = op->weights + column_of(batch->ids[row], op->outputs);
        const float *position = op->table ? op->table + batch->positions[row] * op->outputs : NULL;
        int is_zero = op->zero_start && batch->positions[row] == 0;
        Floats scale = all(is_zero ? 0 : op->scales[batch->ids[row]] * (float)op->constant);
        float *out = row_of(batch, op->out, row);
        for (int64_t at = 0; at < op->outputs; column += GROUP * PANEL) {
            uint32_t steps[STEPS];
            for (int step = 0; step < STEPS; step++) memcpy(&steps[step], column + offset_of(0, step), 4);
            for (int i = 0; i < VECTORS; i++, at += LANES) {
                Ints whole = (Ints)((Words)load(steps + i / 4 * LANES) >> i % 4 * 8 & 255) - 128;
                Floats added = position ? load(position + at) : all(0);
                store(out + at, fused(__builtin_convertvector(whole, Floats), scale, added));
            }
        }
    }
}
