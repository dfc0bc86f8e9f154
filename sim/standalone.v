// The standalone system's pins, and what its core retires, for standalone.cpp.
`timescale 1ns / 1ps

module standalone (
    input clock, reset, serial_rx, spiflash_miso,
    output serial_tx, spiflash_clk, spiflash_cs_n, spiflash_mosi,
    output [4:0] sdram_command,
    output [12:0] sdram_a,
    output retires,
    output [31:0] pc, instruction
);
    piq_standalone system (
        .clock(clock), .reset(reset), .serial_rx(serial_rx), .serial_tx(serial_tx),
        .spiflash_clk(spiflash_clk), .spiflash_cs_n(spiflash_cs_n),
        .spiflash_mosi(spiflash_mosi), .spiflash_miso(spiflash_miso),
        .sdram_command(sdram_command), .sdram_a(sdram_a)
    );
    assign retires = system.VexRiscv.lastStageIsFiring;
    assign pc = system.VexRiscv.lastStagePc;
    assign instruction = system.VexRiscv.lastStageInstruction;
endmodule
