// An SDR SDRAM, for bursts of one word. It reports each command that breaks the protocol or the
// timing of the slowest part that the boards carry. Read data is right only from tAC to tOH.
`timescale 1ns / 1ps

module sdram #(parameter BYTES = 2, ROW_BITS = 13, COLUMN_BITS = 9, REFRESHES = 8192) (
    input clk, cke, cs_n, ras_n, cas_n, we_n, input [BYTES-1:0] dqm, input [1:0] ba,
    input [ROW_BITS-1:0] a, inout [8*BYTES-1:0] dq
);
  localparam real SETUP = 1.5, HOLD = 1, AC = 6, OH = 2.5, HZ = 6, SLACK = 0.01;
  localparam real RP = 20, RCD = 20, RAS = 45, RC = 66, RFC = 70, WR = 20, RAS_MOST = 100_000;
  localparam [2:0] MODE = 0, REFRESH = 1, PRECHARGE = 2, ACTIVATE = 3, WRITE = 4, READ = 5, NOP = 7;

  reg [8*BYTES-1:0] cells[0:(4 << ROW_BITS + COLUMN_BITS)-1];
  reg [ROW_BITS-1:0] row[0:3];
  reg [3:0] active = 0;
  reg [2:0] reading = 0;
  reg [8*BYTES-1:0] fetched, out;
  reg [BYTES-1:0] mask_before;
  reg precharged_all = 0, mode_set = 0, driving = 0;
  real now = 0, changed = 0, data_changed = 0, started = -1, busy_until = 0, mode_at = 0;
  real activated = -1e3, precharged = -1e3, written = -1e3;
  integer refreshes = 0, n;
  wire [2:0] command = cs_n ? NOP : {ras_n, cas_n, we_n};
  wire [ROW_BITS+COLUMN_BITS+1:0] place = {row[ba], ba, a[COLUMN_BITS-1:0]};
  assign dq = driving ? out : {8 * BYTES{1'bz}};

  task require(input holds, input [8*40-1:0] rule);
    if (holds !== 1) $display("error: SDRAM at %0.0f ns: %0s", $realtime, rule);
  endtask

  always @(command, dqm, ba, a) begin
    changed = $realtime;
    if (mode_set) require(changed - now >= HOLD, "hold of the command");
  end
  always @(dq) begin
    data_changed = $realtime;
    require(data_changed - written >= HOLD, "hold of the data");
  end

  always @(posedge clk) begin
    now = $realtime;
    if (started < 0) started = now;
    reading = {reading[1:0], command == READ};
    if (reading[1]) begin
      require(mask_before == 0, "a masked read");
      driving <= #1 1;
      out <= #OH ~fetched;
      out <= #AC fetched;
    end else if (reading[2]) begin
      out <= #OH ~fetched;
      driving <= #HZ 0;
    end
    mask_before = dqm;

    if (command !== NOP) begin
      require(cke && now - started >= 200_000, "the wait at power-up");
      require(now - changed >= SETUP, "setup of the command");
      require(now + SLACK >= busy_until, "tRFC or tMRD");
    end
    case (command)
      NOP: ;
      PRECHARGE: begin
        require(now + SLACK - activated >= RAS, "tRAS");
        require(now + SLACK - written >= 2 * WR, "tWR");
        if (a[10]) {precharged_all, active} = 5'b10000;
        else active[ba] = 0;
        precharged = now;
      end
      REFRESH, MODE: begin
        require(precharged_all && !active && now + SLACK - precharged >= RP, "idle banks");
        busy_until = now + (command == MODE ? 40 : RFC);
        if (command == REFRESH) refreshes = refreshes + 1;
        else begin
          require(refreshes >= 8, "eight refreshes before the mode");
          require({ba, a} == 'h20, "CAS latency 2 and bursts of one");
          {mode_set, refreshes} = {1'b1, 32'd0};
          mode_at = now;
        end
      end
      ACTIVATE: begin
        require(mode_set && !active[ba], "an idle bank and a mode");
        require(now + SLACK - precharged >= RP && now + SLACK - activated >= RC, "tRP or tRC");
        {active[ba], row[ba]} = {1'b1, a};
        activated = now;
      end
      READ, WRITE: begin
        require(active[ba] && !a[10], "an open row, to stay open");
        require(now + SLACK - activated >= RCD, "tRCD");
        if (command == READ) fetched = cells[place];
        else begin
          require(!reading && !driving, "a free data bus");
          require(now - data_changed >= SETUP, "setup of the data");
          for (n = 0; n < BYTES; n = n + 1) if (!dqm[n]) cells[place][8*n+:8] = dq[8*n+:8];
          written = now;
        end
      end
      default: require(0, "an unknown command");
    endcase
    if (active) require(now - activated <= RAS_MOST, "a row open too long");
    if (mode_set) require(refreshes + 2 >= (now - mode_at) * REFRESHES / 64e6, "refresh");
  end
endmodule
