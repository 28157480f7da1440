// Runs every operation of the core on made-up numbers and prints what comes out, for builds that Python cannot load.
#include <stdio.h>
#include <stdlib.h>

#include "../../../nmt/engines/compiled/core/search.h"

enum { D = 128, SENTENCES = 4, BEAM = 6, CAP = 2, ROWS = 32, SLOTS = 200, WORDS = 320 };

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
    Operation ops[13];
    ops[0] = with_matrix((Operation){EMBED, .table = numbers(ROWS * D, 1), .constant = 3}, WORDS, D);
    ops[1] = (Operation){NORM, 0, 0, D, D, .scales = numbers(D, 1), .constant = 1e-5, .centres = 1};
    ops[1].bias = numbers(D, 1);
    ops[2] = with_matrix((Operation){MATMUL, 0, 1}, 3 * D, D);
    ops[3] = (Operation){STORE_KV, 1, 0, 2 * D, .skip = D};
    ops[4] = (Operation){ATTEND, 1, 2, D, D, .heads = 2, .table = numbers(5 * 8, 1), .reach = 2};
    ops[5] = (Operation){ATTEND, 2, 1, D, D, .heads = 2, .view = SOURCE};
    ops[6] = with_matrix((Operation){MATMUL, 1, 2}, D, D);
    for (int i = 0; i < D; i++) ((float *)ops[6].bias)[i] -= 2;  // The ReLU then leaves the next inputs sparse.
    ops[7] = with_matrix((Operation){MATMUL, 2, 0, .adds = 1, .activation = RELU}, D, D);
    ops[8] = with_matrix((Operation){MATMUL, 0, 1}, 2 * D, D);
    ops[9] = (Operation){RECUR, 0, 1, 0, D, .layer = 1, .gates = 2};
    ops[10] = with_matrix((Operation){MATMUL, 1, 0, .activation = GELU, .gated = 1}, WORDS, D);
    ops[11] = (Operation){MIX, 0, 2, WORDS, WORDS, .constant = 1, .finishes = 1};
    ops[12] = (Operation){ADVANCE, 2, 1, WORDS, D};
    Operation encoder[4] = {ops[0], ops[1], ops[2], ops[3]};
    encoder[3].view = SOURCE;

    Buffer buffers[3];
    for (int i = 0; i < 3; i++) buffers[i] = (Buffer){numbers(ROWS * 3 * D, 0), 3 * D};
    int64_t lists[9][SLOTS], ids[] = {7, 300, 41, 5, 99, 160, 23, 210}, beams[SENTENCES][BEAM], ended[SENTENCES][BEAM];
    Workload batch = {0, lists[0], lists[1], lists[2], {malloc(SLOTS * D * 8), 2 * D, D}};
    batch.block = ROWS, batch.buffers = buffers;
    batch.views[TARGET] = (CacheView){lists[3], lists[4], lists[5]};
    batch.views[SOURCE] = (CacheView){lists[6], lists[7], lists[8]};
    batch.scratch = malloc(1 << 16);
    batch.team = &(ThreadTeam){.size = 1};

    // Every other sentence has a datastore. With a least cosine of -1, its keys always vote.
    int64_t values[] = {9, 17, 9, 250, 3, 64, 100, 17, 5, 319};
    float trust[] = {1, 1, 1, 1, 1, 0.5f, 0.5f, 0.5f, 0.5f, 0.5f}, *mean = numbers(D, 1), *scale = numbers(D, 1);
    Voting voting = {numbers(10 * D, 0.15f), values, numbers(10, 0), trust, 10, mean, scale, 0.05, -1, 0.9, 1e4};

    for (int beam = 1; beam <= BEAM; beam++) {  // This gives tiles of many heights.
        Settings settings = {beam, 2 * beam, beam, CAP, 1000, (double[]){1, 1, 1.1}, .eos = 3, .unk = NONE};
        Sentence sentences[SENTENCES], *all[SENTENCES];
        for (int i = 0; i < SENTENCES; i++) {
            sentences[i] = (Sentence){&settings, ids + i, ids + i, 2 + i, 1, 1, CAP, NULL, beams[i], ended[i]};
            sentences[i].voting = i % 2 ? &voting : NULL;
            all[i] = &sentences[i];
        }
        Search search = {all, beam % 2 ? 1 : SENTENCES, malloc(SLOTS * sizeof(Node)), NONE};
        search.max_used = SLOTS, search.turn = 1000000000;
        batch.search = &search;

        nmt_start_sentences(&batch, 0);
        for (batch.start = 0; !nmt_run(encoder, 4, &batch);) continue;
        nmt_list_beams(&batch);
        for (batch.start = 0; !nmt_search(ops, 13, &batch);) continue;
        for (int i = 0; i < search.sentence_count; i++)
            for (int rank = 0; rank < beam; rank++) {
                int64_t found[CAP];
                float log_probs[CAP];
                int64_t length = nmt_read_hypothesis(&search, all[i], rank, found, log_probs, &(double){0});
                for (int at = 0; at < length; at++) printf("%d %.9g\n", (int)found[at], log_probs[at]);
            }
    }
    printf("%d\n", (int)nmt_level());
}
