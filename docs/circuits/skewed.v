// Share 0 of one cycle meets share 1 of the next: harmless, unless the sharing is still there.
module skewed (
  (* SILVER = "clock" *)   input clk,
  (* SILVER = "0_0" *)     input x0,
  (* SILVER = "0_1" *)     input x1
);
  reg late_q;
  always @(posedge clk) late_q <= x0;
  wire mixed = late_q ^ x1;
endmodule
