// The CW312 iCE40: the harness behind a UART, 8N1, at 32 clocks a bit (230,400 baud at 7.37 MHz).
// Neither of its counters runs while the line is idle.
module sharesmith_ice40 (
  input  wire clk,
  input  wire rx,
  output wire tx,
  output wire trigger
);
  // Levels are stored inverted, because every flip-flop of an iCE40 starts at 0.
  reg [1:0] rx_low = 0;
  reg [8:0] rx_time = 0;
  reg [7:0] in_byte = 0;
  reg       in_valid = 0;
  always @(posedge clk) begin
    rx_low <= {rx_low[0], !rx};
    in_valid <= 0;
    if (rx_time != 0 || rx_low[1]) rx_time <= rx_time + 1;
    if (rx_time[4:0] == 15)
      case (rx_time[8:5])
        0: if (!rx_low[1]) rx_time <= 0;
        9: {in_valid, rx_time} <= {!rx_low[1], 9'd0};
        default: in_byte <= {!rx_low[1], in_byte[7:1]};
      endcase
  end

  wire       out_valid;
  wire [7:0] out_byte;
  reg  [8:0] tx_low = 0;
  reg  [8:0] tx_time = 0;
  wire       out_ready = tx_time == 0;
  assign tx = !tx_low[0];
  always @(posedge clk)
    if (!out_ready) begin
      tx_time <= tx_time == 10 * 32 ? 0 : tx_time + 1;
      if (tx_time[4:0] == 0) tx_low <= tx_low >> 1;
    end else if (out_valid) begin
      tx_time <= 1;
      tx_low <= {~out_byte, 1'b1};
    end

  sharesmith_harness harness (
    .clk(clk), .in_valid(in_valid), .in_byte(in_byte),
    .out_valid(out_valid), .out_byte(out_byte), .out_ready(out_ready), .trigger(trigger)
  );
endmodule
