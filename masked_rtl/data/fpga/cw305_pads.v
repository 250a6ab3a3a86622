// The top module on the CW305: it adds only the three-state drivers of the data bus.
module sharesmith_cw305_pads (
  input  wire       clk,
  input  wire       usb_clk,
  input  wire [4:0] usb_addr,
  inout  wire [7:0] usb_data,
  input  wire       usb_rdn,
  input  wire       usb_wrn,
  input  wire       usb_cen,
  input  wire       usb_trigger,
  output wire       trigger
);
  wire [7:0] usb_dout;
  wire       usb_drive;
  assign usb_data = usb_drive ? usb_dout : 8'bz;

  sharesmith_cw305 board (
    .clk(clk), .usb_clk(usb_clk), .usb_addr(usb_addr), .usb_din(usb_data), .usb_rdn(usb_rdn),
    .usb_wrn(usb_wrn), .usb_cen(usb_cen), .usb_trigger(usb_trigger), .usb_dout(usb_dout),
    .usb_drive(usb_drive), .trigger(trigger)
  );
endmodule
