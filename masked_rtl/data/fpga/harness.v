// Runs a masked S-box once for each request, under a trigger. It is the same on every board.
//
// A request is bytes of 7 bits: a tag, then one row for each cycle, then a last byte that has its
// top bit set and holds the CRC-7 of the others. A row is the input shares and rnd. Row 1 is the
// input under test; the others are sharings of zero. The host makes every mask, so no generator
// switches in the window, and nothing here knows a trace's class.
//
// The reply is a receipt (whether the S-box ran, and the request's CRC), the build's identifier and
// the output shares. Each byte is followed by its complement: a CRC would combine the shares.
module sharesmith_harness (
  input  wire       clk,
  input  wire       in_valid,
  input  wire [7:0] in_byte,
  output wire       out_valid,
  output wire [7:0] out_byte,
  input  wire       out_ready,
  output reg        trigger = 1'b0
);
  `include "parameters.vh"

  localparam ROW_BITS = 7 * ROW_BYTES;
  localparam REQUEST_BYTES = TAG_BYTES + ROWS * ROW_BYTES;
  localparam REPLY_BYTES = 5 + SHARES;
  localparam FIRST_COLUMN = (ROW_BYTES - TAG_BYTES % ROW_BYTES) % ROW_BYTES;
  localparam RISE = SETTLE_CYCLES;
  localparam START = RISE + LEAD_CYCLES;
  localparam STOP = START + ROWS - 1;
  localparam FALL = STOP + TRAIL_CYCLES;
  localparam FINISH = FALL + QUIET_CYCLES;

  function [6:0] crc7(input [6:0] state, input [7:0] data);
    integer k;
    begin
      crc7 = state;
      for (k = 7; k >= 0; k = k - 1)
        crc7 = {crc7[5:0], 1'b0} ^ (crc7[6] ^ data[k] ? 7'h09 : 7'h00);
    end
  endfunction

  // Control. It sees the data only through the CRC, which the tag masks.
  reg [$clog2(REQUEST_BYTES + 2) - 1:0] received = 0;
  reg [$clog2(ROW_BYTES + 1) - 1:0] column = FIRST_COLUMN;
  reg [$clog2(FINISH + 1) - 1:0] cycle = 0;
  reg [4:0] unsent = 0;
  reg [6:0] crc = 0;
  reg [7:0] receipt = 0;
  reg running = 0, advance = 0, capture = 0, answer = 0;

  wire listening = in_valid && !running && !answer && !out_valid;
  wire takes_data = listening && !in_byte[7];
  wire takes_end = listening && in_byte[7];
  wire is_whole = received == REQUEST_BYTES && crc == in_byte[6:0];

  always @(posedge clk) begin
    if (takes_data) begin
      crc <= crc7(crc, in_byte);
      column <= column == ROW_BYTES - 1 ? 0 : column + 1;
      if (received != REQUEST_BYTES + 1) received <= received + 1;
    end
    if (takes_end) begin
      crc <= 0;
      column <= FIRST_COLUMN;
      received <= 0;
      receipt <= {is_whole, in_byte[6:0]};
      running <= is_whole;
    end
    answer <= takes_end && !is_whole || cycle == FINISH;
    if (running) cycle <= cycle == FINISH ? 0 : cycle + 1;
    if (cycle == FINISH) running <= 0;

    // An enable acts one edge after it is set, so these two lead the trigger's count by one.
    if (cycle == 1) capture <= 1;
    if (cycle == START - 1) advance <= 1;
    if (cycle == STOP - 1) {advance, capture} <= 0;
    if (cycle == RISE) trigger <= 1;
    if (cycle == FALL) trigger <= 0;
  end

  // The rows. No multiplexer touches them: a bit only ever moves to its own place in the next row.
  // The last row arrives in `staging` and stays there, so the input is not in it in the window.
  reg [ROW_BITS - 1:0] staging = 0;
  (* shreg_extract = "no" *) reg [(ROWS - 1) * ROW_BITS - 1:0] queue = 0;
  always @(posedge clk) begin
    if (takes_data) staging <= {in_byte[6:0], staging} >> 7;
    if (advance || takes_data && column == 0) queue <= {staging, queue} >> ROW_BITS;
  end

  wire [8 * SHARES - 1:0] y_d;
  reg  [8 * SHARES - 1:0] y_q = 0;
  sharesmith_sbox sbox (.clk(clk), .row(queue[ROW_BITS - 1:0]), .y(y_d));
  always @(posedge clk) if (capture) y_q <= y_d;

  // The reply fills only after the window, and empties as it leaves.
  reg [8 * REPLY_BYTES - 1:0] reply = 0;
  assign out_valid = unsent != 0;
  assign out_byte = reply[7:0] ^ {8{unsent[0]}};
  always @(posedge clk)
    if (answer) begin
      reply <= {y_q, BUILD_ID, receipt};
      unsent <= 2 * REPLY_BYTES;
    end else if (out_valid && out_ready) begin
      if (unsent[0]) reply <= reply >> 8;
      unsent <= unsent - 1;
    end
endmodule
