// The compiled core runs a list of operations over rows of floats, one row for each token.
//
// It knows nothing of Transformers (program.py does), allocates nothing, starts no thread and checks nothing:
// every size and index comes checked from Python. library.py mirrors the structures here, field for field.
#pragma once

#include <stdatomic.h>
#include <stdint.h>

enum {
    GROUP = 64,  // inputs of a product that share a scale. Every row is padded with zeros to whole groups.
    PANEL = 64,  // outputs of a product whose weights lie together
    LINE = 64,   // bytes in a cache line
};

typedef enum { EMBED, NORM, PRODUCT, KEEP, ATTEND, MIX, CHOOSE, PICK } Kind;
typedef enum { IDENTITY, RELU, SWISH, GELU, GELU_TANH } Activation;

typedef struct {
    int64_t kind;
    int64_t read, out;  // which buffers it reads and writes
    int64_t inputs;   // floats that it reads from a row
    int64_t outputs;  // floats that it writes to a row

    const uint8_t *weights;  // EMBED, PRODUCT: as nmt_pack lays them out
    const float *scales;     // EMBED, PRODUCT, NORM: one for each output
    const float *bias;       // PRODUCT, NORM: likewise
    const float *table;      // EMBED: a row for each position. ATTEND: a score for each distance. Or none.
    double constant;         // EMBED, MIX: a factor. NORM: epsilon.

    int64_t activation;  // PRODUCT: applied to its inputs
    int64_t gated;       // PRODUCT: the activated inputs are multiplied by as many that follow them
    int64_t adds;        // PRODUCT, MIX: adds to what `out` holds
    int64_t centres;     // NORM: takes off the mean
    int64_t finishes;    // MIX: no other follows

    int64_t view, layer;  // KEEP, ATTEND: where the keys and values are
    int64_t skip;         // KEEP: floats before the keys in a row
    int64_t heads;        // ATTEND
    int64_t reach;        // ATTEND: the greatest distance in `table`
} Operation;

typedef struct {
    float *rows;
    int64_t stride;
} Buffer;

// Keys and values are written once and never moved. A row sees those of the slots that are listed for it.
typedef struct {
    uint32_t *cache;  // [layers, capacity, stride], two bfloat16 in a word
    int64_t capacity, stride;
    int64_t next;  // the slot that row 0 writes
    const int64_t *slots;
    const int64_t *first, *count;  // for each row, its stretch of `slots`
    float *record;                 // if not null, receives attention: [layers, rows, groups of heads, longest, 8]
    int64_t longest;
} View;

// What CHOOSE is asked, as in engine.py's Allowed, and where it answers.
typedef struct {
    const float *total;  // [rows]
    const int64_t *never, *ban_rows, *ban_ids;
    int64_t never_count, ban_count;
    const int64_t *forced;  // [rows] or null. PICK reads it too.
    const float *chance;    // [rows] or null
    double temperature;
    int64_t top_k;

    int64_t width;
    int64_t *parent, *id;  // [sentences, width]
    float *log_prob;       // likewise; PICK writes one for each row
    int64_t answered;      // sentences so far
} Choice;

typedef struct Team Team;

typedef struct {
    int64_t rows;
    const int64_t *ids, *positions;  // [rows]
    const int64_t *sentences;        // [rows], equal in neighbours that belong together
    View views[2];                   // the row's own sentence, and the source
    Choice choice;

    int64_t block;          // about so many rows go through all the operations together, while they are in the cache
    const Buffer *buffers;  // each holds a block and one more sentence
    void *scratch;
    Team *team;

    int64_t start, end, operation;  // the block in hand, and how far it has come
} Workload;

// A group of inputs in 8 bits.
typedef struct {
    int8_t bytes[GROUP];
    float scale;
    uint32_t start;  // what its sums begin from; see tile.h
} Quantized;

// Threads that share one product. Python zeroes it, sets `size`, and lends the threads.
struct Team {
    _Atomic int64_t size, dismissed;
    _Atomic int64_t unclaimed, unfinished;  // tasks
    void (*task)(const void *job, int64_t index);
    const void *job;
    int64_t alone_until;
};

// For Python
#define EXPORTED __attribute__((visibility("default")))
EXPORTED int64_t nmt_level(void);
EXPORTED void nmt_pack(const float *matrix, int64_t outputs, int64_t inputs, uint8_t *weights, float *scales);
EXPORTED int64_t nmt_run(const Operation *operations, int64_t count, Workload *batch);
EXPORTED void nmt_help(Team *team);

// The operations, each on the rows from batch->start to batch->end
void embed(const Operation *op, Workload *batch);
void norm(const Operation *op, Workload *batch);
void product(const Operation *op, Workload *batch);
void keep(const Operation *op, Workload *batch);
void attend(const Operation *op, Workload *batch);
void mix(const Operation *op, Workload *batch);
void choose(const Operation *op, Workload *batch);
void pick(const Operation *op, Workload *batch);

void quantize(const Operation *op, const Workload *batch, Quantized *groups);
void share(Team *team, void (*task)(const void *job, int64_t index), const void *job, int64_t count);
int64_t microseconds(void);

static inline float *row_of(const Workload *batch, int64_t buffer, int64_t row) {
    return batch->buffers[buffer].rows + (row - batch->start) * batch->buffers[buffer].stride;
}

static inline int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
