/* Prints how often narrow jobs woke a thread that they leave out. A lost thread ends in SIGALRM. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>

enum { WIDE = 3, NARROW = 2, JOBS = 50 };

static _Atomic unsigned sleeps[WIDE], missing;
static _Thread_local unsigned own;

static int counted_wait(pthread_cond_t *condition, pthread_mutex_t *lock) {
    sleeps[own]++;
    return pthread_cond_wait(condition, lock);
}

#define pthread_cond_wait counted_wait
#include "ports/posix/threads.c"

/* Ends only when all threads are in it together. */
static void meet(void *job, uint32_t index, uint32_t thread) {
    (void)index;
    own = thread;
    ((unsigned *)job)[thread] = sleeps[thread];
    for (missing--; missing;) sched_yield();
}

static void meet_then_sleep(uint32_t count) {
    unsigned before[WIDE];
    missing = count;
    run(NULL, count, meet, before, count);
    for (uint32_t thread = 1; thread < count; thread++)
        while (sleeps[thread] == before[thread]) usleep(1000);
}

int main(void) {
    alarm(60);
    meet_then_sleep(WIDE);
    const unsigned before = sleeps[WIDE - 1];
    for (int job = 0; job < JOBS; job++) meet_then_sleep(NARROW);
    printf("%u\n", sleeps[WIDE - 1] - before);
    fflush(stdout);
    int status = 0;
    if (fork()) wait(&status);
    else alarm(60);
    meet_then_sleep(WIDE);
    return status != 0;
}
