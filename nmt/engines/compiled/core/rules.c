// Applies the bans of rules.py to one beam.
#include <math.h>

#include "search.h"

static int is_blank(const Search *search, const Settings *settings, const int64_t *path, int64_t length) {
    for (int64_t at = 0; at < length; at++) {
        int found = 0;
        for (int64_t i = 0; i < settings->blank_count; i++) found |= search->nodes[path[at]].id == settings->blank[i];
        if (!found) return 0;
    }
    return 1;
}

static int have_equal_ids(const Search *search, const int64_t *a, const int64_t *b, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        if (search->nodes[a[i]].id != search->nodes[b[i]].id) return 0;
    return 1;
}

void ban(const Search *search, const Sentence *sentence, const int64_t *path, int64_t length, float *logits) {
    const Settings *settings = sentence->settings;
    for (int64_t i = 0; i < settings->banned_count; i++) logits[settings->banned[i]] = -INFINITY;
    if (length < settings->min_length) logits[settings->eos] = -INFINITY;

    // A beam that is blank so far may not end. At its last step, it may not take another blank piece either.
    if (is_blank(search, settings, path, length)) {
        logits[settings->eos] = -INFINITY;
        if (length + 1 == sentence->cap)
            for (int64_t i = 0; i < settings->blank_count; i++) logits[settings->blank[i]] = -INFINITY;
    }

    // Where an earlier n-gram begins with the beam's last n - 1 ids, the id that completed it is banned.
    int64_t n = settings->no_repeat_ngram;
    for (int64_t start = 0; n && start + n <= length; start++)
        if (have_equal_ids(search, path + start, path + length - (n - 1), n - 1))
            logits[search->nodes[path[start + n - 1]].id] = -INFINITY;
}
