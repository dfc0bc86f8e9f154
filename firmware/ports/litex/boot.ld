ENTRY(_start)
SECTIONS {
    . = ROM_ADDRESS;
    .text : { KEEP(*(.text.start)) *(.text*) }
    .data : ALIGN(4) { *(.rodata* .srodata*) . = ALIGN(4); }
    ASSERT(. <= ROM_ADDRESS + ROM_BYTES, "error: the boot code is larger than the ROM")
    /DISCARD/ : { *(.eh_frame*) }
}
stack_top = SRAM_ADDRESS + SRAM_BYTES;
