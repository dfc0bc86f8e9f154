/* Code and constants lie where the ESP32-P4 maps its flash, and variables in its low-power RAM. */
SECTIONS {
    . = 0x40000000;
    .text : { *(.text .text.*) }
    . = ALIGN(4096);
    .rodata : { *(.rodata .rodata.* .srodata .srodata.*) }
    . = 0x50108000;
    .data : { *(.data .data.* .sdata .sdata.* .sbss .sbss.* .bss .bss.*) }
    /DISCARD/ : { *(.eh_frame .eh_frame_hdr) }
}
