// A W25Q128JV as it comes: asleep, with quad reads off, and holding old data. It reports each
// instruction that it would ignore, and any change to the bitstream. Erasing and programming are
// quicker than the real ones, but outlast the loader's next command.
`timescale 1ns / 1ps

module flash (input cs_n, clk, inout [3:0] io);
  localparam real SETUP = 2, HOLD = 3, CLQV = 6, CLQX = 1.5, DESELECT = 50, WAKE = 3000;
  localparam BITSTREAM_BYTES = 104_090, MODELLED_BYTES = 1 << 18;

  reg [7:0] cells[0:MODELLED_BYTES-1];
  reg [7:0] instruction, shifted, status;
  reg [23:0] address;
  reg [3:0] out, driving = 0, nibble;
  reg awake = 0, quad = 0, writable = 0, volatile_write = 0;
  real ready_at = 0, busy_until = 0, deselected = 0, changed = 0, rose = -10;
  integer clocks = 0, n;
  genvar pin;
  generate
    for (pin = 0; pin < 4; pin = pin + 1) begin : pins
      assign io[pin] = driving[pin] ? out[pin] : 1'bz;
    end
  endgenerate
  initial for (n = 0; n < MODELLED_BYTES; n = n + 1) cells[n] = 8'h5A;

  task require(input holds, input [8*40-1:0] rule);
    if (holds !== 1) $display("error: flash at %0.0f ns: %0s", $realtime, rule);
  endtask

  task start_change(input real nanoseconds);
    begin
      require(writable, "write enable");
      require(address >= BITSTREAM_BYTES + 4096, "a change to the bitstream");
      writable = 0;
      busy_until = $realtime + nanoseconds;
    end
  endtask

  always @(io[0]) begin
    changed = $realtime;
    if (!driving[0]) require(changed - rose >= HOLD, "hold");
  end

  always @(negedge cs_n) begin
    require($realtime - deselected >= DESELECT && !clk, "tSHSL");
    clocks = 0;
  end

  always @(posedge clk) if (!cs_n) begin
    rose = $realtime;
    if (!driving[0]) require(rose - changed >= SETUP, "setup");
    shifted = {shifted[6:0], io[0]};
    clocks = clocks + 1;
    if (clocks == 8) begin
      instruction = shifted;
      require(instruction == 8'hAB || awake && rose >= ready_at, "awake");
      require(instruction == 8'h05 || rose >= busy_until, "not busy");
      require(instruction != 8'h6B || quad, "quad reads allowed");
    end else if (clocks % 8 == 0 && clocks <= 32) address = {address[15:0], shifted};
    else if (clocks % 8 == 0 && instruction == 8'h02) begin
      cells[address] = cells[address] & shifted;
      address[7:0] = address[7:0] + 1;
    end
  end

  always @(negedge clk) if (!cs_n && clocks >= 8) begin
    if (instruction == 8'h05) begin
      if (clocks % 8 == 0) status = {6'b0, writable, $realtime < busy_until};
      nibble = {2'b0, status[7-clocks%8], 1'b0};
      driving <= #CLQX 4'b0010;
    end else if (instruction == 8'h6B && clocks >= 40) begin
      if (clocks == 40) require(!bench.top.memory_drive, "a free IO0");
      nibble = cells[(address+(clocks-40)/2)%MODELLED_BYTES] >> (clocks % 2 ? 0 : 4);
      driving <= #CLQX 4'b1111;
    end
    out <= #CLQX ~nibble;
    out <= #CLQV nibble;
  end

  always @(posedge cs_n) if (clocks) begin
    deselected = $realtime;
    driving <= #7 0;
    require(instruction == 8'h6B || clocks % 8 == 0, "whole bytes");
    case (instruction)
      8'hAB: if (!awake) begin
        awake = 1;
        ready_at = $realtime + WAKE;
      end
      8'h06: writable = 1;
      8'h31: begin
        require(volatile_write && clocks == 16, "a volatile write of the status");
        quad = shifted[1];
      end
      8'h20: begin
        require(clocks == 32, "an address to erase");
        start_change(40_000);
        for (n = 0; n < 4096; n = n + 1) cells[{address[23:12], n[11:0]}] = 8'hFF;
        $display("erased %0d", address);
      end
      8'h02: start_change(20_000);
      8'h05, 8'h50, 8'h6B: ;
      default: require(0, "a known instruction");
    endcase
    volatile_write = instruction == 8'h50;
  end
endmodule
