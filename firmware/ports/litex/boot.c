/* The boot ROM: copies the program from the flash, checks it and runs it. */
#include "board.h"

__asm__(".section .text.start, \"ax\"\n"
        ".globl _start\n"
        "_start: la sp, stack_top\n"
        "        j boot\n");

_Noreturn void boot(void) {
    const volatile flash_contents *contents = (const volatile flash_contents *)FLASH;
    const char *const remedy = "Write this folder's flash.bin.";
    if (contents->magic != CONTENTS_MAGIC) fail("the flash holds no program", remedy);
    if (contents->signature != SYSTEM_SIGNATURE) fail("the flash is for another bitstream", remedy);

    /* A damaged size must not reach the stack. */
    const uint32_t bytes = contents->program_bytes, sum = contents->program_sum;
    void *const program = (void *)SYSTEM_SRAM_ADDRESS;
    if (bytes > SYSTEM_SRAM_BYTES - 4096 ||
        copy_from_flash(program, contents->program_offset, bytes) != sum)
        fail("the program in the flash is damaged", remedy);
    __asm__ volatile("fence.i\n jr %0" : : "r"(program) : "memory");
    __builtin_unreachable();
}
