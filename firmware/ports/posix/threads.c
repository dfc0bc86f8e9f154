/* A pool whose threads spin briefly, since a token needs a hundred hand-overs in a few ms.
 *
 * Tasks are claimed one by one and the caller takes its share, so it never waits for a thread
 * that is asleep, descheduled or lost in a fork. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "piq_posix.h"

enum { MAX_THREADS = 255, SPINS_BEFORE_YIELD = 1 << 8, SPINS_BEFORE_SLEEP = 1 << 11 };

static struct {
    /* The threads that may take part, above the number of tasks not yet claimed. */
    _Alignas(128) _Atomic uint64_t unclaimed;
    piq_task *task;
    void *job;
    uint32_t tasks;
    _Alignas(128) _Atomic uint32_t finished;
    _Alignas(128) _Atomic uint32_t sleepers;
    atomic_flag in_use;
    uint32_t started;
    pthread_mutex_t lock;
    pthread_cond_t work, widened;
} pool = {.in_use = ATOMIC_FLAG_INIT,
          .lock = PTHREAD_MUTEX_INITIALIZER,
          .work = PTHREAD_COND_INITIALIZER,
          .widened = PTHREAD_COND_INITIALIZER};

static void wait_a_little(uint32_t spins) {
    if (spins >= SPINS_BEFORE_YIELD) sched_yield();
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

static bool has_work(uint64_t unclaimed, uint32_t thread) {
    return (uint32_t)unclaimed && thread < unclaimed >> 32;
}

static bool run_one(uint32_t thread) {
    uint64_t seen = atomic_load(&pool.unclaimed);
    while (has_work(seen, thread)) {
        if (atomic_compare_exchange_weak(&pool.unclaimed, &seen, seen - 1)) {
            pool.task(pool.job, pool.tasks - (uint32_t)seen, thread);
            atomic_fetch_add(&pool.finished, 1);
            return true;
        }
    }
    return false;
}

static void *work(void *argument) {
    const uint32_t thread = (uint32_t)(uintptr_t)argument;
    for (;;) {
        for (uint32_t spins = 0; spins < SPINS_BEFORE_SLEEP; spins++) {
            if (run_one(thread)) spins = 0;
            else wait_a_little(spins);
        }
        pthread_mutex_lock(&pool.lock);
        /* Jobs for fewer threads must not wake this one. */
        while (thread >= atomic_load(&pool.unclaimed) >> 32)
            pthread_cond_wait(&pool.widened, &pool.lock);
        atomic_fetch_or(&pool.sleepers, 1);
        if (!has_work(atomic_load(&pool.unclaimed), thread))
            pthread_cond_wait(&pool.work, &pool.lock);
        pthread_mutex_unlock(&pool.lock);
    }
    return NULL;
}

static void forget_threads(void) {
    pool.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    pool.work = pool.widened = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    pool.started = 0;
    atomic_store(&pool.unclaimed, 0);
    atomic_store(&pool.sleepers, 0);
    atomic_flag_clear(&pool.in_use);
}

static void start_threads(uint32_t count) {
    sigset_t all, before;
    if (!pool.started) pthread_atfork(NULL, NULL, forget_threads);
    /* Signals stay with the program's own threads. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    while (pool.started + 1 < count) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, work, (void *)(uintptr_t)++pool.started) == 0)
            pthread_detach(thread);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void run(void *user, uint32_t count, piq_task *task, void *job, uint32_t tasks) {
    (void)user;
    if (atomic_flag_test_and_set(&pool.in_use)) {
        for (uint32_t index = 0; index < tasks; index++) task(job, index, 0);
        return;
    }
    if (pool.started + 1 < count) start_threads(count);
    pool.task = task;
    pool.job = job;
    pool.tasks = tasks;
    atomic_store_explicit(&pool.finished, 0, memory_order_relaxed);
    const uint64_t before = atomic_exchange(&pool.unclaimed, (uint64_t)count << 32 | tasks);
    const bool widens = count > before >> 32;
    if (widens || atomic_load(&pool.sleepers)) {
        pthread_mutex_lock(&pool.lock);
        atomic_store(&pool.sleepers, 0);
        pthread_cond_broadcast(&pool.work);
        if (widens) pthread_cond_broadcast(&pool.widened);
        pthread_mutex_unlock(&pool.lock);
    }
    while (run_one(0)) continue;
    for (uint32_t spins = 0; atomic_load(&pool.finished) < tasks; spins++) wait_a_little(spins);
    atomic_flag_clear(&pool.in_use);
}

static uint32_t cores(void) {
#ifdef __linux__
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return (uint32_t)CPU_COUNT(&allowed);
#endif
    const long online = sysconf(_SC_NPROCESSORS_ONLN);
    return online > 0 ? (uint32_t)online : 1;
}

piq_threads piq_posix_threads(uint32_t count) {
    if (!count) count = cores();
    return (piq_threads){.run = run, .count = count < MAX_THREADS ? count : MAX_THREADS};
}
