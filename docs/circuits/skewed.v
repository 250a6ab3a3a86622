// Share 0 of one cycle meets share 1 of the next: harmless, unless the sharing is still there.
module skewed (input clk, x0, x1);
  reg late_q;
  always @(posedge clk) late_q <= x0;
  wire mixed = late_q ^ x1;
endmodule
