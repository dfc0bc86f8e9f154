// The vendors' primitives that the top levels use. Each PLL works out its rate from its settings
// and checks its data sheet's limits. A pad takes 4 ns outwards and 2 ns inwards.
`timescale 1ns / 1ps

module pll_core #(
    parameter real DIVIDE = 1, MULTIPLY = 1, VCO_RATIO = 1, LEAST_PFD = 0, LEAST_VCO = 0, MOST_VCO = 0
) (input in, output reg out = 0, output reg locked = 0);
  real start, pfd, mhz;
  initial begin
    @(posedge in) start = $realtime;
    repeat (10) @(posedge in);
    pfd = 10000 / ($realtime - start) / DIVIDE;
    mhz = pfd * MULTIPLY;
    if (pfd < 0.999 * LEAST_PFD || mhz * VCO_RATIO < LEAST_VCO || mhz * VCO_RATIO > MOST_VCO)
      $display("error: the PLL is out of its range");
    $display("clock %0.1f", mhz);
    forever #(500 / mhz) out = !out;
  end
  initial #2000 locked = 1;
endmodule

module EHXPLLL #(
    parameter CLKI_DIV = 1, CLKFB_DIV = 1, CLKOP_DIV = 1, CLKOP_CPHASE = 0, CLKOP_ENABLE = "", FEEDBK_PATH = ""
) (input CLKI, CLKFB, RST, STDBY, output CLKOP, LOCK);
  pll_core #(CLKI_DIV, CLKFB_DIV, CLKOP_DIV, 10, 400, 800) core (CLKI, CLKOP, LOCK);
endmodule

module rPLL #(
    parameter DEVICE = "", FCLKIN = "", IDIV_SEL = 0, FBDIV_SEL = 0, ODIV_SEL = 8
) (
    input CLKIN, CLKFB, RESET, RESET_P, input [5:0] FBDSEL, IDSEL, ODSEL,
    input [3:0] PSDA, DUTYDA, FDLY, output CLKOUT, LOCK
);
  pll_core #(IDIV_SEL + 1, FBDIV_SEL + 1, ODIV_SEL, 3, 500, 1250) core (CLKIN, CLKOUT, LOCK);
endmodule

module SB_PLL40_PAD #(
    parameter FEEDBACK_PATH = "", DIVR = 0, DIVF = 0, DIVQ = 0, FILTER_RANGE = 0
) (input PACKAGEPIN, RESETB, BYPASS, output PLLOUTGLOBAL, LOCK);
  pll_core #(DIVR + 1, (DIVF + 1.0) / (1 << DIVQ), 1 << DIVQ, 10, 533, 1066)
      core (PACKAGEPIN, PLLOUTGLOBAL, LOCK);
endmodule

module OFS1P3DX (input SCLK, SP, CD, D, output reg Q = 0);
  always @(posedge SCLK) if (Q !== D) Q <= #4 D;
endmodule

module IFS1P3DX (input SCLK, SP, CD, D, output reg Q = 0);
  reg inside_pad;
  always @(D) inside_pad <= #2 D;
  always @(posedge SCLK) Q <= inside_pad;
endmodule

module ODDR (input CLK, D0, D1, TX, output reg Q0 = 0);
  always @(CLK) Q0 <= #4 CLK ? D0 : D1;
endmodule

module SB_IO #(parameter [5:0] PIN_TYPE = 0, parameter PULLUP = 0) (
    inout PACKAGE_PIN, input INPUT_CLK, OUTPUT_CLK, OUTPUT_ENABLE, D_OUT_0, D_OUT_1, output reg D_IN_0
);
  reg out = 0, enable = PIN_TYPE[5:4] == 1;
  assign PACKAGE_PIN = enable ? out : 1'bz;
  generate
    if (PIN_TYPE == 6'b0100_01) begin : double_rate
      always @(OUTPUT_CLK) out <= #4 OUTPUT_CLK ? D_OUT_0 : D_OUT_1;
    end else if (PIN_TYPE == 6'b1010_00) begin : registered_input
      reg inside_pad;
      always @(D_OUT_0, OUTPUT_ENABLE) {out, enable} <= #4 {D_OUT_0, OUTPUT_ENABLE};
      always @(PACKAGE_PIN) inside_pad <= #2 PACKAGE_PIN;
      always @(posedge INPUT_CLK) D_IN_0 <= inside_pad;
    end else begin : unknown
      initial $display("error: SB_IO's model lacks this pin type");
    end
  endgenerate
endmodule
