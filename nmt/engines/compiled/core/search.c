// Takes the steps of search.py, for sentences that each have their own settings and have each come their own way.
#include "search.h"

#include <math.h>
#include <string.h>

// Returns a new node after `parent`. The caller holds the one reference to it.
static int64_t append(Search *search, int64_t parent, int64_t id, float log_prob) {
    int64_t index = search->first_free;
    if (index == NONE) index = search->untouched++;
    else search->first_free = search->nodes[index].parent;
    search->used++;

    Node node = {.parent = parent, .references = 1, .id = id, .log_prob = log_prob};
    if (parent != NONE) {
        search->nodes[parent].references++;
        node.position = search->nodes[parent].position + 1;
        node.total = search->nodes[parent].total + log_prob;
    }
    search->nodes[index] = node;
    return index;
}

// Gives up a reference, and frees the nodes that only it kept alive.
static void release(Search *search, int64_t index) {
    while (index != NONE && --search->nodes[index].references == 0) {
        int64_t parent = search->nodes[index].parent;
        search->nodes[index].parent = search->first_free;
        search->first_free = index;
        search->used--;
        index = parent;
    }
}

// Writes the nodes that lead up to `last`, in order, and returns their number.
static int64_t list_path(const Search *search, int64_t last, int64_t *path) {
    for (int64_t index = last; index != NONE; index = search->nodes[index].parent)
        path[search->nodes[index].position] = index;
    return search->nodes[last].position + 1;
}

// Adds a row that reads a node's id, and sees the whole source, whose slots are listed from `source_first` on.
static int64_t add_row(Workload *batch, int64_t sentence, const Node *node, int64_t source_first) {
    int64_t row = batch->rows++;
    batch->ids[row] = node->id;
    batch->positions[row] = node->position;
    batch->sentences[row] = sentence;
    batch->views[SOURCE].first[row] = source_first;
    batch->views[SOURCE].count[row] = batch->search->sentences[sentence]->source_length;
    return row;
}

// Gives each sentence from `first_sentence` on its source's nodes and one beam, and lists the sources as the rows.
void nmt_start_sentences(Workload *batch, int64_t first_sentence) {
    Search *search = batch->search;
    batch->rows = 0;
    for (int64_t index = first_sentence; index < search->sentence_count; index++) {
        Sentence *sentence = search->sentences[index];
        int64_t first_row = batch->rows, last = NONE;
        for (int64_t position = 0; position < sentence->source_length; position++) {
            int64_t node = append(search, last, sentence->source[position], 0);
            release(search, last);
            int64_t row = add_row(batch, index, &search->nodes[node], first_row);
            batch->views[SOURCE].slots[row] = last = node;
        }
        sentence->source_node = last;
        sentence->beams[0] = append(search, NONE, sentence->forced[0], 0);
        sentence->beam_count = 1;
    }
}

// Lists every live beam as a row, which sees its own past and its sentence's source.
void nmt_list_beams(Workload *batch) {
    const Search *search = batch->search;
    CacheView *target = &batch->views[TARGET];
    int64_t source_first = 0, target_first = 0;
    batch->rows = 0;
    for (int64_t index = 0; index < search->sentence_count; index++) {
        const Sentence *sentence = search->sentences[index];
        if (sentence->is_done) continue;
        for (int64_t beam = 0; beam < sentence->beam_count; beam++) {
            int64_t row = add_row(batch, index, &search->nodes[sentence->beams[beam]], source_first);
            target->first[row] = target_first;
            target->count[row] = list_path(search, sentence->beams[beam], target->slots + target_first);
            target_first += target->count[row];
        }
        source_first += list_path(search, sentence->source_node, batch->views[SOURCE].slots + source_first);
    }
}

// Like nmt_run, but goes on to further steps while they are quick. Each return to Python may have to wait for the GIL.
int64_t nmt_search(const Operation *operations, int64_t count, Workload *batch) {
    const Search *search = batch->search;
    int64_t deadline = microseconds() + search->turn;
    while (nmt_run(operations, count, batch)) {
        if (microseconds() >= deadline || search->used > search->max_used) return 1;
        nmt_list_beams(batch);
        if (!batch->rows) return 1;
        batch->start = 0;
    }
    return 0;
}

static double score_of(const Sentence *sentence, const Node *node) {
    return node->total / sentence->settings->penalties[length_at(sentence, node)];
}

