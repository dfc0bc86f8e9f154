// The ECP5's block RAM, as far as the engine uses it: port A writes, and port B reads through its
// output register. Yosys has no model of this cell. A read of the address being written gives X.
`timescale 1ns / 1ps

module DP16KD #(
    parameter DATA_WIDTH_A = 18,
    parameter DATA_WIDTH_B = 18,
    parameter REGMODE_A = "NOREG",
    parameter REGMODE_B = "NOREG"
) (
    input CLKA, CEA, OCEA, WEA, RSTA, CSA2, CSA1, CSA0,
    input ADA13, ADA12, ADA11, ADA10, ADA9, ADA8, ADA7, ADA6, ADA5, ADA4, ADA3, ADA2, ADA1, ADA0,
    input DIA17, DIA16, DIA15, DIA14, DIA13, DIA12, DIA11, DIA10, DIA9,
    input DIA8, DIA7, DIA6, DIA5, DIA4, DIA3, DIA2, DIA1, DIA0,
    input CLKB, CEB, OCEB, WEB, RSTB, CSB2, CSB1, CSB0,
    input ADB13, ADB12, ADB11, ADB10, ADB9, ADB8, ADB7, ADB6, ADB5, ADB4, ADB3, ADB2, ADB1, ADB0,
    input DIB17, DIB16, DIB15, DIB14, DIB13, DIB12, DIB11, DIB10, DIB9,
    input DIB8, DIB7, DIB6, DIB5, DIB4, DIB3, DIB2, DIB1, DIB0,
    output DOB17, DOB16, DOB15, DOB14, DOB13, DOB12, DOB11, DOB10, DOB9,
    output DOB8, DOB7, DOB6, DOB5, DOB4, DOB3, DOB2, DOB1, DOB0
);
  localparam UNUSED = $clog2(DATA_WIDTH_A + 1) - 1;
  localparam MODELLED = DATA_WIDTH_A == DATA_WIDTH_B && REGMODE_B == "OUTREG";

  wire [13:0] into = {
    ADA13, ADA12, ADA11, ADA10, ADA9, ADA8, ADA7, ADA6, ADA5, ADA4, ADA3, ADA2, ADA1, ADA0
  };
  wire [13:0] from = {
    ADB13, ADB12, ADB11, ADB10, ADB9, ADB8, ADB7, ADB6, ADB5, ADB4, ADB3, ADB2, ADB1, ADB0
  };
  wire [17:0] data = {
    DIA17, DIA16, DIA15, DIA14, DIA13, DIA12, DIA11, DIA10, DIA9,
    DIA8, DIA7, DIA6, DIA5, DIA4, DIA3, DIA2, DIA1, DIA0
  };
  wire halves = DATA_WIDTH_A < 18 || ADA0 && ADA1;
  wire writing = CEA && WEA && halves && !{CSA2, CSA1, CSA0};
  wire reading = MODELLED && !{WEB, RSTB, CSB2, CSB1, CSB0};
  wire clash = writing && into >> UNUSED == from >> UNUSED;

  reg [DATA_WIDTH_A-1:0] words[0:(16384 >> UNUSED)-1];
  reg [DATA_WIDTH_A-1:0] fetched, held;

  always @(posedge CLKA) if (writing) words[into >> UNUSED] <= data[DATA_WIDTH_A-1:0];
  always @(posedge CLKB) begin
    if (CEB) fetched <= reading && !clash ? words[from >> UNUSED] : 'bx;
    if (OCEB) held <= fetched;
  end
  assign {
    DOB17, DOB16, DOB15, DOB14, DOB13, DOB12, DOB11, DOB10, DOB9,
    DOB8, DOB7, DOB6, DOB5, DOB4, DOB3, DOB2, DOB1, DOB0
  } = held;
endmodule
