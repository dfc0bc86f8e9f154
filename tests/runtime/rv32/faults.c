/* Functions for the emulator to run, most of which a board would not survive. */
#include <stdint.h>

#define ENTRY __attribute__((used, retain, noinline))
#define ACCESS(name, instruction)                                \
    ENTRY void name(void *address) {                             \
        register void *a0 __asm__("a0") = address;               \
        __asm__ volatile(instruction : : "r"(a0) : "a1", "fa0"); \
    }

ACCESS(load_word, "lw a1, 0(a0)")
ACCESS(load_far_word, "lw a1, 1024(a0)")
ACCESS(load_half, "lhu a1, 0(a0)")
ACCESS(load_byte, "lb a1, 0(a0)")
ACCESS(load_float, "flw fa0, 0(a0)")
ACCESS(store_word, "sw a1, 0(a0)")
ACCESS(store_half, "sh a1, 0(a0)")
ACCESS(store_float, "fsw fa0, 1024(a0)")
ACCESS(load_word_before, "lw a1, -1(a0)")
ACCESS(store_word_after, "sw a1, 35(a0)")
ACCESS(run_illegal, "unimp")
ACCESS(call_the_host, "ecall")

const uint32_t constant = 5;

ENTRY const void *constant_address(void) { return &constant; }

ENTRY uint32_t descend(uint32_t depth) {
    volatile uint32_t frame[16];
    frame[depth % 16] = depth ? descend(depth - 1) : 0;
    return frame[depth % 16] + 1;
}

ENTRY static uint32_t small_leaf(uint32_t i) {
    volatile uint8_t frame[100];
    return frame[0] = frame[i] = 1;
}

ENTRY static uint32_t large_leaf(uint32_t i) {
    volatile uint8_t frame[700];
    return frame[0] = frame[i] = 1;
}

ENTRY uint32_t call_directly(void) { return small_leaf(0) + small_leaf(1); }

ENTRY uint32_t call_through_a_pointer(uint32_t large) {
    uint32_t (*volatile leaf)(uint32_t) = large ? large_leaf : small_leaf;
    return leaf(0) + 1;
}