// Returns the score of the n-th finished hypothesis, once there are n.
static double score_to_beat(const Search *search, const Sentence *sentence) {
    if (sentence->finished_count < sentence->settings->n_best) return -INFINITY;
    return score_of(sentence, &search->nodes[sentence->finished[sentence->finished_count - 1]]);
}

// Inserts a candidate that ends the sentence at its rank, if it is among the n best.
static void finish(Search *search, Sentence *sentence, const Candidate *candidate, double score) {
    if (!(score > score_to_beat(search, sentence))) return;
    int64_t *finished = sentence->finished;
    if (sentence->finished_count == sentence->settings->n_best) release(search, finished[--sentence->finished_count]);
    int64_t rank = sentence->finished_count++;
    for (; rank && score > score_of(sentence, &search->nodes[finished[rank - 1]]); rank--)
        finished[rank] = finished[rank - 1];
    finished[rank] = append(search, candidate->parent, candidate->id, candidate->log_prob);
}

// Finishes the candidates that end, and makes beams of the best others. This is the body of the loop in search.py.
static int64_t select_beams(Search *search, Sentence *sentence, const Candidate *candidates, int64_t length,
                            int64_t *beams) {
    const Settings *settings = sentence->settings;
    for (const Candidate *candidate = candidates; candidate < candidates + settings->width; candidate++)
        if (candidate->id == settings->eos)
            finish(search, sentence, candidate, candidate->total / settings->penalties[length]);

    double greatest_penalty = settings->penalties[min(length + settings->lookahead, sentence->cap)];
    double to_beat = score_to_beat(search, sentence);
    float least_total = candidates[0].total - (float)settings->margin;
    int64_t count = 0;
    for (const Candidate *candidate = candidates; candidate < candidates + settings->width; candidate++) {
        int is_live = candidate->total / greatest_penalty > to_beat && candidate->total > least_total;
        if (is_live && candidate->id != settings->eos && count < settings->beam) {
            beams[count++] = append(search, candidate->parent, candidate->id, candidate->log_prob);
            if (candidate->id == settings->unk && length < sentence->cap) sentence->had_unknown_beam = 1;
        }
    }
    return count;
}

// Lengthens the hypotheses of every sentence in the block by one piece.
void advance(const Operation *op, Workload *batch) {
    Search *search = batch->search;
    for (int64_t row = batch->start; row < batch->end;) {
        Sentence *sentence = search->sentences[batch->sentences[row]];
        int64_t length = length_at(sentence, &search->nodes[sentence->beams[0]]) + 1, count = 1;
        // The scratch has room for a row of logits, and after it for the candidates and the new beams.
        Candidate *candidates = (Candidate *)((float *)batch->scratch + op->inputs);
        int64_t *beams = (int64_t *)(candidates + sentence->settings->width);

        if (length < 1) {  // The decoder is still reading its prompt.
            beams[0] = append(search, sentence->beams[0], sentence->forced[batch->positions[row] + 1], 0);
        } else {
            find_candidates(op, batch, row, candidates);
            count = select_beams(search, sentence, candidates, length, beams);
        }
        row += sentence->beam_count;
        for (int64_t beam = 0; beam < sentence->beam_count; beam++) release(search, sentence->beams[beam]);
        memcpy(sentence->beams, beams, count * sizeof *beams);
        sentence->beam_count = count;
        sentence->is_done = count == 0 || length == sentence->cap;
    }
}

// Writes out a translation, and returns its length. Those that reached the cap rank after all that finished.
int64_t nmt_read_hypothesis(const Search *search, const Sentence *sentence, int64_t rank, int64_t *ids,
                            float *log_probs, double *score) {
    int64_t finished = sentence->finished_count;
    const Node *node = &search->nodes[rank < finished ? sentence->finished[rank] : sentence->beams[rank - finished]];
    int64_t length = length_at(sentence, node);
    *score = score_of(sentence, node);
    for (int64_t at = length - 1; at >= 0; at--, node = &search->nodes[node->parent]) {
        ids[at] = node->id;
        log_probs[at] = node->log_prob;
    }
    return length;
}

// Frees all the nodes of a sentence.
void nmt_end_sentence(Search *search, const Sentence *sentence) {
    release(search, sentence->source_node);
    for (int64_t i = 0; i < sentence->beam_count; i++) release(search, sentence->beams[i]);
    for (int64_t i = 0; i < sentence->finished_count; i++) release(search, sentence->finished[i]);
}
