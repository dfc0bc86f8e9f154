/* What the boot ROM and the program share. The toolkit generates system.h for each system. */
#ifndef PIQ_BOARD_H
#define PIQ_BOARD_H

#include <stddef.h>

#include "system.h"

#define CSR(name) (*(volatile uint32_t *)SYSTEM_##name##_ADDRESS)
#define FLASH (SYSTEM_SPIFLASH_ADDRESS + SYSTEM_FLASH_OFFSET)

/* Copies whole words, and gives their sum. */
static inline uint32_t copy_from_flash(void *to, uint32_t offset, size_t bytes) {
    const volatile uint32_t *from = (const volatile uint32_t *)(FLASH + offset);
    uint32_t sum = 0;
    for (size_t i = 0; i < bytes / 4; i++) {
        const uint32_t word = from[i];
        ((volatile uint32_t *)to)[i] = word;
        sum += word;
    }
    return sum;
}

static inline uint32_t cycle_count(void) {
    uint32_t cycles;
    __asm__ volatile("csrr %0, mcycle" : "=r"(cycles) : : "memory");
    return cycles;
}

/* console.c */
void print_byte(char byte);
void print(const char *text);
void print_number(uint32_t number);
char read_key(void);
_Noreturn void fail(const char *cause, const char *remedy);

/* start.c */
void write_back_cache(void);

#endif
