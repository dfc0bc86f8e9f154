// A board: its oscillator, its memory, and a UART that standard input drives.
// "w" and a byte sends that byte. "r" waits for a byte, or a silence, and "." ends the answer.
`timescale 1ns / 1ps

module bench;
  localparam real BIT = 1e9 / `BAUD;
  localparam STDIN = 32'h8000_0000;
  reg oscillator = 0, rx = 1;
  wire tx, passed, failed, clk, cke, cs_n, ras_n, cas_n, we_n;

`ifdef ON_CHIP
`elsif ICEBREAKER
  wire [3:0] io;
  flash memory (cs_n, clk, io);
`else
`ifdef ULX3S
  localparam BYTES = 2, ROW_BITS = 13, COLUMN_BITS = 9, REFRESHES = 8192;
`else
  localparam BYTES = 4, ROW_BITS = 11, COLUMN_BITS = 8, REFRESHES = 4096;
`endif
  wire [BYTES-1:0] dqm;
  wire [1:0] ba;
  wire [ROW_BITS-1:0] a;
  wire [8*BYTES-1:0] dq;
  sdram #(BYTES, ROW_BITS, COLUMN_BITS, REFRESHES) memory (
      clk, cke, cs_n, ras_n, cas_n, we_n, dqm, ba, a, dq
  );
`endif

`ifdef ULX3S
  always #20 oscillator = !oscillator;
  piq_board top (
`ifndef ON_CHIP
      .sdram_clk(clk), .sdram_cke(cke), .sdram_cs_n(cs_n), .sdram_ras_n(ras_n), .sdram_cas_n(cas_n),
      .sdram_we_n(we_n), .sdram_dqm(dqm), .sdram_ba(ba), .sdram_a(a), .sdram_dq(dq),
`endif
      .oscillator(oscillator), .rx(rx), .tx(tx), .led_passed(passed), .led_failed(failed)
  );
`else
  wire passed_n, failed_n;
  assign {passed, failed} = ~{passed_n, failed_n};
  piq_board top (
`ifdef ON_CHIP
`elsif ICEBREAKER
      .flash_cs_n(cs_n), .flash_clk(clk), .flash_io(io),
`else
      .O_sdram_clk(clk), .O_sdram_cke(cke), .O_sdram_cs_n(cs_n), .O_sdram_ras_n(ras_n),
      .O_sdram_cas_n(cas_n), .O_sdram_wen_n(we_n), .O_sdram_dqm(dqm), .O_sdram_ba(ba),
      .O_sdram_addr(a), .IO_sdram_dq(dq),
`endif
      .oscillator(oscillator), .rx(rx), .tx(tx), .led_passed_n(passed_n), .led_failed_n(failed_n)
  );
`ifdef ICEBREAKER
  always #(500.0 / 12) oscillator = !oscillator;
`else
  always #(500.0 / 27) oscillator = !oscillator;
`endif
`endif

  reg [7:0] received;
  integer heard = 0, answered = 0, request, payload, n, k;
  real asked;
  always @(negedge tx) begin
    #(BIT / 2);
    for (k = 0; k < 8; k = k + 1) #BIT received[k] = tx;
    #BIT if (tx !== 1 || ^received === 1'bx) $display("error: a broken byte on the UART");
    $display("byte %0d", received);
    heard = heard + 1;
  end

  initial forever begin
    request = $fgetc(STDIN);
    if (request == "w") begin
      payload = $fgetc(STDIN);
      for (n = 0; n < 10; n = n + 1) begin
        rx = n == 0 ? 0 : n == 9 ? 1 : payload[n-1];
        #BIT;
      end
    end else if (request == "r") begin
      asked = $realtime;
      while (heard == answered && $realtime - asked < `SILENCE_NS) #(5 * BIT);
      answered = heard;
      $display("leds %b%b", passed, failed);
      $display(".");
      $fflush;
    end else begin
      $finish;
      #1;
    end
  end
endmodule
