// The compiled core runs a list of operations over rows of floats, one row for each token.
//
// It knows nothing of Transformers (architecture.py does), allocates nothing, starts no thread and checks nothing:
// every size and index comes checked from Python. structures.py mirrors the structures here, field for field.
#pragma once

#include <stdatomic.h>
#include <stdint.h>

enum {
    GROUP = 64,  // This many inputs of a matmul share a scale. Every row is padded with zeros to whole groups.
    PANEL = 64,  // The weights of this many outputs of a matmul lie together.
    LINE = 64,   // A cache line has this many bytes.
};

typedef enum { EMBED, NORM, MATMUL, STORE_KV, ATTEND, MIX, ADVANCE, PICK, RECUR } OperationKind;
typedef enum { IDENTITY, RELU, SWISH, GELU, GELU_TANH } Activation;

typedef struct {
    int64_t kind;
    int64_t read, out;  // It reads from the first of these buffers, and writes to the second.
    int64_t inputs;     // It reads this many floats from a row.
    int64_t outputs;    // It writes this many floats to a row.
    // ADVANCE and PICK write to no buffer. Their `out` and `outputs` say where the decoder's last states are.

    // Each of the other fields matters only to the kinds that are named beside it.
    const uint8_t *weights;  // EMBED, MATMUL: They lie as nmt_pack lays them out.
    const float *scales;     // EMBED, MATMUL, NORM: There is one for each output.
    const float *bias;       // MATMUL, NORM: There is one for each output.
    const float *table;      // EMBED, ATTEND: Unless null, it has a row for each position, or for each distance.
    double constant;         // EMBED, MIX: It is a factor. NORM: It is epsilon.

    int64_t activation;  // MATMUL: It is applied to the inputs, in place.
    int64_t gated;       // MATMUL: The activated inputs are multiplied by as many that follow them.
    int64_t adds;        // MATMUL, MIX: The result is added to what `out` holds.
    int64_t zero_start;  // EMBED: At position 0, the id is passed over.
    int64_t centres;     // NORM: The mean is subtracted.
    int64_t finishes;    // MIX: This is the last member of the ensemble.

    int64_t view, layer;  // STORE_KV, ATTEND, RECUR: These say where the keys and values are, or the cells.
    int64_t skip;         // STORE_KV: This many floats come before the keys in a row.
    int64_t heads;        // ATTEND
    int64_t reach;        // ATTEND: This is the greatest distance in `table`.
    int64_t gates;        // RECUR: This buffer holds the forget gates, before their sigmoid.
} Operation;

typedef struct {
    float *rows;
    int64_t stride;
} Buffer;

// A slot holds one token's keys and values, or its cells, which are written once and never moved.
typedef struct {
    uint32_t *words;  // [slots, layers, words of a layer], two bfloat16 or one float in a word
    int64_t stride, layer_stride;  // These are the words of a slot, and of one layer in it.
} Cache;

// A row sees the slots that are listed for it. Its own slot is the one at its position in that list.
typedef struct {
    int64_t *slots;
    int64_t *first, *count;  // These give each row its stretch of `slots`.
    float *record;           // Unless null, it gets attention: [layers, rows, groups of heads, longest, 8]
    int64_t longest;
} CacheView;

enum { TARGET, SOURCE };  // These are the views.

typedef struct Search Search;
typedef struct ThreadTeam ThreadTeam;

typedef struct {
    int64_t rows;
    int64_t *ids, *positions;  // [rows]
    int64_t *sentences;        // [rows], equal in neighbours that belong together
    Cache cache;
    CacheView views[2];
    Search *search;         // ADVANCE works on this.
    const int64_t *labels;  // [rows], which PICK reads
    float *log_probs;       // [rows], which PICK writes
    float *states;          // [rows, outputs], which PICK writes too, unless it is null

    int64_t block;          // About this many rows go through all the operations together, while they are cached.
    const Buffer *buffers;  // Each buffer holds a block and one more sentence.
    void *scratch;
    ThreadTeam *team;

    int64_t start, end, operation;  // These are the rows of the current block, and its next operation.
} Workload;

// This is a group of inputs in 8 bits.
typedef struct {
    int8_t bytes[GROUP];
    float scale;
    uint32_t start;          // The group's sums begin from this. See tile.h.
    uint32_t nonzero_steps;  // After a ReLU, this has a bit for each four bytes that are not all zero.
} Quantized;

// A team is the threads that share each matmul. Python zeroes it, sets `size`, and starts the threads.
struct ThreadTeam {
    _Atomic int64_t size, dismissed;
    _Atomic int64_t unclaimed, unfinished;  // These count tasks.
    void (*task)(const void *job, int64_t index);
    const void *job;
    int64_t alone_until;
};

// Python calls these.
#define EXPORTED __attribute__((visibility("default")))
EXPORTED int64_t nmt_level(void);
EXPORTED void nmt_pack(const float *matrix, int64_t outputs, int64_t inputs, uint8_t *weights, float *scales);
EXPORTED int64_t nmt_run(const Operation *operations, int64_t count, Workload *batch);
EXPORTED void nmt_help(ThreadTeam *team);

// These are the operations. Each works on the rows from batch->start to batch->end.
void embed(const Operation *op, Workload *batch);
void norm(const Operation *op, Workload *batch);
void matmul(const Operation *op, Workload *batch);
void store_kv(const Operation *op, Workload *batch);
void attend(const Operation *op, Workload *batch);
void recur(const Operation *op, Workload *batch);
void mix(const Operation *op, Workload *batch);
void advance(const Operation *op, Workload *batch);
void pick(const Operation *op, Workload *batch);

void multiply_sparse_panel(const Operation *op, const Workload *batch, int64_t panel);
void quantize(const Operation *op, const Workload *batch, Quantized *groups);
void parallel_for(ThreadTeam *team, void (*task)(const void *job, int64_t index), const void *job, int64_t count);
int64_t microseconds(void);

static inline float *row_of(const Workload *batch, int64_t buffer, int64_t row) {
    return batch->buffers[buffer].rows + (row - batch->start) * batch->buffers[buffer].stride;
}

static inline uint32_t *layer_of(const Cache *cache, const Operation *op) {
    return cache->words + op->layer * cache->layer_stride;
}

static inline int64_t min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
