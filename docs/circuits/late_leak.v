// A counter switches the mask off in cycle 5.
module late_leak (
  (* SILVER = "clock" *)   input clk,
  (* SILVER = "0_0" *)     input x0,
  (* SILVER = "0_1" *)     input x1,
  (* SILVER = "refresh" *) input rnd
);
  reg [2:0] count_q = 0;
  reg masked_q = 0, other_q = 0;
  always @(posedge clk) begin
    count_q  <= count_q + 3'd1;
    masked_q <= x0 ^ (rnd & (count_q != 3'd5));
    other_q  <= x1;
  end
  wire joined = masked_q ^ other_q;
endmodule
