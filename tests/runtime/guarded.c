#define _DEFAULT_SOURCE
#include <assert.h>
#include <sanitizer/asan_interface.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "harness.h"
#include "piq_posix.h"

bool guard_the_start;

static struct {
    uint8_t *start;
    size_t bytes;
} mappings[256];
static size_t count;

void *guarded(size_t bytes) {
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), inner = (bytes + page - 1) / page * page;
    uint8_t *start = mmap(NULL, inner + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert(start != MAP_FAILED && count < PIQ_LENGTH(mappings));
    assert(!inner || !mprotect(start + page, inner, PROT_READ | PROT_WRITE));
    mappings[count].start = start;
    mappings[count++].bytes = inner + 2 * page;
    /* As floats these bytes are NaN, so nothing passes by counting on zeros. */
    memset(start + page, 0xFF, inner);
    ASAN_POISON_MEMORY_REGION(start + page + (guard_the_start ? bytes : 0), inner - bytes);
    return start + page + (guard_the_start ? 0 : inner - bytes);
}

void *guarded_copy(const void *data, size_t bytes) { return memcpy(guarded(bytes), data, bytes); }

void *guarded_file(const char *path, size_t *bytes) {
    const void *mapped = piq_posix_map(path, bytes);
    assert(mapped);
    return guarded_copy(mapped, *bytes);
}

void free_all_guarded(void) {
    while (count) {
        count--;
        ASAN_UNPOISON_MEMORY_REGION(mappings[count].start, mappings[count].bytes);
        munmap(mappings[count].start, mappings[count].bytes);
    }
}
