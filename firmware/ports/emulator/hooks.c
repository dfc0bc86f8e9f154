/* Unicorn calls these on the host for each block and each miss of its address cache, which is far
 * too often for Python. */
#include <stdbool.h>
#include <stdint.h>

/* As _Watch in piq_hw/runtime/rv32/emulator.py. */
typedef struct {
    uint64_t instructions, code_start, code_end, last_block, last_address;
    /* For each 2 bytes of code: the instructions that count before it, and those run from it. */
    const uint32_t *before;
    uint64_t *profile;
} watch;

void count_block(void *engine, uint64_t address, uint32_t bytes, watch *w) {
    const uint64_t first = (address - w->code_start) / 2;
    const uint32_t count = w->before[first + bytes / 2] - w->before[first];
    (void)engine;
    w->instructions += count;
    w->profile[w->last_block = first] += count;
}

typedef struct {
    uint64_t address;
    enum { READ = 1, WRITE = 2, EXECUTE = 4 } access;
} translation;

/* Stores are fast only on pages that cannot hold code. What is unmapped faults right after this. */
bool translate(void *engine, uint64_t address, int kind, translation *result, watch *w) {
    const bool is_code = address >= w->code_start && address < w->code_end;
    (void)engine, (void)kind;
    *result = (translation){w->last_address = address, is_code ? READ | EXECUTE : READ | WRITE};
    return true;
}
