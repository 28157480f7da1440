// Shares one operation among threads, for when there are too few sentences to give each thread its own.
//
// Nobody is handed a task: each takes the next that is free, so a helper that is asleep or has no core costs nothing.
// Only one that loses its core in the middle of a task holds the leader up, who then works alone for a while.
#include <time.h>

#include "core.h"

enum { SPIN = 100, NAP = 50, LONGEST_NAP = 1000, STALL = 300 };  // These are microseconds.
enum { PATIENCE = 30 };  // After a stall, the leader works alone for this many times as long.

int64_t microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

// A thread that has had nothing to do `since` calls this over and over. It spins briefly, then sleeps ever longer.
static void idle(int64_t since) {
    int64_t waited = microseconds() - since;
    if (waited > SPIN) nanosleep(&(struct timespec){.tv_nsec = 1000 * min(NAP + waited / 16, LONGEST_NAP)}, NULL);
}

static int took_a_task(ThreadTeam *team) {
    int64_t left = team->unclaimed;
    while (left > 0 && !atomic_compare_exchange_weak(&team->unclaimed, &left, left - 1)) continue;
    if (left <= 0) return 0;
    team->task(team->job, left - 1);  // The leader changes neither until every task is finished.
    team->unfinished--;
    return 1;
}

// Runs `task` for every index below `count`, with whichever helpers are free, and returns when all are finished.
void parallel_for(ThreadTeam *team, void (*task)(const void *job, int64_t index), const void *job, int64_t count) {
    int64_t begun = count > 1 ? microseconds() : 0;
    if (begun <= team->alone_until) {
        for (int64_t index = 0; index < count; index++) task(job, index);
        return;
    }
    team->task = task, team->job = job;
    team->unfinished = count;
    team->unclaimed = count;
    while (took_a_task(team)) continue;

    int64_t done = microseconds();
    while (team->unfinished) idle(done);
    int64_t now = microseconds();
    if (now - done > STALL + done - begun) team->alone_until = now + min(PATIENCE * (now - done), 1000000);
}

void nmt_help(ThreadTeam *team) {
    for (int64_t since = microseconds(); !team->dismissed;) {
        if (took_a_task(team)) since = microseconds();
        else idle(since);
    }
}
