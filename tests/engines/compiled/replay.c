// Runs every operation of the core on made-up numbers and prints what comes out, for builds that Python cannot load.
#include <stdio.h>
#include <stdlib.h>

#include "../../../nmt/engines/compiled/core/core.h"

enum { D = 128, ROWS = 23, WIDTH = 4, WORDS = 320 };

static float *numbers(int count, float size) {
    static uint32_t state = 1;
    float *made = malloc(count * sizeof *made);
    for (int i = 0; i < count; i++) made[i] = (float)(int32_t)(state = state * 1664525 + 1013904223) / 2147483648 * size;
    return made;
}

static Operation with_matrix(Operation op, int outputs, int inputs) {
    uint8_t *weights = malloc(outputs * inputs);
    float *scales = malloc(outputs * sizeof *scales);
    nmt_pack(numbers(outputs * inputs, 0.3f), outputs, inputs, weights, scales);
    op.weights = weights, op.scales = scales, op.bias = numbers(outputs, 0.5f);
    op.inputs = inputs, op.outputs = op.kind == EMBED ? inputs : outputs;
    return op;
}

int main(void) {
    Operation ops[11];
    ops[0] = with_matrix((Operation){EMBED, .table = numbers(ROWS * D, 1), .constant = 3}, WORDS, D);
    ops[1] = (Operation){NORM, 0, 0, D, D, .scales = numbers(D, 1), .constant = 1e-5, .centres = 1};
    ops[1].bias = numbers(D, 1);
    ops[2] = with_matrix((Operation){MATMUL, 0, 1}, 3 * D, D);
    ops[3] = (Operation){STORE_KV, 1, 0, 2 * D, .skip = D};
    ops[4] = (Operation){ATTEND, 1, 2, D, D, .heads = 2, .table = numbers(5 * 8, 1), .reach = 2};
    ops[5] = with_matrix((Operation){MATMUL, 2, 0, .adds = 1, .activation = RELU}, D, D);
    ops[6] = with_matrix((Operation){MATMUL, 0, 1}, 2 * D, D);
    ops[7] = with_matrix((Operation){MATMUL, 1, 0, .activation = GELU, .gated = 1}, D, D);
    ops[8] = with_matrix((Operation){MATMUL, 0, 1}, WORDS, D);
    ops[9] = (Operation){MIX, 1, 2, WORDS, WORDS, .constant = 1, .finishes = 1};
    ops[10] = (Operation){CHOOSE, 2, 0, WORDS};

    int64_t each[ROWS], first[ROWS] = {0}, count[ROWS], parent[ROWS * WIDTH], id[ROWS * WIDTH];
    float log_prob[ROWS * WIDTH], total[ROWS] = {0};
    for (int row = 0; row < ROWS; row++) each[row] = row, count[row] = row + 1;
    Buffer buffers[3];
    for (int i = 0; i < 3; i++) buffers[i] = (Buffer){numbers(ROWS * 3 * D, 0), 3 * D};
    Workload batch = {ROWS, each, each, each, .buffers = buffers, .scratch = malloc(1 << 16), .team = &(ThreadTeam){.size = 1}};
    batch.views[0] = (CacheView){malloc(ROWS * D * 4), ROWS, D, 0, each, first, count};
    batch.query = (CandidateQuery){total, .width = WIDTH, .parent = parent, .id = id, .log_prob = log_prob};

    for (batch.block = 1; batch.block <= 12; batch.block++) {  // tiles of every height
        batch.start = batch.query.answered = 0;
        while (!nmt_run(ops, 11, &batch)) continue;
        for (int i = 0; i < ROWS * WIDTH; i++) printf("%d %.9g\n", (int)id[i], log_prob[i]);
    }
    printf("%d\n", (int)nmt_level());
}
