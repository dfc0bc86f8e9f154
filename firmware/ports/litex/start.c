/* From the boot ROM to main: the stack, traps, the coprocessor and the SDRAM. */
#include "board.h"

__asm__(".section .text.start, \"ax\"\n"
        ".globl _start\n"
        "_start: la sp, stack_top\n"
        "        j start\n");

extern uint32_t zeros_start[], zeros_end[];
int main(void);

static _Noreturn void trap(void) {
    uint32_t cause, place;
    __asm__ volatile("csrr %0, mcause\n csrr %1, mepc" : "=r"(cause), "=r"(place));
    print("\nTrap ");
    print_number(cause);
    print(" at ");
    print_number(place);
    fail("the program met an exception", "Please report it.");
}

static void wait_microseconds(uint32_t count) {
    const uint32_t began = cycle_count();
    while (cycle_count() - began < count * SYSTEM_CLOCK_MHZ) continue;
}

/* The bits of LiteDRAM's command and control registers. */
enum { SELECT = 1, WRITE = 2, COLUMN = 4, ROW = 8 };
enum { BY_CONTROLLER = 1, CLOCK_ENABLED = 2 };

static void command_sdram(uint32_t command, uint32_t address) {
    CSR(SDRAM_DFII_PI0_ADDRESS) = address;
    CSR(SDRAM_DFII_PI0_BADDRESS) = 0;
    CSR(SDRAM_DFII_PI0_COMMAND) = SELECT | command;
    CSR(SDRAM_DFII_PI0_COMMAND_ISSUE) = 1;
    wait_microseconds(1);
}

/* The longest pause and the most refreshes that makers of SDR chips ask for. */
static void start_sdram(void) {
    enum { ALL_BANKS = 1 << 10, REFRESHES = 8, LATENCY_SHIFT = 4 };
    CSR(SDRAM_DFII_CONTROL) = CLOCK_ENABLED;
    wait_microseconds(200);
    command_sdram(ROW | WRITE, ALL_BANKS);
    for (int i = 0; i < REFRESHES; i++) command_sdram(ROW | COLUMN, 0);
    command_sdram(ROW | COLUMN | WRITE, SYSTEM_SDRAM_CAS_LATENCY << LATENCY_SHIFT);
    CSR(SDRAM_DFII_CONTROL) = BY_CONTROLLER;
}

/* Each line of the cache has one place, so reading twice its size replaces them all. */
void write_back_cache(void) {
    const volatile uint32_t *words = (const volatile uint32_t *)SYSTEM_MAIN_RAM_ADDRESS;
    for (size_t i = 0; i < 2 * SYSTEM_L2_BYTES / 4; i += 8) (void)words[i];
}

_Noreturn void start(void) {
    enum { COPROCESSOR_CONTROL = 0xBC0 };
    for (volatile uint32_t *word = zeros_start; word < zeros_end; word++) *word = 0;
    __asm__ volatile("csrw mtvec, %0" : : "r"(trap));
    __asm__ volatile("csrw %0, %1" : : "i"(COPROCESSOR_CONTROL), "r"(1u << 31) : "memory");
    start_sdram();
    main();
    __builtin_trap();
}
