// The CW305: the harness behind the parallel bus of the board's USB controller.
//
// The host writes a mailbox of 32 bytes (a count, then that many bytes, last first) and pulses
// usb_trigger. A request's last byte comes alone, in a mailbox of zeros, so no share is behind the
// mailbox's multiplexer in the window. Reads give the reply, or zeros until it is there.
//
// The harness runs from the scope's clock. Data crosses between the clocks only while it is
// still, and usb_clk may stop between accesses.
module sharesmith_cw305 (
  input  wire       clk,
  input  wire       usb_clk,
  input  wire [4:0] usb_addr,
  input  wire [7:0] usb_din,
  input  wire       usb_rdn,
  input  wire       usb_wrn,
  input  wire       usb_cen,
  input  wire       usb_trigger,
  output reg  [7:0] usb_dout = 0,
  output wire       usb_drive,
  output wire       trigger
);
  `include "parameters.vh"

  localparam REPLY_BITS = 16 * (5 + SHARES);

  reg [7:0] inbox [0:31];
  reg [REPLY_BITS - 1:0] reply = 0;
  wire [255:0] readable = reply;

  // An access takes four cycles. A write is one cycle with both strobes low; a read has its address
  // in the first cycle, and is sampled at the end of the fourth.
  reg [4:0] address = 0;
  reg [7:0] written = 0;
  reg       wrn = 1, cen = 1, rdn = 1, was_read = 0;
  assign usb_drive = !rdn || was_read;
  always @(posedge usb_clk) begin
    {address, written, wrn, cen, rdn} <= {usb_addr, usb_din, usb_wrn, usb_cen, usb_rdn};
    was_read <= !rdn;
    if (!wrn && !cen) inbox[address] <= written;
    usb_dout <= readable[8 * address +: 8];
  end

  (* ASYNC_REG = "TRUE" *) reg [1:0] bell = 0;
  reg        was_ringing = 0;
  wire       rings = bell[1] && !was_ringing;
  reg  [4:0] unread = 0;
  wire [7:0] next = inbox[unread];
  reg  [7:0] in_byte = 0;
  reg        in_valid = 0;
  wire       out_valid;
  wire [7:0] out_byte;
  always @(posedge clk) begin
    {was_ringing, bell} <= {bell, usb_trigger};
    in_valid <= unread != 0;
    if (unread != 0) {in_byte, unread} <= {next, unread - 5'd1};
    else if (rings) unread <= next[4:0];
    if (rings) reply <= 0;
    else if (out_valid) reply <= {out_byte, reply[REPLY_BITS - 1:8]};
  end

  sharesmith_harness harness (
    .clk(clk), .in_valid(in_valid), .in_byte(in_byte),
    .out_valid(out_valid), .out_byte(out_byte), .out_ready(1'b1), .trigger(trigger)
  );
endmodule
