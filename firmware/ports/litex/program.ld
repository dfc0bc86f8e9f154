ENTRY(_start)
SECTIONS {
    . = SRAM_ADDRESS;
    .text : { KEEP(*(.text.start)) *(.text*) . = ALIGN(16); }
    .data : { *(.rodata* .srodata* .data* .sdata*) . = ALIGN(4); }
    .bss (NOLOAD) : { zeros_start = .; *(.sbss* .bss*) . = ALIGN(4); zeros_end = .; }
    ASSERT(. + 4K <= SRAM_ADDRESS + SRAM_BYTES, "error: the program leaves no room for its stack")
    /DISCARD/ : { *(.eh_frame*) }
}
stack_top = SRAM_ADDRESS + SRAM_BYTES;
